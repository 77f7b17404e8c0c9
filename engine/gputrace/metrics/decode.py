"""What the parts of a metric name say, for names that the catalogue does not list."""

import re

from gputrace.metrics.catalogue import glossary, stall_reasons
from gputrace.metrics.grammar import SETTING_UNITS, SUFFIXES, MetricName
from gputrace.model.record import record

_LONGEST_PHRASE = 3
_TAKES_NO_SUFFIX = re.compile(r"^(sass|derived)__|_pcsamp_|_memdesc_explicit_")
# Before Volta, a roll-up or a rate was a word of the name, and some quantities had other names.
_BEFORE_VOLTA = re.compile(
    r"_(sum|avg|min|max|pct|per_sec|frequency)(_|$)"
    r"|^tex__|^dram__(read|write)_|^gpu__time_duration$|^smsp__warp_cycles_per_"
    r"|^smsp__(inst_executed_tex_ops|inst_issued_per_issue_active)$"
    r"|^smsp__thread_inst_executed_(not_pred_off_)?per_inst_executed$"
)


@record
class Decoded:
    parts: list[str]
    """Each known part with its meaning, in the name's order."""
    unknown: list[str]
    type: str | None


def is_before_volta(name: MetricName) -> bool:
    """Whether it is spelled as the metrics of older GPUs are, which take no suffix."""
    return not name.suffix and bool(_BEFORE_VOLTA.search(name.base))


def decode(name: MetricName) -> Decoded:
    units = glossary("units")
    quantities = glossary("quantities")
    phrases = glossary("qualifiers") | quantities
    if "stall" in name.base:
        states = stall_reasons().items()
        phrases |= {word: reason.meaning.rstrip(".") for word, reason in states}
    known = [(name.unit, units[name.unit])] if name.unit in units else []
    unknown = [] if known else [name.unit]
    words = name.words
    while words:
        length = _longest_phrase(words, phrases)
        if length:
            phrase = "_".join(words[:length])
            known.append((phrase, phrases[phrase]))
        else:
            unknown.append(words[0])
        words = words[max(length, 1) :]
    is_quotient = {"rate", "utilization"}.intersection(name.words)
    has_quantity = any(phrase in quantities for phrase, _ in known)
    counts_something = has_quantity and not unknown and not is_quotient
    parts = [f"{phrase}: {meaning}" for phrase, meaning in known]
    return Decoded(parts, unknown, _likely_type(name, counts_something))


def _longest_phrase(words: list[str], phrases: dict[str, str]) -> int:
    """How many of the first words form a known phrase; 0 if none do."""
    for length in range(min(_LONGEST_PHRASE, len(words)), 0, -1):
        if "_".join(words[:length]) in phrases:
            return length
    return 0


def _likely_type(name: MetricName, counts_something: bool) -> str | None:
    if name.unit == "profiler" and name.suffix:
        return "counter"
    if name.unit in SETTING_UNITS or _TAKES_NO_SUFFIX.search(name.base):
        return "plain"
    if name.words[-1] == "throughput":
        return "throughput"
    if "average" in name.words or name.base.endswith("hit_rate"):
        return "ratio"
    if counts_something:
        return "ratio" if "per" in name.words else "counter"
    fitting = [kind for kind, suffixes in SUFFIXES.items() if name.suffix in suffixes]
    return fitting[0] if name.suffix and len(fitting) == 1 else None
