"""Pairs begin events with their end events, which gives them a duration."""

from collections import Counter, defaultdict

import numpy as np

from viewer.base.arrays import Array
from viewer.model.categories import Phase
from viewer.model.trace import MAX_TIME, Trace


def pair(trace: Trace) -> Trace:
    pairs = np.array(_thread_pairs(trace) + _async_pairs(trace), np.int64).reshape(-1, 2)
    if not len(pairs):
        return trace
    begins, ends = pairs.T
    lengths = (trace.ts[ends] - trace.ts[begins]).clip(max=MAX_TIME)
    return trace.with_values(begins, dur=lengths).replace(pairs=pairs)


def _in_time_order(trace: Trace, begin: int, end: int) -> tuple[Array, list[bool]]:
    events = np.flatnonzero((trace.phase == begin) | (trace.phase == end))
    events = events[np.argsort(trace.ts[events], kind="stable")]
    return events, (trace.phase[events] == begin).tolist()


def _thread_pairs(trace: Trace) -> list[tuple[int, int]]:
    """An end closes the latest begin of its name; without a name on either, the latest of all."""
    events, begins = _in_time_order(trace, Phase.BEGIN, Phase.END)
    stacks: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    open_names: Counter[tuple[int, int]] = Counter()
    pairs = []
    tracks, names = trace.track[events].tolist(), trace.name[events].tolist()
    for event, is_begin, track, name in zip(events.tolist(), begins, tracks, names, strict=True):
        stack = stacks[track]
        if is_begin:
            stack.append((event, name))
            open_names[track, name] += 1
        elif stack and (not name or not stack[-1][1] or open_names[track, name]):
            while True:
                begin, begun = stack.pop()
                open_names[track, begun] -= 1
                if not name or not begun or begun == name:
                    pairs.append((begin, event))
                    break
    return pairs


def _async_pairs(trace: Trace) -> list[tuple[int, int]]:
    """An id is global, unless it was written as local. A begin of the same process comes first."""
    events, begins = _in_time_order(trace, Phase.ASYNC_BEGIN, Phase.ASYNC_END)
    still_open: defaultdict[tuple[int, int], dict[int, list[int]]] = defaultdict(dict)
    keys = zip(trace.category[events].tolist(), trace.link_id[events].tolist(), strict=True)
    processes = trace.process_of(events).tolist()
    pairs = []
    for event, is_begin, key, process in zip(events.tolist(), begins, keys, processes, strict=True):
        stacks = still_open[key]
        if is_begin:
            stacks.setdefault(process, []).append(event)
        elif stacks:
            owner = process if process in stacks else next(reversed(stacks))
            pairs.append((stacks[owner].pop(), event))
            if not stacks[owner]:
                del stacks[owner]
    return pairs
