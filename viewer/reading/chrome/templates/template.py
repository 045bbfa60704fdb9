"""Parses a template: an event's text without its digits. Millions of events share a few hundred
templates, so each is parsed once, with the number of each slot in place of its digits."""

import contextlib
from typing import Any, NamedTuple

import orjson

from viewer.model.categories import IdKind, Phase, Role
from viewer.model.producers.keys import ID_KEYS, MEMORY_KEYS
from viewer.reading.chrome.columns import interning
from viewer.reading.chrome.columns.interning import METADATA_KEYS, EventKey
from viewer.reading.chrome.repeated_keys import has_repeated_keys
from viewer.reading.chrome.templates.digits import SLOT


class Slots(NamedTuple):
    """Each field's run of digits in an event, from 1. Negative after a minus; 0 for none."""

    pid: int = 0
    tid: int = 0
    ts: int = 0
    dur: int = 0
    ts_fraction: int = 0
    dur_fraction: int = 0
    link: int = 0
    # The fields of a [memory] event, in the order of `MEMORY_KEYS`.
    device_type: int = 0
    device_id: int = 0
    allocated: int = 0
    reserved: int = 0


class Template(NamedTuple):
    """The fixed content of a usual event: one that is valid and has no other fields to read."""

    event_key: EventKey
    slots: Slots
    id_kind: int
    row_texts: tuple[str | None, str | None]  # its pid and tid, where they are strings
    value: str | None = None  # a metadata event's text; a number is in the slot `link` instead


class _Unusual(Exception):
    pass


def template_of(members: bytes) -> Template | None:
    """Parse the template between an event's braces. Return None if the event needs a full parse."""
    if SLOT + b"e" in members or SLOT + b"E" in members:
        return None  # an exponent would hide the slot's number
    pattern = b"[{%b}]" % members.replace(b"%", b"%%").replace(SLOT, b"%d")
    text = pattern % tuple(range(1, members.count(SLOT) + 1))
    with contextlib.suppress(orjson.JSONDecodeError, _Unusual):
        events = orjson.loads(text)
        if len(events) == 1 and not has_repeated_keys(text, events):
            return _template(events[0])
    return None


def _template(event: dict[str, Any]) -> Template:
    labels, args = [event.get(key, "") for key in ("ph", "cat", "name")], event.get("args", {})
    if set(map(type, labels)) != {str} or type(args) is not dict or "bind_id" in event:
        raise _Unusual
    event_key = interning.event_key_of(*labels)
    phase = event_key.phase
    if phase in (Phase.COUNTER, Phase.OTHER, Phase.UNUSABLE):
        raise _Unusual
    binds_to_next = phase == Phase.FLOW_END and event.get("bp") != "e"
    if binds_to_next or (phase == Phase.COMPLETE) != ("dur" in event):
        raise _Unusual

    pid, tid = event.get("pid"), event.get("tid")
    row = [0 if type(id) is str else _whole(id) for id in (pid, tid)]
    text: str | None = None
    id_kind: int
    if phase == Phase.METADATA:
        value = _metadata_value(event_key, args)
        text, link = (value, 0) if type(value) is str else (None, _whole(value))
        id_kind = IdKind.NONE
    else:
        link, id_kind = _link(event, event_key)
    wholes, fractions = zip(_time(event.get("ts")), _time(event.get("dur", 0)), strict=True)
    slots = [*row, *wholes, *fractions, link]
    if event_key.role == Role.MEMORY:
        slots += [_whole(args.get(key)) for key in MEMORY_KEYS]
    row_texts = None if row[0] else pid, None if row[1] else tid
    return Template(event_key, Slots(*slots), id_kind, row_texts, text)


def _metadata_value(event_key: EventKey, args: dict[str, Any]) -> Any:
    """Return the value of a metadata event, which must be its only arg."""
    if list(args) != [METADATA_KEYS.get(event_key.name)]:
        raise _Unusual
    return next(iter(args.values()))


def _whole(value: Any) -> int:
    if type(value) is not int:
        raise _Unusual
    return value


def _time(value: Any) -> tuple[int, int]:
    if type(value) not in (int, float) or value < 0:
        raise _Unusual
    return int(value), int(value) + 1 if type(value) is float else 0


def _link(event: dict[str, Any], event_key: EventKey) -> tuple[int, int]:
    usual_key, usual_kind = interning.usual_link(event_key)
    if usual_kind == IdKind.EVENT_ID:
        return _whole(event.get(usual_key)), usual_kind
    args = event.get("args", {})
    for key in (usual_key, *ID_KEYS):
        if key in args:
            return _whole(args[key]), ID_KEYS[key]
    return 0, IdKind.NONE
