"""Matches collectives across ranks: who came last, and whether the clocks agree."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from viewer.analysis.device_time import communicates
from viewer.analysis.index import TraceIndex
from viewer.base import formatting
from viewer.base.workers import Workers
from viewer.model import producers
from viewer.model.categories import Role, has_role
from viewer.model.kernel_names import short_name
from viewer.model.trace import Trace

# No rank can finish these before all have begun, so they end at nearly the same moment.
_SYNCHRONISING = re.compile(r"all.?reduce|all.?gather|reduce.?scatter|all.?to.?all|barrier", re.I)
_POINT_TO_POINT = {"send", "recv"}
_LEAST_SKEW = 100_000


class Call(NamedTuple):
    """One rank's part in a collective. Times are wall times."""

    event: int
    name: str
    group: str | None
    sequence: int | None
    start: int
    end: int
    size: int | None


@dataclass(frozen=True)
class Collective:
    """One collective, with the part that each rank had in it."""

    number: int
    calls: dict[str, Call]  # by rank
    guessed: bool  # matched by order alone
    last: str
    waits: dict[str, int]  # how long each rank waited for the last

    @property
    def call(self) -> Call:
        return self.calls[self.last]

    @property
    def bandwidth(self) -> float | None:
        """Bytes a second, over the time of the rank that did not have to wait."""
        length = self.call.end - self.call.start
        return self.call.size / length * 1e9 if self.call.size and length else None


@dataclass(frozen=True)
class Matching:
    """The collectives of a job, and what they tell of its clocks."""

    collectives: list[Collective]
    skews: dict[str, int]  # how far each rank's clock is ahead, where that is clear
    caveats: list[str]
    by_call: dict[tuple[str, int], Collective]  # by rank and event


def calls_of(index: TraceIndex, workers: Workers, communication: str = "") -> list[Call]:
    """`communication` is a regular expression for further collective kernels."""
    trace = index.trace
    if trace.memory:
        return []
    events = index.work[communicates(trace, index.work, communication)]
    if not len(events):  # Gloo runs on the host
        named = trace.named(lambda name: name.startswith(producers.HOST_COLLECTIVE))
        on_host = has_role(trace.role, Role.OP, Role.ANNOTATION, Role.UNKNOWN)
        events = np.flatnonzero(named & on_host & trace.is_slice())
    keys = producers.COLLECTIVE_KEYS
    columns = trace.json_source.arg_columns(events, list(keys.values()), workers)
    calls = [
        _call(trace, event, {ours: columns[theirs][row] for ours, theirs in keys.items()})
        for row, event in enumerate(events.tolist())
    ]
    return sorted(calls, key=lambda call: call.start)


def _call(trace: Trace, event: int, args: dict[str, Any]) -> Call:
    group, sequence = args["group"], args["sequence"]
    if group is not None and args["ranks"]:
        group = f"{group} {args['ranks']}"
    counts = [n for n in (args["elements_in"], args["elements_out"]) if type(n) is int]
    width = producers.ELEMENT_BYTES.get(str(args["dtype"]))
    start = trace.base + int(trace.ts[event])
    return Call(
        event=event,
        name=str(args["name"] or short_name(trace.name_of(event))),
        group=None if group is None else str(group),
        sequence=sequence if type(sequence) is int else None,
        start=start,
        end=start + int(trace.dur[event]),
        size=max(counts) * width if counts and width else None,
    )


def match(ranks: Mapping[str, list[Call]], hosts: Mapping[str, str | None]) -> Matching:
    by_group: defaultdict[str | None, defaultdict[str, list[Call]]]
    by_group = defaultdict(lambda: defaultdict(list))
    for rank, calls in ranks.items():
        for call in calls:
            if call.name not in _POINT_TO_POINT:
                by_group[call.group][rank].append(call)
    caveats: list[str] = []
    matches = [m for group, members in by_group.items() for m in _in_group(group, members, caveats)]
    skews = _skews([calls for _, calls in matches], hosts)
    for rank, skew in skews.items():
        side = "ahead of" if skew > 0 else "behind"
        caveats.append(
            f"The clock of {rank} is about {formatting.duration(abs(skew))} {side} the others; "
            "waits are corrected for that, the timeline is not."
        )
    collectives = []
    for number, parts in matches:
        arrivals = {rank: call.start - skews.get(rank, 0) for rank, call in parts.items()}
        last = max(arrivals, key=arrivals.__getitem__)
        waits = {rank: arrivals[last] - arrival for rank, arrival in arrivals.items()}
        collectives.append(Collective(number, parts, parts[last].group is None, last, waits))
    by_call = {(rank, call.event): c for c in collectives for rank, call in c.calls.items()}
    return Matching(sorted(collectives, key=lambda c: c.call.start), skews, caveats, by_call)


def _in_group(
    group: str | None, members: Mapping[str, list[Call]], caveats: list[str]
) -> list[tuple[int, dict[str, Call]]]:
    if len(members) < 2:
        return []
    numbered = group is not None and all(
        len({call.sequence for call in calls} - {None}) == len(calls) for calls in members.values()
    )
    counts = sorted({len(calls) for calls in members.values()})
    where = (
        "that name no process group"
        if group is None
        else f"of group {formatting.printable(group, 40)}"
    )
    if not numbered and len(counts) > 1:
        caveats.append(
            f"Collectives {where} are not matched: ranks have {counts[0]} to {counts[-1]}."
        )
        return []
    if group is None:
        caveats.append(f"Collectives {where} are matched by order alone, which is a guess.")
    matches: defaultdict[int, dict[str, Call]] = defaultdict(dict)
    for rank, calls in members.items():
        for order, call in enumerate(calls, 1):
            matches[call.sequence if numbered and call.sequence is not None else order][rank] = call
    return [(number, calls) for number, calls in matches.items() if len(calls) > 1]


def _skews(matches: list[dict[str, Call]], hosts: Mapping[str, str | None]) -> dict[str, int]:
    """An offset of a rank's ends from the others' that is the same every time is its clock."""
    if len(set(hosts.values())) == 1 and None not in hosts.values():
        return {}
    together = [m for m in matches if _SYNCHRONISING.search(next(iter(m.values())).name)]
    leads: defaultdict[str, list[int]] = defaultdict(list)
    for calls in together:
        middle = sorted(call.end for call in calls.values())[(len(calls) - 1) // 2]
        for rank, call in calls.items():
            leads[rank].append(call.end - middle)
    skews = {}
    for rank, values in leads.items():
        typical = int(median(values))
        scatter = sorted(abs(value - typical) for value in values)[len(values) * 3 // 4]
        if len(values) >= 3 and abs(typical) > max(_LEAST_SKEW, 4 * scatter):
            skews[rank] = typical
    return skews
