"""Puts a page together, and makes it smaller until it fits."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

import gputrace
from gputrace.comparison import Comparison
from gputrace.errors import TraceError
from gputrace.render import diff
from gputrace.render.html.activity import activity_chart
from gputrace.render.html.chart import Chart
from gputrace.render.html.diff_charts import diff_charts
from gputrace.render.html.hardware_charts import hardware_charts
from gputrace.render.html.limits import MOST_BYTES, Limits, left_out
from gputrace.render.html.tables import page_table
from gputrace.render.html.tiles import diff_tiles, trace_tiles
from gputrace.render.html.time_charts import device_chart, time_charts
from gputrace.reports.catalogue import DEFAULT_REPORTS
from gputrace.results import Results

PAGE_REPORTS = (*(report.name for report in DEFAULT_REPORTS), "ranks", "gap_histogram", "activity")
"""What a whole page draws on."""

_ASSETS = Path(__file__).with_name("assets")
_MOST_SOURCES, _MOST_NOTES = 3, 40


def as_html(results: Results) -> str:
    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    template, library, limits = environment.get_template("page.html"), _plotly(), Limits()
    while True:
        page = template.render(_content(results, limits), plotly=library)
        if len(page.encode()) <= MOST_BYTES:
            return page
        if limits == limits.tightened():
            raise TraceError("the page cannot be kept under 8 MB with this version of plotly")
        limits = limits.tightened()


def _plotly() -> str:
    """Found without importing plotly, of which only this file is used."""
    spec = find_spec("plotly")
    path = spec and spec.origin and Path(spec.origin).parent / "package_data" / "plotly.min.js"
    if not path or not path.is_file():
        raise TraceError("-f html needs plotly.min.js from the package plotly: pip install plotly")
    return path.read_text(encoding="utf-8").replace("</script", "<\\/script")


def _content(results: Results, limits: Limits) -> dict[str, Any]:
    if isinstance(results, Comparison):
        content, charts = _about_comparison(results), diff_charts(results)
    else:
        content, charts = _about_trace(results, limits), _trace_charts(results, limits)
    # Findings and activity are on the page in a better form, and one rank has no peers.
    listed = [
        name
        for name, table in results.reports.items()
        if name not in ("findings", "activity")
        and (len(table) > (name == "ranks") or len(results.reports) == 1)
    ]
    return content | {
        "version": gputrace.__version__,
        "charts": charts,
        "figures": {chart.key: chart.figure for chart in charts},
        "tables": [page_table(results, name, limits) for name in listed],
        "notes": [
            {"code": note.code, "count": f"{note.count:,}", "message": limits.cut(note.message)}
            for note in results.notes[:_MOST_NOTES]
        ],
        "notes_left_out": left_out(_MOST_NOTES, len(results.notes), "notes"),
    }


def _trace_charts(results: Results, limits: Limits) -> list[Chart]:
    charts = [device_chart(results), activity_chart(results, limits)]
    return list(filter(None, [*charts, *time_charts(results), *hardware_charts(results)]))


def _about_trace(results: Results, limits: Limits) -> dict[str, Any]:
    named = [f"{limits.cut(s['path'])} ({s['format']})" for s in results.sources[:_MOST_SOURCES]]
    more = len(results.sources) - len(named)
    others = len(results.sources) - 1
    findings = results.reports.get("findings")
    return {
        "title": limits.cut(Path(results.sources[0]["path"]).name)
        + f" and {others:,} more" * bool(others),
        "sources": named + [f"and {more:,} more"] * bool(more),
        "headline": "",
        "verdict": "",
        "tiles": trace_tiles(results),
        "findings": None
        if findings is None
        else [
            {key: limits.cut(row[key]) for key in ("text", "command")}
            for row in findings.to_pylist()
        ],
    }


def _about_comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        "title": "What changed" + ", per step" * comparison.per_step,
        "sources": [f"{side}: {text}" for side, text in diff.side_labels(comparison, 120).items()],
        "headline": diff.headline(comparison),
        "verdict": diff.verdict(comparison),
        "failed": comparison.failed,
        "tiles": diff_tiles(comparison),
        "findings": None,
    }
