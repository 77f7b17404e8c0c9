"""Spares pyarrow the imports by which it only tests whether a value is of some library's type."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from types import ModuleType

from gputrace.readers import ENTRY_POINT_GROUP


def remember_missing_dateutil() -> None:
    """Or pyarrow searches for it anew for each Python value that a function is given, which takes
    0.1 ms with Python's lock held."""
    if find_spec("dateutil") is None:
        sys.modules["dateutil"] = None  # type: ignore[assignment]


def hide_unused_pandas(*, uses_dask: bool) -> None:
    """Dask and plug-ins may need it, and pyarrow would remember that it was missing."""
    if uses_dask or PathFinder not in sys.meta_path or not PathFinder.find_spec("pandas"):
        return
    from importlib.metadata import entry_points

    if not entry_points(group=ENTRY_POINT_GROUP):
        sys.meta_path[sys.meta_path.index(PathFinder)] = _FinderWithoutPandas


class _FinderWithoutPandas(PathFinder):
    """pyarrow would take a None in `sys.modules` for the module."""

    @classmethod
    def find_spec(
        cls, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return None if fullname == "pandas" else super().find_spec(fullname, path, target)
