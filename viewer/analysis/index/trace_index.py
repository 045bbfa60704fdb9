"""Everything that is derived from a trace, computed on demand."""

from viewer.analysis.index.autograd_threads import AutogradThreads
from viewer.analysis.index.call_tree import CallTree
from viewer.analysis.index.coverage import Coverage, find_coverage
from viewer.analysis.index.lanes import Lanes, replay_streams
from viewer.analysis.index.launch_graph import LaunchGraph
from viewer.analysis.index.missing_work import MissingWork, find_missing_work
from viewer.analysis.index.waits import Wait, deadlines, find_blocking_calls, find_waits
from viewer.analysis.memory.lines import MemoryLines
from viewer.analysis.steps.bounds import StepBounds
from viewer.analysis.steps.finding import (
    Step,
    StepRange,
    marked_steps,
    repeating_steps,
    stated_steps,
    steps_within,
)
from viewer.analysis.steps.steady import SteadySteps, steady_steps
from viewer.base.arrays import EventIds, Times, distinct, no_events
from viewer.base.caching import computed_once
from viewer.base.intervals import Intervals, joined
from viewer.model.categories import is_work
from viewer.model.links import Links, find_links
from viewer.model.producers.calls import GRAPH_LAUNCH
from viewer.model.producers.labels import DATA_LOADING, is_loading
from viewer.model.trace import Trace

_OF_TIMES_ALONE = "waits", "missing_work"  # the rules need them before those last repairs


class TraceIndex:
    """A trace with what is derived from it. Each part is computed when first asked for.

    A trace never changes, so no part goes stale: a repaired trace gets an index of its own.
    """

    def __init__(self, trace: Trace, links: Links | None = None) -> None:
        """Index a trace. `links` may come from an earlier version of it, if still valid."""
        self.trace = trace
        if links is not None:
            self.links = links

    def for_same_times(self, trace: Trace) -> "TraceIndex":
        """Index a version of this trace in which only rows and flow events differ."""
        index = TraceIndex(trace, self.links)
        vars(index).update({k: v for k, v in vars(self).copy().items() if k in _OF_TIMES_ALONE})
        return index

    @computed_once
    def links(self) -> Links:
        return find_links(self.trace)

    @computed_once
    def extent(self) -> tuple[int, int]:
        return self.trace.extent()

    @computed_once
    def work(self) -> EventIds:
        """The kernels, copies and memsets."""
        return self.trace.valid_indexes(self.trace.is_slice() & is_work(self.trace.role))

    @computed_once
    def steps(self) -> list[Step]:
        """The trace's steps. A trace without any counts as one step."""
        trace = self.trace
        return stated_steps(trace) or repeating_steps(trace, self.links, self.blocking_calls)

    def steps_by(self, marker: str | None) -> list[Step]:
        """The steps of an annotation that the user named, or else the trace's own."""
        return self.steps if marker is None else marked_steps(self.trace, marker)

    def chosen_steps(self, wanted: StepRange) -> list[Step]:
        return steps_within(self.steps_by(wanted.marker), wanted)

    @computed_once
    def step_bounds(self) -> StepBounds:
        return self.step_bounds_of(self.steps)

    def step_bounds_of(self, steps: list[Step]) -> StepBounds:
        is_whole = self.coverage.are_whole(steps)
        return StepBounds.of(self.trace, self.links, self.work, steps, is_whole)

    @computed_once
    def steady_steps(self) -> SteadySteps:
        return steady_steps(self.step_bounds, self.coverage.are_whole(self.steps))

    @computed_once
    def missing_work(self) -> MissingWork:
        return find_missing_work(self.trace, self.links)

    @computed_once
    def coverage(self) -> Coverage:
        return find_coverage(self.trace, self.links, self.work, self.steps, self.missing_work)

    def unrecorded_on(self, work: EventIds) -> Intervals:
        """Return when the device that ran `work` may have run more that was not recorded."""
        unrecorded, launch = self.coverage.unrecorded, self.links.launch_of[work]
        hosts = distinct(self.trace.process_of(launch[launch >= 0])) if unrecorded else no_events()
        own = [unrecorded[host] for host in hosts.tolist() or unrecorded if host in unrecorded]
        return joined(*own)

    @computed_once
    def waits(self) -> list[Wait]:
        return find_waits(self.trace, self.links)

    @computed_once
    def deadlines(self) -> tuple[Times, EventIds]:
        """For each launched kernel or copy, the end and the event of the first wait for it."""
        return deadlines(self.trace, self.waits, *self.links.launched_work(self.trace))

    @computed_once
    def blocking_calls(self) -> EventIds:
        return find_blocking_calls(self.trace, self.links)

    @computed_once
    def loading(self) -> EventIds:
        """The annotations around each wait for a batch."""
        labels = self.trace.slices_named(is_loading)
        is_pytorchs = self.trace.named(lambda name: name.startswith(DATA_LOADING), labels)
        # Another's label around PyTorch's may hold more than the wait, such as the copy to the GPU.
        return labels[is_pytorchs] if is_pytorchs.any() else labels

    @computed_once
    def memory_lines(self) -> MemoryLines:
        return MemoryLines(self.trace)

    @computed_once
    def autograd(self) -> AutogradThreads:
        return AutogradThreads(self.trace)

    @computed_once
    def call_tree(self) -> CallTree:
        return CallTree(self.trace, self.links, self.autograd)

    @computed_once
    def lanes(self) -> Lanes:
        """The timeline's lanes. Where graph replays use many streams, those share rows."""
        # Without graphs it need not wait for the links, which another thread may be finding.
        has_graphs = any(map(GRAPH_LAUNCH.search, self.trace.strings))
        return Lanes(self.trace, replay_streams(self.trace, self.links) if has_graphs else ())

    @computed_once
    def unpacked_lanes(self) -> Lanes:
        return Lanes(self.trace) if self.lanes.packed_streams else self.lanes

    @computed_once
    def launch_graph(self) -> LaunchGraph:
        return LaunchGraph(self.lanes, self.links)
