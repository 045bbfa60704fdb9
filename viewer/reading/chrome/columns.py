"""Turns parsed events into columns.

This runs for every event, so it works field by field with `map` and numpy, and loops in
Python only over the rare events that are odd.
"""

import math
import struct
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import compress, repeat
from operator import contains
from typing import Any, NamedTuple

import numpy as np

from viewer.base import jsontext
from viewer.base.arrays import Array, Mask
from viewer.model import producers
from viewer.model.categories import IdKind, Phase, Role
from viewer.model.trace import EXACT_BELOW, NO_TIME, Flaw, Id
from viewer.reading.chrome import times
from viewer.reading.chrome.interning import (
    EventKey,
    Interner,
    Numbered,
    as_text,
    get,
    hashable,
    parsers_own,
)
from viewer.reading.chrome.scanner import Chunk

_METADATA_KEYS = {
    "process_name": "name",
    "process_labels": "labels",
    "process_sort_index": "sort_index",
    "thread_name": "name",
    "thread_sort_index": "sort_index",
}


class SeriesKey(NamedTuple):
    pid: Id
    name: str
    memory_of: str | None
    key: str = ""


@dataclass
class Columns:
    """The events of one stretch of a file."""

    event_keys: list[EventKey]
    tracks: list[tuple[Id, Id]]
    # The columns event_key, track, ts, dur, link and id_kind.
    arrays: dict[str, Array] = field(default_factory=dict)
    flaws: list[tuple[int, int]] = field(default_factory=list)
    metadata: dict[tuple[str, Id, Id], Any] = field(default_factory=dict)
    samples: dict[SeriesKey, list[Any]] = field(default_factory=dict)  # event, value, event, …
    bound_to_next: list[int] = field(default_factory=list)
    bindings: list[tuple[int, int, bool, bool]] = field(default_factory=list)
    count: int = 0


class ColumnBuilder:
    def __init__(self) -> None:
        self._interner = Interner()
        self._result = Columns(self._interner.event_keys, self._interner.tracks)
        self._pieces: list[tuple[Array, ...]] = []

    def add(self, chunk: Chunk) -> bool:
        """Returns whether all the chunk's entries are objects."""
        events = chunk.entries
        flaws: dict[int, int] = {}
        try:
            numbered = self._interner.number(events)
        except TypeError:  # an entry that is no object, or a list where a name should be
            flaws = {i: Flaw.NOT_AN_OBJECT for i, e in enumerate(events) if type(e) is not dict}
            events = [hashable(event) for event in events]
            numbered = self._interner.number(events)
        all_objects = not flaws
        phase = numbered.phase
        complete = phase == Phase.COMPLETE
        ts, quoted_ts = _times(chunk, events, "ts")
        dur, quoted_dur = _times(chunk, events, "dur")

        untimed = (ts == NO_TIME) & (phase < Phase.METADATA)
        endless = (dur == NO_TIME) & complete
        for index in np.flatnonzero(untimed | endless | (phase == Phase.UNUSABLE)).tolist():
            if phase[index] == Phase.UNUSABLE:
                flaws.setdefault(index, Flaw.NO_PHASE if events[index] else Flaw.EMPTY)
            else:
                flaws[index] = Flaw.NO_TIMESTAMP if untimed[index] else Flaw.NO_DURATION
        for index in quoted_ts + quoted_dur:
            flaws.setdefault(index, Flaw.QUOTED_NUMBER)
        dur[endless | ~complete] = 0

        link, id_kind = _links(events, numbered)
        special = (phase == Phase.METADATA) | (phase == Phase.COUNTER)
        special |= numbered.role == Role.MEMORY
        special &= ~untimed
        if special.any():
            self._read_args(events, numbered, np.flatnonzero(special), flaws)

        self._read_flow_keys(events, np.flatnonzero(phase == Phase.FLOW_END).tolist())
        result = self._result
        self._pieces.append((numbered.event_key, numbered.track, ts, dur, link, id_kind))
        result.flaws += [(result.count + index, int(flaws[index])) for index in sorted(flaws)]
        result.count += len(events)
        return all_objects

    def finish(self) -> Columns:
        names = "event_key", "track", "ts", "dur", "link_id", "id_kind"
        columns = map(np.concatenate, zip(*self._pieces, strict=True))
        self._result.arrays = dict(zip(names, columns, strict=True))
        return self._result

    def _read_flow_keys(self, events: list[Any], flow_ends: list[int]) -> None:
        result = self._result
        points = list(map(get, map(events.__getitem__, flow_ends), repeat(*parsers_own("bp"))))
        if points.count("e") < len(points):
            ends = zip(flow_ends, points, strict=True)
            result.bound_to_next += [result.count + at for at, point in ends if point != "e"]
        if any(map(contains, events, repeat(*parsers_own("bind_id")))):
            for at, event in enumerate(events, result.count):
                ends_here, starts_here = bool(event.get("flow_in")), bool(event.get("flow_out"))
                if event.get("bind_id") is not None and (ends_here or starts_here):
                    result.bindings.append(
                        (at, _number(event["bind_id"], 16), ends_here, starts_here)
                    )

    def _read_args(
        self, events: list[Any], numbered: Numbered, indexes: Array, flaws: dict[int, int]
    ) -> None:
        result = self._result
        numbers = (
            indexes.tolist(),
            numbered.event_key[indexes].tolist(),
            numbered.track[indexes].tolist(),
        )
        for index, event_key, track in zip(*numbers, strict=True):
            (phase, _, _, name), (pid, tid) = result.event_keys[event_key], result.tracks[track]
            args = events[index].get("args")
            if type(args) is not dict or not args:
                if phase == Phase.COUNTER:
                    flaws[index] = Flaw.NO_COUNTER_VALUE
                continue
            if phase == Phase.METADATA:
                if (value := args.get(_METADATA_KEYS.get(name))) is not None:
                    result.metadata[name, pid, tid] = value
                continue
            if phase == Phase.COUNTER:
                if (own_id := events[index].get("id")) is not None:
                    name = f"{name} {as_text(own_id)}"
                values = {
                    SeriesKey(pid, _series_name(name, k, args), None, k): v for k, v in args.items()
                }
                if any(type(value) not in (int, float) for value in values.values()):
                    flaws[index] = Flaw.COUNTER_VALUE
            else:
                values = _memory_values(args)
            for key, value in values.items():
                if type(value) not in (int, float):
                    value = jsontext.as_decimal(value)
                if value is not None:
                    result.samples.setdefault(key, []).extend((result.count + index, float(value)))


