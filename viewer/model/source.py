"""The bytes behind a trace. Events are found in them on demand, a chunk at a time."""

import contextlib
import os
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from viewer.base import jsontext, tempfiles
from viewer.base.arrays import Array, EventIds, group_by
from viewer.base.errors import TracemendError, reason
from viewer.base.workers import Workers
from viewer.model.damage import Damage, DamageKind, Patch

Result = TypeVar("Result")

CHANGED = "The file has changed on disk since it was read; open it again."
_CHUNKS_A_TASK = 32
_MAX_RECENT_CHUNKS = 16
# The `args` of this many events are read sooner than a worker starts, and are small enough to keep.
_FEW_EVENTS = 4096


class File(NamedTuple):
    """A file's path, with the size, time and inode that reveal a later change."""

    path: str
    size: int
    modified: int
    inode: int
    is_growing: bool = False  # then `size` is how much of it has been written

    @classmethod
    def at(cls, path: str | Path) -> "File":
        status = os.stat(path)
        return cls(os.path.abspath(path), status.st_size, status.st_mtime_ns, status.st_ino)

    def ensure_unchanged(self) -> None:
        with contextlib.suppress(OSError):
            if self.is_growing or File.at(self.path) == self:
                return
        raise TracemendError(CHANGED)

    def read(self, start: int, stop: int) -> bytes:
        try:
            with open(self.path, "rb") as stream:
                stream.seek(start)
                data = stream.read(max(0, min(stop, self.size) - start))
        except OSError as error:
            self.ensure_unchanged()
            raise TracemendError(f"It cannot be read: {reason(error)}.") from error
        self.ensure_unchanged()
        return data


class Scratch:
    """A temporary file that lasts as long as this object."""

    def __init__(self) -> None:
        self.path = tempfiles.create(tempfile.gettempdir(), "tracemend-", 0o600)
        self.remove = weakref.finalize(self, tempfiles.remove, self.path)


@dataclass(frozen=True)
class Content:
    """An input file and its plain content, which is another file if it had to be decoded."""

    original: File
    plain: File
    start: int = 0  # past a byte order mark
    fault: str | None = None  # what is wrong with its compression
    scratch: Scratch | None = None
    is_json_lines: bool = False  # then `plain` has one byte more in each line
    converted_from: str | None = None  # the foreign format; then the user never sees `plain`
    member: Scratch | None = None  # a copy of an archive member; `original` is then the archive

    @property
    def as_written(self) -> File:
        """The undecoded file, or the extracted copy of an archive member."""
        return File.at(self.member.path) if self.member else self.original

    def close(self) -> None:
        for scratch in filter(None, (self.scratch, self.member)):
            scratch.remove()


# A run of whole entries of the event array, with the separator after each.
CHUNK = np.dtype(
    [
        ("start", np.int64),
        ("end", np.int64),
        ("first_event", np.int64),
        ("events", np.int64),
        ("first_patch", np.int64),
        ("patches", np.int64),
        ("line", np.int64),
        ("all_objects", np.bool_),
        ("document", np.int64),
        ("shift", np.int64),  # from that document's time base to the first one's
    ]
)


class ChunkText(NamedTuple):
    """The details that a worker needs to read a chunk's repaired text."""

    file: File
    start: int
    end: int
    events: int
    all_objects: bool
    patches: list[tuple[int, int, bytes]]

    def read(self) -> bytes:
        text = self.file.read(self.start, self.end)
        return jsontext.spliced(text, self.patches, self.start) if self.patches else text

    def spans(self, text: bytes) -> Array:
        return jsontext.entry_spans(text, self.events, self.all_objects)

    def in_source(self, mended: Array) -> Array:
        """Map positions in repaired text to file offsets. A patch ends where its original did."""
        if not self.patches:
            return mended + self.start
        growth = np.cumsum([0, *(len(text) - (end - start) for start, end, text in self.patches)])
        ends = np.array([end - self.start for _, end, _ in self.patches]) + growth[1:]
        ends -= np.array([bool(text) and end > start for start, end, text in self.patches])
        offsets: Array = mended + self.start - growth[np.searchsorted(ends, mended, "right")]
        return offsets


