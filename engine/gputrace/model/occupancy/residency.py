"""How many blocks one SM holds at a time, and what keeps it from holding more."""

from dataclasses import KW_ONLY, replace

from gputrace.model.occupancy.limits import WARP_SIZE, SmLimits
from gputrace.model.record import record

_REGISTER_UNIT = 256
"""A warp's registers are rounded up to this."""


@record
class Block:
    _: KW_ONLY
    threads: int
    registers: int
    """Of each thread."""
    shared_bytes: int
    shared_error_bytes: int = 0

    @property
    def warps(self) -> int:
        return _rounded_up(self.threads, WARP_SIZE) // WARP_SIZE


@record
class Residency:
    blocks: int
    limiter: str


def block_limits(block: Block, sm: SmLimits) -> dict[str, int]:
    """The blocks that each resource would allow, of those that the block uses."""
    limits = {"warps": sm.warps_per_sm // block.warps, "blocks": sm.blocks_per_sm}
    if warp_registers := _rounded_up(block.registers * WARP_SIZE, _REGISTER_UNIT):
        warps_per_file = sm.registers_per_sm // sm.register_files // warp_registers
        limits["registers"] = warps_per_file * sm.register_files // block.warps
    if shared := _rounded_up(block.shared_bytes + sm.reserved_shared_bytes, sm.shared_unit_bytes):
        limits["shared memory"] = sm.shared_bytes_per_sm // shared
    return limits


def residency(block: Block, sm: SmLimits) -> Residency | None:
    """None if the block cannot have run on this SM, or if rounding leaves the count open."""
    least = max(0, block.shared_bytes - block.shared_error_bytes)
    limits = block_limits(replace(block, shared_bytes=least), sm)
    blocks = min(limits.values())
    most = block.shared_bytes + block.shared_error_bytes
    at_most = block_limits(replace(block, shared_bytes=most), sm)
    # The block did run, so rounding cannot take the count below 1.
    if not blocks or blocks != max(1, min(at_most.values())):
        return None
    if blocks * block.warps == sm.warps_per_sm:
        return Residency(blocks, "warps")
    return Residency(blocks, ", ".join(name for name, limit in limits.items() if limit == blocks))


def _rounded_up(count: int, unit: int) -> int:
    return (count + unit - 1) // unit * unit
