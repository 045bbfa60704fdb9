"""Reads usual events from their templates and their digits.

The text is split at guessed separators. That is safe, because a wrong split leaves a piece that is
not a valid object, and such pieces are left to the scanner.
"""

import re
from collections import deque
from itertools import compress, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from viewer.base import patterns
from viewer.base.arrays import Array, Mask, among, group_by
from viewer.model.categories import IdKind, Phase
from viewer.model.trace import MAX_TIME, Id
from viewer.reading.chrome import landmarks
from viewer.reading.chrome.columns.builder import Columns, memory_series
from viewer.reading.chrome.templates.catalogue import FIELD, FRACTIONS, Catalogue
from viewer.reading.chrome.templates.digits import Digits
from viewer.reading.chrome.text_buffer import MARGIN, TextBuffer

_COMMON_FIELDS, _MEMORY_FIELDS = slice(FIELD.device_type), slice(FIELD.device_type, None)
_WHOLES = slice(FIELD.ts, FIELD.dur + 1)
_TO_NANOSECONDS = np.array([0, 100, 10, 1])  # by the number of decimals
_CHUNKS_PER_SURVEY = 16
# With many short runs, the entries between them cost more than the runs save.
_MAX_SHORT_RUNS, _MIN_BYTES_PER_RUN = 16, 1 << 11
_SEPARATOR = patterns.lazy(rb"\}[ \t\r\n]*+,[ \t\r\n]*+\{")


class EventRun(NamedTuple):
    """Usual events in a row, each with the separator after it."""

    start: int
    end: int
    rows: range  # the reader's numbers for them