@dataclass(frozen=True)
class Source:
    """The text behind a JSON trace: where its chunks lie, and the patches that mend them."""

    content: Content
    envelope: bytes  # the mended document without its events
    chunks: Array
    damage: Damage
    _recent_texts: dict[int, bytes] = field(default_factory=dict)  # by chunk
    _entry_spans: dict[int, Array] = field(default_factory=dict)  # of each chunk that was split
    _recent_args: dict[int, dict[str, Any]] = field(default_factory=dict)  # by event

    @cached_property
    def header(self) -> dict[str, Any]:
        """The top-level keys, from before and after the events."""
        document = jsontext.loads(self.envelope)
        return document if isinstance(document, dict) else {}

    @property
    def _record(self) -> dict[str, Any]:
        record = self.header.get("tracemend")
        return record if isinstance(record, dict) else {}

    def recorded_rules(self, kind: str) -> list[object]:
        """The rules that an earlier save listed under "repairs" or "warnings"."""
        entries = self._record.get(kind)
        entries = entries if isinstance(entries, list) else []
        return [entry.get("rule") for entry in entries if isinstance(entry, dict)]

    @property
    def was_trimmed(self) -> bool:
        done = self._record.get("shared")
        return isinstance(done, list) and any(str(text).startswith("trimmed") for text in done)

    @cached_property
    def joins_recordings(self) -> bool:
        """Whether this file combines several traces, by concatenation or by an earlier merge."""
        was_joined = DamageKind.SEVERAL_DOCUMENTS.rule_id in self.recorded_rules("repairs")
        return "merged" in self._record or was_joined or bool(self.chunks["document"].any())

    @property
    def is_sound_json(self) -> bool:
        """Whether the text is one valid document as it stands, so that a copy of it is too."""
        return not len(self.damage) and not self.content.is_json_lines

    def chunk_of(self, events: EventIds) -> Array:
        return np.searchsorted(self.chunks["first_event"], events, "right") - 1

    def chunk_text(self, index: int) -> ChunkText:
        chunk = dict(zip(CHUNK.names or (), self.chunks[index].item(), strict=True))
        first, count = chunk["first_patch"], chunk["patches"]
        patches = list(self.damage.patches(first, first + count)) if count else []
        start, end, events = chunk["start"], chunk["end"], chunk["events"]
        return ChunkText(self.content.plain, start, end, events, chunk["all_objects"], patches)

    def with_text(self, event: int, text: bytes) -> "Source":
        """Replace an event's text with one patch. Its earlier damage is still reported."""
        start, end = self.spans(np.array([event]))[0].tolist()
        damage, chunk = self.damage, int(self.chunk_of(np.array(event)))
        first, stop = damage.start.searchsorted([start, end]).tolist()
        kinds = map(DamageKind, damage.kind[first:stop].tolist())
        new = [Patch(start, start, b"", k, event) for k in kinds if k != DamageKind.USER_CORRECTION]
        new.append(Patch(start, end, text, DamageKind.USER_CORRECTION, event))
        chunks, more = self.chunks.copy(), len(new) - (stop - first)
        chunks["patches"][chunk] += more
        chunks["first_patch"][chunk + 1 :] += more
        parts = damage[:first], Damage.of(new), damage[stop:]
        return Source(self.content, self.envelope, chunks, Damage.joined([(p, 0) for p in parts]))

    def _split(self, index: int) -> tuple[bytes, Array]:
        """Return a chunk's repaired text, and where each of its events lies in that."""
        text = self._recent_texts.get(index)
        if text is None:
            chunk = self.chunk_text(index)
            if len(self._recent_texts) > _MAX_RECENT_CHUNKS:
                self._recent_texts.clear()
            text = chunk.read()
            if index not in self._entry_spans:
                self._entry_spans[index] = chunk.spans(text).astype(np.min_scalar_type(len(text)))
            self._recent_texts[index] = text
        return text, self._entry_spans[index]

    def texts(self, events: EventIds) -> Iterator[tuple[int, bytes]]:
        """Yield the events with their repaired text, chunk by chunk."""
        for index, inside in group_by(self.chunk_of(events), events):
            text, spans = self._split(index)
            spans = spans[inside - self.chunks["first_event"][index]]
            for event, (start, end) in zip(inside.tolist(), spans.tolist(), strict=True):
                yield event, text[start:end]

    def map_texts(
        self,
        function: Callable[[Iterator[bytes]], Result],
        events: EventIds,
        workers: Workers,
        chunk_test: Callable[[bytes], bool] | None = None,
    ) -> Iterator[tuple[Array, Result]]:
        """Have the workers call `function` on the events' texts, a batch at a time.

        Yield each batch's indexes into `events`, and its result. The events of a chunk whose
        text fails `chunk_test` are passed as empty text, which saves splitting that chunk.
        """
        parts = list(group_by(self.chunk_of(events), np.arange(len(events))))
        firsts = range(0, len(parts), _CHUNKS_A_TASK)
        batches = [parts[first : first + _CHUNKS_A_TASK] for first in firsts]
        first_event = self.chunks["first_event"]
        tasks = (
            [(self.chunk_text(index), events[rows] - first_event[index]) for index, rows in batch]
            for batch in batches
        )
        touched = self.chunks[[index for index, _ in parts]]
        size = int((touched["end"] - touched["start"]).sum())
        results = workers.map(partial(_apply_to_texts, function, chunk_test), tasks, size)
        for batch, result in zip(batches, results, strict=True):
            yield np.concatenate([rows for _, rows in batch]), result

    def arg_columns(
        self, events: EventIds, keys: Sequence[str], workers: Workers
    ) -> dict[str, list[Any]]:
        """Return each key's value in the `args` of each event, or None where it is missing."""
        if len(events) <= _FEW_EVENTS:
            all_args = self._args_of(events)
            return {key: [args.get(key) for args in all_args] for key in keys}
        rows: list[list[Any]] = [[]] * len(events)
        for indexes, found in self.map_texts(partial(_read_args, keys), events, workers):
            for index, row in zip(indexes.tolist(), found, strict=True):
                rows[index] = row
        return {key: [row[column] for row in rows] for column, key in enumerate(keys)}

    def _args_of(self, events: EventIds) -> list[dict[str, Any]]:
        """Read the `args` of a few events. Several diagnoses ask for the same ones."""
        wanted = events.tolist()
        found = {event: self._recent_args.get(event) for event in wanted}
        unread = np.array([event for event, args in found.items() if args is None], np.int64)
        read = {event: args_in(text) for event, text in self.texts(unread)}
        if len(self._recent_args) > _FEW_EVENTS:
            self._recent_args.clear()
        self._recent_args.update(read)
        return [found[event] or read.get(event, {}) for event in wanted]

    def text(self, event: int) -> bytes:
        return next(self.texts(np.array([event])))[1]

    def spans(self, events: EventIds) -> Array:
        """The start and end of each event in the file."""
        result = np.zeros((len(events), 2), np.int64)
        for index, rows in group_by(self.chunk_of(events), np.arange(len(events))):
            entries = events[rows] - self.chunks["first_event"][index]
            mended = self._split(index)[1][entries].astype(np.int64)
            chunk = self.chunk_text(index)
            result[rows, 0] = chunk.in_source(mended[:, 0])
            result[rows, 1] = chunk.in_source(mended[:, 1] - 1) + 1
        return result

    def lines(self, offsets: Array) -> Array:
        """Return the line number, from 1, of each byte offset."""
        result = np.zeros(len(offsets), np.int64)
        chunks = np.searchsorted(self.chunks["start"], offsets, "right") - 1
        for index, rows in group_by(chunks, np.arange(len(offsets))):
            position, line = (0, 1) if index < 0 else self.chunks[["start", "line"]][index].item()
            for row in rows[np.argsort(offsets[rows])].tolist():
                line += count_lines(self.content.plain, position, int(offsets[row]))
                position, result[row] = int(offsets[row]), line
        return result


def args_in(event_text: bytes) -> dict[str, Any]:
    entry = jsontext.loads(event_text)
    args = entry.get("args") if isinstance(entry, dict) else None
    return args if isinstance(args, dict) else {}


def _apply_to_texts(
    function: Callable[[Iterator[bytes]], Result],
    chunk_test: Callable[[bytes], bool] | None,
    chunks: list[tuple[ChunkText, Array]],
) -> Result:
    def texts() -> Iterator[bytes]:
        for chunk, entries in chunks:
            text = chunk.read()
            if chunk_test and not chunk_test(text):
                yield from repeat(b"", len(entries))
            else:
                yield from (text[start:end] for start, end in chunk.spans(text)[entries].tolist())

    return function(texts())


def _read_args(keys: Sequence[str], texts: Iterator[bytes]) -> list[list[Any]]:
    return [[args.get(key) for key in keys] for args in map(args_in, texts)]


def count_lines(file: File, start: int, stop: int) -> int:
    size = 1 << 22
    return sum(file.read(at, min(at + size, stop)).count(b"\n") for at in range(start, stop, size))
