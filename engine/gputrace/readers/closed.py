"""NVIDIA's closed report formats, exported by the user's own `nsys` or `ncu`."""

import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gputrace.model.conventions import NCU_REPORT_SUFFIXES, NSYS_REPORT_SUFFIXES
from gputrace.readers.base import Reader, Sink
from gputrace.readers.plumbing.files import InputFile, as_text, last_bytes

_COMPLAINT_CHARACTERS = 600


@dataclass(frozen=True)
class _Exporter:
    product: str
    magic: bytes
    suffixes: tuple[str, ...]
    command: tuple[str, ...]
    """With IN and OUT for the files. Without OUT, the export goes to standard output."""
    export_suffix: str

    def recognises(self, file: InputFile) -> bool:
        """By its first bytes; or by its name, if it is binary and so no renamed export."""
        opening = file.opening[:4096]
        is_opaque = b"\0" in opening and not opening.startswith(b"SQLite")
        return opening.startswith(self.magic) or (is_opaque and file.path.suffix in self.suffixes)

    def read(self, files: Sequence[InputFile], sink: Sink) -> None:
        from gputrace.readers.registry import read_exported

        (file,) = files
        export = sink.scratch / f"export{self.export_suffix}"
        self._export(file, export, sink.scratch)
        exported = InputFile(export, f"{file.label} (as exported by {self.command[0]})")
        if self.recognises(exported):
            raise self._refusal(file, f"{self.command[0]} did not convert it")
        read_exported(exported, sink)

    def _export(self, file: InputFile, export: Path, scratch: Path) -> None:
        tool = self.command[0]
        program = shutil.which(tool)
        if program is None:
            raise self._refusal(file, f"{tool} is not on the PATH")
        arguments = self._arguments(self._as_the_tool_expects(file, scratch), export.absolute())
        printed = scratch / "export.log" if "OUT" in self.command else export
        try:
            with printed.open("wb") as output:
                result = subprocess.run(
                    [program, *arguments[1:]],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    check=False,
                )
        except OSError as error:
            raise self._refusal(file, f"{program} cannot be run ({error.strerror})") from error
        if result.returncode or not export.is_file() or not export.stat().st_size:
            outcome = f"exit status {result.returncode}" if result.returncode else "no output"
            complaint = result.stderr.strip() or last_bytes(printed, _COMPLAINT_CHARACTERS)
            raise self._refusal(file, f"{tool} failed with {outcome}{_quoted_end(complaint)}")

    def _as_the_tool_expects(self, file: InputFile, scratch: Path) -> Path:
        """The tools go by a file's extension, and do not inflate it for us."""
        if file.path.suffix in self.suffixes and not file.compressed:
            return file.path.absolute()
        suffix = next((s for s in file.path.suffixes if s in self.suffixes), self.suffixes[0])
        plain = scratch / f"report{suffix}"
        with file.open(binary=True) as content, plain.open("wb") as copy:
            shutil.copyfileobj(content, copy)
        return plain.absolute()

    def _arguments(self, report: Path, export: Path) -> list[str]:
        paths = {"IN": str(report), "OUT": str(export)}
        return [paths.get(word, word) for word in self.command]

    def _refusal(self, file: InputFile, cause: str) -> Exception:
        report = Path(file.label)
        export = report.parent / (report.stem + self.export_suffix)
        command = shlex.join(self._arguments(report, export))
        if "OUT" not in self.command:
            command += f" > {shlex.quote(str(export))}"
        return file.error(
            f"only {self.product} can read this report, and {cause}. With a version at least as "
            f"new as the one that recorded it, run\n    {command}\nand give gputrace {export}"
        )


def _quoted_end(output: bytes) -> str:
    words = " ".join(as_text(output[-_COMPLAINT_CHARACTERS:]).split())
    return f" ({words})" if words else ""


_NSYS = _Exporter(
    product="Nsight Systems",
    magic=b"NVIDIA Tegra Profiler Report",
    suffixes=NSYS_REPORT_SUFFIXES,
    command=("nsys", "export", "--type", "sqlite", "--output", "OUT", "IN"),
    export_suffix=".sqlite",
)
_NCU = _Exporter(
    product="Nsight Compute",
    magic=b"NVR\0",
    suffixes=NCU_REPORT_SUFFIXES,
    command=("ncu", "--import", "IN", "--csv", "--page", "raw"),
    export_suffix=".csv",
)

READERS: tuple[Reader, ...] = (
    Reader("nsys-rep", _NSYS.recognises, _NSYS.read),
    Reader("ncu-rep", _NCU.recognises, _NCU.read),
)
