from itertools import count
from types import SimpleNamespace

import pytest

import gputrace


@pytest.fixture
def report(tmp_path):
    """Runs one report over files with the given contents."""
    numbers = count()

    def run(name, *contents, **options):
        paths = [tmp_path / f"input-{next(numbers)}.txt" for _ in contents]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content, encoding="utf-8")
        with gputrace.open(paths) as trace:
            results = trace.aggregate(name, **options)
        notes = {note.code: note.message for note in results.notes}
        return SimpleNamespace(rows=results.reports[name].to_pylist(), notes=notes)

    return run
