"""Numbers what many events have in common, so that one look-up replaces one for each field."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count, islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from viewer.base.arrays import Array, Codes, packed
from viewer.base.jsontext import as_text
from viewer.model.categories import PHASES, IdKind, Phase
from viewer.model.producers.keys import ID_KEYS, USUAL_ID_KEYS
from viewer.model.producers.roles import role_of
from viewer.model.trace import Id
from viewer.reading.chrome.columns.entries import Entries

# The key in the `args` of each kind of metadata that is read.
METADATA_KEYS = {
    "process_name": "name",
    "process_labels": "labels",
    "process_sort_index": "sort_index",
    "thread_name": "name",
    "thread_sort_index": "sort_index",
}


class EventKey(NamedTuple):
    """An event's kind and name. Few are distinct, even among millions of events."""

    phase: int
    role: int
    category: str
    name: str


class Numbered(NamedTuple):
    """Columns of one chunk's events, looked up from their keys."""

    event_key: Array
    track: Array
    phase: Codes
    role: Codes
    id_kind: Codes  # the kind of id that such an event usually has
    link_keys: list[str]  # the key of that id in `args`


class Numbers(defaultdict[Any, int]):
    """Gives each new key the next number, without a call into Python."""

    def __init__(self) -> None:
        super().__init__(count().__next__)
        self._reported = 0

    def of(self, keys: Iterable[Any], length: int) -> Array:
        return np.fromiter(map(self.__getitem__, keys), np.int32, length)

    def news(self) -> list[Any]:
        fresh = list(islice(reversed(self), len(self) - self._reported))[::-1]
        self._reported = len(self)
        return fresh

    def keep_first(self, length: int) -> None:
        """Forget the later keys, and give out their numbers again."""
        while len(self) > length:
            self.popitem()
        self.default_factory, self._reported = count(length).__next__, length


class Interner:
    """Numbers each distinct event key and each distinct track."""

    def __init__(self) -> None:
        self.event_keys: list[EventKey] = []
        self.tracks: list[tuple[Id, Id]] = []
        self._whole, self._key_numbers, self._track_numbers = Numbers(), Numbers(), Numbers()
        self._halves = np.empty((2, 0), np.int32)  # the key and track of each whole key
        self._facts = np.empty((3, 0), np.uint8)  # each key's columns of `Numbered`
        self._link_keys = np.empty(0, object)

    def number(self, entries: Entries) -> Numbered:
        whole = packed("i", entries.numbered(self._whole))
        if news := self._whole.news():
            self._learn(news)
        event_key, track = self._halves.take(whole, axis=1)
        phase, role, id_kind = self._facts.take(event_key, axis=1)
        link_keys = self._link_keys.take(event_key).tolist()
        return Numbered(event_key, track, phase, role, id_kind, link_keys)

    def _learn(self, keys: list[Any]) -> None:
        halves = [
            self._key_numbers.of(map(itemgetter(0, 1, 2), keys), len(keys)),
            self._track_numbers.of(map(itemgetter(3, 4), keys), len(keys)),
        ]
        self._halves = np.hstack([self._halves, halves])
        self.tracks += [(_id(pid), _id(tid)) for pid, tid in self._track_numbers.news()]
        if event_keys := [event_key_of(*key) for key in self._key_numbers.news()]:
            self.event_keys += event_keys
            link_keys, link_kinds = zip(*map(usual_link, event_keys), strict=True)
            facts = [key.phase for key in event_keys], [key.role for key in event_keys], link_kinds
            self._facts = np.hstack([self._facts, np.array(facts, np.uint8)])
            self._link_keys = np.r_[self._link_keys, np.array(link_keys, object)]


def event_key_of(letter: Any, category: Any, name: Any) -> EventKey:
    phase = PHASES.get(letter, Phase.OTHER if letter and type(letter) is str else Phase.UNUSABLE)
    category, name = as_text(category), as_text(name)
    return EventKey(phase, role_of(category, name), category, name)


def usual_link(event_key: EventKey) -> tuple[str, int]:
    if Phase.ASYNC_BEGIN <= event_key.phase <= Phase.FLOW_END:
        return "id", IdKind.EVENT_ID
    key = USUAL_ID_KEYS.get(event_key.role, "External id")
    return key, ID_KEYS[key]


def _id(value: Any) -> Id:
    if type(value) is float and abs(value) < 1 << 53 and value.is_integer():
        return int(value)
    return value if value is None or type(value) in (int, float) else as_text(value)
