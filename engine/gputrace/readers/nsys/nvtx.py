"""NVTX ranges, each named with its domain, and the names that NVTX gives to threads."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import distinct_values, in_one_chunk, to_arrow, to_numpy
from gputrace.model.conventions import MPI_DOMAIN
from gputrace.readers.base import Sink
from gputrace.readers.nsys import mpi
from gputrace.readers.nsys.rows import DOMAIN_NAME, THREAD_NAME, process_and_thread
from gputrace.readers.nsys.strings import Strings
from gputrace.readers.plumbing.files import as_text

_Domain = tuple[int, int]
"""A process, and its number for the domain."""


class NvtxRanges:
    def __init__(self, strings: Strings, mpi_records: mpi.Records, sink: Sink) -> None:
        self._strings = strings
        self._mpi_records = mpi_records
        self._sink = sink
        self._domain_names: dict[_Domain, str] = {}

    def write(
        self,
        batches: Iterable[tuple[pa.Table, pa.Table | None]],
        all_definitions: Callable[[], Iterable[pa.Table | None]],
    ) -> None:
        """`batches` come from `rows.nvtx`.

        The name of a domain may come after its ranges, or never. Then `all_definitions` reads the
        table once more, which takes a quarter of the time of holding the ranges on disk.
        """
        has_looked_ahead = False
        for ranges, definitions in batches:
            if definitions:
                self._name_threads(definitions)
                self._domain_names |= self._domains_named_in([definitions])
            if not has_looked_ahead and _domains_of(ranges) - self._domain_names.keys():
                has_looked_ahead = True
                all_names = self._domains_named_in(filter(None, all_definitions()))
                self._domain_names = all_names | self._domain_names
            self._add(ranges)

    def _name_threads(self, definitions: pa.Table) -> None:
        self._sink.add("threads", self._named(definitions, THREAD_NAME).drop_columns("domain"))

    def _domains_named_in(self, definitions: Iterable[pa.Table]) -> dict[_Domain, str]:
        found = {}
        for rows in definitions:
            named = self._named(rows, DOMAIN_NAME)
            processes = to_numpy(named["process"]).tolist()
            domains = to_numpy(named["domain"]).tolist()
            names = named["name"].to_pylist()
            for process, domain, name in zip(processes, domains, names, strict=True):
                if name:
                    found[process, domain] = name
        return found

    def _named(self, definitions: pa.Table, kind: int) -> pa.Table:
        rows = definitions.filter(to_arrow(to_numpy(definitions["eventType"]) == kind))
        names_by_id = self._strings.names(rows["textId"]).to_pylist()
        texts = zip(rows["text"].to_pylist(), names_by_id, strict=True)
        names = [by_id if raw is None else as_text(raw) for raw, by_id in texts]
        columns = {"domain": rows["domainId"], "name": pa.array(names, pa.string())}
        return pa.table(process_and_thread(rows["globalTid"]) | columns)

    def _add(self, ranges: pa.Table) -> None:
        if not len(ranges):
            return
        names = in_one_chunk(ranges["name"])
        texts = names.dictionary.to_pylist()
        codes = to_numpy(names.indices)
        ids = self._sink.intern(texts).take(codes)
        for process, domain in sorted(_domains_of(ranges) & self._domain_names.keys()):
            domain_name = self._domain_names[process, domain]
            inside = to_numpy(ranges["process"]) == process
            inside &= to_numpy(ranges["domain"]) == domain
            used, places = np.unique(codes[inside], return_inverse=True)
            prefixed = [f"{domain_name}:{texts[code]}" for code in used]
            ids[inside] = self._sink.intern(prefixed)[places]
            if domain_name == MPI_DOMAIN:
                self._mpi_records.add(ranges.filter(to_arrow(inside)))
        ranges = ranges.drop_columns(["name", "domain"]).append_column("name_id", to_arrow(ids))
        if ranges["end_ns"].null_count:
            self._sink.add_unclosed("regions", ranges.filter(ranges["end_ns"].is_null()))
            ranges = ranges.filter(ranges["end_ns"].is_valid())
        self._sink.add("regions", ranges)


def _domains_of(ranges: pa.Table) -> set[_Domain]:
    """Those in use, but for the default domain."""
    domains = to_numpy(ranges["domain"])
    if domains.max(initial=0) == 0:
        return set()
    chosen = np.flatnonzero(domains > 0)
    processes = to_numpy(ranges["process"])[chosen]
    domains = domains[chosen]
    return {
        (int(process), int(domain))
        for process in distinct_values(processes)
        for domain in distinct_values(domains[processes == process])
    }
