"""The device's nodes, and the edges that keep its work in order."""

from collections.abc import Iterator

import numpy as np

from viewer.analysis.index.trace_index import TraceIndex
from viewer.analysis.index.waits import Wait
from viewer.analysis.replay.graph import DEVICE_JITTER, Certainty, Edges, Kind, edges_of
from viewer.base.arrays import Array, EventIds, Mask, Times, group_by, no_events
from viewer.model.trace import MAX_TIME

_MAX_AWAITED_STREAMS = 8  # the busiest of a process, as those that others may wait for unseen
_LATE_START_NS = 3_000  # ns after all else allowed it; a start this late waited for something
_TYPICAL_DELAY = 2_000  # ns, for a trace that has no example of one


def usual_delay(delays: Times) -> int:
    """Return the median of the delays that are short enough to be hardware latency."""
    short = delays[delays <= DEVICE_JITTER]
    return max(0, int(np.median(short))) if len(short) else _TYPICAL_DELAY


class DeviceSide:
    """GPU work, sorted by stream and time. Each piece is identified by its index in that order."""

    def __init__(
        self, index: TraceIndex, work: EventIds, launch: EventIds, first_node: int
    ) -> None:
        """Sort the work. `launch` is -1 for work whose launch lies outside the graph."""
        trace = index.trace
        order = np.lexsort((trace.ts[work], trace.thread_of(work)))
        self.work, self.launch = work, launch = work[order], launch[order]
        self.starts, self.ends, self.stream = trace.ts[work], trace.end(work), trace.thread_of(work)
        self.launched = np.where(launch >= 0, trace.ts[launch], -MAX_TIME)
        self.indexes, self._first_node = np.arange(len(work)), first_node
        self.start_nodes = first_node + 2 * self.indexes
        self.on_stream = dict(group_by(self.stream, self.indexes))
        self.has_previous = np.r_[False, self.stream[1:] == self.stream[:-1]][: len(work)]
        self.previous_end = np.where(self.has_previous, np.roll(self.ends, 1), -MAX_TIME)
        # The process that feeds each piece: that of its launch, or else of its device's others.
        self.process = np.where(launch >= 0, trace.process_of(launch), -1)
        for _, indexes in group_by(trace.process_of(work), self.indexes):
            self.process[indexes[launch[indexes] < 0]] = self.process[indexes].max()
        self.delay = _TYPICAL_DELAY
        self.free_since = self.previous_end.copy()  # when the last work that it waited for ended

    def end_nodes(self, indexes: Array) -> Array:
        """The node at the end of each piece. -1 stays -1."""
        nodes: Array = np.where(indexes >= 0, self._first_node + 2 * indexes + 1, -1)
        return nodes

    def latest(self, stream: int, launched_by: Times, ended_by: Times) -> Array:
        """The last piece on a stream that was both launched and over by some times, or -1."""
        row = self.on_stream.get(stream, no_events())
        launched = np.maximum.accumulate(self.launched[row]).searchsorted(launched_by, "right")
        ended = np.maximum.accumulate(self.ends[row]).searchsorted(ended_by, "right")
        found: Array = np.append(row, -1)[np.minimum(launched, ended) - 1]
        return found

    def ended_last(self, processes: Array, times: Times) -> Array:
        """The piece of each process that ended last by each time, or -1."""
        return self._last_by(self.ends, processes, times)

    def launched_last(self, processes: Array, times: Times) -> Array:
        """The piece that each process had launched last at each time, or -1."""
        return self._last_by(self.launched, processes, times)

    def _last_by(self, column: Times, processes: Array, times: Times) -> Array:
        found = np.full(len(times), -1)
        for process, asking in group_by(processes, np.arange(len(times))):
            row = np.flatnonzero(self.process == process)
            row = row[np.argsort(column[row], kind="stable")]
            found[asking] = np.append(row, -1)[column[row].searchsorted(times[asking], "right") - 1]
        return found

    def streams_of(self, process: int, max_streams: int | None = None) -> list[int]:
        """The streams that a process feeds, busiest first."""
        ours = self.process == process
        time = np.bincount(self.stream[ours], (self.ends - self.starts)[ours] + 1)
        streams: list[int] = np.argsort(-time)[: np.count_nonzero(time)][:max_streams].tolist()
        return streams

    def in_order(self, launch_returns: Times) -> Iterator[Edges]:
        """Yield the edges for each piece's run time, and for the order within each stream."""
        nodes, lengths = self.start_nodes, self.ends - self.starts
        yield edges_of(Kind.RUN, nodes, nodes + 1, lengths, events=self.work)
        gaps = self.starts - self.previous_end
        follows = np.flatnonzero(self.has_previous & (gaps >= 0))
        self.delay = usual_delay(gaps[follows][(launch_returns < self.previous_end)[follows]])
        yield edges_of(Kind.STREAM_ORDER, nodes[follows] - 1, nodes[follows], self.delay)
        # A kernel may begin while the one before drains. It then follows a part of that one.
        early = np.flatnonzero(self.has_previous & (gaps < 0))
        lead = self.starts[early] - self.starts[early - 1]
        yield edges_of(Kind.RUN, nodes[early - 1], nodes[early], lead, events=self.work[early - 1])

    def recorded_waits(self, waits: list[Wait], call_times: Times) -> Iterator[Edges]:
        """Yield an edge for each recorded stream wait, from the awaited work to the next work."""
        if not waits:
            return
        streams = np.array([(wait.waiting_stream, wait.stream) for wait in waits])
        launched_by = np.array([wait.launched_by for wait in waits])
        for waiting, of_stream in group_by(streams[:, 0], np.arange(len(waits))):
            row = self.on_stream.get(waiting, no_events())
            at = np.maximum.accumulate(self.launched[row]).searchsorted(call_times[of_stream])
            of_stream, targets = of_stream[at < len(row)], row[at[at < len(row)]]
            for other, some in group_by(streams[of_stream, 1], np.arange(len(targets))):
                times = launched_by[of_stream[some]], self.starts[targets[some]]
                yield self._wait(self.latest(other, *times), targets[some], Certainty.PROVEN)

    def late_starts(self, launch_returns: Times) -> Edges:
        """Return an edge into each late start, from the earlier-launched work that ended last."""
        released = np.where(self.starts < launch_returns, self.launched, launch_returns)
        allowed = np.maximum(self.previous_end, released)
        late = np.flatnonzero(self.starts - allowed > _LATE_START_NS)
        launched = np.where(self.launch[late] >= 0, self.launched[late], MAX_TIME)
        awaited, until = np.full(len(late), -1), allowed[late]
        for process, some in group_by(self.process[late], np.arange(len(late))):
            for stream in self.streams_of(process):
                other = self.latest(stream, launched[some], self.starts[late[some]])
                is_later = (other >= 0) & (self.ends[other] > until[some])
                awaited[some[is_later]] = other[is_later]
                until[some[is_later]] = self.ends[other[is_later]]
        self.free_since[late] = until
        return self._wait(awaited, late, Certainty.LIKELY)

    def waits_for_others(self, waiting: Mask, certainty: Certainty) -> Iterator[Edges]:
        """Yield edges into `waiting` work from the last work it may await on other streams."""
        for process, targets in group_by(self.process[waiting], self.indexes[waiting]):
            for stream in self.streams_of(process, _MAX_AWAITED_STREAMS):
                yield self._waits_for(stream, targets, certainty)

    def waits_for_compute(self, is_collective: Mask) -> Iterator[Edges]:
        """Yield edges into each collective from the compute stream that produced its input."""
        for process, targets in group_by(self.process[is_collective], self.indexes[is_collective]):
            computing = (self.process == process) & ~is_collective
            if computing.any():
                stream = int(np.bincount(self.stream[computing]).argmax())
                yield self._waits_for(stream, targets, Certainty.LIKELY)

    def _waits_for(self, stream: int, targets: Array, certainty: Certainty) -> Edges:
        targets = targets[self.stream[targets] != stream]
        sources = self.latest(stream, self.launched[targets], self.starts[targets])
        # Stream order passes a wait on, so only the first that waits for a piece needs the edge.
        is_new = np.diff([sources, self.stream[targets]], prepend=-1).any(axis=0)
        return self._wait(sources[is_new], targets[is_new], certainty)

    def _wait(self, sources: Array, targets: Array, certainty: Certainty) -> Edges:
        nodes = self.end_nodes(sources), self.start_nodes[targets]
        return edges_of(Kind.STREAM_WAIT, *nodes, self.delay, certainty)
