"""The command imports pandas only where something else may need it, and seeks dateutil once."""

import sys
from importlib.machinery import BuiltinImporter, FrozenImporter, PathFinder
from importlib.util import find_spec
from types import SimpleNamespace

import pyarrow as pa
import pytest

from gputrace.cli.optional_imports import hide_unused_pandas, remember_missing_dateutil
from support.cli import run_process

# pyarrow takes the error to mean that there is no pandas.
PANDAS = """
import pathlib
pathlib.Path(__file__).with_name("imported").touch()
raise ImportError("only a stand-in")
"""


@pytest.fixture
def site(tmp_path):
    folder = tmp_path / "site"
    folder.mkdir()
    (folder / "pandas.py").write_text(PANDAS)
    return folder


def imports_pandas(site, *arguments):
    run_process(*arguments, "--store", "stores", env={"PYTHONPATH": str(site)}, cwd=site.parent)
    return (site / "imported").exists()


def test_no_command_imports_it(site, generated):
    assert not imports_pandas(site, "aggregate", generated, "-f", "html")
    assert not imports_pandas(site, "sql", generated, "SELECT count(*) FROM ops")
    assert not imports_pandas(site, "diff", generated, generated)
    assert not imports_pandas(site, "export", generated, "-o", "timeline.json")


def test_it_is_there_for_a_plug_in(site, generated):
    info = site / "plug-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plug\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[gputrace.readers]\nplug = plug:READER\n")
    assert imports_pandas(site, "aggregate", generated)


@pytest.mark.parametrize("uses_dask", [True, False])
def test_it_is_there_only_for_dask(site, monkeypatch, uses_dask):
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(sys, "meta_path", [BuiltinImporter, FrozenImporter, PathFinder])
    monkeypatch.delitem(sys.modules, "pandas", raising=False)
    hide_unused_pandas(uses_dask=uses_dask)
    assert (find_spec("pandas") is not None) == uses_dask


def test_dateutil_is_sought_once_if_it_is_missing(monkeypatch):
    pa.scalar("")  # It looks for pandas the first time.
    sought = []
    finder = SimpleNamespace(find_spec=lambda name, *_: sought.append(name))
    monkeypatch.setattr(sys, "meta_path", [finder])
    monkeypatch.setitem(sys.modules, "dateutil", None)  # So that it is put back.
    del sys.modules["dateutil"]
    remember_missing_dateutil()
    assert pa.array(["a"]).equals(pa.array(["a"]))
    assert sought == ["dateutil"]


def test_dateutil_is_left_alone_if_it_is_there(site, monkeypatch):
    (site / "dateutil.py").touch()
    monkeypatch.syspath_prepend(site)
    monkeypatch.delitem(sys.modules, "dateutil", raising=False)
    remember_missing_dateutil()
    assert "dateutil" not in sys.modules
