"""What the finding on queued work says of the ops that it waited for."""

from collections import defaultdict

from gputrace.model.conventions import HOLDING_CALL
from gputrace.model.units import format_time, stream_label
from gputrace.reports.findings.evidence import Evidence, is_notable
from gputrace.reports.spec import Row
from gputrace.reports.wording import brief, quoted

LEAST_AWAITED_PCT = 10
"""Of the queued time, for waits to be named, and for the rest to be."""

_MANY_CALLS = 10


class QueuedWaits:
    def __init__(self, evidence: Evidence, queued: int) -> None:
        self._evidence = evidence
        self._queued = queued
        rows = evidence.query("awaited")
        self._leading = rows[0] if rows and self._matters(rows[0]["all_ns"]) else None

    def explanation(self) -> str:
        """It ends the sentence that states the queued time."""
        leading = self._leading
        if leading is None:
            return (
                "; for most of that, the trace does not show whether another stream, another "
                "process, the driver or the hardware held it."
            )
        op = awaited_op(self._evidence, leading)
        text = f". For {format_time(leading['all_ns'])} of that it waited for "
        if format_time(leading["total_ns"]) == format_time(leading["all_ns"]):
            text += f"{op}."
        else:
            text += f"other streams, longest ({format_time(leading['total_ns'])}) for {op}."
        rest = self._queued - leading["all_ns"]
        if self._matters(rest):
            text += f" The trace does not show what held it for the other {format_time(rest)}."
        return text

    def remedy(self) -> str:
        leading = self._leading
        if leading is None or 2 * leading["all_ns"] < self._queued:
            remedy = "Many short gaps call for fewer kernels; long ones, for fewer dependencies."
            return f"{self._sharing()}{self._unseen_work()}{remedy}"
        if 2 * leading["other_gpus_ns"] >= leading["all_ns"]:
            return "Shorten that work, or give the waiting GPU something that does not need it."
        return "Each change of stream takes time: put ops that depend on each other on one stream."

    def _sharing(self) -> str:
        """Empty unless processes with one number for their GPU have most of the queued time. Each
        may still have a GPU of its own."""
        by_number = defaultdict(list)
        for gpu in self._evidence.devices:
            if gpu["device"] is not None and is_notable(gpu["idle_queued_ns"], gpu["span_ns"]):
                by_number[gpu["source"], gpu["device"]].append(gpu)
        shared = [gpus for gpus in by_number.values() if len(gpus) > 1]
        if 2 * sum(gpu["idle_queued_ns"] for gpus in shared for gpu in gpus) < self._queued:
            return ""
        gpus = max(shared, key=len)
        return (
            f"{len(gpus)} processes each use a GPU {gpus[0]['device']}. If it is the same one, "
            "they take turns on it: give each a GPU of its own, or use MPS. "
        )

    def _unseen_work(self) -> str:
        """Empty unless the program often calls for work that holds a stream, and is no op."""
        calls = self._evidence.calls(HOLDING_CALL)
        call = max(calls, key=lambda row: row["count"], default=None)
        if call is None or call["count"] < _MANY_CALLS:
            return ""
        return (
            f"{call['name']} is called {call['count']:,} times, and holds its stream with no op "
            "on record: see first how long that takes. "
        )

    def _matters(self, time: int) -> bool:
        return 100 * time >= LEAST_AWAITED_PCT * self._queued


def awaited_op(evidence: Evidence, row: Row) -> str:
    """Of a row with the columns of `gaps` that name it."""
    names_device = len(evidence.devices) > 1 or evidence.merger.options.device is not None
    device = row["awaited_device"] if names_device else None
    place = stream_label(device, row["awaited_stream"])
    return f"{quoted(brief(row['awaited']))} on {place} ({row['awaited_evidence']})"
