"""Loading what reports will need, while children of the command read the sources or a store."""

from functools import partial
from importlib import import_module

from gputrace.ingest.convert import ARROW_MODULES
from gputrace.reports.catalogue import DEFAULT_REPORTS, RUNNABLE
from gputrace.runtime.database import Database
from gputrace.runtime.processes import Step
from gputrace.runtime.sql import Sql
from gputrace.timeline.category_rules import compiled_rules
from gputrace_kernels.jit import load_cached_kernels, prepare_loader


def preparing_steps(database: Database) -> list[Step]:
    """Those that kept reports need too come first."""
    return [
        *(partial(_import_report, name) for name in DEFAULT_REPORTS),
        *(partial(import_module, name) for name in ARROW_MODULES),
        prepare_loader,
        partial(import_module, "duckdb"),
        partial(database.query, Sql("SELECT 1"), {}, {}),
        compiled_rules,
        load_cached_kernels,
    ]


def _import_report(name: str) -> None:
    for other in RUNNABLE[name].builds_on:
        _import_report(other)
