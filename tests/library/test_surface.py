"""What was public stays, and old stores open. Run this file to record additions."""

import dataclasses
import inspect
import json
import shutil
from pathlib import Path

from typer.main import get_command

import gputrace
from gputrace.cli.app import app
from gputrace.model.notes import MESSAGES
from gputrace.model.options import ATTRIBUTIONS, GROUPINGS, NAME_STYLES, Options
from gputrace.render.data import json_document
from gputrace.render.diff import comparison_document
from gputrace.reports.catalogue import ALIASES, REPORTS
from gputrace.store.views import PUBLIC_VIEWS

RECORDED = Path(__file__).with_name("surface.json")
FIXTURES = Path(__file__).parents[1] / "fixtures"


def parameters(name, function):
    yield name
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        position = f" at {place}" if parameter.kind == parameter.POSITIONAL_OR_KEYWORD else ""
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        yield f"{name}({parameter.name}{position}{default})"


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
        for member in (member for member in members if not member.startswith("_")):
            method = getattr(value, member, None)
            if inspect.isfunction(method) and name != "Reader":
                yield from parameters(f"{name}.{member}", method)
            else:
                yield f"{name}.{member}"
    yield from (f"option {field.name} = {field.default!r}" for field in dataclasses.fields(Options))
    yield from (f"choice {choice}" for choice in (*GROUPINGS, *NAME_STYLES, *ATTRIBUTIONS))


def flags():
    for name, command in get_command(app).commands.items():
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
        for view in PUBLIC_VIEWS:
            yield from (
                f"view {view}.{name}" for name in trace.sql(f"from {view} limit 0").column_names
            )
        comparison = gputrace.diff(trace, trace, fail_on="5%")
        documents = {
            "aggregate": json_document(trace.sources, {}, trace.notes),
            "diff": comparison_document(comparison),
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


def test_a_store_of_format_version_1_opens_whole(tmp_path):
    store = shutil.copytree(FIXTURES / "version-1.gputrace", tmp_path / "old")
    answers = json.loads((FIXTURES / "version-1.answers.json").read_text())
    with gputrace.open(store) as trace:
        # Also through a window, so that the events are read, and not just the kept results.
        for by in ([], ["source", "process"]):
            reports = trace.aggregate(
                answers, attribute="thread", by=by, start="-1s" if by else None
            ).reports
            for name, expected in answers.items():
                actual = reports[name].select(list(expected[0])).to_pylist()
                assert sorted(actual, key=lambda row: row.get("name", "")) == expected, name
        assert trace.report("operators").num_rows
        assert [note.code for note in trace.notes] == ["unlinked_ops"]


if __name__ == "__main__":
    RECORDED.write_text(
        json.dumps(sorted(surface() | set(json.loads(RECORDED.read_text()))), indent=0) + "\n"
    )
