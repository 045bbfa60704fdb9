"""Turns parsed events into columns.

This runs for every event, so it works field by field with `map` and numpy, and loops in
Python only over the rare events that are odd.
"""

import math
import struct
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import compress, repeat
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import orjson

from viewer.model import jsontext
from viewer.model.arrays import Array
from viewer.model.categories import PHASES, Link, Phase, Role, role_of
from viewer.model.trace import EXACT_BELOW, NO_TIME, Flaw, Id
from viewer.reading import times
from viewer.reading.scanner import Chunk

_get: Callable[..., Any] = dict.get
_SHAPE_KEYS = ("ph", "cat", "name", "pid", "tid")
_LINK_KEYS = {
    "correlation": Link.CORRELATION,
    "correlation_id": Link.XLA_CORRELATION,
    "External id": Link.OWN_ID,
    "external id": Link.OWN_ID,
    "Python id": Link.OWN_ID,
    "Ev Idx": Link.OWN_ID,
}
_METADATA_KEYS = {
    "process_name": "name",
    "process_labels": "labels",
    "process_sort_index": "sort_index",
    "thread_name": "name",
    "thread_sort_index": "sort_index",
}
_DEVICE_TYPES = {0: "CPU", 1: "GPU", 6: "GPU", 12: "XPU", 13: "MPS", 15: "HPU", 19: "MTIA"}


class Shape(NamedTuple):
    """What many events have in common. One look-up of this replaces one for each field."""

    phase: int
    role: int
    category: str
    name: str
    pid: Id
    tid: Id


class SeriesKey(NamedTuple):
    pid: Id
    name: str
    memory_of: str | None


@dataclass
class Columns:
    """The events of one stretch of a file."""

    shapes: list[Shape] = field(default_factory=list)
    # Each of shape, ts, dur, link and link_kind, as a list of pieces.
    pieces: dict[str, list[Array]] = field(default_factory=dict)
    flaws: list[tuple[int, int]] = field(default_factory=list)
    metadata: dict[tuple[str, Id, Id], Any] = field(default_factory=dict)
    samples: dict[SeriesKey, list[Any]] = field(default_factory=dict)  # event, value, event, …
    count: int = 0


class _ShapeNumbers(dict[tuple[Any, ...], int]):
    """Numbers shapes as they appear, and keeps what each implies in arrays."""

    def __init__(self, shapes: list[Shape]) -> None:
        self._shapes = shapes
        self.facts = np.zeros(64, [("phase", "u1"), ("role", "u1"), ("link_kind", "u1")])
        self.link_keys = np.empty(64, object)

    def __missing__(self, key: tuple[Any, ...]) -> int:
        letter, category, name = key[0], _text(key[1]), _text(key[2])
        phase = PHASES.get(
            letter, Phase.OTHER if letter and type(letter) is str else Phase.UNUSABLE
        )
        role = role_of(category, name)
        if Phase.ASYNC_BEGIN <= phase <= Phase.FLOW_END:
            link_key, link_kind = "id", Link.EVENT_ID
        elif role == Role.UNKNOWN or Role.LAUNCH <= role <= Role.SYNC:
            link_key, link_kind = "correlation", Link.CORRELATION
        else:
            usual = {Role.PYTHON: "Python id", Role.MEMORY: "Ev Idx"}
            link_key, link_kind = usual.get(role, "External id"), Link.OWN_ID
        number = self[key] = len(self._shapes)
        self._shapes.append(Shape(phase, role, category, name, _id(key[3]), _id(key[4])))
        if number == len(self.facts):
            self.facts, self.link_keys = np.tile(self.facts, 2), np.tile(self.link_keys, 2)
        self.facts[number], self.link_keys[number] = (
            (phase, role, link_kind),
            *_parsers_own(link_key),
        )
        return number


