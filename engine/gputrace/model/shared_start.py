"""The start that texts share. Python 3.15 deprecates its own `os.path.commonprefix`."""

from collections.abc import Collection


def shared_start(texts: Collection[str]) -> str:
    """All other texts sort between the two that are compared."""
    first = min(texts, default="")
    last = max(texts, default="")
    for place, letter in enumerate(first):
        if letter != last[place]:
            return first[:place]
    return first
