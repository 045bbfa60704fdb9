"""The one home of what is derived from a trace."""

from functools import cached_property

from viewer.analysis.call_tree import CallTree
from viewer.analysis.lanes import Lanes
from viewer.analysis.launch_graph import LaunchGraph
from viewer.analysis.steps import Step, steps_of
from viewer.base.arrays import EventIds
from viewer.model.categories import is_work
from viewer.model.links import Links, find_links
from viewer.model.trace import Trace


class TraceIndex:
    """A trace with what is derived from it. Each part is computed when first asked for.

    A trace never changes, so no part goes stale: a repaired trace gets an index of its own.
    """

    def __init__(self, trace: Trace, links: Links | None = None) -> None:
        """`links` may be those of an earlier trace, if the change since then left them true."""
        self.trace = trace
        if links is not None:
            self.links = links

    @cached_property
    def links(self) -> Links:
        return find_links(self.trace)

    @cached_property
    def work(self) -> EventIds:
        """The kernels, copies and memsets."""
        return self.trace.valid_indexes(self.trace.is_slice() & is_work(self.trace.role))

    @cached_property
    def steps(self) -> list[Step]:
        return steps_of(self.trace)

    @cached_property
    def call_tree(self) -> CallTree:
        return CallTree(self.trace, self.links)

    @cached_property
    def lanes(self) -> Lanes:
        return Lanes(self.trace)

    @cached_property
    def launch_graph(self) -> LaunchGraph:
        return LaunchGraph(self.lanes, self.links)
