"""A report of your own, in SQL: how long does work wait on each stream?"""

import tempfile
from pathlib import Path

import gputrace
import gputrace_datagen

QUERY = """
    SELECT ops.stream, count(*) AS ops, median(ops.start_ns - calls.end_ns) AS median_wait_ns
    FROM ops JOIN calls USING (source, process, correlation)
    GROUP BY ALL
    ORDER BY median_wait_ns DESC
"""

with tempfile.TemporaryDirectory() as folder:
    gputrace_datagen.generate(path := Path(folder, "trace.sqlite"), events=5000)
    with gputrace.open(path, store=folder) as trace:
        for row in trace.sql(QUERY).to_pylist():
            print(row)
