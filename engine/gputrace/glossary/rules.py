"""The catalogue of the rules of `findings`, which `rules.toml` holds."""

from dataclasses import dataclass
from pathlib import Path

from gputrace.model.data_files import read_toml
from gputrace.reports.findings.evidence import NOTABLE_PCT


@dataclass(frozen=True)
class Rule:
    means: str
    at_stake: str = ""
    when: str = f"The time at stake is {NOTABLE_PCT}% of the spans or more."


def rules() -> dict[str, Rule]:
    texts = read_toml(Path(__file__).with_name("rules.toml"))
    return {name: Rule(**described) for name, described in texts.items()}
