"""Choose the size of the model and the number of steps that give the events asked for."""

from dataclasses import dataclass

from gputrace_datagen.model import Model
from gputrace_datagen.program import Range, count_events
from gputrace_datagen.scenarios import Scenario

MOST_LAYERS = 12
ENOUGH_STEPS = 5


@dataclass(frozen=True)
class Plan:
    """Every process runs `step`, `steps` times over."""

    step: Range
    steps: int
    events_per_step: int
    processes: int
    gpus: int
    streams: int
    seed: int

    @property
    def events(self) -> int:
        return self.processes * self.steps * self.events_per_step


def make_plan(
    scenario: Scenario, *, events: int, processes: int, gpus: int, streams: int, seed: int
) -> Plan:
    """Take the largest model that leaves room for a few steps; never less than one whole step."""
    budget = events // processes
    for layers in range(MOST_LAYERS, 0, -1):
        size = count_events(Model(scenario, layers).step(), gpus)
        if size * ENOUGH_STEPS <= budget:
            break
    steps = max(1, budget // size)
    views = max(0, budget // steps - size)
    step = Model(scenario, layers, views).step()
    return Plan(step, steps, size + views, processes, gpus, streams, seed)
