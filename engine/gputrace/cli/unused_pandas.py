"""Keeps pyarrow from importing pandas, which it does only to see whether a list is a Series."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from gputrace.readers import ENTRY_POINT_GROUP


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
