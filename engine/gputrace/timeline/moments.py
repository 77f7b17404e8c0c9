"""The context of host events that launch nothing, such as allocations."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.options import ReportOptions
from gputrace.runtime.threads import lazy
from gputrace.timeline.context import context_texts
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.scope import Scope
from gputrace.timeline.slices import Slice
from gputrace.timeline.stored import no_rows, unknowns
from gputrace.timeline.window import Window


def context_at(
    process: Process, options: ReportOptions, time: int, thread: int, keys: Sequence[str]
) -> dict[str, str | None]:
    """What an op that was launched then would have under these keys."""
    moment = _Moment(process, options, 0, Scope(), time=time, thread=thread)
    return {key: context_texts(moment, key).to_list()[0] for key in keys}


@dataclass(eq=False)
class _Moment(Slice):
    """A slice of one nameless op of no length, and the ranges that are open at its launch."""

    time: int = field(kw_only=True)
    thread: int = field(kw_only=True)

    @lazy
    def ops(self) -> Rows:
        op = Rows(1, lambda name: unknowns(no_rows("ops")[name].dtype, 1))
        for name in ("start", "end", "launch_start", "launch_end"):
            op[name] = np.array([self.time])
        op["launch_thread"] = np.array([self.thread])
        op["place"] = np.zeros(1, np.intp)
        return op

    def _around(self, moments: Array) -> Window:
        return Window.of_instants(moments)
