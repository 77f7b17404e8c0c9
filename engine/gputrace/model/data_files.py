"""The tables of facts that lie beside our modules."""

from pathlib import Path
from typing import Any


def read_toml(path: Path) -> dict[str, Any]:
    import tomllib  # A report that was kept needs none of them.

    with path.open("rb") as file:
        return tomllib.load(file)
