"""Time added up by name."""

from typing import NamedTuple

import numpy as np

from viewer.base.arrays import Array, EventIds, Times, group_by
from viewer.model import nesting
from viewer.model.categories import Role
from viewer.model.links import links_of
from viewer.model.trace import Trace


class Total(NamedTuple):
    name: str
    role: int
    calls: int
    total: int
    self_time: int  # less what is nested inside
    longest: int
    event: int  # the longest one

    @property
    def mean(self) -> int:
        return self.total // self.calls


def by_name(trace: Trace, events: EventIds, time: Times, own: Times) -> list[Total]:
    """Largest first. Events of different roles never share a row, even under one name."""
    keys = trace.name[events].astype(np.int64) * 16 + trace.role[events]
    rows = []
    for key, some in group_by(keys, np.arange(len(events))):
        longest = some[time[some].argmax()]
        sums = len(some), int(time[some].sum()), int(own[some].sum()), int(time[longest])
        rows.append(Total(trace.strings[key // 16], key % 16, *sums, int(events[longest])))
    return sorted(rows, key=lambda row: -row.total)


def of_rows(trace: Trace, rows: list[Array]) -> list[Total]:
    """Totals of slices, given row by row, since self time counts the children in a row."""
    rows = [nesting.outer_first(row, trace.ts, trace.dur) for row in rows if len(row)]
    if not rows:
        return []
    own = []
    for row in rows:
        lengths = trace.dur[row].clip(min=0)
        parent = nesting.parents(trace.ts[row], trace.end(row))
        nested = (parent >= 0) & (trace.role[row] != Role.KERNEL)  # kernels only overlap
        np.subtract.at(lengths, parent[nested], lengths[nested])
        own.append(lengths)
    events = np.concatenate(rows)
    return by_name(trace, events, trace.dur[events].clip(min=0), np.concatenate(own))


def ops_by_device_time(trace: Trace, work: EventIds) -> list[Total]:
    """Ops by the time of the work launched under them; `own` is that of the innermost op."""
    launch = links_of(trace).launch_of[work]
    work, launch = work[launch >= 0], launch[launch >= 0]
    thread = trace.home_of_track
    all_ops = np.flatnonzero(trace.is_slice() & (trace.role == Role.OP))
    ops_by_thread = dict(group_by(thread[trace.track[all_ops]], all_ops))
    parts = []
    for track, some in group_by(thread[trace.track[launch]], np.arange(len(work))):
        if track not in ops_by_thread:
            continue
        some = some[np.argsort(trace.ts[launch[some]], kind="stable")]
        when, lengths = trace.ts[launch[some]], trace.dur[work[some]]
        ops = nesting.outer_first(ops_by_thread[track], trace.ts, trace.dur)
        so_far = np.r_[0, np.cumsum(lengths)]
        under = so_far[when.searchsorted(trace.end(ops))] - so_far[when.searchsorted(trace.ts[ops])]
        ops, under = ops[under > 0], under[under > 0]
        inner = nesting.innermost(trace.ts[ops], trace.end(ops), when)
        own = np.zeros(len(ops), np.int64)
        np.add.at(own, inner[inner >= 0], lengths[inner >= 0])
        for _, alike in group_by(trace.name[ops], np.arange(len(ops))):
            # An op inside one of its own name must not count the same work again.
            covered_until = np.maximum.accumulate(trace.end(ops[alike]))
            under[alike[1:][trace.ts[ops[alike[1:]]] < covered_until[:-1]]] = 0
        parts.append((ops, under, own))
    return by_name(trace, *map(np.concatenate, zip(*parts, strict=True))) if parts else []
