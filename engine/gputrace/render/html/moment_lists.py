"""The findings and the longest gaps, each with the moment that the timeline can zoom to."""

from typing import Any

from gputrace.model.columns import CAUSES
from gputrace.model.moments import ListedMoment, moments_of
from gputrace.model.results import Result
from gputrace.model.units import format_instant, format_time
from gputrace.render.awaited import waited_for
from gputrace.render.html.chart import PARTS_OF_SPAN
from gputrace.render.html.close_ups import keys_with_ops, moment_places
from gputrace.render.html.limits import Limits, left_out
from gputrace.render.html.names import full_name, short_names
from gputrace.render.layout import main_cause


def listed_findings(result: Result, limits: Limits) -> dict[str, Any] | None:
    sections = result.drawn_as("sentences")
    if not sections:
        return None
    section = sections[0]
    moments = moments_of(section)
    shown = keys_with_ops(result)
    findings = []
    for number, row in enumerate(section.rows.to_pylist()):
        moment = moments.get(number)
        findings.append(
            {
                "text": limits.cut(row["text"]),
                "command": limits.cut(row["command"]),
                "export_command": limits.cut(row["export_command"] or ""),
                "moment": moment.key if moment and moment.key in shown else "",
                # Ranks may begin to wait for one whose capture has not begun.
                "time": format_instant(max(0, moment.start_ns)) if moment else "",
            }
        )
    if findings:
        remark = left_out(len(findings), section.row_count, "findings")
    else:
        remark = limits.cut(section.description.when_empty(result.notes))
    return {"rows": findings, "remark": remark}


def listed_gaps(result: Result) -> list[dict[str, Any]]:
    shown = keys_with_ops(result)
    sections = result.drawn_as("gap_list")
    moments = [each for section in sections for each in moments_of(section).values()]
    names = [each.row[key] for each in moments for key in ("before", "after", "host")]
    names = list(filter(None, names))
    labels = dict(zip(names, short_names(names), strict=True))
    places = moment_places(result)
    return [_gap(each, labels, places[each.key]) for each in moments if each.key in shown]


def _gap(moment: ListedMoment, labels: dict[str, str], place: str) -> dict[str, Any]:
    row = moment.row
    cause = max(CAUSES, key=lambda column: row[column.name])
    detail = waited_for(row) or ""
    if cause.name == "idle_host_ns" and row["host"]:
        estimate = "about " if row["evidence"] == "sample" else ""
        detail = f"{estimate}{format_time(row['host_part_ns'])} in {labels[row['host']]}"
    return {
        "moment": moment.key,
        "length": format_time(row["duration_ns"]),
        "time": format_instant(moment.start_ns),
        "place": place,
        "cause": main_cause(row),
        "part": PARTS_OF_SPAN[cause.name],
        "detail": detail,
        "neighbours": [
            {"label": labels.get(row[side], ""), "name": full_name(row[side])}
            for side in ("before", "after")
        ],
    }
