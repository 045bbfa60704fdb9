"""The chain of host and device activity that decides how long a step takes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from viewer.analysis.index.communication import communicates
from viewer.analysis.replay.building import dependencies_of
from viewer.analysis.replay.graph import Certainty, Kind
from viewer.analysis.replay.longest_paths import ORIGIN
from viewer.analysis.scope import Scope
from viewer.analysis.steps.finding import Step
from viewer.analysis.time.host_path import HostPath, PathSegment
from viewer.base.intervals import NEVER, between, overlapping
from viewer.model.categories import Role, is_work
from viewer.model.parts import Part
from viewer.model.producers.kernel_names import short_name
from viewer.model.table import Column, Table, Unit, time_columns


class _Walk:
    """Goes back through the dependency graph from a step's end, always to what finished last."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._trace, self._graph = scope, scope.trace, dependencies_of(scope)
        graph, edges = self._graph, self._graph.edges
        # The workers' pace and the anchors come from before any step, and say nothing of its path.
        is_followed = graph.believed & (edges.source != ORIGIN)
        self._last_edge = graph.last_edges(graph.times[edges.source], is_followed)
        is_collective = communicates(scope.index, graph.work, scope.query.communication)
        self._collectives = set(graph.work[is_collective].tolist())
        self._hosts: dict[int, HostPath] = {}

    def path(self, position: int) -> list[PathSegment]:
        """The segments of one step, in time order."""
        graph, edges = self._graph, self._graph.edges
        start = int(self._scope.step_bounds.starts[position])
        segments: list[PathSegment] = []
        node, is_inferred = int(graph.step_ends[position]), False
        while (end := int(graph.times[node])) > start:
            if (edge := self._last_edge[node]) < 0:
                segments += self._from_nothing(node, start, end)
                break
            source, event = edges.source.item(edge), edges.event.item(edge)
            kind, certainty = Kind(edges.kind.item(edge)), edges.certainty.item(edge)
            begin = max(start, int(graph.times[source]))
            segments += self._along(kind, event, source, node, begin, end, is_inferred)
            is_inferred = certainty != Certainty.PROVEN and kind != Kind.HOST
            node = source
        return [segment for segment in reversed(segments) if segment.end > segment.start]

    def _along(
        self,
        kind: Kind,
        event: int,
        source: int,
        node: int,
        start: int,
        end: int,
        is_inferred: bool,
    ) -> Iterable[PathSegment]:
        """The segments of one edge, latest first."""
        match kind:
            case Kind.RUN:
                return [PathSegment(start, end, self._part_of(event), event, is_inferred)]
            case Kind.HOST:
                return self._on_host(source, start, end)
            case Kind.SYNC | Kind.FULL_QUEUE:
                return [PathSegment(start, end, Part.SYNC, event)]
        return self._from_nothing(node, start, end)

    def _from_nothing(self, node: int, start: int, end: int) -> Iterable[PathSegment]:
        """Return the segments for time before a node that no edge accounts for."""
        work = int(self._graph.events[node])
        if self._graph.chains[node] >= 0:
            return self._on_host(node, start, end)
        if work < 0:
            return [PathSegment(start, end, Part.UNKNOWN, -1)]
        is_launched = self._scope.index.links.launch_of[work] >= 0
        part = Part.QUEUE if is_launched or not is_work(self._trace.role[work]) else Part.UNKNOWN
        return [PathSegment(start, end, part, work, prefix="waiting to run ")]

    def _part_of(self, work: int) -> Part:
        if self._trace.role[work] == Role.COPY:
            return Part.COPY
        is_collective = work in self._collectives or self._trace.role[work] != Role.KERNEL
        return Part.COMMUNICATION if is_collective else Part.COMPUTE

    def _on_host(self, node: int, start: int, end: int) -> Iterable[PathSegment]:
        index, graph = self._scope.index, self._graph
        chain, call = int(graph.chains[node]), graph.events[node]
        unseen = index.coverage.unrecorded.get(int(self._trace.process_of_track[chain]), NEVER)
        is_in_call = (
            len(unseen[0])
            and call in index.blocking_calls
            and self._trace.ts[call] <= start < self._trace.ts[call] + self._trace.dur[call]
        )
        if is_in_call and overlapping(*between(start, end), unseen)[0]:
            return [PathSegment(start, end, Part.UNKNOWN, int(call))]
        if chain not in self._hosts:
            threads = index.autograd.threads_with(chain)
            self._hosts[chain] = HostPath(index, threads, *self._scope.step_bounds.extent)
        return self._hosts[chain].segments(start, end)


def critical_paths(scope: Scope) -> Iterator[tuple[Step, list[PathSegment]]]:
    """For each step, segments in time order that add up to its own time."""
    steps = scope.step_bounds.steps
    if not steps:
        return
    walk = _Walk(scope)
    for position, step in enumerate(steps):
        scope.workers.check_cancelled()
        yield step, list(_joined(walk.path(position)))


def _joined(segments: list[PathSegment]) -> Iterator[PathSegment]:
    """Merge neighbouring segments of one event, which the graph splits at every call."""
    for _, alike in groupby(segments, key=lambda segment: segment[2:]):
        first, *rest = alike
        yield first._replace(end=rest[-1].end) if rest else first


def critical_path_table(scope: Scope) -> Table:
    trace, origin = scope.trace, scope.trace.extent()[0]
    segments = [(step, segment) for step, path in critical_paths(scope) for segment in path]

    def name(segment: PathSegment) -> str:
        if segment.event < 0:
            return "no op running"
        full_name = trace.name_of(segment.event)
        return segment.prefix + short_name(full_name) if segment.prefix else full_name

    inferred = any(segment.is_inferred for _, segment in segments)
    columns = (
        Column("name", "What"),
        Column("part", "Part"),
        Column("step", "Step", Unit.COUNT, len(scope.steps) > 1),
        Column("start_ns", "Timestamp", Unit.NANOSECONDS, is_shown=False),
        *time_columns(at_ns="At", duration_ns="Duration"),
        Column("inferred", "Inferred", Unit.FLAG, inferred),
    )
    rows = (
        (
            name(segment),
            segment.part.value,
            step.number,
            segment.start,
            segment.start - origin,
            segment.end - segment.start,
            bool(segment.is_inferred),
        )
        for step, segment in segments
    )
    note = (
        "Inferred rows are guesses: they ended last, but the trace records no wait for them. To "
        "record waits, turn on enable_cuda_sync_events in the experimental_config."
    )
    events = [segment.event for _, segment in segments]
    table = Table.of_rows("Critical path", columns, rows, events, note if inferred else "")
    return replace(table, times=[(segment.start, segment.end) for _, segment in segments])
