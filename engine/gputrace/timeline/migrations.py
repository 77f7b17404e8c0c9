"""Migrations of unified memory: copies that the driver makes, and no call launches."""

import numpy as np

from gputrace.model.arrays import NULL, Array
from gputrace.model.group_by import sum_by, take_or
from gputrace.model.tables import DIRECTIONS, FIRST_UNIFIED_DIRECTION, MIGRATION_CAUSES, Kind
from gputrace.timeline.nesting import innermost_open
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.texts import Texts

_TO_HOST = DIRECTIONS.index("unified DtoH")
_UNKNOWN_CAUSE = MIGRATION_CAUSES.index("unknown")
_USER_PREFETCH = MIGRATION_CAUSES.index("user prefetch")


def is_migration(ops: Rows) -> Array:
    migrates: Array = ops["direction"] >= FIRST_UNIFIED_DIRECTION
    return migrates


def is_caused_by_host(ops: Rows) -> Array:
    """Whether each op is a migration towards the host, or one that the program asked for."""
    caused: Array = (ops["direction"] == _TO_HOST) | (ops["migration_cause"] == _USER_PREFETCH)
    return caused


def migration_causes(ops: Rows) -> Texts:
    """Null for an op that is no migration."""
    codes = ops["migration_cause"].astype(np.int32)
    codes[codes < 0] = _UNKNOWN_CAUSE
    return Texts.choices(MIGRATION_CAUSES, codes).where(is_migration(ops))


def migrated_bytes(piece: Slice) -> Array:
    """For each op, the bytes of the slice's migrations that start while it runs on their device.
    Of several kernels, the one that started last gets them."""
    totals = np.zeros(len(piece.ops), np.int64)
    if not is_migration(piece.ops).any():
        return totals
    for ops in piece.devices:
        kernels = ops.where(ops["kind"] == Kind.KERNEL)
        moved = ops.where(is_migration(ops) & piece.counted[ops["place"]] & (ops["bytes"] != NULL))
        order = np.arange(len(kernels), dtype=np.int32)
        running = take_or(kernels["place"], innermost_open(kernels, order, moved["start"]), -1)
        totals += sum_by(running, moved["bytes"], len(totals))
    return totals
