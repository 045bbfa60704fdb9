"""What each synchronize waited for, as far as the trace says."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from viewer.base.arrays import EventIds, Mask, Times, among, group_by, lookup, no_events
from viewer.base.workers import Workers
from viewer.model import nesting
from viewer.model.categories import Role
from viewer.model.links import Links
from viewer.model.producers.calls import (
    BLOCKING_CALL,
    COPY_TO_PAGEABLE,
    DEVICE_SYNCHRONIZE,
    DEVICE_TO_DEVICE_COPY,
    EVENT_SYNCHRONIZE,
    NVIDIA_CALL,
    STREAM_SYNCHRONIZE,
    STREAM_WAIT,
    SYNCHRONIZE,
)
from viewer.model.producers.keys import WAIT_KEYS
from viewer.model.trace import MAX_TIME, Trace

ALL_STREAMS = -1


class Wait(NamedTuple):
    """A wait for all that was launched onto a stream, or a whole device, up to some time."""

    call: int
    device: int  # its process's number
    stream: int  # its track, or ALL_STREAMS
    launched_by: int
    waiting_stream: int | None = None  # where a stream waits, and the host does not


def find_waits(trace: Trace, links: Links) -> list[Wait]:
    if trace.memory:
        return []
    calls = trace.valid_indexes(trace.is_slice() & (trace.role == Role.LAUNCH))
    waits = list(_recorded(trace, links, calls))
    known = among(calls, np.array([wait.call for wait in waits]))
    waits += _of_whole_devices(trace, links, calls[~known])
    waits += _after_a_copy(trace, links, calls, known)
    return waits


def find_blocking_calls(trace: Trace, links: Links) -> EventIds:
    """The runtime calls that wait for a device, in the order of their ends."""
    calls = trace.valid_indexes(trace.is_slice() & (trace.role == Role.LAUNCH))
    blocks = np.zeros(len(trace), bool)
    blocks[calls] = trace.named(BLOCKING_CALL.search, calls)
    copies = np.flatnonzero((trace.role == Role.COPY) & (links.launch_of >= 0))
    between_gpus = links.launch_of[copies[trace.named(DEVICE_TO_DEVICE_COPY.search, copies)]]
    blocks[between_gpus[trace.named(NVIDIA_CALL.match, between_gpus)]] = False
    blocks[links.launch_of[copies[trace.named(COPY_TO_PAGEABLE.search, copies)]]] = True
    calls = calls[blocks[calls]]
    outer = [no_events()]
    # A driver call may lie inside a runtime call.
    for _, row in group_by(trace.thread_of(calls), calls):
        row = nesting.outer_first(row, trace.ts, trace.dur)
        outer.append(row[nesting.parents(trace.ts[row], trace.end(row)) < 0])
    calls = np.concatenate(outer)
    return calls[np.argsort(trace.end(calls), kind="stable")]


def lacks_event_records(trace: Trace, links: Links, waits: list[Wait]) -> bool:
    """Whether waits for CUDA events were recorded, but never the stream that set the event."""
    if any(wait.waiting_stream is not None for wait in waits):
        return False
    records = np.flatnonzero((trace.role == Role.SYNC) & (links.launch_of >= 0))
    calls, key = links.launch_of[records], WAIT_KEYS["other_stream"]
    on_event = trace.named(STREAM_WAIT.search, calls) | trace.named(EVENT_SYNCHRONIZE.search, calls)
    streams = trace.json_source.arg_columns(records[on_event], [key], Workers())[key]
    return bool(streams) and not any(type(stream) is int and stream >= 0 for stream in streams)


def _recorded(trace: Trace, links: Links, calls: EventIds) -> Iterator[Wait]:
    """Yield the waits in `cuda_sync` records, which the profiler writes only on request."""
    records = np.flatnonzero((trace.role == Role.SYNC) & (links.launch_of >= 0))
    call_of = links.launch_of[records]
    # A query of an event has a record too, though it does not wait.
    telling = trace.named(SYNCHRONIZE.search, call_of)
    telling |= trace.named(STREAM_WAIT.search, call_of)
    records, call_of = records[telling], call_of[telling]
    keys = WAIT_KEYS
    args = trace.json_source.arg_columns(records, list(keys.values()), Workers())
    ids = [id if type(id) is int and 0 <= id < MAX_TIME else -1 for id in args[keys["event"]]]
    event_calls = lookup(trace.link_id[calls], calls, np.array(ids, np.int64))
    streams = {(t.pid, t.tid): int(trace.thread_of_track[n]) for n, t in enumerate(trace.tracks)}
    for row, (record, call) in enumerate(zip(records.tolist(), call_of.tolist(), strict=True)):
        pid, name = trace.track_of(record).pid, trace.name_of(call)
        own, other = (
            streams.get((pid, value))
            if type(value := args[keys[key]][row]) is int and value >= 0
            else None
            for key in ("stream", "other_stream")
        )
        device, start = int(trace.process_of_track[trace.track[record]]), int(trace.ts[call])
        if DEVICE_SYNCHRONIZE.search(name):
            yield Wait(call, device, ALL_STREAMS, start)
        elif STREAM_SYNCHRONIZE.search(name) and own is not None:
            yield Wait(call, device, own, start)
        elif other is not None and event_calls[row] >= 0 and trace.ts[event_calls[row]] <= start:
            wait = Wait(call, device, other, int(trace.ts[event_calls[row]]))
            if not STREAM_WAIT.search(name):
                yield wait
            elif own is not None:
                yield wait._replace(waiting_stream=own)


def _of_whole_devices(trace: Trace, links: Links, calls: EventIds) -> Iterator[Wait]:
    """Yield the waits of device synchronizes. The device is known if the process uses only one."""
    calls = calls[trace.named(DEVICE_SYNCHRONIZE.search, calls)]
    if not len(calls):
        return
    work, launch = links.launched_work(trace)
    process = trace.process_of_track
    used = dict(group_by(process[trace.track[launch]], process[trace.track[work]]))
    only = {host: int(own[0]) for host, own in used.items() if (own == own[0]).all()}
    for call in calls.tolist():
        if (device := only.get(int(process[trace.track[call]]))) is not None:
            yield Wait(call, device, ALL_STREAMS, int(trace.ts[call]))


def _after_a_copy(trace: Trace, links: Links, calls: EventIds, known: Mask) -> Iterator[Wait]:
    """Yield the waits of ops such as `item`, which start a copy and then wait for its stream."""
    is_wanted = trace.named(STREAM_SYNCHRONIZE.search, calls) & ~known
    if not is_wanted.any():
        return
    copies = np.flatnonzero((trace.role == Role.COPY) & (links.launch_of >= 0))
    ops = np.flatnonzero(trace.is_slice() & (trace.role == Role.OP))
    thread = trace.thread_of_track
    ops_of = dict(group_by(thread[trace.track[ops]], ops))
    for track, indexes in group_by(thread[trace.track[calls]], np.arange(len(calls))):
        if track not in ops_of or not is_wanted[indexes].any():
            continue
        indexes = indexes[np.argsort(trace.ts[calls[indexes]], kind="stable")]
        at = np.flatnonzero(is_wanted[indexes[1:]])
        before, syncs = calls[indexes[at]], calls[indexes[at + 1]]
        copy = lookup(links.launch_of[copies], copies, before)
        own = ops_of[track][np.argsort(trace.ts[ops_of[track]], kind="stable")]
        open_until = np.r_[-MAX_TIME, np.maximum.accumulate(trace.end(own))]
        op_ends = open_until[trace.ts[own].searchsorted(trace.ts[before], "right")]
        in_one_op = op_ends >= trace.end(syncs)
        for sync, work in zip(syncs[in_one_op].tolist(), copy[in_one_op].tolist(), strict=True):
            if work >= 0:
                device = int(trace.process_of_track[trace.track[work]])
                yield Wait(sync, device, int(thread[trace.track[work]]), int(trace.ts[sync]))


def deadlines(
    trace: Trace, waits: list[Wait], work: EventIds, launch: EventIds
) -> tuple[Times, EventIds]:
    """For each piece of work, when the first call that waited for it returned, and that call.

    Work that nothing is known to have waited for gets MAX_TIME and -1.
    """
    deadline, caller = np.full(len(work), MAX_TIME), np.full(len(work), -1)
    alike: defaultdict[tuple[int, int], list[Wait]] = defaultdict(list)
    for wait in waits:
        if wait.waiting_stream is None:
            alike[wait.device, wait.stream].append(wait)
    if not alike:
        return deadline, caller
    indexes, launched = np.arange(len(work)), trace.end(launch)
    on_device = dict(group_by(trace.process_of(work), indexes))
    on_stream = dict(group_by(trace.thread_of(work), indexes))
    for (device, stream), own in alike.items():
        some = on_device.get(device) if stream == ALL_STREAMS else on_stream.get(stream)
        if some is None:
            continue
        own.sort(key=lambda wait: wait.launched_by)
        calls = np.array([wait.call for wait in own])
        # With whole microseconds, a launch that ends as the wait begins may have come after it.
        when = np.maximum(launched[some], trace.ts[launch[some]] + 1)
        first = np.searchsorted([wait.launched_by for wait in own], when)
        some, waiting = some[first < len(own)], calls[first[first < len(own)]]
        sooner = trace.end(waiting) < deadline[some]
        deadline[some[sooner]], caller[some[sooner]] = trace.end(waiting[sooner]), waiting[sooner]
    return deadline, caller
