"""What the names of a source say about its events."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, strides, to_arrow, to_numpy
from gputrace.runtime.threads import lazy
from gputrace.store.store import Store

COMMUNICATION = "nccl|rccl|cross_device_reduce|nvshmem"
BLIT_KERNEL = "^__amd_rocclr_(copy|fill)"
WAITING_CALL = r"^(cuda|cu|hip)(\w*Synchronize|Memcpy(?!\w*Async))"
ALLOCATING_CALL = (
    r"^(cuda|cu|hip)(Ext|Host)?(Malloc|Free|Alloc|Register|Unregister|ModuleLoad|LibraryLoad"
    r"|Mem(Host)?(Alloc|Free|Register|Unregister|Create|Map|Unmap|Release|Address|SetAccess))"
)
LAUNCHING_CALL = r"^(cuda|cu|hip)\w*Launch(?!Host)"
GRAPH_LAUNCH = r"^(cuda|cu|hip)GraphLaunch"
GRAPH_CAPTURE = r"^(cuda|cu|hip)Stream(Begin|End)Capture"
AUTOGRAD_THREAD = r"(^|\()pt_autograd"  # PyTorch writes "thread 639 (pt_autograd_0)".
AUTOGRAD_OPERATOR = "autograd::engine::evaluate_function"


class Names:
    def __init__(self, store: Store) -> None:
        self._store = store

    @lazy
    def texts(self) -> pa.Array:
        """By id."""
        return self._store.read_all("names")["name"].combine_chunks()

    def matching(self, ids: Array, patterns: Sequence[str], flags: int = 0) -> Array:
        """By id, whether a name matches one of `patterns`. Only those among `ids` are tried."""
        result = np.zeros(len(self.texts), np.bool_)
        for part in strides(len(ids)):
            result[ids[part]] = True
        used = np.flatnonzero(result)
        searches = [re.compile(pattern, flags).search for pattern in patterns]
        texts = self.texts.take(to_arrow(used)).to_pylist()
        result[used] = [any(search(text) for search in searches) for text in texts]
        return result

    def starting_with(self, prefix: str) -> Array:
        """By id, whether a name has this prefix."""
        import pyarrow.compute as pc

        return to_numpy(pc.starts_with(self.texts, prefix)).view(np.bool_)

    def autograd_threads(self, process: int | None) -> set[int]:
        default = self._store.manifest.process
        return {
            row["thread"]
            for row in self._autograd_rows
            if (default if row["process"] is None else row["process"]) == process
        }

    @lazy
    def _autograd_rows(self) -> list[dict[str, Any]]:
        rows = self._store.read_all("threads").to_pylist()
        return [row for row in rows if re.search(AUTOGRAD_THREAD, row["name"] or "")]
