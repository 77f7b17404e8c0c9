"""The one file of plotly that a page uses. It is found without importing the package."""

from importlib.util import find_spec
from pathlib import Path

from gputrace.errors import TraceError


def plotly_script() -> str:
    path = _path()
    if path is None:
        raise TraceError("-f html needs plotly.min.js from the package plotly: pip install plotly")
    return path.read_text(encoding="utf-8").replace("</script", "<\\/script")


def plotly_size_and_time() -> tuple[int, int] | None:
    """They change when another version is installed."""
    path = _path()
    if path is None:
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _path() -> Path | None:
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        return None
    path = Path(spec.origin).parent / "package_data" / "plotly.min.js"
    return path if path.is_file() else None
