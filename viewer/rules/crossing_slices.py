from collections.abc import Iterator

import numpy as np

from viewer.analysis.index.trace_index import TraceIndex
from viewer.base.arrays import Array, EventIds, Mask, among, group_by, no_events
from viewer.model import nesting
from viewer.model.categories import Phase, Role, has_role
from viewer.model.edits import EstimateTag
from viewer.model.links import Links
from viewer.model.trace import Id, Trace
from viewer.rules.naming import named
from viewer.rules.rule import Applicability, Rule, RuleHits
from viewer.rules.thread_ids import FreeIds

_SPARE_ROW_OFFSET = 1_000_000  # what Kineto adds to a stream's id for its sync records


def check(index: TraceIndex) -> RuleHits | None:
    trace = _as_perfetto_ends(index.trace)
    slices = trace.valid_indexes(trace.is_slice() & (trace.dur > 0)).astype(np.int32)
    rows = group_by(_rows_in_perfetto(trace)[trace.track[slices]], slices)
    found = [some for _, row in rows if len(row) > 1 for some in _leaving(trace, row)]
    events = np.concatenate([no_events(), *(some for some, _ in found)])
    if not len(events):
        return None
    applicability = np.concatenate([np.full(len(some), kind) for some, kind in found])
    order = np.argsort(events, kind="stable")
    events, applicability = events[order], applicability[order]

    def describe(trace: Trace, number: int) -> str:
        return f"{named(trace, events[number])} overlaps another slice of its row without nesting."

    def repair(chosen: Mask) -> Trace:
        return _moved(index.trace, index.links, events[chosen])

    return RuleHits(events, describe, repair, applicability, keeps_times=True)


def _as_perfetto_ends(trace: Trace) -> Trace:
    """Lengthen by 1 ns each begin/end pair that Perfetto takes to overlap the next one.

    That happens if the next begins at its end but earlier in the file, and no slice is complete.
    """
    if not len(trace.pairs) or (trace.phase == Phase.COMPLETE).any():
        return trace
    begins, ends = trace.pairs[trace.phase[trace.pairs[:, 0]] == Phase.BEGIN].T
    begins, ends = begins[trace.dur[begins] > 0], ends[trace.dur[begins] > 0]
    first_begin: dict[tuple[int, int], int] = {}
    for begin in np.sort(begins).tolist():
        first_begin.setdefault((trace.track.item(begin), trace.ts.item(begin)), begin)
    is_late = [
        first_begin.get((trace.track.item(end), trace.ts.item(end)), end) < end
        for end in ends.tolist()
    ]
    longer = begins[np.array(is_late, bool)]
    return trace.with_values(longer, dur=trace.dur[longer] + 1)


def _rows_in_perfetto(trace: Trace) -> Array:
    rows: dict[tuple[Id, Id], int] = {}
    keys = ((t.pid, t.pid if t.tid in (-1, 0, None) else t.tid) for t in trace.tracks)
    return np.array([rows.setdefault(key, len(rows)) for key in keys], np.int32)


def _leaving(trace: Trace, row: EventIds) -> Iterator[tuple[Array, Applicability]]:
    """Pick the slices to move off a row: estimates, then frames and syncs, then the later one."""
    row = nesting.outer_first(row.astype(np.intp), trace.ts, trace.dur)
    row = row[nesting.crossing(trace.ts[row], trace.end(row))]
    if not len(row):
        return
    guessed = among(row, trace.edits.guessed)
    yield row[guessed], Applicability.KNOCK_ON
    row = row[~guessed]
    starts, ends = trace.ts[row], trace.end(row)
    light = has_role(trace.role[row], Role.PYTHON, Role.SYNC, Role.MEMORY)
    light |= trace.phase[row] == Phase.BEGIN
    in_the_way = light & nesting.crossing(starts, ends, counted=~light)
    yield row[in_the_way], Applicability.SAFE
    for rest in (light & ~in_the_way, ~light):
        yield row[rest][nesting.later_of_crossing(starts[rest], ends[rest])], Applicability.SAFE


def _moved(trace: Trace, links: Links, events: EventIds) -> Trace:
    free, tracks, track = FreeIds(trace), list(trace.tracks), trace.track.copy()
    as_seen = _as_perfetto_ends(trace)
    for home, row in group_by(trace.track[events], events):
        row = nesting.outer_first(row, trace.ts, as_seen.dur)
        spare = nesting.spread(trace.ts[row], as_seen.end(row))
        track[row] = len(tracks) + spare
        old = trace.tracks[home]
        wish = _SPARE_ROW_OFFSET + (max(old.tid, 0) if isinstance(old.tid, int) else 0)
        tracks += [old.spare_row(free.take(wish), number) for number in range(1, spare.max() + 2)]
    flows = links.flows_on(events)
    track[flows] = track[links.slice_of[flows]]
    moved = trace.replace(track=track, tracks=tracks).with_ends_following()
    gave_way = EstimateTag(events[among(events, trace.edits.guessed)], "moved to an extra row")
    return moved.with_edits(estimates=(*trace.edits.estimates, gave_way))


RULE = Rule(
    "crossing-slices",
    "Crossing slices",
    "warning",
    problem="Slices on one row overlap without nesting. Perfetto drops one or, from v57, misplaces "
    "its arrows.",
    cause="Labels cross their __enter__ and __exit__ frames, and kernels can overlap.",
    remedy="One moves to an extra row. No time changes. Skip this for Holistic Trace Analysis, "
    "which matches kernels to annotations by row.",
    check=check,
    one_by_one=True,
    compatibility_only=True,
)
