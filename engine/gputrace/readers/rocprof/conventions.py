"""What all of AMD's outputs share: how they name and size work, and how they file host events."""

import re
from collections.abc import Sequence

import pyarrow as pa

from gputrace.model.tables import LAUNCH_CONFIG
from gputrace.readers.base import Sink
from gputrace.readers.plumbing.demangle import Demangler
from gputrace.readers.plumbing.op_names import MEMSET, OpName, copy_named, map_distinct, op_columns

BARRIER = r'^"?(<barrier packet>|Marker|hcCommandMarker)"?$'
"""Packets that only wait, and so are not work."""

_COPY = re.compile(r"(Copy|hcMemcpy)(Host|Device|Peer|Buffer|Image)\w*|async-copy")


def kernel(text: str) -> OpName:
    """A kernel, without the quotes and the descriptor suffix that rocprof leaves on its name."""
    return OpName(text.strip('"').removesuffix(".kd").removesuffix(" [clone .kd]"))


def copy_or_fill(text: str) -> OpName:
    """An entry of a list of memory operations."""
    return MEMSET if re.search("fill|memset", text, re.IGNORECASE) else copy_named(text)


def any_op(text: str) -> OpName:
    """An entry of a list in which old versions mix copies with kernels."""
    return copy_or_fill(text) if _COPY.fullmatch(text) or text == "FillBuffer" else kernel(text)


def kernel_columns(names: pa.Array, demangler: Demangler) -> dict[str, pa.Array]:
    """The name and kind columns of kernels."""
    named = op_columns(names, kernel)
    return named | demangler.columns(named["name"])


def launch_config(items: Sequence[pa.Array], workgroup: Sequence[pa.Array]) -> dict[str, pa.Array]:
    """AMD's grid counts work-items, and ours blocks, the last of which may be partly filled."""
    import pyarrow.compute as pc

    sizes = [pc.if_else(pc.greater(size, 0), size, None) for size in workgroup]
    grid = [
        pc.divide(pc.add(count, pc.subtract(size, 1)), size)
        for count, size in zip(items, sizes, strict=True)
    ]
    return dict(zip(LAUNCH_CONFIG, [*grid, *sizes], strict=True))


def resources(vector: pa.Array, accumulating: pa.Array, lds_bytes: pa.Array) -> dict[str, pa.Array]:
    """A thread's registers are the vector ones, of both kinds. Scalar ones belong to a wave."""
    import pyarrow.compute as pc

    return {"registers": pc.add(vector, accumulating.fill_null(0)), "shared_bytes": lds_bytes}


def copy_device(names: pa.Array, source: pa.Array, destination: pa.Array) -> pa.Array:
    """CPUs are agents too: a copy belongs to the GPU at its end."""
    import pyarrow.compute as pc

    return pc.if_else(pc.starts_with(names.cast(pa.string()), "Memcpy Hto"), destination, source)


def add_host_events(sink: Sink, events: pa.Table, domains: pa.Array, any_thread: pa.Array) -> None:
    """Add ROCTx ranges as regions and the other domains as calls. Marks have no length."""
    import pyarrow.compute as pc

    is_marker = _domains_with(domains, "MARKER|ROCTX")
    is_range = pc.and_not(is_marker, _domains_with(domains, "CONTROL|NAME"))
    is_mark = pc.equal(events["start_ns"], events["end_ns"]).fill_null(False)
    regions = events.drop_columns("correlation").append_column("any_thread", any_thread)
    sink.add("regions", regions.filter(pc.and_not(is_range, is_mark)))
    sink.add("calls", events.filter(pc.invert(is_marker)))


def _domains_with(domains: pa.Array, pattern: str) -> pa.Array:
    found = map_distinct(domains, lambda name: bool(re.search(pattern, name.upper())), pa.bool_())
    return found.fill_null(False)
