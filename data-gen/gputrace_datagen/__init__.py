"""Seeded synthetic GPU traces, in the real formats, with known answers."""

from gputrace_datagen import scenarios
from gputrace_datagen.generator import Generated, generate

SCENARIOS: dict[str, str] = {name: each.description for name, each in scenarios.BY_NAME.items()}

__all__ = ["SCENARIOS", "Generated", "generate"]
