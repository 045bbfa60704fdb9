"""Joins what the workers read into one Trace."""

from typing import Any

import numpy as np

from viewer.model.arrays import Array
from viewer.model.categories import Phase
from viewer.model.damage import Damage, Kind, Patch
from viewer.model.errors import NotATrace
from viewer.model.source import Content, Source, count_lines
from viewer.model.trace import DAY, MAX_TIME, NO_TIME, Flaw, Id, Process, Series, Trace, Track
from viewer.reading import pairing, roles
from viewer.reading.columns import Columns, SeriesKey
from viewer.reading.scanner import CHUNK_BYTES
from viewer.reading.walk import EventArray, walk
from viewer.workers import Workers

_STRETCH_BYTES = 8 << 20


def read_trace(
    content: Content,
    workers: Workers,
    chunk_bytes: int = CHUNK_BYTES,
    stretch_bytes: int = _STRETCH_BYTES,
) -> Trace:
    arrays, trailing = walk(content, workers, chunk_bytes, stretch_bytes)
    base = arrays[0].base or 0
    _move_to_time_base(arrays, base)
    source = _source(content, arrays, trailing)
    trace = _join([stretch.columns for array in arrays for stretch in array.stretches])
    if arrays[0].head.is_bare and (trace.phase == Phase.UNUSABLE).all() and not len(source.damage):
        raise NotATrace("It looks like JSON, but holds no trace events.")
    return roles.settle(pairing.pair(trace.but(source=source, base=base)))


def _move_to_time_base(arrays: list[EventArray], base: int) -> None:
    """Put later documents on the time base of the first."""
    document = shift = 0
    for array in arrays[1:]:
        columns = [stretch.columns.pieces["ts"][0] for stretch in array.stretches]
        if not array.resumed:
            document += 1
            own = array.base
            if own is None:  # its times are absolute, or its base was lost with its end
                own = 0 if any((ts > base - 365 * DAY).any() for ts in columns) else base
            shift = own - base
        for stretch, ts in zip(array.stretches, columns, strict=True):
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
        add(Damage.of([Patch(file.size, file.size, b"", Kind.DAMAGED_GZIP)]))

    first = arrays[0]
    tail = first.tail.text
    if not first.head.is_bare and b'"' not in tail:  # a stray bracket ended the array too early
        tail = next((a.tail.text for a in arrays if a.resumed and b'"' in a.tail.text), tail)
    return Source(content, first.head.text + tail, np.concatenate(tables), Damage.joined(damage))


def _tail_damage(array: EventArray, trailing: list[Patch]) -> list[Patch]:
    """One cut gives one finding."""
    patches = array.tail.patches
    if Kind.CUT_OFF in array.stretches[-1].damage.kind[-1:]:
        return []
    if trailing and patches and patches[-1].kind is Kind.CUT_OFF:
        return [*patches[:-1], patches[-1]._replace(end=trailing[0].end)]
    return patches + trailing


def _join(parts: list[Columns]) -> Trace:
    strings: dict[str, int] = {"": 0}
    tracks: dict[tuple[Id, Id], int] = {}
    facts: list[tuple[int, ...]] = []
    flaws: list[tuple[int, int]] = []
    metadata: dict[tuple[str, Id, Id], Any] = {}
    samples: dict[SeriesKey, list[Array]] = {}
    count = 0
    for part in parts:
        part.pieces["shape"][0] += len(facts)
        for phase, role, category, name, pid, tid in part.shapes:
            texts = (strings.setdefault(text, len(strings)) for text in (name, category))
            facts.append((phase, role, *texts, tracks.setdefault((pid, tid), len(tracks))))
        flaws += [(count + event, flaw) for event, flaw in part.flaws]
        metadata |= part.metadata
        for key, values in part.samples.items():
            samples.setdefault(key, []).append(np.reshape(values, (-1, 2)) + np.array([count, 0]))
        count += part.count

    def column(name: str) -> Array:
        return np.concatenate([part.pieces.pop(name)[0] for part in parts])

    shape, table = column("shape"), np.array(facts, np.int32).reshape(-1, 5)
    phase_column, role_column = (table[:, fact].astype(np.uint8)[shape] for fact in (0, 1))
    names, categories, track = (table[:, fact].copy()[shape] for fact in (2, 3, 4))
    flaw_table = np.array(flaws, np.int64).reshape(-1, 2)
    phase_column[flaw_table[flaw_table[:, 1] < Flaw.QUOTED_NUMBER, 0]] = Phase.UNUSABLE
    return Trace(
        phase_column,
        role_column,
        names,
        categories,
        track,
        column("ts"),
        column("dur"),
        column("link"),
        column("link_kind"),
        strings=list(strings),
        tracks=[_track(pid, tid, metadata) for pid, tid in tracks],
        processes=_processes([pid for pid, _ in tracks], metadata),
        series=tuple(_series(key, np.concatenate(pieces)) for key, pieces in samples.items()),
        flaws=flaw_table,
    )


def _series(key: SeriesKey, samples: Array) -> Series:
    values = np.nan_to_num(samples[:, 1]).clip(-1e300, 1e300)
    return Series(key.pid, key.name, samples[:, 0].astype(np.int64), values, key.memory_of)


def _track(pid: Id, tid: Id, metadata: dict[tuple[str, Id, Id], Any]) -> Track:
    name = metadata.get(("thread_name", pid, tid), "")
    return Track(pid, tid, str(name), _order(metadata.get(("thread_sort_index", pid, tid))))


def _processes(pids: list[Id], metadata: dict[tuple[str, Id, Id], Any]) -> dict[Id, Process]:
    said = {(key, pid): value for (key, pid, _), value in metadata.items()}
    return {
        pid: Process(
            str(said.get(("process_name", pid), "")),
            str(said.get(("process_labels", pid), "")),
            _order(said.get(("process_sort_index", pid))),
        )
        for pid in pids
    }


def _order(value: Any) -> float:
    return value if type(value) in (int, float) else 0
