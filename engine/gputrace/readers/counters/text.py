"""What Nsight Compute prints to a terminal: a line for each kernel, then tables between rules."""

import re
from itertools import pairwise

from gputrace.readers.base import Sink
from gputrace.readers.counters.cells import Cells, Record
from gputrace.readers.counters.labels import TABLE_MARK, UNNAMED_KERNEL
from gputrace.readers.counters.rule_messages import Paragraph
from gputrace.readers.counters.storing import cell_reader
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.lines import cut_short, numbered_lines

_RULE = re.compile(r"-{5,}(\s+-{3,}){2}((\s+-{3,}){2})?")
_RULE_IN_HEAD = re.compile(rb"-----[ \t]+-{3,}[ \t]+-{3,}")
_SIGNS = (b", context ", b" invocations", b"metric unit", b"section: ")
_SIGN = re.compile(
    rb", context \d+, stream \d|, \d+ invocations|metric unit  ?|section: .*\s+-----"
)
_PROCESS = re.compile(r"\[(\d{1,18})\] .*@\S+")
_KERNEL_END = re.compile(
    r", (?:Context \d+, Stream \d|Invocations (\d{1,18})|(\d{1,18}) invocations)", re.IGNORECASE
)
_AFTER_NAME = re.compile(
    r" ?\(\d+, ?\d+, ?\d+\)x\(|, (\d{4}-\w+-\d+ |(Context|Block Size|Device|Invocations) [\d(])",
    re.IGNORECASE,
)
_DEVICE = re.compile(r", Device (\d{1,9})", re.IGNORECASE)
_ENDS_TABLE = re.compile(r"(OPT|INF|WRN|ERR)\s|Section: ", re.IGNORECASE)
_SECTION = re.compile(r"Section: +(.*)", re.IGNORECASE)
_TITLE = re.compile(r"Table Name\s*:\s*(.*)", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def _recognises(file: InputFile) -> bool:
    if not _RULE_IN_HEAD.search(file.head):
        return False
    head = file.head.lower()
    return any(sign in head for sign in _SIGNS) and bool(_SIGN.search(head))


class _Page:
    """Follows the text line by line."""

    def __init__(self, file: InputFile, cells: Cells) -> None:
        self._file = file
        self._cells = cells
        self._process: int | None = None
        self._record: int | None = None
        self._launch = 0
        self._title = ""
        self._section: str | None = None
        self._paragraph: Paragraph | None = None
        self._starts: list[int] = []
        """Where each column of the open table starts."""
        self._has_rows = False
        self._is_foreign = False
        """Whether the open table lists something other than metrics."""

    @property
    def awaits_rule(self) -> bool:
        """Old summaries are the only tables with no rule under them."""
        return len(self._starts) == 3

    @property
    def in_table(self) -> bool:
        return bool(self._starts)

    def take(self, number: int, line: str) -> None:
        words = line.strip()
        if self._paragraph and not _is_heading(words) and self._paragraph.took(line):
            return
        self.end_paragraph()
        if self._record is not None:
            self._paragraph = Paragraph.starting(line, self._record, self._section)
        if words.startswith("-----") and _RULE.fullmatch(words):
            closes = self.in_table and self._has_rows
            self._starts = [] if closes else [run.start() for run in re.finditer("-+", line)]
            if closes:
                self._is_foreign = False
            self._has_rows = False
        elif words.startswith("==") or (not words and (self.awaits_rule or not self._has_rows)):
            pass
        elif not words or self._took_heading(words):
            self._starts = []
            self._has_rows = False
            self._is_foreign = False
        elif words.lower().startswith("metric name"):
            self._is_foreign = "metric unit" not in words.lower()
        elif self.in_table:
            self._has_rows = True
            if not self._is_foreign:
                self._take_row(number, line)

    def end_paragraph(self) -> None:
        if self._paragraph:
            self._cells.messages.append(self._paragraph.finished())
            self._paragraph = None

    def _took_heading(self, words: str) -> bool:
        if process := _PROCESS.fullmatch(words):
            self._process = int(process[1])
        elif ", " in words and (end := _KERNEL_END.search(words)):
            after = _AFTER_NAME.search(words) or end
            count = end[1] or end[2]
            device = _DEVICE.search(words, after.start())
            record = Record(
                name=words[: after.start()],
                launch=None if count else self._launch,
                launches=max(1, int(count or 1)),
                process=self._process,
                device=int(device[1]) if device else None,
            )
            self._record = self._cells.record(record)
            self._title = ""
            self._launch += 1
        elif title := _TITLE.match(words):
            self._title = title[1]
        elif _ENDS_TABLE.match(words):
            self._title = ""
            if section := _SECTION.match(words):
                self._section = section[1]
        else:
            return False
        return True

    def _take_row(self, number: int, line: str) -> None:
        fields = _fields(line, self._starts)
        if fields is None:
            if self._record is None and not self.awaits_rule:
                return
            raise self._file.error(f"line {number}: the row does not fit the columns of its table")
        if self._record is None:
            self._record = self._cells.record(
                Record(UNNAMED_KERNEL, launch=0, process=self._process)
            )
        label, unit, *limits, value = fields
        label = f"{self._title}{TABLE_MARK}{label}"
        self._cells.add(
            self._record, label=label, unit=unit, value=value, line=number, limits=limits
        )


def _is_heading(words: str) -> bool:
    """Pasting may have removed the blank line that ends a message."""
    starts = (_SECTION, _TITLE, _PROCESS)
    return any(start.match(words) for start in starts) or bool(_KERNEL_END.search(words))


def _fields(line: str, starts: list[int]) -> list[str] | None:
    """Label, unit and values: by the rule's columns, or by gaps where pasting has moved them."""
    edges = starts[1:]
    if len(line.rstrip()) > edges[-1] and all(line[edge - 1] == " " for edge in edges):
        fields = [line[start:stop].strip() for start, stop in pairwise([0, *edges, len(line)])]
        if fields[0] and not re.search(r"\s\s", " ".join(fields).replace("  ", " ", 1)):
            return fields
    fields = re.split(r"\s{2,}|\t", line.strip())
    if len(fields) < len(starts) - 1 and "__" in fields[0]:
        fields = line.replace("(!) ", "(!)").split()
    if len(fields) == len(starts) - 1:
        fields.insert(1, "")
    return fields if len(fields) == len(starts) else None


def _collect(file: InputFile, sink: Sink, cells: Cells) -> None:
    page = _Page(file, cells)
    number = 0
    for number, line in numbered_lines(file, sink):
        if not line.endswith("\n") and page.awaits_rule and line.strip(" -"):
            cut_short(file, sink, number)
            return
        page.take(number, _COLOUR.sub("", line) if "\x1b" in line else line)
    page.end_paragraph()
    if page.awaits_rule:
        sink.note("truncated", 1, f"{file.label} ends inside a table, on line {number}.")


READER = cell_reader("ncu-text", _recognises, _collect)
