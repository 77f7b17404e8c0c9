"""CUPTI's records of overhead, which are partly the driver's and partly the profiler's."""

import pyarrow as pa

_NOT_THE_PROFILERS = r"^$|^unknown|^unrecognized|compil|\bJIT\b|loading|command buffer"
"""A run with no profiler may have these too."""


def profilers_own(overhead: pa.Table) -> pa.Table:
    import pyarrow.compute as pc

    names = overhead["name"].cast(pa.large_string())
    is_other = pc.match_substring_regex(names, _NOT_THE_PROFILERS, ignore_case=True)
    return overhead.filter(pc.invert(is_other))
