"""`explain`: what a column, report, note, metric or term means."""

from collections import defaultdict
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from gputrace.comparison import described as compared
from gputrace.metrics.explain import explain_metric
from gputrace.model import notes
from gputrace.model.columns import Column
from gputrace.reports import catalogue
from gputrace.reports.catalogue import ALIASES
from gputrace.reports.common_columns import KEYS

MESSAGES = notes.MESSAGES | compared.MESSAGES
REPORTS = catalogue.REPORTS | {
    f"diff.{name}": replace(report, name=f"diff.{name}")
    for name, report in compared.REPORTS.items()
}


def explain(name: str) -> dict[str, Any]:
    """What `name` means, as `gputrace explain -f json` prints it.

    There is always `name`, `kind` and `description`. `kind` is "unknown" if nothing has this name;
    `suggestions` then lists names that are close.
    """
    columns = _columns()
    answer = _explain_ours(name, columns)
    metric = explain_metric(name)
    if answer is None:
        if metric["kind"] == "unknown":
            close = get_close_matches(name, [*columns, *REPORTS, *MESSAGES], n=3)
            metric["suggestions"] = [*close, *metric.get("suggestions", ())]
        return metric
    if metric["kind"] != "unknown":  # A word such as "sectors" is both a column and a term.
        return metric | {"in_reports": answer.get("meanings", answer["description"])}
    return answer


def _explain_ours(name: str, columns: dict[str, dict[str, list[str]]]) -> dict[str, Any] | None:
    answer: dict[str, Any] | None = None
    report_name, _, column_name = name.rpartition(".")
    report = REPORTS.get(ALIASES.get(name, name))
    if report_name in REPORTS:
        for column in REPORTS[report_name].columns:
            if column.name == column_name:
                answer = {"name": name, "kind": "column", "description": column.meaning}
    elif report:
        described = {column.name: column.meaning for column in report.columns}
        answer = {"name": report.name, "kind": "report", "description": report.summary}
        answer |= {"columns": described, "by": list(report.by)}
    elif name in MESSAGES:
        answer = {"name": name, "kind": "note", "description": MESSAGES[name]}
    if name in columns:
        meanings = {", ".join(reports): meaning for meaning, reports in columns[name].items()}
        answer = answer or {
            "name": name,
            "kind": "column",
            "description": next(iter(columns[name])),
        }
        answer["meanings"] = meanings
    return answer


def _columns() -> dict[str, dict[str, list[str]]]:
    """By column name: each meaning that it has, and the reports in which it has it."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    described: list[tuple[str, Column]] = [
        (report.name, column) for report in REPORTS.values() for column in report.columns
    ]
    for where, column in (*described, *(("with --by", key) for key in KEYS.values())):
        found[column.name][column.meaning].append(where)
    return dict(found)
