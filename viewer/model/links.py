"""Which slice each flow event sits on, and which call launched each piece of device work."""

from dataclasses import dataclass

import numpy as np

from viewer.base.arrays import Array, EventIds, Mask, compound_key, group_by, lookup, repeated
from viewer.model import nesting
from viewer.model.categories import IdKind, Phase, Role, is_launched, is_work
from viewer.model.trace import Trace


@dataclass(frozen=True)
class Arrows:
    """The arrows that flow events draw: from `start` to `end`, both flow events."""

    start: Array
    end: Array
    contested: Mask  # whether another start has the same id


@dataclass(frozen=True)
class Links:
    """The ties between events that flow events and correlations make."""

    slice_of: EventIds  # for each flow event its slice; -1 for any other event, or if it has none
    launch_of: EventIds  # for each device event its launch call, or -1
    arrows: Arrows

    def flows_on(self, slices: EventIds) -> EventIds:
        chosen = np.zeros(len(self.slice_of) + 1, bool)  # the last entry stands for -1
        chosen[slices] = True
        return np.flatnonzero(chosen[self.slice_of])

    def launched_work(self, trace: Trace) -> tuple[Array, Array]:
        """The kernels and copies whose launch is in the trace, and those launches."""
        work = np.flatnonzero((self.launch_of >= 0) & is_work(trace.role) & trace.is_slice())
        return work, self.launch_of[work].astype(np.int64)


def find_links(trace: Trace) -> Links:
    flows = trace.valid_indexes(trace.is_flow())
    slice_of = _bind(trace, flows)
    arrows = _arrows(trace, flows)
    return Links(slice_of, _launches(trace, slice_of, arrows), arrows)


def _bind(trace: Trace, flows: EventIds) -> EventIds:
    slice_of = np.full(len(trace), -1, np.int32)
    is_slice = trace.is_slice()
    is_slice[trace.excluded] = False
    # Kineto writes a flow event right after its slice.
    before = (flows - 1).clip(min=0)
    adjacent = is_slice[before] & (trace.ts[before] == trace.ts[flows])
    adjacent &= trace.track[before] == trace.track[flows]
    slice_of[flows[adjacent]] = before[adjacent]
    flows = flows[~adjacent]
    if not len(flows):
        return slice_of

    wanted = np.zeros(len(trace.tracks), bool)
    wanted[trace.track[flows]] = True
    slices = np.flatnonzero(is_slice & wanted[trace.track])
    correlated = slices[trace.id_kind[slices] == IdKind.CORRELATION]

    def key(events: EventIds) -> Array:
        return compound_key(trace.ts[events] + trace.link_id[events], trace.track[events])

    same_id = lookup(key(correlated), correlated, key(flows))
    matches = (same_id >= 0) & (trace.link_id[same_id] == trace.link_id[flows])
    matches &= trace.role[flows] == Role.LAUNCH_FLOW
    slice_of[flows[matches]] = same_id[matches]
    flows = flows[~matches]

    flows_by_track = dict(group_by(trace.track[flows], flows))
    for track, row in group_by(trace.track[slices], slices):
        if (on_row := flows_by_track.get(track)) is not None:
            row = nesting.outer_first(row, trace.ts, trace.dur)
            found = nesting.innermost(trace.ts[row], trace.end(row), trace.ts[on_row])
            slice_of[on_row] = np.where(found >= 0, row[found], -1)
    return slice_of


def _arrows(trace: Trace, flows: EventIds) -> Arrows:
    """Pair flow events as Perfetto does, by id, category and name."""
    keys = compound_key(trace.link_id[flows], trace.category[flows], trace.name[flows])
    phases = trace.phase[flows]
    is_start = phases == Phase.FLOW_START
    starts, ends, start_keys = flows[is_start], flows[~is_start], keys[is_start]
    found = lookup(start_keys, np.arange(len(starts)), keys[~is_start])
    ends, found = ends[found >= 0], found[found >= 0]
    begins = starts[found]
    if (phases == Phase.FLOW_STEP).any():  # a step ends one arrow and starts the next
        order = np.lexsort((trace.ts[ends], found))
        ends, found, begins = ends[order], found[order], begins[order]
        follows = (found[1:] == found[:-1]) & (trace.phase[ends[:-1]] == Phase.FLOW_STEP)
        begins[1:][follows] = ends[:-1][follows]
    return Arrows(begins, ends, repeated(start_keys)[found])


def _launches(trace: Trace, slice_of: EventIds, arrows: Arrows) -> EventIds:
    launch_of = np.full(len(trace), -1, np.int32)
    on_device = is_launched(trace.role)
    correlated = trace.is_slice() & (trace.id_kind >= IdKind.CORRELATION)
    calls = trace.valid_indexes(correlated & (trace.role == Role.LAUNCH))
    work = trace.valid_indexes(correlated & on_device)
    shared = repeated(trace.link_id[calls])
    single = calls[~shared]
    launch_of[work] = lookup(trace.link_id[single], single, trace.link_id[work])

    # Flow events decide where there is no correlation, or where several calls have it.
    source, target = slice_of[arrows.start], slice_of[arrows.end]
    usable = (source >= 0) & (target >= 0) & ~arrows.contested
    source, target = source[usable], target[usable]
    usable = on_device[target] & ~on_device[source] & (launch_of[target] < 0)
    usable &= ~(correlated[source] & correlated[target]) | (
        trace.link_id[source] == trace.link_id[target]
    )
    launch_of[target[usable]] = source[usable]

    undecided = work[launch_of[work] < 0]
    if shared.any() and len(undecided):
        launch_of[undecided] = _nearest_call(trace, calls[shared], undecided)
    return launch_of


def _nearest_call(trace: Trace, calls: EventIds, work: EventIds) -> EventIds:
    """Of its document's calls with its correlation: the last before the work, else the first."""
    events = np.concatenate([calls, work])
    source = trace.json_source
    keys = compound_key(trace.link_id[events], source.chunks["document"][source.chunk_of(events)])
    order = np.lexsort((trace.ts[events], keys))
    is_call, keys = order < len(calls), keys[order]
    latest = np.maximum.accumulate(np.where(is_call, np.arange(len(order)), 0))
    first = lookup(keys[is_call], events[order[is_call]], keys)
    chosen = np.empty(len(events), np.int64)
    chosen[order] = np.where(is_call[latest] & (keys[latest] == keys), events[order[latest]], first)
    return chosen[len(calls) :]
