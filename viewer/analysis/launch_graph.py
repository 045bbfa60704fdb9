"""Cause and effect: from a kernel up to the code that launched it, and from code to its work."""

from dataclasses import dataclass, field

import numpy as np

from viewer.analysis.frames import is_own_code
from viewer.analysis.lanes import Lanes
from viewer.base.arrays import EventIds, no_events
from viewer.model.categories import Role, is_host, is_work
from viewer.model.links import links_of


@dataclass
class Chain:
    """What lies above an event. Each list is innermost first."""

    launch: int | None = None
    queued: int | None = None  # from the end of the launch call to the start of the work
    ops: list[int] = field(default_factory=list)
    annotations: list[int] = field(default_factory=list)
    frames: list[int] = field(default_factory=list)
    own_frame: int | None = None  # the innermost in the user's own code
    forward_op: int | None = None  # for work of the backward pass
    forward_frame: int | None = None


class LaunchGraph:
    """Every arrow of a trace, from slice to slice, in the order of their starts."""

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._trace = trace = lanes.trace
        links = links_of(trace)
        self.launch_of = links.launch_of
        launched = np.flatnonzero(links.launch_of >= 0)
        source, target = links.slice_of[links.arrows.start], links.slice_of[links.arrows.end]
        other = (source >= 0) & (target >= 0) & (source != target) & (links.launch_of[target] < 0)
        other &= trace.role[links.arrows.start] != Role.LAUNCH_FLOW
        source = np.r_[links.launch_of[launched], source[other]].astype(np.int32)
        target = np.r_[launched, target[other]].astype(np.int32)
        drawn = np.flatnonzero(
            (lanes.lane_group_of[source] >= 0) & (lanes.lane_group_of[target] >= 0)
        )
        order = drawn[np.argsort(trace.ts[source[drawn]], kind="stable")]
        self.source, self.target = source[order], target[order]
        self.source_ts, self.target_ts = trace.ts[self.source], trace.ts[self.target]
        self.by_target = np.argsort(self.target_ts, kind="stable")
        self.ordered_target_ts = self.target_ts[self.by_target]
        self.backwards = np.flatnonzero(
            (self.target_ts < self.source_ts) & is_work(trace.role[self.target])
        )

        engine = np.array([text.startswith("autograd::engine") for text in trace.strings])
        self._autograd = np.array(["pt_autograd" in track.name for track in trace.tracks], bool)
        self._autograd[trace.home_of_track[trace.track[engine[trace.name]]]] = True
        labelled = trace.track[(trace.role == Role.ANNOTATION) | (trace.role == Role.PYTHON)]
        self._callers = np.flatnonzero(np.bincount(trace.home_of_track[labelled])).tolist()

    def _starting(self, start: int, end: int) -> slice:
        return slice(*self.source_ts.searchsorted([start, end]).tolist())

    def outgoing(self, event: int) -> EventIds:
        near = self._starting(int(self._trace.ts[event]), int(self._trace.ts[event]) + 1)
        targets: EventIds = self.target[near][self.source[near] == event]
        return targets[np.argsort(self._trace.ts[targets], kind="stable")]

    def incoming(self, event: int) -> EventIds:
        if self.launch_of[event] >= 0:
            return self.launch_of[event : event + 1]
        time = int(self._trace.ts[event])
        near = self.by_target[slice(*self.ordered_target_ts.searchsorted([time, time + 1]))]
        sources: EventIds = self.source[near[self.target[near] == event]]
        return sources

    def siblings(self, event: int) -> EventIds:
        """All the work of this work's launch: more than one piece if that replayed a graph."""
        launch = int(self.launch_of[event])
        return self.work_under(launch) if launch >= 0 else no_events()

    def work_under(self, event: int) -> EventIds:
        """The device work launched inside a host slice, also by the autograd thread meanwhile."""
        trace = self._trace
        if trace.role[event] > Role.LAUNCH or self._lanes.lane_group_of[event] < 0:
            return no_events()
        if trace.role[event] == Role.LAUNCH:
            work = self.outgoing(event)
        else:
            near = self._starting(int(trace.ts[event]), int(trace.ts[event] + trace.dur[event]))
            threads = trace.home_of_track == trace.home_of_track[trace.track[event]]
            same_process = trace.process_of_track == trace.process_of_track[trace.track[event]]
            if trace.name_of(event).startswith("ProfilerStep#"):
                threads = same_process
            elif trace.role[event] != Role.OP and not self._is_worker(int(trace.track[event])):
                threads |= same_process & self._autograd[trace.home_of_track]
            work = self.target[near][threads[trace.track[self.source[near]]]]
        return work[is_work(trace.role[work])]

    def _is_worker(self, track: int) -> bool:
        """Whether this is an autograd thread, rather than the one that waits for it."""
        home = self._trace.tracks[self._trace.home_of_track[track]]
        return bool(self._autograd[self._trace.home_of_track[track]]) and home.tid != home.pid

    def chain(self, event: int) -> Chain:
        trace, chain = self._trace, Chain()
        if (launch := int(self.launch_of[event])) >= 0:
            chain.launch = launch
            chain.queued = int(trace.ts[event] - trace.ts[launch] - trace.dur[launch])
            event = launch
        elif not is_host(trace.role[event]) and trace.role[event] != Role.UNKNOWN:
            return chain
        track, time = int(trace.track[event]), int(trace.ts[event])
        above = self._above(event, track)
        if self._is_worker(
            track
        ):  # the labels and the stack are on the thread that called backward
            for caller in self._callers:
                thread = trace.tracks[caller]
                if thread.pid == thread.tid == trace.tracks[track].pid:
                    waiting = self._lanes.around(caller, time)
                    above += waiting[trace.role[waiting] != Role.OP].tolist()
        chain.ops = [e for e in above if trace.role[e] in (Role.OP, Role.UNKNOWN)]
        chain.annotations = [e for e in above if trace.role[e] == Role.ANNOTATION]
        chain.frames = [e for e in above if trace.role[e] == Role.PYTHON]
        chain.own_frame = self._own_frame(chain.frames)
        for op in (event, *chain.ops[:8]):
            if trace.role[op] == Role.OP and len(forward := self._forward_of(op)):
                chain.forward_op = first = int(forward[0])
                chain.forward_frame = self._own_frame(self._above(first, int(trace.track[first])))
                break
        return chain

    def _forward_of(self, op: int) -> EventIds:
        """The arrow ends on the backward function, which the engine's op wraps."""
        trace = self._trace
        if not trace.name_of(op).startswith("autograd::engine"):
            return self.incoming(op)
        during = self.ordered_target_ts.searchsorted([trace.ts[op], trace.ts[op] + trace.dur[op]])
        near = self.by_target[slice(*during)]
        sources: EventIds = self.source[near[trace.track[self.target[near]] == trace.track[op]]]
        return sources

    def _above(self, event: int, track: int) -> list[int]:
        trace = self._trace
        around = self._lanes.around(track, int(trace.ts[event]))
        found: list[int] = around[
            (around != event) & (trace.dur[around] >= trace.dur[event])
        ].tolist()
        return found

    def _own_frame(self, events: list[int]) -> int | None:
        trace = self._trace
        frames = (e for e in events if trace.role[e] == Role.PYTHON)
        return next((e for e in frames if is_own_code(trace.name_of(e))), None)
