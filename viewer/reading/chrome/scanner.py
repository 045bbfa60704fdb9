"""Walks the event array: usual events go by their templates, other healthy ones to orjson in
bulk, and only damaged ones are read with care.

What is found depends on the text and on the entry where the walk starts, never on where it
pauses. So stretches can be walked apart, and joined where one ends at the next one's start.
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson

from viewer.base import jsontext
from viewer.base.errors import TracemendError
from viewer.model.damage import DamageKind, Patch
from viewer.model.source import File
from viewer.reading.chrome import landmarks
from viewer.reading.chrome.recovery import GAP, comma_patch, recover
from viewer.reading.chrome.repeated_keys import has_repeated_keys
from viewer.reading.chrome.survey import Run, Surveyor

CHUNK_BYTES = 1 << 17
MAX_EVENT = 64 << 20

_CAUTIOUS_BYTES = 1 << 13  # at first and after an error, when an attempt may well be wasted
_SURVEYED_CHUNKS = 16  # at a time
_BYTES_A_RUN = 1 << 11  # with shorter runs, the entries between them cost more than they save
_MARGIN = 1 << 12  # what a landmark or a look-ahead may need of the text after it
_LONGEST_HEADER = 1 << 20  # of a document that follows a cut-off one
_BEFORE_EVENT = re.compile(rb'[ \t\r\n]*+,[ \t\r\n]*+(?=\{\s*+"(?:ph|name)")')
_SEPARATOR = re.compile(rb"\}[ \t\r\n]*+,[ \t\r\n]*+\{")
_SCALAR_FOLLOWER = re.compile(rb"\s*+[,\]]")
_ARRAY_FOLLOWER = re.compile(rb'\]\s*+(?:[}\[{\0]|,?\s*+(?:"[^"\n]*+(?:"\s*+(?::|\Z)|\Z)|\}|\Z))')


@dataclass
class Chunk:
    start: int
    end: int = 0
    count: int = 0
    entries: list[Any] = field(default_factory=list)  # those that were parsed
    valid_texts: list[bytes] = field(default_factory=list)  # JSON arrays that hold those
    runs: list[tuple[int, range]] = field(default_factory=list)  # the rest: place, and `Run.rows`
    patches: list[Patch] = field(default_factory=list)
    lines: int = 0

    def add(self, entries: list[Any], array: bytes) -> None:
        self.entries += entries
        self.valid_texts.append(array)
        self.count += len(entries)


class Scanner:
    """Offsets are the file's; `at` and other indexes are into the text held at the moment."""

    def __init__(
        self, file: File, position: int, chunk_bytes: int = CHUNK_BYTES, *, mends_keys: bool = False
    ) -> None:
        """With `mends_keys`, each entry is searched for repeated keys, which is slower."""
        self.surveyor = Surveyor()
        self.position = position
        self.ended = False  # at the bracket that ends the array, or at the end of the file
        self._file = file
        self._mends_keys = mends_keys
        self._chunk_bytes = chunk_bytes
        self._stride = min(_CAUTIOUS_BYTES, chunk_bytes)
        self._text = b""
        self._origin = position
        self._chunk = Chunk(position)
        self._careful_until = 0
        self._runs: deque[Run] = deque()
        self._next_survey = position
        self._poor_surveys = 0  # in a row
        self._counted = position  # lines are counted up to here
        self._landmark = (-1, -1)  # the latest search for an event: from where, and its result

    def chunks(self, stop: int, *, opening: bool = False) -> Iterator[Chunk]:
        """Walk to the first entry at or after `stop`. `opening`: the array begins here."""
        if opening:
            self._gap(after_entry=False)
        while True:
            limit = min(stop, self._chunk.start + self._chunk_bytes)
            while not self.has_reached(limit):
                self._advance(stop)
            self._count_lines()
            chunk, self._chunk = self._chunk, Chunk(self.position)
            chunk.end = self.position
            yield chunk
            if self.has_reached(stop):
                return

    def has_reached(self, offset: int) -> bool:
        return self.ended or self.position >= offset

    def skip_to_event(self, within: int) -> None:
        """Begin at the first thing that looks like an event, if there is one nearby."""
        at = self._hold(within)
        found = landmarks.next_event(self._text, at, at + within)
        self.position = self._counted = self._chunk.start = self._origin + max(at, found)

    def _hold(self, length: int) -> int:
        """Have `length` bytes from the position in memory, and return the position's index."""
        if min(self.position + length, self._file.size) > self._origin + len(self._text):
            self._count_lines()
            spare = 2 * min(max(length, _MARGIN, self._chunk_bytes // 2), 1 << 17)
            behind = min(self.position, 256)  # landmarks look back
            self._origin = self.position - behind
            self._text = self._file.read(self._origin, self.position + length + spare)
            self._landmark = (-1, -1)
        return self.position - self._origin

    def holds_the_end(self) -> bool:
        return self._origin + len(self._text) >= self._file.size

    def _count_lines(self) -> None:
        letters = np.frombuffer(self._text, np.uint8)
        passed = letters[self._counted - self._origin : self.position - self._origin]
        self._chunk.lines += int(np.count_nonzero(passed == ord("\n")))
        self._counted = self.position

    def _advance(self, stop: int) -> None:
        runs = self._runs
        if self.position >= self._next_survey:
            self._survey(stop)
        while runs and runs[0].start < self.position:
            runs.popleft()
        if runs and runs[0].start == self.position:
            run = runs.popleft()
            # At a header the array has been cut off, which only the careful way notices.
            if not landmarks.DOCUMENT.match(self._text, run.end - self._origin):
                self._chunk.runs.append((self._chunk.count, run.rows))
                self._chunk.count += len(run.rows)
                self.position = run.end
            return
        until = runs[0].start if runs else stop
        is_near = until - self.position < _BYTES_A_RUN // 2
        if is_near or self.position < self._careful_until or not self._quickly(until):
            self._carefully()

    def _survey(self, stop: int) -> None:
        """Find the usual events ahead. After each poor yield, it waits longer to try again."""
        length = min(_SURVEYED_CHUNKS * self._chunk_bytes, stop - self.position)
        at = self._hold(length + _MARGIN)
        text, runs = self._text, []
        cut = landmarks.last_event(text, at, at + length)
        separator = text[text.rfind(b"}", at, max(at, cut)) : cut + 1]
        if text[at] == ord("{") and _SEPARATOR.fullmatch(separator):
            longest = max(1, self._chunk_bytes // 2)
            runs = self.surveyor.runs(text[at + 1 : cut + 1], self.position, separator, longest)
        covered = sum(run.end - run.start for run in runs)
        if covered < _BYTES_A_RUN * len(runs) and len(runs) > 16:
            runs, covered = [], 0
        self._runs.extend(runs)
        if 2 * covered > length:
            self._next_survey, self._poor_surveys = runs[-1].end, 0
        else:
            self._next_survey = self.position + 2 * length * 4**self._poor_surveys
            self._poor_surveys += 1

    def _quickly(self, stop: int) -> bool:
        """Take the healthy events ahead. False if the next entry needs care."""
        at = self._hold(self._stride + _MARGIN)
        text = self._text
        reach = min(at + self._stride, stop - self._origin)
        for attempt in range(4):
            cut = landmarks.last_event(text, at, reach)
            if cut < 0:
                self._stride = min(self._stride * (1 if attempt else 2), self._chunk_bytes)
                self._careful_until = self._origin + reach  # searching again would be in vain
                return False
            comma = text.rfind(b",", at, cut)
            if comma <= at or text[comma + 1 : cut].strip(jsontext.SPACE):
                reach = cut - 1
                continue
            array = b"".join((b"[", memoryview(text)[at:comma], b"]"))
            try:
                entries = orjson.loads(array)
            except orjson.JSONDecodeError as error:
                sound = _error_offset(array, error)
                reach = min(cut - 1, at - 1 + sound)
                # Damage tends to recur at like distances.
                self._stride = min(max(2 * sound, _CAUTIOUS_BYTES), self._stride)
                continue
            if self._mends_keys and has_repeated_keys(array, entries):
                self._careful_until = self._origin + cut
                return False
            self._chunk.add(entries, array)
            self.position = self._origin + cut
            if not attempt:
                self._stride = min(self._stride * 2, self._chunk_bytes)
            return not attempt or self.position >= stop
        return False

    def _carefully(self) -> None:
        """Take one entry and the gap after it, or give up on the text up to the next event."""
        length = self._strict_length()
        at = self._hold((length or 0) + _MARGIN)
        if length and (
            self._text[at] == ord("{") or _SCALAR_FOLLOWER.match(self._text, at + length)
        ):
            self._take(at, at + length, [])
            return
        if self._text[at] == ord("{"):
            limit, complete = self._limit()
            at = self.position - self._origin
            recovered = recover(self._text, at, limit, event=True)
            if recovered.end is not None:
                self._take(at, recovered.end, recovered.patches)
                return
            if recovered.ran_out and not complete:
                raise _too_large()
        self._lose()

    def _strict_length(self) -> int | None:
        """The length of the next value, if it is valid JSON."""
        size = 1024
        while True:
            at = self._hold(size)
            window = self._text[at : at + size]
            length = jsontext.valid_length(window)
            if length != 0 or len(window) < size:
                return length
            if size > MAX_EVENT:
                raise _too_large()
            size = min(size * 8, MAX_EVENT + 1)

    def _limit(self) -> tuple[int, bool]:
        """Where a damaged event must end at the latest; False if that is only the size limit."""
        size = _MARGIN
        while True:
            at = self._hold(size + _MARGIN)
            found = self._next_event(at + 1)
            limit = len(self._text) if found < 0 else found
            hole = self._text.find(landmarks.NUL_RUN, at, limit)
            if hole >= 0:
                return hole, True
            if (document := landmarks.next_document(self._text, at + 1, limit)) >= 0:
                return document, True
            if found >= 0 or self.holds_the_end():
                if limit - at > MAX_EVENT:
                    return at + MAX_EVENT, False
                return limit, True
            if size > MAX_EVENT:
                return at + MAX_EVENT, False
            size = min((len(self._text) - at) * 2, MAX_EVENT + 1)

    def _next_event(self, at: int) -> int:
        since, found = self._landmark
        if since < 0 or at < since or 0 <= found < at:
            found = landmarks.next_event(self._text, at, len(self._text))
            self._landmark = (at, found)
        return found

    def _take(self, at: int, end: int, patches: list[Patch]) -> None:
        chunk = self._chunk
        text = jsontext.spliced(self._text[at:end], (patch.replacement for patch in patches), at)
        entry = jsontext.loads(text)
        if self._mends_keys and has_repeated_keys(text, [entry]):
            text = jsontext.without(text, jsontext.repeated_members(text))
            # Each other kind of damage stays a finding; one patch mends them all.
            patches = [Patch(at, at, b"", patch.kind) for patch in patches]
            patches.append(Patch(at, end, text, DamageKind.REPEATED_KEY))
        chunk.patches += [patch.moved(self._origin, chunk.count) for patch in patches]
        chunk.add([entry], b"[%b]" % text)
        if usual := _BEFORE_EVENT.match(self._text, end):
            self.position = self._origin + usual.end()
        else:
            self.position = self._origin + end
            self._gap(after_entry=True)

    def _gap(self, after_entry: bool) -> None:
        start, commas, patches = self.position, 0, []
        while True:  # in steps, as a gap may be of any length
            at = self._hold(_MARGIN)
            end = GAP.match(self._text, at).end()  # type: ignore[union-attr]
            if count := self._text.count(b",", at, end):
                commas += count
                patches.append(comma_patch(self._text, at, end, False).moved(self._origin))
            self.position = self._origin + end
            if end < len(self._text) or self.holds_the_end():
                break
        at = self._hold(_MARGIN)
        letter = self._text[at : at + 1]
        self.ended = not letter or bool(_ARRAY_FOLLOWER.match(self._text, at, at + _MARGIN))
        wanted = after_entry and not self.ended
        if landmarks.DOCUMENT.match(self._text, at) and self._starts_document():
            self.ended = True
            self._chunk.patches += patches if commas > after_entry else []
            self._chunk.patches.append(Patch(self.position, self.position, b"", DamageKind.CUT_OFF))
        elif wanted and not commas and letter != b"{":
            self._lose(b",")
        elif commas != wanted and letter:
            event = self._chunk.count - 1 if after_entry else -1
            patches = patches or [Patch(start, start, b"", DamageKind.MISPLACED_COMMA)]
            if wanted:
                patches[0] = patches[0]._replace(text=b"," + patches[0].text)
            self._chunk.patches += [patch.moved(0, event) for patch in patches]
        elif commas > 1:  # at the end of a cut-off file
            self._chunk.patches += patches

    def _starts_document(self) -> bool:
        at = self._hold(_LONGEST_HEADER)
        return landmarks.next_document(self._text, at, at + _LONGEST_HEADER) == at

    def _lose(self, replacement: bytes = b"") -> None:
        start, size, skip = self.position, _MARGIN, 1
        while True:
            at = self._hold(size + _MARGIN)
            found = self._next_event(at + skip)
            stop = len(self._text) if found < 0 else found
            if opening := landmarks.EVENT_ARRAY.search(self._text, at, stop):
                # Another document begins in the lost text, with its header if that is whole.
                header = landmarks.next_document(self._text, at + skip, stop)
                found = stop = opening.start() if header < 0 else header
            if closing := landmarks.ARRAY_END.search(self._text, at, stop):
                found = closing.start()
            if found >= 0 or self.holds_the_end():
                break
            self.position, skip = self._origin + len(self._text) - _MARGIN, 0
            size = min(size * 4, 1 << 22)
        self.position = self._file.size if found < 0 else self._origin + found
        self.ended = found < 0 or bool(opening or closing)
        kind = DamageKind.CUT_OFF if found < 0 else DamageKind.LOST_TEXT
        self._chunk.patches.append(Patch(start, self.position, replacement, kind))


def _too_large() -> TracemendError:
    return TracemendError(f"One of its events is larger than {MAX_EVENT >> 20} MB.")


def _error_offset(text: bytes, error: orjson.JSONDecodeError) -> int:
    """orjson counts characters, and gives no place at all for invalid UTF-8."""
    if text.isascii():
        return error.pos
    try:
        return len(text.decode()[: error.pos].encode())
    except UnicodeDecodeError as invalid:
        return invalid.start
