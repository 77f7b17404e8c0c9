"""What `--by` can split rows by. A grouping is defined here and nowhere else."""

from functools import cache

from gputrace.model.columns import Column, Unit
from gputrace.model.record import record


@record
class Key:
    """A column that a grouping adds."""

    column: Column
    of_op: tuple[str, ...] = ()
    """The columns of an op that give its value: stored ones, or those of `timeline/context.py`.
    Several are joined by `x`."""
    lacking: str = ""
    """What stands for an op that has no value."""

    @property
    def name(self) -> str:
        return self.column.name


SOURCE = Key(Column("source", "name", "The input file."))
PROCESS = Key(Column("process", "id", "The process id."), ("process",))
DEVICE = Key(Column("device", "id", "The GPU's id within its process.", "gpu"), ("device",))
STREAM = Key(Column("stream", "id", "The stream's id within its device."), ("stream",))
GRID = Key(Column("grid", "text", "The launch's blocks, as XxYxZ."), ("grid_x", "grid_y", "grid_z"))
BLOCK = Key(
    Column("block", "text", "The threads of a block, as XxYxZ."), ("block_x", "block_y", "block_z")
)
LAUNCH = Key(
    Column("launch", "id", "The launch's correlation id, or its ID in a metrics export."),
    ("correlation",),
)
REGION = Key(
    Column("region", "name", "The innermost region that owns the work."), ("region",), "(no region)"
)
PATH = Key(
    Column("path", "name", "The names from the root down to this row, joined by ` > `."),
    ("path",),
    "(no region)",
)
CAUSE = Key(
    Column("cause", "text", "Why unified memory migrated, such as `page fault`."),
    ("cause",),
    "(no migration)",
)


def _context_key(name: str, unit: Unit, meaning: str) -> Key:
    return Key(Column(name, unit, meaning), (name,), f"(no {name})")


OPERATOR = _context_key("operator", "name", "The innermost framework operator at the launch.")
SHAPE = _context_key("shape", "name", "The types and shapes of that operator's input tensors.")
MODULE = _context_key("module", "name", "The modules open at the launch, joined by `/`.")
FRAME = _context_key(
    "frame", "name", "The innermost Python frame outside PyTorch and the standard library."
)
PHASE = _context_key(
    "phase", "text", "`forward`, `backward` or `optimizer`; `prefill`, `decode` or `mixed`."
)
CATEGORY = _context_key("category", "text", "The kind of work, such as `gemm` or `attention`.")
CONTEXT_KEYS = (PHASE, CATEGORY, MODULE, FRAME, OPERATOR, SHAPE)

GROUPINGS = {
    "source": (SOURCE,),
    "process": (SOURCE, PROCESS),
    "device": (SOURCE, PROCESS, DEVICE),
    "stream": (SOURCE, PROCESS, DEVICE, STREAM),
    "launch-config": (GRID, BLOCK),
    "launch": (SOURCE, PROCESS, LAUNCH),
    "region": (REGION,),
    "path": (PATH,),
    **{key.name: (key,) for key in CONTEXT_KEYS},
    "cause": (CAUSE,),
}

KEYS = {key.name: key for keys in GROUPINGS.values() for key in keys}
"""In the order of their columns."""

KEY_COLUMNS = {name: key.column for name, key in KEYS.items()}

Grouping = tuple[str, ...]
"""Names from `GROUPINGS`."""

Keys = tuple[Key, ...]


@cache
def keys_of(grouping: Grouping) -> Keys:
    wanted = {key.name for name in grouping for key in GROUPINGS[name]}
    return tuple(key for key in KEYS.values() if key.name in wanted)