class ColumnBuilder:
    def __init__(self) -> None:
        self._result = Columns()
        self._numbers = _ShapeNumbers(self._result.shapes)

    def add(self, chunk: Chunk) -> bool:
        """Returns whether all the chunk's entries are objects."""
        events = chunk.entries
        flaws: dict[int, int] = {}
        try:
            shape = self._shapes(events)
        except TypeError:  # an entry that is no object, or a list where a name should be
            flaws = {i: Flaw.NOT_AN_OBJECT for i, e in enumerate(events) if type(e) is not dict}
            events = [_hashable(event) for event in events]
            shape = self._shapes(events)
        all_objects = not flaws
        facts = self._numbers.facts.take(shape)
        phase = facts["phase"]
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

        link, link_kind = self._links(events, shape, facts)
        special = (phase == Phase.METADATA) | (phase == Phase.COUNTER)
        special |= facts["role"] == Role.MEMORY
        special &= ~untimed
        if special.any():
            self._read_args(events, shape, np.flatnonzero(special), flaws)

        result = self._result
        new = {"shape": shape, "ts": ts, "dur": dur, "link": link, "link_kind": link_kind}
        for name, piece in new.items():
            result.pieces.setdefault(name, []).append(piece)
        result.flaws += [(result.count + index, int(flaws[index])) for index in sorted(flaws)]
        result.count += len(events)
        return all_objects

    def finish(self) -> Columns:
        result = self._result
        result.pieces = {name: [np.concatenate(pieces)] for name, pieces in result.pieces.items()}
        return result

    def _shapes(self, events: list[Any]) -> Array:
        keys = _parsers_own(*_SHAPE_KEYS)
        try:
            shapes: Iterable[Any] = map(itemgetter(*keys), events)
            return np.fromiter(map(self._numbers.__getitem__, shapes), np.int32, len(events))
        except KeyError:
            shapes = zip(*(map(_get, events, repeat(key)) for key in keys), strict=False)
            return np.fromiter(map(self._numbers.__getitem__, shapes), np.int32, len(events))

    def _links(self, events: list[Any], shape: Array, facts: Array) -> tuple[Array, Array]:
        kinds = facts["link_kind"].copy()
        keys = self._numbers.link_keys.take(shape).tolist()
        # A flow event has no args, so its id is looked up in the event itself.
        holders = map(_get, events, repeat(*_parsers_own("args")), events)
        try:
            link = _packed("q", map(_get, holders, keys, repeat(NO_TIME)), len(events)).copy()
        except (TypeError, struct.error):
            link = np.full(len(events), NO_TIME)
        missing = link == NO_TIME
        kinds[missing] = Link.NONE
        missing &= facts["phase"] < Phase.OTHER
        for index in np.flatnonzero(missing).tolist():
            if found := _find_link(events[index], keys[index] == "id"):
                link[index], kinds[index] = found
        link[kinds == Link.NONE] = 0
        kinds[(kinds == Link.OWN_ID) & (link == 0)] = Link.NONE
        return link, kinds

    def _read_args(
        self, events: list[Any], shape: Array, indexes: Array, flaws: dict[int, int]
    ) -> None:
        result = self._result
        for index, number in zip(indexes.tolist(), shape[indexes].tolist(), strict=True):
            phase, _, _, name, pid, tid = result.shapes[number]
            args = events[index].get("args")
            if type(args) is not dict:
                continue
            if phase == Phase.METADATA:
                if (value := args.get(_METADATA_KEYS.get(name))) is not None:
                    result.metadata[name, pid, tid] = value
                continue
            if phase == Phase.COUNTER:
                values = {
                    SeriesKey(pid, _series_name(name, k, args), None): v for k, v in args.items()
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
    device = _DEVICE_TYPES.get(kind, "Device") if type(kind) is int else "Device"
    if device != "CPU":
        device = f"{device} {args.get('Device Id')}"
    return {
        SeriesKey(None, "allocated", device): args.get("Total Allocated"),
        SeriesKey(None, "reserved", device): args.get("Total Reserved"),
    }


def _parsers_own(*keys: str) -> tuple[str, ...]:
    """The very string objects that orjson uses for these keys, which dicts find faster."""
    return tuple(orjson.loads(orjson.dumps(dict.fromkeys(keys))))


def _packed(code: str, values: Iterable[Any], count: int) -> Array:
    """Twice as fast as np.array, and it refuses numbers in quotes."""
    return np.frombuffer(struct.pack(f"{count}{code}", *values), code)


def _times(chunk: Chunk, events: list[Any], key: str) -> tuple[Array, list[int]]:
    """A column of nanoseconds, and the events that have the number in quotes."""
    values = list(map(_get, events, repeat(*_parsers_own(key)), repeat(math.nan)))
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


def _from_text(chunk: Chunk, key: str, rounded: Array, approximate: Array) -> Array:
    digits = times.from_digits(b"".join(chunk.valid_texts), approximate[rounded])
    if digits is not None:
        return digits
    again = [event for text in chunk.valid_texts for event in jsontext.loads_slowly(text, Decimal)]
    return np.array([times.exact(event[key]) for event in compress(again, rounded)])


def _find_link(event: dict[str, Any], own: bool) -> tuple[int, int] | None:
    if own:
        value = event.get("id", event.get("id2"))
        if type(value) is dict:
            value = value.get("global", f"{event.get('pid')}:{value.get('local')}")
        return None if value is None else (_number(value, 16), Link.EVENT_ID)
    args = event.get("args")
    if args and type(args) is dict:
        for key, kind in _LINK_KEYS.items():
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


def _hashable(entry: Any) -> dict[str, Any]:
    if type(entry) is not dict:
        return {}
    odd = {key: _text(entry[key]) for key in _SHAPE_KEYS if type(entry.get(key)) in (list, dict)}
    return entry | odd | ({"ph": None} if "ph" in odd else {}) if odd else entry


def _text(value: Any) -> str:
    if type(value) is str:
        return value if value.isascii() else value.encode(errors="replace").decode()
    return "" if value is None else jsontext.dumps(value).decode()


def _id(value: Any) -> Id:
    if type(value) is float and abs(value) < 1 << 53 and value.is_integer():
        return int(value)
    return value if value is None or type(value) in (int, float) else _text(value)