class TemplateReader:
    """Keeps the templates and numeric values of the events in one byte range."""

    def __init__(self, chunk_bytes: int) -> None:
        self._chunk_bytes = chunk_bytes
        self._ahead: deque[EventRun] = deque()
        self._next_survey = 0  # an offset in the file
        self._poor_surveys = 0  # in a row
        self.catalogue = Catalogue.borrowed()
        self._templates: list[Array] = []  # of each event
        self._values: list[Array] = []  # for each event: pid, tid, ts, dur and link
        self._memory: list[Array] = []  # for each [memory] event: its row, and its values
        self._row_count = 0

    def next_run(self, buffer: TextBuffer, stop: int) -> EventRun | None:
        """The first run at or after the buffer's position, if one is known."""
        if buffer.position >= self._next_survey:
            self._survey(buffer, stop)
        while self._ahead and self._ahead[0].start < buffer.position:
            self._ahead.popleft()
        return self._ahead[0] if self._ahead else None

    def _survey(self, buffer: TextBuffer, stop: int) -> None:
        """Find the runs of usual events ahead. Back off further each time that few are found."""
        length = min(_CHUNKS_PER_SURVEY * self._chunk_bytes, stop - buffer.position)
        at = buffer.hold(length + MARGIN)
        text, runs = buffer.text, []
        cut = landmarks.last_event(text, at, at + length)
        separator = text[text.rfind(b"}", at, max(at, cut)) : cut + 1]
        if text[at] == ord("{") and _SEPARATOR.fullmatch(separator):
            runs = self.runs(memoryview(text)[at + 1 : cut + 1], buffer.position, separator)
        # At a header the array has been cut off, which only the careful path notices.
        runs = [run for run in runs if not landmarks.DOCUMENT.match(text, run.end - buffer.origin)]
        covered = sum(run.end - run.start for run in runs)
        if len(runs) > _MAX_SHORT_RUNS and covered < _MIN_BYTES_PER_RUN * len(runs):
            runs, covered = [], 0
        self._ahead.extend(runs)
        if 2 * covered > length:
            self._next_survey, self._poor_surveys = runs[-1].end, 0
        else:
            self._next_survey = buffer.position + 2 * length * 4**self._poor_surveys
            self._poor_surveys += 1

    def runs(self, text: memoryview, origin: int, separator: bytes) -> list[EventRun]:
        """Split text into runs of usual events, each at most about half a chunk long.

        `text` begins after the "{" at offset `origin` and ends with `separator`, such as "}, {".
        """
        digits = Digits(text)
        if digits.is_ambiguous:
            return []
        pieces = re.split(re.escape(separator), digits.blanked)  # faster than `bytes.split`
        layouts = self.catalogue.numbers(pieces[:-1], separator)
        lengths, templates, is_usual = self.catalogue.facts.take(layouts, axis=1)
        starts = np.r_[0, (lengths + len(separator)).cumsum()]

        first_row, self._row_count = self._row_count, self._row_count + len(layouts)
        self._templates.append(templates)
        usual = np.r_[is_usual > 0, False]
        usual[:-1] &= self._read(digits, layouts, starts[:-1], first_row)
        usual[starts.searchsorted(digits.misprinted(), "right") - 1] = False
        starts += origin

        part = np.where(usual, starts // max(1, self._chunk_bytes // 2), -1)
        edges = np.flatnonzero(np.diff(part, prepend=-1))
        bounds = zip(edges.tolist(), starts[edges].tolist(), usual[edges].tolist(), strict=True)
        return [
            EventRun(start, end, range(first_row + first, first_row + stop))
            for (first, start, is_run), (stop, end, _) in pairwise(bounds)
            if is_run
        ]

    def _read(self, digits: Digits, layouts: Array, starts: Array, first_row: int) -> Mask:
        """Store the events' numeric values, and mark the events whose times are in range."""
        fields = self.catalogue.fields
        common = [table[_COMMON_FIELDS].take(layouts, axis=1) for table in fields]
        values = _numbers(digits, starts, *common)
        is_in_range: Mask = values[_WHOLES].max(axis=0) < MAX_TIME // 1000
        values[FRACTIONS] *= _TO_NANOSECONDS.take(common[1][FRACTIONS], mode="clip")
        values[_WHOLES] = values[_WHOLES] * 1000 + values[FRACTIONS]
        self._values.append(np.delete(values, FRACTIONS, axis=0))

        events = np.flatnonzero(fields[1, FIELD.allocated].take(layouts))
        if len(events):
            memory = [table[_MEMORY_FIELDS].take(layouts[events], axis=1) for table in fields]
            values = _numbers(digits, starts[events], *memory)
            self._memory.append(np.vstack([first_row + events, values]))
        return is_in_range

    def columns(self, rows: Array) -> Columns:
        """Build the columns of the events in `rows`, which must be sorted and not empty."""
        numbers = np.concatenate(self._templates).take(rows)
        pid, tid, ts, dur, link = np.hstack(self._values).take(rows, axis=1)
        used = np.bincount(numbers) > 0
        templates = list(filter(None, compress(self.catalogue.templates, used)))
        numbers = (used.cumsum() - 1).take(numbers)

        def numbered(facts: list[Any]) -> tuple[list[Any], Array]:
            distinct = {fact: number for number, fact in enumerate(dict.fromkeys(facts))}
            return list(distinct), np.array([distinct[fact] for fact in facts]).take(numbers)

        event_keys, event_key = numbered([template.event_key for template in templates])
        row_texts, row_text = numbered([template.row_texts for template in templates])
        rows_found, track = _distinct(row_text, pid, tid)
        tracks = [_track(row_texts[texts], *ids) for texts, *ids in rows_found]
        id_kind = np.array([template.id_kind for template in templates], np.uint8).take(numbers)
        id_kind[(id_kind == IdKind.OWN_ID) & (link == 0)] = IdKind.NONE

        result = Columns(event_keys, tracks, count=len(rows))
        is_metadata = np.array([t.event_key.phase == Phase.METADATA for t in templates])[numbers]
        events = np.flatnonzero(is_metadata)[::-1]  # the last of a kind on a row counts
        kinds = event_key[events] * len(tracks) + track[events]
        for at in events[np.unique(kinds, return_index=True)[1]].tolist():
            name, value = templates[numbers[at]].event_key.name, templates[numbers[at]].value
            key = name, *tracks[track[at]]
            latest = at, link.item(at) if value is None else value
            result.metadata[key] = max(result.metadata.get(key, latest), latest, key=itemgetter(0))
        link[is_metadata] = 0
        result.arrays = {"event_key": event_key, "track": track, "ts": ts, "dur": dur}
        result.arrays |= {"link_id": link, "id_kind": id_kind}
        if self._memory:
            _add_memory(result, rows, np.hstack(self._memory))
        return result


def _numbers(digits: Digits, starts: Array, ends: Array, lengths: Array, signs: Array) -> Array:
    """Read fields of the events at `starts`. Tables have a row for each field."""
    values = digits.values((starts + ends).ravel(), lengths.ravel()).reshape(ends.shape)
    values *= signs
    return values


def _distinct(*columns: Array) -> tuple[list[list[int]], Array]:
    """The distinct rows of these columns, and each row's number among them."""
    order = np.lexsort(columns)
    table = np.stack([column.take(order) for column in columns])
    is_first = np.r_[True, (table[:, 1:] != table[:, :-1]).any(axis=0)]
    numbers = np.empty(len(order), np.int32)
    numbers[order] = is_first.cumsum() - 1
    return table[:, is_first].T.tolist(), numbers


def _track(texts: tuple[str | None, str | None], pid: int, tid: int) -> tuple[Id, Id]:
    return pid if texts[0] is None else texts[0], tid if texts[1] is None else texts[1]


def _add_memory(result: Columns, rows: Array, memory: Array) -> None:
    memory = memory[:, among(memory[0], rows)]
    if not memory.size:
        return
    events, (kinds, ids, *totals) = rows.searchsorted(memory[0]), memory[1:]
    devices, device = _distinct(kinds, ids)
    for number, some in group_by(device, np.arange(len(events))):
        kind, id = devices[number]
        for key, total in zip(memory_series(kind, str(id)), totals, strict=True):
            samples = np.column_stack([events[some], total[some]]).astype(float)
            result.samples.setdefault(key, []).append(samples)
