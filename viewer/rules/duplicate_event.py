import hashlib
import json

import numpy as np

from viewer.analysis.index.trace_index import TraceIndex
from viewer.base import jsontext
from viewer.base.arrays import Array, EventIds, among, compound_key, repeated
from viewer.model.categories import IdKind, Phase
from viewer.model.edits import ESTIMATE_KEY
from viewer.model.trace import Trace
from viewer.rules.naming import named
from viewer.rules.rule import Applicability, Rule, RuleHits


def check(index: TraceIndex) -> RuleHits | None:
    trace = index.trace
    identified = (trace.phase == Phase.COMPLETE) | (trace.phase == Phase.INSTANT)
    identified &= trace.id_kind != IdKind.NONE
    identified[trace.excluded] = False
    keys = trace.ts[identified]
    keys += trace.link_id[identified]
    twins = repeated(keys)
    if not twins.any():
        return None
    repeats, firsts = _repeats(trace, np.flatnonzero(identified)[twins])
    if not len(repeats):
        return None
    flows = trace.valid_indexes(trace.is_flow())
    places = (compound_key(trace.ts[events], trace.track[events]) for events in (flows, repeats))
    repeated_flows, first_flows = _repeats(trace, flows[among(*places)])
    surplus = np.r_[repeats, repeated_flows]
    # If the repeats are kept, later repairs must skip the originals too, so that both stay equal.
    events = np.r_[surplus, firsts, first_flows]
    is_repeat = np.arange(len(events)) < len(repeats)
    applicability = np.where(is_repeat, Applicability.SAFE, Applicability.WITH_OTHERS)

    def describe(trace: Trace, number: int) -> str:
        return f"{named(trace, events[number])} repeats an earlier event exactly."

    return RuleHits(events, describe, lambda _: trace.without(surplus), applicability)


def _repeats(trace: Trace, events: EventIds) -> tuple[Array, Array]:
    """Return the events that equal an earlier one in their text, and those earlier events."""
    columns = trace.ts, trace.link_id, trace.dur, trace.name, trace.track, trace.phase
    events = events[repeated(compound_key(*(column[events] for column in columns)))]
    seen: dict[bytes, int] = {}
    pairs = []
    for event, text in trace.json_source.texts(events):
        entry = jsontext.loads(text)
        if isinstance(entry.get("args"), dict) and ESTIMATE_KEY in entry["args"]:
            continue  # an earlier repair may have given two different events the same time
        times = {"ts": int(trace.ts[event]), "dur": int(trace.dur[event])}
        content = json.dumps(entry | times, sort_keys=True)
        digest = hashlib.blake2b(content.encode(), digest_size=16).digest()
        if (first := seen.setdefault(digest, event)) != event:
            pairs.append((event, first))
    repeats, firsts = np.array(pairs, np.int64).reshape(-1, 2).T
    return repeats, firsts


RULE = Rule(
    "duplicate-event",
    "Duplicate events",
    "error",
    problem="An event with a unique id appears twice, so its time counts twice.",
    cause="A buffer was processed twice, or overlapping traces were joined.",
    remedy="Only the first is kept. Equal events without an id are left alone.",
    check=check,
    masks_events=True,
)
