"""Say what a metric, an nvprof metric, a stall reason or a term means."""

from difflib import get_close_matches
from typing import Any

from gputrace.metrics import catalogue
from gputrace.metrics.decode import decode
from gputrace.metrics.grammar import RULES, SUFFIXES, MetricName, parse_name

_SIMILAR_NAME = 0.8
_SIMILAR_WORD = 0.7


def explain_metric(name: str) -> dict[str, Any]:
    """A JSON-ready explanation. `kind` is "unknown" for a name that is nothing of the sort.

    `type` and `evaluable` are None where they cannot be known or do not apply.
    """
    name = name.strip()
    blank: dict[str, Any] = {
        "name": name,
        "kind": "unknown",
        "base": None,
        "type": None,
        "evaluable": None,
        "completions": [],
        "description": "",
        "suggestions": [],
    }
    parsed = parse_name(name)
    return blank | (_metric(parsed) if parsed else _word(name))


def _metric(name: MetricName) -> dict[str, Any]:
    entry = catalogue.base_metrics().get(name.base)
    found: dict[str, Any] = {"kind": "metric", "base": name.base, "in_catalogue": bool(entry)}
    if entry:
        found |= {"description": entry.description, **_suffix_check(name, entry.type)}
    else:
        found |= _outside_catalogue(name)
    if found["evaluable"] and name.suffix:
        meanings = catalogue.glossary("suffixes")
        found["suffixes"] = [f".{part}: {meanings[part]}" for part in name.suffix.split(".")]
    if predecessors := _nvprof_names(name):
        found["nvprof"] = predecessors
    return found


def _suffix_check(name: MetricName, metric_type: str) -> dict[str, Any]:
    valid = SUFFIXES[metric_type]
    found: dict[str, Any] = {
        "type": None if metric_type == "plain" else metric_type,
        "evaluable": name.suffix in valid,
    }
    if found["evaluable"]:
        return found
    begun = [suffix for suffix in valid if suffix.startswith(f"{name.suffix}.")]
    if not name.suffix:
        fault = "A bare base name stands for a family of values, and cannot be evaluated."
    elif begun:
        fault = f"The suffix .{name.suffix} is not enough."
    else:
        fault = f"The suffix .{name.suffix} is not valid here."
        close = get_close_matches(name.suffix, valid, n=1, cutoff=0.65)
        found["suggestions"] = [name.with_suffix(suffix) for suffix in close]
    found["reason"] = f"{fault} {RULES[metric_type]}"
    found["completions"] = [name.with_suffix(suffix) for suffix in begun or valid]
    return found


def _outside_catalogue(name: MetricName) -> dict[str, Any]:
    decoded = decode(name)
    description = "Not in the catalogue."
    if decoded.parts:
        description += f" Decoded from its parts: {'; '.join(decoded.parts)}."
    if decoded.unknown:
        description += f" Parts not known: {', '.join(decoded.unknown)}."
    close = get_close_matches(name.base, catalogue.base_metrics(), cutoff=_SIMILAR_NAME)
    if meant := [base for base in close if _misspells(name, decoded.unknown, base)]:
        return {
            "description": description,
            "evaluable": False,
            "reason": f"It looks like a misspelling of {meant[0]}.",
            "suggestions": [_keeping_suffix(base, name.suffix) for base in meant],
        }
    found: dict[str, Any] = {"description": description}
    if decoded.unknown:
        found["suggestions"] = close
    if decoded.type:
        return found | _suffix_check(name, decoded.type)
    if name.suffix and any(name.suffix in valid for valid in SUFFIXES.values()):
        return found | {"evaluable": True}
    fault = f"No type takes .{name.suffix}." if name.suffix else "A bare base name needs a suffix."
    reason = f"{fault} Its type cannot be told from the name; ncu --query-metrics lists it."
    return found | {"evaluable": False, "reason": reason}


def _misspells(name: MetricName, unknown: list[str], base: str) -> bool:
    """Most names near one of the catalogue are its siblings, which differ by whole words."""
    words = base.split("_")
    singular = [[word.removesuffix("s") for word in w] for w in (words, name.base.split("_"))]
    strange = [part for part in unknown if part not in words]
    near = [get_close_matches(part, words, cutoff=_SIMILAR_WORD) for part in strange]
    return singular[0] == singular[1] or (bool(near) and all(near))


def _keeping_suffix(base: str, suffix: str) -> str:
    fits = suffix and suffix in SUFFIXES[catalogue.base_metrics()[base].type]
    return f"{base}.{suffix}" if fits else base


def _nvprof_names(name: MetricName) -> list[str]:
    return [
        old
        for old, entry in catalogue.nvprof_metrics().items()
        if " " not in (equivalent := entry["equivalent"])
        and name.with_suffix(name.suffix) in (equivalent, equivalent.partition(".")[0])
    ]


def _word(name: str) -> dict[str, Any]:
    word = name.lower().lstrip("._").replace("-", "_").replace(" ", "_")
    terms, nvprof = catalogue.glossary("terms"), catalogue.nvprof_metrics()
    reasons = catalogue.stall_reasons()
    if word in nvprof:
        entry = nvprof[word]
        return {
            "kind": "nvprof metric",
            "description": entry["text"],
            "equivalent": entry["equivalent"],
        }
    if term := terms.get(word) or terms.get(word.removesuffix("s")):
        return {"kind": "term", "description": term}
    if reason := reasons.get(word.removeprefix("stall_")):
        return {"kind": "stall reason", "description": reason.meaning, "what_to_try": reason.advice}
    if behind := _displayed_as(name.lower()):
        explained = [explain_metric(metric) for metric in behind]
        if len(explained) == 1:
            return explained[0] | {"name": name, "equivalent": behind[0]}
        return {
            "kind": "display name",
            "description": "The details page uses this label for more than one metric: "
            + " ".join(f"{each['name']}: {each['description']}" for each in explained),
        }
    for section in ("units", "quantities", "qualifiers", "suffixes"):
        if meaning := catalogue.glossary(section).get(word):
            return {"kind": "name part", "description": f"In a metric's name: {meaning}."}
    base = word.partition(".")[0]
    known = [*terms, *nvprof, *reasons, *catalogue.base_metrics()]
    containing = [each for each in known if len(base) > 3 and base in each]
    suggestions = dict.fromkeys([*get_close_matches(base, known, cutoff=0.75), *containing])
    return {
        "description": "Not a known metric, stall reason or term.",
        "suggestions": list(suggestions)[:5],
    }


def _displayed_as(label: str) -> list[str]:
    names = catalogue.display_names()
    return [metric for shown, metric in names.items() if label in (shown, shown.split(" [")[0])]
