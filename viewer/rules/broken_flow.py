import numpy as np

from viewer.base.arrays import Array, among, lookup, repeated
from viewer.model.categories import Link, Role
from viewer.model.edits import NEW_FLOW
from viewer.model.links import Links, links_of
from viewer.model.trace import Trace
from viewer.rules.findings import Found, Grade, Rule
from viewer.rules.naming import named

_FAULTS = (
    "has no arrow to",
    "shares its arrow's id with another launch than that of",
    "has a reversed arrow to",
)
_MISSING, _SHARED, _REVERSED, _SOUND = range(4)


def check(trace: Trace) -> Found | None:
    links = links_of(trace)
    work, launch = links.launched_work(trace)
    correlated = (trace.link_kind[work] == Link.CORRELATION) & (
        trace.link[work] == trace.link[launch]
    )
    work, launch = work[correlated], launch[correlated]
    arrow_state = _arrow_states(trace, links)
    state = np.full(len(trace) + 1, _MISSING, np.uint8)  # the last entry stands for -1
    np.maximum.at(state, links.slice_of[links.arrows.end], arrow_state)
    broken = state[work] != _SOUND
    if not broken.any():
        return None
    launches, first = np.unique(launch[broken], return_index=True)
    work = work[broken][first]
    faults = state[work]
    # A repair that moved the work onto its launch's start leaves the order in the file to mend.
    moved = np.concatenate([work[:0], *(note.events for note in trace.edits.notes)])
    grades = np.where((faults == _REVERSED) & among(work, moved), Grade.KNOCK_ON, Grade.SAFE)

    def describe(trace: Trace, index: int) -> str:
        return (
            f"{named(trace, launches[index])} {_FAULTS[faults[index]]} {named(trace, work[index])}."
        )

    def repair(chosen: Array) -> Trace:
        return _rebuilt(trace, links, launches[chosen], arrow_state == _SOUND)

    return Found(launches, describe, repair, grades)


def _arrow_states(trace: Trace, links: Links) -> Array:
    start, end = links.arrows.start, links.arrows.end
    source, target = links.slice_of[start], links.slice_of[end]
    right = (source >= 0) & (target >= 0) & (links.launch_of[target] >= 0)
    right &= (
        trace.link[source] == trace.link[target]
    )  # a driver call may stand for its runtime call
    right &= (trace.role[source] == Role.LAUNCH) | (links.launch_of[target] == source)
    # Perfetto needs the start first: by time, then by place in the file. Work that itself
    # precedes its launch is another rule's finding.
    backwards = (trace.ts[end] < trace.ts[start]) | (
        (trace.ts[end] == trace.ts[start]) & (end < start)
    )
    backwards &= trace.ts[target] >= trace.ts[source]
    states = np.select(
        [links.arrows.contested, ~right, backwards], [_SHARED, _MISSING, _REVERSED], _SOUND
    )
    return states.astype(np.uint8)


def _rebuilt(trace: Trace, links: Links, launches: Array, sound_arrows: Array) -> Trace:
    """Replace the launch flows of these calls, and of all that they launched."""
    launched = np.flatnonzero(among(links.launch_of, launches) & trace.is_slice())
    flows = trace.sound(trace.is_flow() & (trace.role == Role.LAUNCH_FLOW))
    in_use = np.r_[links.arrows.start[sound_arrows], links.arrows.end[sound_arrows]]
    stale = among(links.slice_of[flows], np.r_[launches, launched])
    stale |= among(trace.link[flows], trace.link[launches]) & ~among(flows, in_use)

    ids = trace.link[launches]
    remaining = np.flatnonzero(trace.is_flow())
    taken = trace.link[remaining[~among(remaining, flows[stale])]]
    clashing = among(ids, taken) | repeated(ids) | (ids < 0)
    used = np.r_[taken, trace.link[trace.link_kind == Link.CORRELATION]]
    ids[clashing] = used.max(where=used < 1 << 53, initial=0) + 1 + np.arange(clashing.sum())

    new = np.zeros(len(launches) + len(launched), NEW_FLOW)
    owner = links.launch_of[launched]
    same_time = trace.ts[launched] == trace.ts[owner]
    new["on"] = np.r_[launches, launched]
    new["after"] = np.r_[launches, np.where(same_time, np.maximum(launched, owner), launched)]
    new["id"] = np.r_[ids, lookup(launches, ids, owner)]
    new["starts"][: len(launches)] = True
    mended = trace.without(flows[stale]).but(derived=trace.derived)
    return mended.with_edits(flows=new[np.argsort(new["after"], kind="stable")])


RULE = Rule(
    "broken-flow",
    "Broken launch arrows",
    "warning",
    problem="A launch call and its device work share a correlation, but the flow events between "
    "them are missing, reversed or share their id with another launch. Other viewers then draw no "
    "arrow, or a wrong one.",
    cause="Kineto writes a flow end for launch calls that it does not know, as it once did for "
    "cudaGraphLaunch, and scripts that shrink traces drop flow events.",
    remedy="The flow events are written anew from the correlation.",
    check=check,
    is_note=True,
)
