"""Where did the time go? Exact, fast aggregation of GPU profiler traces.

    with gputrace.open("run.sqlite") as trace:
        trace.report("kernels", by=["device"])

The names in `__all__` are the public library. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gputrace.errors import InputError, TraceError, UsageError

if TYPE_CHECKING:
    from gputrace import intervals
    from gputrace.comparison import Comparison, diff
    from gputrace.glossary.lookup import explain
    from gputrace.importing import from_arrow
    from gputrace.model.notes import Note
    from gputrace.opening import convert, open
    from gputrace.readers.base import Reader
    from gputrace.results import Results
    from gputrace.trace import Trace

__version__ = "0.1.0"

__all__ = [
    "Comparison",
    "InputError",
    "Note",
    "Reader",
    "Results",
    "Trace",
    "TraceError",
    "UsageError",
    "convert",
    "diff",
    "explain",
    "from_arrow",
    "intervals",
    "open",
]

# Imported on first use, since Arrow and NumPy take a fifth of a second.
_HOMES = {
    "Comparison": "comparison",
    "Note": "model.notes",
    "Reader": "readers.base",
    "Results": "results",
    "Trace": "trace",
    "convert": "opening",
    "diff": "comparison",
    "explain": "glossary.lookup",
    "from_arrow": "importing",
    "open": "opening",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "intervals":
            return import_module("gputrace.intervals")
        if name not in _HOMES:
            raise AttributeError(f"module 'gputrace' has no attribute {name!r}")
        return getattr(import_module(f"gputrace.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