def _series_name(name: str, key: str, args: dict[str, Any]) -> str:
    return f"{name} · {key}" if len(args) > 1 else name or key


def _memory_values(args: dict[str, Any]) -> dict[SeriesKey, Any]:
    kind = args.get("Device Type")
    device = producers.DEVICE_TYPES.get(kind, "Device") if type(kind) is int else "Device"
    if device != "CPU":
        device = f"{device} {args.get('Device Id')}"
    return {
        SeriesKey(None, "allocated", device): args.get("Total Allocated"),
        SeriesKey(None, "reserved", device): args.get("Total Reserved"),
    }


def _packed(code: str, values: Iterable[Any], count: int) -> Array:
    """Twice as fast as np.array, and it refuses numbers in quotes."""
    return np.frombuffer(struct.pack(f"{count}{code}", *values), code)


def _times(chunk: Chunk, events: list[Any], key: str) -> tuple[Array, list[int]]:
    """A column of nanoseconds, and the events that have the number in quotes."""
    values = list(map(get, events, repeat(*parsers_own(key)), repeat(math.nan)))
    quoted: dict[int, int] = {}
    try:
        approximate = _packed("d", values, len(values))
    except struct.error:
        for index, value in enumerate(values):
            if type(value) not in (int, float):
                values[index] = math.nan
                if (time := times.exact(value)) != NO_TIME:
                    quoted[index] = time
        approximate = _packed("d", values, len(values))
    column = times.nanoseconds(approximate)
    for index in np.flatnonzero((column == 0) | (column == 1000)).tolist():
        if type(values[index]) is bool:
            column[index] = NO_TIME
    rounded = np.abs(approximate) >= EXACT_BELOW
    if rounded.any():
        types = set(map(type, compress(values, rounded.tolist())))
        if len(types) > 1:
            rounded[rounded] = [type(value) is float for value in compress(values, rounded)]
        if float in types:
            column[rounded] = _from_text(chunk, key, rounded, approximate)
    if quoted:
        column[list(quoted)] = list(quoted.values())
    return column, list(quoted)


def _from_text(chunk: Chunk, key: str, rounded: Mask, approximate: Array) -> Array:
    digits = times.from_digits(b"".join(chunk.valid_texts), approximate[rounded])
    if digits is not None:
        return digits
    again = [event for text in chunk.valid_texts for event in jsontext.loads_slowly(text, Decimal)]
    return np.array([times.exact(event[key]) for event in compress(again, rounded)])


def _links(events: list[Any], numbered: Numbered) -> tuple[Array, Array]:
    kinds, keys = numbered.id_kind, numbered.link_keys
    # A flow event has no args, so its id is looked up in the event itself.
    holders = map(get, events, repeat(*parsers_own("args")), events)
    try:
        link = _packed("q", map(get, holders, keys, repeat(NO_TIME)), len(events)).copy()
    except (TypeError, struct.error):
        link = np.full(len(events), NO_TIME)
    missing = link == NO_TIME
    kinds[missing] = IdKind.NONE
    missing &= numbered.phase < Phase.OTHER
    for index in np.flatnonzero(missing).tolist():
        if found := _find_link(events[index], keys[index] == "id"):
            link[index], kinds[index] = found
    link[kinds == IdKind.NONE] = 0
    kinds[(kinds == IdKind.OWN_ID) & (link == 0)] = IdKind.NONE
    return link, kinds


def _find_link(event: dict[str, Any], own: bool) -> tuple[int, int] | None:
    if own:
        value = event.get("id", event.get("id2"))
        if type(value) is dict:
            value = value.get("global", f"{event.get('pid')}:{value.get('local')}")
        return None if value is None else (_number(value, 16), IdKind.EVENT_ID)
    args = event.get("args")
    if args and type(args) is dict:
        for key, kind in producers.ID_KEYS.items():
            if (value := args.get(key)) is not None:
                return _number(value, 10), kind
    return None


def _number(value: Any, radix: int) -> int:
    """Any id as 63 bits."""
    try:
        number = int(value, radix) if type(value) is str else int(value)
    except (TypeError, ValueError, OverflowError):
        text = jsontext.dumps(value)
        number = zlib.crc32(text) << 30 ^ zlib.crc32(text[::-1])
    return number if abs(number) < 1 << 63 else number % (1 << 63)
