"""The sweeps of `flops`."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from gputrace.model.arrays import NULL, Array
from gputrace.model.flops.inputs import Work
from gputrace.model.flops.peaks import peaks_of
from gputrace.model.group_by import number_rows
from gputrace.model.groupings import DEVICE, Keys
from gputrace.model.tables import Kind
from gputrace.reports.spec import Sweep
from gputrace.timeline.context import process_keys
from gputrace.timeline.flops import arithmetic_of, is_covered
from gputrace.timeline.process import issue_times
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import Texts

_OF_EACH = ("each_flops", "each_bytes", "peak_gflops", "tf32_gflops", "peak_gigabytes")


def measure_instances(piece: Slice, keys: Keys, *, by_shape: bool = True) -> Iterator[Tally]:
    """The work of one instance is a key, to be multiplied in SQL: its sums overflow 64 bits."""
    arithmetic = arithmetic_of(piece)
    instances = arithmetic.instances
    if not instances:
        return
    numbers, firsts = number_rows([instances["variant"], instances["device"]], len(instances))
    variants = [arithmetic.variants[place] for place in instances["variant"][firsts].tolist()]
    devices = instances["device"][firsts].tolist()
    works = [variant.work for variant in variants if variant.work]
    gpus = {device: _gpu(piece, device) for device in set(devices)}
    figures = [_figures(work, gpus[device]) for work, device in zip(works, devices, strict=True)]
    of_each = dict(zip(_OF_EACH, np.array(figures, np.int64)[numbers].T, strict=True))
    # Not every kernel's name shows that it uses TF32, but a rate above the plain peak does.
    is_faster = instances["flops"] > instances["kernel_ns"] * of_each["peak_gflops"].astype(float)
    is_tf32 = instances["is_tf32"] | is_faster
    tf32_gflops = of_each.pop("tf32_gflops")
    of_each["peak_gflops"] = np.where(is_tf32, tf32_gflops, of_each["peak_gflops"])
    row_keys: dict[str, Array | Texts | int] = {
        "name": Texts.of([variant.name for variant in variants])[numbers],
        "operands": Texts.of([work.operands_text for work in works])[numbers],
        "is_timed": ((instances["kernel_ns"] > 0) & ~instances["lacks_work"]).astype(np.int64),
        **of_each,
        **process_keys(piece, keys),
    }
    if by_shape:
        row_keys["shape"] = Texts.of([variant.shape for variant in variants])[numbers]
    if DEVICE in keys:
        row_keys["by_device"] = instances["device"]
    sums = {"count": np.ones(len(instances), np.int64), "kernel_ns": instances["kernel_ns"]}
    yield Tally.of(row_keys, sums)


def _gpu(piece: Slice, device: int) -> tuple[str, int | None]:
    """Its name, and its number of SMs."""
    gpu = piece.names.gpu(piece.process.id, None if device == NULL else device)
    return (gpu["name"] or "", gpu["sms"]) if gpu else ("", None)


def _figures(work: Work, gpu: tuple[str, int | None]) -> tuple[int, ...]:
    """`_OF_EACH`. A peak in billions a second is also one per nanosecond."""
    peaks = _peak_figures(*gpu, work.type.name if work.type else "")
    return work.flops, NULL if work.bytes is None else work.bytes, *peaks


@cache
def _peak_figures(gpu: str, sms: int | None, type_name: str) -> tuple[int, ...]:
    peaks = peaks_of(gpu, sms)
    tflops = (peaks.tflops_for(type_name, is_tf32=is_tf32) for is_tf32 in (False, True))
    return (
        *(NULL if peak is None else round(1000 * peak) for peak in tflops),
        peaks.gigabytes_per_second or NULL,
    )


INSTANCES = Sweep(
    "flop_partials",
    measure_instances,
    ("each_flops", "each_bytes", "peak_gflops", "peak_gigabytes", "is_timed", "count", "kernel_ns"),
    ("name", "shape", "operands"),
)


def _measure_uncovered(piece: Slice, keys: Keys) -> Iterator[Tally]:
    """A row with no name is of kernels. The others count operators whose work is not known."""
    ops = piece.ops
    is_kernel = ops["kind"] == Kind.KERNEL
    kernels = ops.where(is_kernel & piece.holds(issue_times(ops)) & ~is_covered(piece))
    sums = {
        "count": np.ones(len(kernels), np.int64),
        "kernel_ns": kernels["end"] - kernels["start"],
    }
    yield Tally.of({"name": Texts.nulls(len(kernels))}, sums)
    arithmetic = arithmetic_of(piece)
    places = arithmetic.uncounted["variant"]
    names = Texts.of([variant.name for variant in arithmetic.variants])[places]
    sums = {"count": np.ones(len(places), np.int64), "kernel_ns": np.zeros(len(places), np.int64)}
    yield Tally.of({"name": names}, sums)


UNCOVERED = Sweep("uncovered", _measure_uncovered, ("count", "kernel_ns"), ("name",), grouped=False)
