"""Letting the library fork, as only the command does."""

import sys
from concurrent.futures import process

import pytest

from gputrace.runtime import processes

needs_forks = pytest.mark.skipif(sys.platform != "linux", reason="only there does the command fork")


def allow_forks(monkeypatch):
    """Gives a list, which gets an entry for each pool of children."""
    pools = []

    class CountedPool(process.ProcessPoolExecutor):
        def __init__(self, children, *arguments):
            pools.append(children)
            super().__init__(children, *arguments)

    monkeypatch.setattr(processes, "_is_allowed", True)
    monkeypatch.setattr(process, "ProcessPoolExecutor", CountedPool)
    return pools
