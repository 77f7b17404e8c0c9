"""The manual says what the code does."""

import re
import runpy
from pathlib import Path

import pytest
from typer.main import get_command

from gputrace.cli.app import make_app

ROOT = Path(__file__).parents[2]
WRITERS = runpy.run_path(ROOT / "docs/generate.py")["writers"]()


@pytest.mark.parametrize("page", WRITERS, ids=lambda page: page.name)
def test_generated_pages_and_worked_examples_are_current(page):
    # Versions of Typer wrap their help differently.
    assert page.read_text("utf-8").split() == WRITERS[page]().split(), "run `make docs`"


def test_every_command_and_flag_has_help():
    for command in get_command(make_app()).commands.values():
        assert command.help
        assert all(parameter.help for parameter in command.params), command.name


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    pages = list(ROOT.glob("docs/*.md"))
    for page in [ROOT / "README.md", *pages]:
        for link in re.findall(r"\]\((?!https?:)([^)]+)", page.read_text("utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), (page.name, link)
            assert not anchor or anchor in anchors_of(target), (page.name, link)
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in pages if f"docs/{page.name}" not in readme] == []
