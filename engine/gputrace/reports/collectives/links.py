"""`links`: the `members`, with sends and receives paired too.

Those are no collectives, but a replay must follow them. No user asks for it.
"""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from gputrace.model.collectives import MESSAGE_KINDS
from gputrace.reports.collectives.members import MEMBERS, matched
from gputrace.reports.spec import Merger
from gputrace.runtime.sql import Sql, sql_file

_KINDS = Sql("SELECT DISTINCT kind FROM members", reads=("members",))
_ALL = Sql("FROM members", reads=("members",))


def _merge(merger: Merger) -> pa.Table | Iterator[pa.Table]:
    merger.pass_on_notes("members")
    if not merger.has_rows("members"):
        return merger.report("members")
    members = merger.relation("members")
    kinds = merger.query(_KINDS, members=members)["kind"].to_pylist()
    if set(kinds).isdisjoint(MESSAGE_KINDS):
        return merger.batches(_ALL, members=members)
    ops = merger.query(sql_file(__file__, "link_ops"), members=members)
    return matched(merger, pairs_messages=True, communication_ops=ops)


LINKS = replace(MEMBERS, name="links", merge=_merge, partials=(), builds_on=("members",))
