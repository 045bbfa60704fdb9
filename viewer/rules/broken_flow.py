import numpy as np

from viewer.analysis.index.trace_index import TraceIndex
from viewer.base.arrays import Codes, EventIds, Mask, among, compound_key, lookup, repeated
from viewer.model.categories import IdKind, Phase, Role, is_launched
from viewer.model.edits import NEW_FLOW
from viewer.model.links import Links
from viewer.model.trace import Trace
from viewer.rules.naming import named
from viewer.rules.rule import Applicability, Rule, RuleHits

_FAULTS = (
    "{call} has no arrow to {work}.",
    "{call} has an arrow to {work} whose id another launch also uses.",
    "{call} has a reversed arrow to {work}.",
    "The arrow to {work} starts from a zero-length call at the same time as its launch, {call}.",
    "{call} has several arrows to {work}.",
)
_MISSING, _SHARED, _REVERSED, _TAKEN, _REPEATED, _SOUND = range(6)


def check(index: TraceIndex) -> RuleHits | None:
    trace = index.trace
    links = index.links
    work, launch = links.launched_work(trace)
    correlated = (trace.link_id[work] == trace.link_id[launch]) | (trace.link_id[work] == 0)
    correlated &= (trace.id_kind[work] == IdKind.CORRELATION) & (trace.role[launch] == Role.LAUNCH)
    arrow_state = _arrow_states(trace, links)
    state = np.full(len(trace) + 1, _MISSING, np.uint8)  # the last entry stands for -1
    np.maximum.at(state, links.slice_of[links.arrows.end], arrow_state)
    faults = np.where(correlated, state[work], _SOUND)
    repeats = links.arrows.repeated_starts
    faults[(faults == _SOUND) & among(launch, links.slice_of[repeats])] = _REPEATED
    broken = np.flatnonzero(faults != _SOUND)
    if not len(broken):
        return None
    broken = broken[np.argsort(faults[broken] == _REPEATED, kind="stable")]  # a worse fault wins
    launches, first = np.unique(launch[broken], return_index=True)
    work, faults = work[broken[first]], faults[broken[first]]
    # If an earlier repair moved work onto its launch's start, only their order in the file is off.
    moved = np.concatenate([work[:0], *(estimate.events for estimate in trace.edits.estimates)])
    is_knock_on = (faults == _REVERSED) & among(work, moved)
    applicability = np.where(is_knock_on, Applicability.KNOCK_ON, Applicability.SAFE)

    def describe(trace: Trace, number: int) -> str:
        call, launched = named(trace, launches[number]), named(trace, work[number])
        return _FAULTS[faults[number]].format(call=call, work=launched)

    def repair(chosen: Mask) -> Trace:
        thinned = chosen & (faults == _REPEATED)
        mended = _rebuilt(trace, links, launches[chosen & ~thinned], arrow_state == _SOUND)
        return mended.without(repeats[among(links.slice_of[repeats], launches[thinned])])

    return RuleHits(launches, describe, repair, applicability, keeps_times=True)


def _arrow_states(trace: Trace, links: Links) -> Codes:
    start, end = links.arrows.start, links.arrows.end
    source, target = links.slice_of[start], links.slice_of[end]
    right = (source >= 0) & (target >= 0) & (links.launch_of[target] >= 0)
    # A driver call may stand for its runtime call.
    right &= (trace.link_id[source] == trace.link_id[target]) | (links.launch_of[target] == source)
    right &= ~among(end, trace.bound_to_next)
    right &= (trace.role[source] == Role.LAUNCH) | (links.launch_of[target] == source)
    # Perfetto needs the start first: by time, then by position in the file. Work that itself
    # precedes its launch is another rule's finding.
    backwards = trace.ts[end] < trace.ts[start]
    backwards |= (trace.ts[end] == trace.ts[start]) & (end < start)
    backwards &= trace.ts[target] >= trace.ts[source]
    taken = _tied_slices(trace, source) < start
    states = np.select(
        [_between_nodes(trace, links), links.arrows.contested, ~right, backwards, taken],
        [_SOUND, _SHARED, _MISSING, _REVERSED, _TAKEN],
        _SOUND,
    )
    return states.astype(np.uint8)


def _between_nodes(trace: Trace, links: Links) -> Mask:
    """Find the arrows from one GPU event to the next, which PyTorch 2.14 writes for graph edges."""
    source, target = links.slice_of[links.arrows.start], links.slice_of[links.arrows.end]
    found: Mask = (source >= 0) & is_launched(trace.role[source]) & (target >= 0)
    found &= is_launched(trace.role[target])
    found &= trace.link_id[links.arrows.start] != trace.link_id[source]
    return found


def _tied_slices(trace: Trace, calls: EventIds) -> EventIds:
    """Find the first zero-length slice on each call's row that starts with the call.

    Perfetto gives that slice any flow event that follows it in the file. A call without one gets an
    index past the last event.
    """
    empty = np.flatnonzero((trace.dur == 0) & (trace.phase == Phase.COMPLETE))
    keys = [compound_key(trace.ts[events], trace.track[events]) for events in (empty, calls)]
    found = lookup(keys[0], empty, keys[1])
    return np.where((found >= 0) & (trace.dur[calls] > 0), found, len(trace))


def _rebuilt(trace: Trace, links: Links, launches: EventIds, sound_arrows: Mask) -> Trace:
    """Rewrite the flow events of these launch calls and of their GPU work."""
    launched = np.flatnonzero(among(links.launch_of, launches) & trace.is_slice())
    flows = trace.valid_indexes(trace.is_flow() & (trace.role == Role.LAUNCH_FLOW))
    in_use = np.r_[links.arrows.start[sound_arrows], links.arrows.end[sound_arrows]]
    stale = among(links.slice_of[flows], np.r_[launches, launched])
    stale |= among(trace.link_id[flows], trace.link_id[launches]) & ~among(flows, in_use)

    edges = _between_nodes(trace, links)
    stale &= ~among(flows, np.r_[links.arrows.start[edges], links.arrows.end[edges]])

    ids = trace.link_id[launches]
    remaining = np.flatnonzero(trace.is_flow())
    taken = trace.link_id[remaining[~among(remaining, flows[stale])]]
    clashing = among(ids, taken) | repeated(ids) | (ids < 0)
    used = np.r_[taken, trace.link_id[trace.id_kind == IdKind.CORRELATION]]
    ids[clashing] = used.max(where=used < 1 << 53, initial=0) + 1 + np.arange(clashing.sum())

    new = np.zeros(len(launches) + len(launched), NEW_FLOW)
    owner = links.launch_of[launched]
    same_time = trace.ts[launched] == trace.ts[owner]
    new["on"] = np.r_[launches, launched]
    tied = _tied_slices(trace, launches)
    new["precedes"][: len(launches)] = tied < launches
    ends_after = np.where(same_time, np.maximum(launched, owner), launched)
    new["after"] = np.r_[np.minimum(launches, tied), ends_after]
    new["id"] = np.r_[ids, lookup(launches, ids, owner)]
    new["starts"][: len(launches)] = True
    mended = trace.without(flows[stale])
    return mended.with_edits(flows=new[np.argsort(new["after"], kind="stable")])


RULE = Rule(
    "broken-flow",
    "Broken launch arrows",
    "warning",
    problem="Flow events between a launch and its GPU work are missing, reversed, repeated or "
    "ambiguous. Other viewers draw no arrow, or a wrong one.",
    cause="Kineto did not know the launch call, or a script dropped flow events.",
    remedy="They are rebuilt from correlation ids, or else kernel names and order.",
    check=check,
    one_by_one=True,
    compatibility_only=True,
)
