"""What was public stays. Run this file to record additions."""

import dataclasses
import inspect
import json
from pathlib import Path

from typer.main import get_command

import gputrace
from gputrace.cli.app import make_app
from gputrace.model.groupings import GROUPINGS
from gputrace.model.notes import MESSAGES
from gputrace.model.options import ATTRIBUTIONS, NAME_STYLES, ReportOptions
from gputrace.render import render
from gputrace.reports.catalogue import ALIASES, REPORTS
from gputrace.store.views import STORE_VIEWS

RECORDED = Path(__file__).with_name("surface.json")
FOR_RENDERERS = ("sections", "by_default", "options", "work")
FIXTURES = Path(__file__).parents[1] / "fixtures"


def parameters(name, function):
    yield name
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        position = f" at {place}" if parameter.kind == parameter.POSITIONAL_OR_KEYWORD else ""
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        yield f"{name}({parameter.name}{position}{default})"


def _is_promised(member):
    return not member.startswith("_") and member not in FOR_RENDERERS


def python_names():
    for name in gputrace.__all__:
        value = getattr(gputrace, name)
        if inspect.isfunction(value):
            yield from parameters(name, value)
            continue
        yield name
        members = getattr(value, "__all__", None) or [
            *vars(value),
            *getattr(value, "__dataclass_fields__", ()),
        ]
        for member in (member for member in members if _is_promised(member)):
            method = getattr(value, member, None)
            if inspect.isfunction(method) and name != "Reader":
                yield from parameters(f"{name}.{member}", method)
            else:
                yield f"{name}.{member}"
    yield from (
        f"option {field.name} = {field.default!r}" for field in dataclasses.fields(ReportOptions)
    )
    yield from (f"choice {choice}" for choice in (*GROUPINGS, *NAME_STYLES, *ATTRIBUTIONS))


def flags():
    for name, command in get_command(make_app()).commands.items():
        for parameter in command.params:
            yield from (
                f"gputrace {name} {flag}" for flag in parameter.opts + parameter.secondary_opts
            )


def columns_and_keys():
    for report in REPORTS.values():
        yield from (f"{report.name}.{column.name}: {column.type}" for column in report.columns)
    yield from (f"alias {alias}: {name}" for alias, name in ALIASES.items())
    yield from (f"note {code}" for code in MESSAGES)
    with gputrace.open(FIXTURES / "version-1.gputrace") as trace:
        for view in STORE_VIEWS:
            yield from (
                f"view {view}.{name}" for name in trace.sql(f"from {view} limit 0").column_names
            )
        comparison = gputrace.diff(trace, trace, fail_on="5%")
        documents = {
            "aggregate": json.loads(render(trace.aggregate("devices"), "json")),
            "diff": json.loads(render(comparison, "json")),
        }
    for name, table in comparison.reports.items():
        yield from (f"diff {name}.{column}" for column in table.column_names)
    for command, document in documents.items():
        yield from (f"json {command}.{key}" for key in document)
        yield from (
            f"json {command}.{part}.{key}"
            for part in ("sources", "notes")
            for key in document[part][0]
        )
    yield from (f"json explain.{key}" for key in gputrace.explain("sm__inst_executed"))


def surface():
    return {*python_names(), *flags(), *columns_and_keys()}


def test_the_public_surface_only_grows_and_only_on_purpose():
    recorded, present = set(json.loads(RECORDED.read_text())), surface()
    assert recorded - present == set(), "programs rely on these"
    assert present - recorded == set(), "run this file to promise these for good"


if __name__ == "__main__":
    RECORDED.write_text(
        json.dumps(sorted(surface() | set(json.loads(RECORDED.read_text()))), indent=0) + "\n"
    )
