"""Keys for the results that a store keeps, so that an older store's is never a wrong one."""

import hashlib
from functools import cache
from pathlib import Path

from gputrace.model.options import Options


def digest(name: str, options: Options) -> str:
    """Changes with the options that change figures, and with any of the reports' SQL."""
    parameters = sorted((options.parameters | {"top": None, "by_source": False}).items())
    return hashlib.sha256(_all_sql() + repr((name, parameters)).encode()).hexdigest()[:16]


@cache
def _all_sql() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).with_name("sql").iterdir()))
