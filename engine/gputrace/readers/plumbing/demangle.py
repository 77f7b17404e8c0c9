"""C++ symbols as their source spells them, through the system's demangler."""

import re
import shutil
import subprocess
from collections.abc import Sequence

import pyarrow as pa

from gputrace.model.arrays import distinct_and_places, texts_at
from gputrace.readers.base import Sink

# LLVM's goes first: GNU's gives up on long symbols, which template libraries are full of.
_PROGRAMS = ("llvm-cxxfilt", "c++filt")
_SYMBOL = re.compile(r"_Z[\w$.]+", re.ASCII)
_TIMEOUT_S = 120


class Demangler:
    """Demangles the kernel names of one source. Names that are not mangled pass through."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._known: dict[str, str] = {}

    def columns(self, names: pa.Array) -> dict[str, pa.Array]:
        """The `name` and `mangled_name` of each op."""
        distinct, rows = distinct_and_places(names)
        symbols = [name for name in distinct if _SYMBOL.fullmatch(name)]
        if not symbols:
            return {"name": names}
        if new := [symbol for symbol in symbols if symbol not in self._known]:
            self._known.update(zip(new, self._demangled(new), strict=True))
        readable = [self._known.get(name, name) for name in distinct]
        mangled = [name if name in self._known else None for name in distinct]
        return {"name": texts_at(readable, rows), "mangled_name": texts_at(mangled, rows)}

    def _demangled(self, symbols: Sequence[str]) -> Sequence[str]:
        for program in filter(None, map(shutil.which, _PROGRAMS)):
            try:
                lines = subprocess.run(
                    [program, "--no-strip-underscore"],
                    input="\n".join(symbols) + "\n",
                    capture_output=True,
                    encoding="utf-8",
                    errors="replace",
                    timeout=_TIMEOUT_S,
                    check=True,
                ).stdout.splitlines()
            except (OSError, subprocess.SubprocessError):
                continue
            if len(lines) == len(symbols):
                return lines
        self._sink.note("mangled_names", len(symbols))
        return symbols
