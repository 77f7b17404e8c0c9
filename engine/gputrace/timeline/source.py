"""One source, with whatever of it is already in memory."""

from gputrace.model.options import Options
from gputrace.runtime.limits import Resources
from gputrace.runtime.threads import lazy
from gputrace.store.store import Store
from gputrace.timeline.events import Timeline
from gputrace.timeline.names import Names
from gputrace.timeline.view import View
from gputrace.timeline.window import Window
from gputrace.timeline.workspace import Workspace


class Source:
    def __init__(self, store: Store, resources: Resources) -> None:
        self.store, self.resources = store, resources
        self.names, self.space = Names(store), Workspace(resources, len(store.processes()))

    @lazy
    def timelines(self) -> list[Timeline]:
        return [Timeline(self.store, process, self.space) for process in self.store.processes()]

    def views(self, options: Options) -> list[View]:
        """Each process, over all time."""
        everything = Window.between(self.space)
        return [View(timeline, self.names, options, everything) for timeline in self.timelines]
