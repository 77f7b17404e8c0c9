"""How each metric combines over launches."""

import re
from collections.abc import Container
from typing import Literal

from gputrace.metrics.grammar import ROLLUPS, SETTING_UNITS, MetricName, parse_name
from gputrace.model.record import record

DURATION = "gpu__time_duration.sum"


@record
class Rule:
    """A `count` adds, a `setting` is averaged, and a `rate` is `scale` x numerator / denominator.

    A part is None where it is not known or was not captured.
    """

    nature: Literal["count", "setting", "rate"]
    numerator: str | None = None
    denominator: str | None = None
    scale: float = 1.0


_NOT_A_COUNT = re.compile(
    r"(^|_)(per|pct|rate|hitrate|ratio|utilization|efficiency|throughput|frequency|ipc|occupancy"
    r"|overhead|activity|type|size|interval|maximum|nway|avg_thread|x[24]|passes)(_|$)|^stall_"
)
_COUNT = re.compile(
    r"(^|_)(sum|count|bytes|sectors|requests|wavefronts|transactions|inst|cycles|duration|issued"
    r"|executed|slots|conflict|stall|stalled|launched|divergent|received|transmitted|load|store)"
    r"(_|$)"
)
_ISSUED = ("smsp__issue_active.sum", "smsp__inst_issued.sum", "sm__inst_issued.sum")
_EXECUTED = ("smsp__inst_executed.sum", "sm__inst_executed.sum")

# A ratio's base name, its numerator, and the counters that can be its denominator.
_QUOTIENTS = (
    (r"(\w+)__average_t_sectors_per_request(\w*)", r"\1__t_sectors\2", (r"\1__t_requests\2.sum",)),
    (r"(\w+)__t_sector(\w*)_hit_rate", r"\1__t_sectors\2_lookup_hit", (r"\1__t_sectors\2.sum",)),
    (r"(smsp__thread_inst_executed\w*)_per_inst_executed", r"\1", _EXECUTED),
    (r"smsp__average_(warps_issue_stalled_\w+)_per_issue_active", r"smsp__\1", _ISSUED),
    (r"smsp__average_warp_latency_per_inst_issued", "smsp__warps_active", _ISSUED),
    (r"smsp__average_warps_active_per_inst_executed", "smsp__warps_active", _EXECUTED),
    (r"smsp__average_warp_latency", "smsp__warps_active", ("smsp__warps_launched.sum",)),
    (
        r"smsp__warp_(issue_stalled_\w+)_per_warp_active",
        r"smsp__warps_\1",
        ("smsp__warps_active.sum",),
    ),
)
_OUT_OF_ONE = ("_hit_rate", "_per_warp_active")


def combining_rule(metric: str, unit: str, captured: Container[str]) -> Rule:
    """The rule for `metric`, with those of its parts that are among `captured`."""
    name = parse_name(metric)
    if name and (name.unit in SETTING_UNITS or name.suffix.endswith("peak_sustained")):
        return Rule("setting")
    if not name or not name.suffix:
        return Rule("count" if _is_unsuffixed_count(metric, unit) else "rate")
    if name.suffix == "max_rate":
        return Rule("setting")
    rollup, _, submetric = name.suffix.partition(".")
    adds = submetric in ("", "peak_sustained_active", "peak_sustained_elapsed")
    if rollup in ROLLUPS and adds and unit != "%":
        return Rule("count")
    numerator, denominators, scale = _parts(name)
    denominator = next((each for each in denominators if each in captured), None)
    if denominator is None or (denominator == DURATION and numerator not in captured):
        return Rule("rate")
    return Rule("rate", numerator if numerator in captured else None, denominator, scale)


def _is_unsuffixed_count(metric: str, unit: str) -> bool:
    """Names of nvprof, of GPUs before Volta and of the source page carry no type."""
    if "/" in unit or unit == "%" or metric != metric.lower() or " " in metric:
        return False
    if _NOT_A_COUNT.search(metric.replace("_per_opcode", "")):
        return False
    return bool(_COUNT.search(metric))


def _parts(name: MetricName) -> tuple[str, tuple[str, ...], float]:
    """A rate's numerator (empty if unknown), the denominators that it may have, and its scale."""
    rollup, _, submetric = name.suffix.partition(".")
    counter = name.with_suffix(rollup)
    if submetric == "per_second":
        return counter, (DURATION,), 1e9
    if submetric in ("per_cycle_active", "per_cycle_elapsed"):
        return counter, (f"{name.unit}__cycles_{submetric.rpartition('_')[2]}.avg",), 1
    if submetric == "pct_of_peak_sustained_active":
        return "", (f"{name.unit}__cycles_active.avg",), 1
    for pattern, numerator, denominators in _QUOTIENTS:
        if found := re.fullmatch(pattern, name.base):
            below = tuple(found.expand(each) for each in denominators)
            if name.suffix == "ratio":
                return f"{found.expand(numerator)}.sum", below, 1
            # A .pct is a share of the ratio's maximum, which only some names imply.
            if name.base.endswith(_OUT_OF_ONE):
                return f"{found.expand(numerator)}.sum", below, 100
            return "", below, 1
    return "", (), 1
