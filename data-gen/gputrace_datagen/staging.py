"""Put an output in place only when it is whole."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

RANK_FILE = re.compile(r"rank-\d+\.json(\.gz)?")


@contextmanager
def staged(path: Path, *, folder: bool) -> Iterator[Path]:
    """Yield a temporary path of the same name, which replaces `path` if the body succeeds."""
    _check_replaceable(path, folder)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".generating-", dir=path.parent) as staging:
        draft = Path(staging, path.name)
        if folder:
            draft.mkdir()
        yield draft
        if folder and path.exists():
            _swap_ranks(draft, path)
        else:
            draft.replace(path)


def _check_replaceable(path: Path, folder: bool) -> None:
    if not path.exists():
        return
    if not folder:
        if not path.is_file():
            raise ValueError(f"{path} is not a file; name a file to write")
    elif not path.is_dir():
        raise ValueError(f"{path} is a file, but several PyTorch processes need a folder")
    elif others := sorted(each.name for each in path.iterdir() if not _is_rank(each)):
        raise ValueError(f"{path} holds other things than ranks ({others[0]}); name a new folder")


def _is_rank(path: Path) -> bool:
    """A rank's trace, or the store that gputrace keeps beside it."""
    return RANK_FILE.fullmatch(path.name.removesuffix(".gputrace")) is not None


def _swap_ranks(draft: Path, folder: Path) -> None:
    """Ranks left over from a larger job would be read as part of this one."""
    names = {each.name for each in draft.iterdir()}
    for name in names:
        (draft / name).replace(folder / name)
    for old in list(folder.iterdir()):
        if RANK_FILE.fullmatch(old.name) and old.name not in names:
            old.unlink()
