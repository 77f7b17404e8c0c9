"""What the parts of a metric name say, for names that the catalogue does not list."""

from dataclasses import dataclass

from gputrace.metrics.catalogue import glossary, stall_reasons
from gputrace.metrics.grammar import SETTING_UNITS, SUFFIXES, MetricName

_LONGEST_PHRASE = 3


@dataclass(frozen=True)
class Decoded:
    parts: list[str]
    """Each known part with its meaning, in the name's order."""
    unknown: list[str]
    type: str | None


def decode(name: MetricName) -> Decoded:
    units, quantities = glossary("units"), glossary("quantities")
    phrases = glossary("qualifiers") | quantities
    if "stall" in name.base:
        states = stall_reasons().items()
        phrases |= {word: reason.meaning.rstrip(".") for word, reason in states}
    known = [(name.unit, units[name.unit])] if name.unit in units else []
    unknown = [] if known else [name.unit]
    words = name.words
    while words:
        for length in range(min(_LONGEST_PHRASE, len(words)), 0, -1):
            if (phrase := "_".join(words[:length])) in phrases:
                known.append((phrase, phrases[phrase]))
                break
        else:
            unknown.append(words[0])
        words = words[length:]
    counts_something = not unknown and any(phrase in quantities for phrase, _ in known)
    parts = [f"{phrase}: {meaning}" for phrase, meaning in known]
    return Decoded(parts, unknown, _likely_type(name, counts_something))


def _likely_type(name: MetricName, counts_something: bool) -> str | None:
    if name.unit == "profiler" and name.suffix:
        return "counter"
    if name.unit in SETTING_UNITS | {"sass", "derived"} or "pcsamp" in name.words:
        return "plain"
    if name.words[-1] == "throughput":
        return "throughput"
    if "average" in name.words or name.base.endswith("hit_rate"):
        return "ratio"
    if counts_something:
        return "ratio" if "per" in name.words else "counter"
    fitting = [kind for kind, suffixes in SUFFIXES.items() if name.suffix in suffixes]
    return fitting[0] if name.suffix and len(fitting) == 1 else None
