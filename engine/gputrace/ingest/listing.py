"""The sources in an archive. Their list is kept with the stores: a second run unpacks nothing."""

import json
from contextlib import suppress
from dataclasses import field
from pathlib import Path
from typing import Any

from gputrace.errors import InputError
from gputrace.ingest.archives import member_label
from gputrace.ingest.origin import origin_of
from gputrace.ingest.unpacking import unpack
from gputrace.ingest.walk import Walk
from gputrace.model.options import ReadOptions
from gputrace.model.record import record
from gputrace.readers.plumbing.files import InputFile

_FILE_NAME = ".listing.json"


@record
class Listing:
    """Members go by their paths inside the archive."""

    origin: dict[str, Any]
    named: bool
    sources: list[list[str]]
    ignored: list[str]

    def keep(self, stores: Path) -> None:
        """It only saves time, so it is kept only where that folder is there and can be written."""
        with suppress(OSError):
            (stores / _FILE_NAME).write_text(json.dumps(vars(self)), encoding="utf-8")


@record
class Contents:
    listing: Listing
    folder: Path | None = None
    """Where the archive is unpacked, if it had to be."""
    stores: list[Path] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)
    cut_short: bool = False

    @property
    def is_worth_keeping(self) -> bool:
        """Whether the listing is new, and says all that there is to say."""
        return bool(self.folder) and not (self.stores or self.errors or self.cut_short)


def contents_of(
    archive: InputFile, stores: Path, scratch: Path, options: ReadOptions, *, named: bool
) -> Contents:
    """`stores` is the folder of the archive's own stores."""
    origin = origin_of([archive.path], options)
    with suppress(OSError, ValueError, TypeError):  # There is none, or it is not whole.
        saved = Listing(**json.loads((stores / _FILE_NAME).read_bytes()))
        if (saved.origin, saved.named) == (origin, named) and any(stores.glob("[!.]*")):
            return Contents(saved)
    return _read_contents(archive, origin, scratch, salvage=options.salvage, named=named)


def _read_contents(
    archive: InputFile, origin: dict[str, Any], scratch: Path, *, salvage: bool, named: bool
) -> Contents:
    from gputrace.ingest.runs import sort_into_runs

    unpacked = unpack(archive, scratch, salvage=salvage)

    def member(path: Path) -> str:
        return path.relative_to(unpacked.folder).as_posix()

    def name_of(path: Path) -> str:
        return member_label(archive, member(path))

    walk = Walk(name_of)
    walk.take(unpacked.folder, named=False)
    if named and not (walk.files or walk.stores or walk.errors):
        raise archive.error("the archive holds no trace")
    # To name an archive of one file is to name that file.
    is_named = named and len(walk.files) == 1
    runs = sort_into_runs([(path, is_named) for path, _ in walk.files], name_of)
    if named and not walk.stores and not walk.errors:
        runs.fall_back_on_summaries()
    listing = Listing(
        origin,
        named,
        sources=[list(map(member, paths)) for paths in runs.sources],
        ignored=list(map(member, [*runs.ignored, *walk.ignored, *unpacked.links])),
    )
    errors = [*walk.errors, *runs.errors]
    return Contents(listing, unpacked.folder, walk.stores, errors, unpacked.cut_short)
