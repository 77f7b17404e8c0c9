"""The grammar of metric names: `[prefix.]unit__quantity_qualifiers[.suffix]...`."""

from functools import lru_cache

from gputrace.model.record import record

ROLLUPS = ("sum", "avg", "min", "max")
_OF_PEAK = ("pct_of_peak_sustained_active", "pct_of_peak_sustained_elapsed")
_SUBMETRICS = (
    "per_second",
    "per_cycle_active",
    "per_cycle_elapsed",
    *_OF_PEAK,
    "peak_sustained",
    "peak_sustained_active",
    "peak_sustained_active.per_second",
    "peak_sustained_elapsed",
    "peak_sustained_elapsed.per_second",
)

SUFFIXES: dict[str, tuple[str, ...]] = {
    "counter": (*ROLLUPS, *(f"{rollup}.{sub}" for rollup in ROLLUPS for sub in _SUBMETRICS)),
    "ratio": ("ratio", "pct", "max_rate"),
    "throughput": tuple(
        f"{rollup}.{sub}" for rollup in ("avg", "max", "min", "sum") for sub in _OF_PEAK
    ),
    "plain": ("",),
}
"""Every suffix that makes a name of each type evaluable."""

RULES = {
    "counter": (
        "A counter needs .sum, .avg, .min or .max, taken across the hardware's units and not "
        "across launches, and may then take a rate such as .per_second."
    ),
    "ratio": "A ratio is a quotient of two counters, and takes only .ratio, .pct or .max_rate.",
    "throughput": (
        "A throughput needs a roll-up such as .avg, and then .pct_of_peak_sustained_active or "
        ".pct_of_peak_sustained_elapsed."
    ),
    "plain": "This name is a single value already, and takes no suffix.",
}

SETTING_UNITS = frozenset({"launch", "device", "profiler", "numa", "nvlink", "c2clink"})
"""Their metrics describe the launch or the machine, and count nothing."""


@record
class MetricName:
    prefix: str
    """What a section file or a metric list put in front, with its dot or colon."""
    base: str
    suffix: str

    @property
    def unit(self) -> str:
        return self.base.partition("__")[0]

    @property
    def words(self) -> list[str]:
        """The quantity and its qualifiers."""
        return self.base.partition("__")[2].split("_")

    def with_suffix(self, suffix: str) -> str:
        return f"{self.base}.{suffix}" if suffix else self.base


@lru_cache(1 << 14)
def parse_name(name: str) -> MetricName | None:
    """The parts of `name`, or None if it has no `unit__quantity`."""
    separator = name.find("__")
    if separator < 1 or " " in name:
        return None
    start = max(name.rfind(".", 0, separator), name.rfind(":", 0, separator)) + 1
    base, _, suffix = name[start:].partition(".")
    return MetricName(name[:start], base.lower(), suffix.lower())
