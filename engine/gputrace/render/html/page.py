"""Puts a page together, and makes it smaller until it fits."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gputrace.errors import TraceError
from gputrace.model.results import Result
from gputrace.model.version import VERSION
from gputrace.render.html.heading import heading, page_notes
from gputrace.render.html.limits import MOST_BYTES, Limits
from gputrace.render.html.moment_lists import listed_findings
from gputrace.render.html.plotly_script import plotly_script
from gputrace.render.html.prose import with_code
from gputrace.render.html.views import page_views

_ASSETS = Path(__file__).with_name("assets")


def as_html(result: Result) -> str:
    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["prose"] = with_code
    template = environment.get_template("page.html")
    limits = Limits()
    while True:
        page = template.render(_content(result, limits), plotly=plotly_script)
        if len(page.encode()) <= MOST_BYTES:
            return page
        if limits == limits.tightened():
            raise TraceError("the page cannot be kept under 8 MB with this version of plotly")
        limits = limits.tightened()


def _content(result: Result, limits: Limits) -> dict[str, Any]:
    views = page_views(result, limits)
    kinds = {picture.chart.kind for view in views for picture in view.pictures}
    return {
        "heading": heading(result, limits),
        "findings": listed_findings(result, limits),
        "notes": page_notes(result, limits),
        "views": views,
        "needs_plotly": bool(kinds & {"plot", "timeline"}),
        "version": VERSION,
    }
