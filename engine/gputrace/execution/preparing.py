"""Loading what reports will need, while a child of the command reads the source."""

from importlib import import_module

from gputrace.reports.catalogue import DEFAULT_REPORTS, RUNNABLE
from gputrace.runtime.allocator import grow_heap_in_huge_pages
from gputrace.runtime.machine import Machine
from gputrace.runtime.sql import Sql
from gputrace_kernels.jit import prepare_loader


def prepare_reports(machine: Machine) -> None:
    for library in ("pyarrow.compute", "pyarrow.parquet"):
        import_module(library)
    prepare_loader()
    for name in DEFAULT_REPORTS:
        _import_report(name)
    machine.database.query(Sql("SELECT 1"), {}, {})
    grow_heap_in_huge_pages()  # DuckDB trims it when it starts.


def _import_report(name: str) -> None:
    for other in RUNNABLE[name].builds_on:
        _import_report(other)
