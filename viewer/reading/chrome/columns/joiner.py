"""Joins the columns of byte ranges as they arrive, so that the pieces never pile up."""

from collections import defaultdict
from typing import Any

import numpy as np

from viewer.base import formatting
from viewer.base.arrays import Array
from viewer.model.categories import Phase
from viewer.model.trace import BINDING, COLUMN_TYPES, Flaw, Id, Process, Series, Trace, Track
from viewer.reading.chrome.columns.builder import Columns, SeriesKey

_KEY_COLUMNS = ("phase", "role", "name", "category")
_EVENT_COLUMNS = ("track", "ts", "dur", "link_id", "id_kind")


class Joiner:
    """The growing columns of a trace, with one string table for all byte ranges."""

    def __init__(self) -> None:
        self._count = 0
        self._bytes: defaultdict[str, bytearray] = defaultdict(bytearray)  # these grow in place
        self._strings: dict[str, int] = {"": 0}
        self._tracks: dict[tuple[Id, Id], int] = {}
        self._bound_to_next: list[int] = []
        self._bindings: list[tuple[int, int, bool, bool]] = []
        self._flaws: list[Array] = []
        self._metadata: dict[tuple[str, Id, Id], Any] = {}
        self._samples: defaultdict[SeriesKey, list[Array]] = defaultdict(list)

    def take(self, part: Columns) -> None:
        """Append a byte range's columns, and empty `part` to free its memory."""
        strings, tracks = self._strings, self._tracks
        facts = [
            (phase, role, *(strings.setdefault(text, len(strings)) for text in (name, category)))
            for phase, role, category, name in part.event_keys
        ]
        table = np.array(facts, np.int32).reshape(-1, 4)
        keys = part.arrays["event_key"].astype(np.intp)  # or each `take` would convert them
        for values, column in zip(table.T, _KEY_COLUMNS, strict=True):
            self._bytes[column] += values.astype(COLUMN_TYPES[column]).take(keys).data
        numbers = [tracks.setdefault(track, len(tracks)) for track in part.tracks]
        part.arrays["track"] = np.array(numbers, np.int32).take(part.arrays["track"])
        for column in _EVENT_COLUMNS:
            self._bytes[column] += part.arrays[column].data

        first = np.array([self._count, 0])
        self._flaws.append(np.array(part.flaws, np.int64).reshape(-1, 2) + first)
        self._bound_to_next += [self._count + event for event in part.bound_to_next]
        self._bindings += [(self._count + binding[0], *binding[1:]) for binding in part.bindings]
        for row, (_, value) in sorted(part.metadata.items(), key=lambda item: item[1][0]):
            self._metadata.pop(row, None)  # so that the order is that of the last events
            self._metadata[row] = value
        for key, samples in part.samples.items():
            self._samples[key].append(np.concatenate(samples) + first)
        self._count += part.count
        part.event_keys, part.tracks, part.flaws = [], [], []
        part.arrays, part.metadata, part.samples = {}, {}, {}

    def trace(self) -> Trace:
        columns: dict[str, Any] = {
            n: np.frombuffer(self._bytes[n], k) for n, k in COLUMN_TYPES.items()
        }
        flaws = np.concatenate(self._flaws)
        columns["phase"][flaws[flaws[:, 1] < Flaw.QUOTED_NUMBER, 0]] = Phase.UNUSABLE
        return Trace(
            **columns,
            strings=list(self._strings),
            tracks=[self._track(pid, tid) for pid, tid in self._tracks],
            processes=self._processes(),
            series=tuple(_series(key, np.concatenate(s)) for key, s in self._samples.items()),
            flaws=flaws,
            bound_to_next=np.array(self._bound_to_next, np.int64),
            bindings=np.array(self._bindings, BINDING),
        )

    def _track(self, pid: Id, tid: Id) -> Track:
        name = _name(self._metadata.get(("thread_name", pid, tid)))
        order = _order(self._metadata.get(("thread_sort_index", pid, tid)))
        return Track.parsed(pid, tid, name, order)

    def _processes(self) -> dict[Id, Process]:
        metadata = {(key, pid): value for (key, pid, _), value in self._metadata.items()}
        return {
            pid: Process.parsed(
                _name(metadata.get(("process_name", pid))),
                _name(metadata.get(("process_labels", pid))),
                _order(metadata.get(("process_sort_index", pid))),
            )
            for pid, _ in self._tracks
        }


def _series(key: SeriesKey, samples: Array) -> Series:
    values = np.nan_to_num(samples[:, 1]).clip(-1e300, 1e300)
    return Series(key.pid, key.name, samples[:, 0].astype(np.int64), values, key.memory_of, key.key)


def _name(value: Any) -> str:
    return "" if value is None else formatting.well_formed(str(value))


def _order(value: Any) -> float:
    return value if type(value) in (int, float) and abs(value) < 1e300 else 0
