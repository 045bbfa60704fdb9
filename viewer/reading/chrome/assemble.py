"""Joins what the workers read into one Trace."""

import numpy as np

from viewer.base.arrays import Times
from viewer.base.errors import NotATrace
from viewer.base.workers import Workers
from viewer.model.categories import Phase
from viewer.model.damage import Damage, DamageKind, Patch
from viewer.model.source import Content, Source, count_lines
from viewer.model.trace import DAY, MAX_TIME, NO_TIME, Trace
from viewer.reading.chrome import pairing, roles
from viewer.reading.chrome.joiner import Joiner
from viewer.reading.chrome.scanner import CHUNK_BYTES
from viewer.reading.chrome.walk import EventArray, walk

_STRETCH_BYTES = 8 << 20


def read_trace(
    content: Content,
    workers: Workers,
    chunk_bytes: int = CHUNK_BYTES,
    stretch_bytes: int = _STRETCH_BYTES,
) -> Trace:
    joiner = Joiner()
    arrays, trailing = walk(content, workers, joiner.take, chunk_bytes, stretch_bytes)
    trace, base = joiner.trace(), arrays[0].base or 0
    _move_to_time_base(arrays, trace.ts, base)
    source = _source(content, arrays, trailing)
    if arrays[0].head.is_bare and (trace.phase == Phase.UNUSABLE).all() and not len(source.damage):
        raise NotATrace("It looks like JSON, but holds no trace events.")
    return roles.settle(pairing.pair(trace.replace(source=source, base=base)))


def _move_to_time_base(arrays: list[EventArray], times: Times, base: int) -> None:
    """Put later documents on the time base of the first."""
    document = shift = 0
    counts = [sum(stretch.columns.count for stretch in array.stretches) for array in arrays]
    for array, ts in zip(arrays[1:], np.split(times, np.cumsum(counts))[1:-1], strict=True):
        if not array.resumed:
            document += 1
            own = array.base
            if own is None:  # its times are absolute, or its base was lost with its end
                own = 0 if (ts > base - 365 * DAY).any() else base
            shift = own - base
        for stretch in array.stretches:
            stretch.chunks["document"], stretch.chunks["shift"] = document, shift
        timed = (ts != 0) & (ts != NO_TIME)
        ts[timed] = (ts[timed] + shift).clip(-MAX_TIME, MAX_TIME)


def _source(content: Content, arrays: list[EventArray], trailing: list[Patch]) -> Source:
    file = content.plain
    tables, damage = [], []
    events = patches = position = 0
    line = 1

    def add(part: Damage) -> None:
        nonlocal patches
        damage.append((part, events))
        patches += len(part)

    for array in arrays:
        add(Damage.of(array.head.patches))
        line += count_lines(file, position, array.head.end)
        for stretch in array.stretches:
            table = stretch.chunks
            table["first_event"] += events
            table["first_patch"] += patches
            lines = table["line"].copy()
            table["line"] = line + np.cumsum(lines) - lines
            tables.append(table)
            add(stretch.damage)
            events += stretch.columns.count
            line += int(lines.sum())
            position = stretch.end
        add(Damage.of(_tail_damage(array, trailing if array is arrays[-1] else [])))
    if content.gzip_fault:
        add(Damage.of([Patch(file.size, file.size, b"", DamageKind.DAMAGED_GZIP)]))

    first = arrays[0]
    tail = first.tail.text
    if not first.head.is_bare and b'"' not in tail:  # a stray bracket ended the array too early
        tail = next((a.tail.text for a in arrays if a.resumed and b'"' in a.tail.text), tail)
    return Source(content, first.head.text + tail, np.concatenate(tables), Damage.joined(damage))


def _tail_damage(array: EventArray, trailing: list[Patch]) -> list[Patch]:
    """One cut gives one finding."""
    patches = array.tail.patches
    if DamageKind.CUT_OFF in array.stretches[-1].damage.kind[-1:]:
        return []
    if trailing and patches and patches[-1].kind is DamageKind.CUT_OFF:
        return [*patches[:-1], patches[-1]._replace(end=trailing[0].end)]
    return patches + trailing
