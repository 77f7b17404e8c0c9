"""`modules`: kernel time by `nn.Module`, as a tree."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gputrace.model import frameworks
from gputrace.model.arrays import Array
from gputrace.model.columns import Column
from gputrace.model.groupings import MODULE, Keys
from gputrace.model.rows import as_tree
from gputrace.model.tables import Kind
from gputrace.reports.common_columns import LEVEL
from gputrace.reports.durations.partials import durations
from gputrace.reports.spec import Merger, Report, Sweep
from gputrace.runtime.sql import sql_file
from gputrace.timeline.context import context_texts, process_keys
from gputrace.timeline.model_context import is_backward
from gputrace.timeline.slices import Slice
from gputrace.timeline.stacks import MODULE_SEPARATOR, frames_touching, module_paths
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import Texts

_SUMS = ("count", "kernels", "forward_ns", "backward_ns")


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    for paths, sums in (_calls(piece), _kernels(piece)):
        zeros = dict.fromkeys(_SUMS, np.zeros(len(paths), np.int64))
        yield Tally.of({**process_keys(piece, keys), "path": paths}, zeros | sums)


def _calls(piece: Slice) -> tuple[Texts, dict[str, Array]]:
    window = piece.scope.counting.cut(piece.start, piece.end)
    modules = frames_touching(piece.process, window, frameworks.is_module)
    paths = module_paths(piece.process, modules)
    modules["place"] = np.arange(len(modules))
    counted = modules.where(piece.holds(modules["start"]))
    if piece.scope.owners:
        counted = piece.scope.owners.ranges(counted)
    return paths[counted["place"]], {"count": np.ones(len(counted), np.int64)}


def _kernels(piece: Slice) -> tuple[Texts, dict[str, Array]]:
    kernels = piece.ops.where((piece.ops["kind"] == Kind.KERNEL) & piece.counted)
    backward = is_backward(piece)[kernels["place"]]
    sums = {
        "kernels": np.ones(len(kernels), np.int64),
        "forward_ns": np.where(backward, 0, durations(kernels)),
        "backward_ns": np.where(backward, durations(kernels), 0),
    }
    return context_texts(piece, "module")[kernels["place"]].or_else(MODULE.lacking), sums


def _merge(merger: Merger) -> pa.Table:
    rows = merger.query(sql_file(__file__, "modules"), separator=MODULE_SEPARATOR)
    return as_tree(rows, "path")


MODULES = Report(
    "modules",
    "Summed kernel time by PyTorch module, as a tree. Rows include their children.",
    (
        Column("path", "name", f"The modules from the root down, joined by `{MODULE_SEPARATOR}`."),
        Column("name", "name", "The last of them: its class, and its number among that class."),
        LEVEL,
        Column("count", "count", "How often it was called.", "calls"),
        Column("kernels", "count", "The kernels launched in it, or for it in the backward pass."),
        Column("kernel_ns", "ns", "Their summed durations."),
        Column("self_kernel_ns", "ns", "`kernel_ns` less that of its children.", "self"),
        Column("forward_ns", "ns", "`kernel_ns` less `backward_ns`."),
        Column(
            "backward_ns", "ns", "The part launched by the autograd engine, with recomputation."
        ),
        Column(
            "pct_of_all_kernels", "percent", "`kernel_ns` over that of all kernels.", "% kernel"
        ),
    ),
    merge=_merge,
    shown=(
        "name",
        "count",
        "kernel_ns",
        "self_kernel_ns",
        "forward_ns",
        "backward_ns",
        "pct_of_all_kernels",
    ),
    footer=(
        "% kernel: of summed kernel time. Rows include their children. "
        "forward: all but backward, so with no module also the optimiser."
    ),
    partials=(Sweep("module_partials", _measure, _SUMS, ("path",)),),
    needs=("ops", "calls", "frames", "links"),
    by=("source", "process"),
    drawing="icicle",
    matched=("path",),
    context_columns=(("path", MODULE.name),),
)
