"""The operators of a slice whose FLOPs are known, with the kernels that they launched.

An instance counts in the slice and window where it starts on the host, with all of its kernels,
wherever those run. So no edge parts FLOPs from the time that they took.
"""

from functools import partial

import numpy as np

from gputrace.model import conventions, frameworks
from gputrace.model.arrays import NULL, Array
from gputrace.model.flops.formulas import FORMULAS, work_of
from gputrace.model.flops.inputs import Work
from gputrace.model.flops.peaks import TF32_KERNEL
from gputrace.model.group_by import number_rows, sum_by
from gputrace.model.record import record
from gputrace.model.tables import Kind
from gputrace.timeline.nesting import innermost_at, outermost, parents_of
from gputrace.timeline.operators import open_at_launch, operators_of
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.symptoms import launches_without_work

_RECORDED = ("dims", "types", "arguments")


@record
class Variant:
    """An operator with certain inputs."""

    name: str
    dims: str | None
    types: str | None
    work: Work | None

    @property
    def shape(self) -> str | None:
        return frameworks.shape_text(self.dims, self.types)


@record
class Arithmetic:
    """Rows are operators by `start`, with `end`, `thread`, and the place of their `variant`."""

    variants: list[Variant]
    instances: Rows
    """Those that count in the slice. Each also has its `flops`; the number of its `kernels`, their
    `kernel_ns` and their `device`; whether any `is_tf32`; and whether it `lacks_work` that it
    launched, as when the capture stopped first."""
    touching: Rows
    """Also the instances that start earlier, or that the options leave out."""
    uncounted: Rows
    """Operators that start in the slice and have a formula, but too little on record for it."""


def arithmetic_of(piece: Slice) -> Arithmetic:
    return piece.once("arithmetic", partial(_find, piece))


def is_covered(piece: Slice) -> Array:
    """For each op that is asked for in the slice, whether an instance launched it."""
    return open_at_launch(piece, arithmetic_of(piece).touching) >= 0


def _find(piece: Slice) -> Arithmetic:
    wide = _holding_operators_whole(piece)
    variants, operators = _with_formula(wide)
    flops = np.array([each.work.flops if each.work else -1 for each in variants], np.int64)
    is_known = flops[operators["variant"]] >= 0
    touching = _counted_once(operators.where(is_known), variants)
    touching["flops"] = flops[touching["variant"]]
    _add_kernels(wide, touching)
    instances = _starting_in(piece, touching)
    if piece.options.device is not None:
        instances = instances.where(instances["kernels"] > 0)
    uncounted = _starting_in(piece, outermost(operators))
    uncounted = uncounted.where(flops[uncounted["variant"]] < 0)
    return Arithmetic(variants, instances, touching, uncounted)


def _holding_operators_whole(piece: Slice) -> Slice:
    """The slice, widened until none of its operators that have a formula crosses an edge."""
    if piece.outline is None:
        return piece
    ranges = operators_of(piece).ranges.take(_places_with_formula(piece))
    ranges = ranges.where((ranges["start"] < piece.end) & (ranges["end"] > piece.start))
    start = int(ranges["start"].min(initial=piece.start))
    end = int(ranges["end"].max(initial=piece.end))
    return piece if (start, end) == (piece.start, piece.end) else piece.between(start, end)


def _places_with_formula(piece: Slice) -> Array:
    names = operators_of(piece).names.trimmed()
    has_formula = np.array([name in FORMULAS for name in names.dictionary.to_pylist()], np.bool_)
    return np.flatnonzero(has_formula[names.codes])


def _with_formula(piece: Slice) -> tuple[list[Variant], Rows]:
    operators = operators_of(piece)
    places = _places_with_formula(piece)
    records = [operators.names, *(operators.recorded(piece, column) for column in _RECORDED)]
    numbers, firsts = number_rows([texts.codes[places] for texts in records], len(places))
    distinct = zip(*(texts[places[firsts]].to_list() for texts in records), strict=True)
    variants = [
        Variant(str(name), dims, types, work_of(name, dims, types, arguments))
        for name, dims, types, arguments in distinct
    ]
    rows = operators.ranges.take(places)
    rows["variant"] = numbers
    return variants, rows


def _counted_once(operators: Rows, variants: list[Variant]) -> Rows:
    """Of nested operators the outermost counts, unless it only passes the call on."""
    parents = parents_of(operators)
    children = np.flatnonzero(parents >= 0)
    outer = operators["variant"][parents[children]]
    inner = operators["variant"][children]
    numbers, firsts = number_rows([outer, inner], len(children))
    verdicts = [_passes_on(variants[outer[first]], variants[inner[first]]) for first in firsts]
    is_wrapper = np.zeros(len(operators), np.bool_)
    is_wrapper[parents[children[np.array(verdicts, np.bool_)[numbers]]]] = True
    return outermost(operators.where(~is_wrapper))


def _passes_on(outer: Variant, inner: Variant) -> bool:
    """Autocast, sharded and quantised tensors call an operator again, with the operands that the
    GPU really gets."""
    if outer.name == inner.name:
        return True
    assert outer.work and inner.work
    if outer.work.type is None or inner.work.type is None:
        return False
    return inner.work.type.size < outer.work.type.size


def _add_kernels(piece: Slice, instances: Rows) -> None:
    count = len(instances)
    owners = open_at_launch(piece, instances)
    places = np.flatnonzero((owners >= 0) & (piece.ops["kind"] == Kind.KERNEL))
    kernels, owners = piece.ops.take(places), owners[places]
    instances["kernels"] = np.bincount(owners, minlength=count)
    instances["kernel_ns"] = sum_by(owners, kernels["end"] - kernels["start"], count)
    instances["device"] = np.full(count, NULL)
    np.maximum.at(instances["device"], owners, kernels["device"])
    is_tf32 = piece.names.match(kernels["name_id"], TF32_KERNEL)
    instances["is_tf32"] = sum_by(owners, is_tf32, count) > 0
    instances["lacks_work"] = _lacks_work(piece, instances)


def _lacks_work(piece: Slice, instances: Rows) -> Array:
    if not instances:
        return np.zeros(0, np.bool_)
    launches = piece.names.named(piece.calls, conventions.LAUNCHING_CALL)
    launches = launches.where(innermost_at(instances, launches) >= 0)
    lost = launches_without_work(piece.process, launches)
    return np.bincount(innermost_at(instances, lost), minlength=len(instances)) > 0


def _starting_in(piece: Slice, operators: Rows) -> Rows:
    operators = operators.where(piece.holds(operators["start"]))
    return piece.scope.owners.ranges(operators) if piece.scope.owners else operators
