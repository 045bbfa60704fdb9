"""A worker's task: parsing one byte range of the event array into columns."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from viewer.base.arrays import Array
from viewer.base.errors import TracemendError
from viewer.base.workers import PARALLEL_BYTES, worker_count
from viewer.model.damage import Damage, Patch
from viewer.model.source import CHUNK, File
from viewer.reading.chrome import landmarks
from viewer.reading.chrome.columns.builder import ColumnBuilder, Columns
from viewer.reading.chrome.columns.file_order import in_file_order
from viewer.reading.chrome.repeated_keys import any_has_repeated_keys
from viewer.reading.chrome.scanner import Scanner

RANGE_BYTES = 16 << 20
_GUESS_BYTES = 1 << 16
_BATCH = 256  # parsed entries; fewer are not worth a call of numpy, and many more leave the cache


class ReadTask(NamedTuple):
    file: File
    start: int
    stop: int
    chunk_bytes: int
    opening: bool = False  # the array begins at `start`


@dataclass
class ParsedRange:
    start: int
    end: int
    ended: bool
    columns: Columns
    chunks: Array  # with counts of lines, and with indexes from the start of the range
    damage: Damage
    saw_the_end: bool  # whether the scanner's buffer reached the end of the file


def even_range_bytes(size: int) -> int:
    """Choose a range length that gives all workers equally many, so that none idles at the end."""
    if size < PARALLEL_BYTES:
        return RANGE_BYTES
    workers = worker_count(size)
    rounds = math.ceil(size / (workers * RANGE_BYTES))
    return math.ceil(size / (workers * rounds))


def event_near(file: File, offset: int) -> int:
    """A guess at the start of an event at or after `offset`."""
    origin = max(0, offset - landmarks.LOOK_BACK)
    text = file.read(origin, offset + _GUESS_BYTES)
    return max(offset, origin + landmarks.next_event(text, offset - origin, len(text)))


def read_range(task: ReadTask, mends_keys: bool = False) -> ParsedRange:
    scanner = Scanner(task.file, task.start, task.chunk_bytes, mends_keys=mends_keys)
    builder = ColumnBuilder()
    rows = []
    patches: list[Patch] = []
    entries: list[Any] = []
    texts: list[bytes] = []
    runs: list[tuple[int, range]] = []
    events = 0
    for chunk in scanner.chunks(task.stop, opening=task.opening):
        all_objects = set(map(type, chunk.entries)) <= {dict}
        counts = events, chunk.count, len(patches), len(chunk.patches)
        rows.append((chunk.start, chunk.end, *counts, chunk.lines, all_objects, 0, 0))
        patches += [p if p.event < 0 else p.moved(0, p.event + events) for p in chunk.patches]
        runs += [(events + index, numbers) for index, numbers in chunk.runs]
        events += chunk.count
        entries += chunk.entries
        texts += chunk.valid_texts
        if len(entries) >= _BATCH or scanner.has_reached(task.stop):
            if not mends_keys and any_has_repeated_keys(texts, entries):
                return read_range(task, mends_keys=True)  # rare enough to begin again
            builder.add(entries, texts)
            entries, texts, chunk.entries = [], [], []  # freed while they are still in the cache

    surveyed_as = np.full(events, -1)
    for index, numbers in runs:
        surveyed_as[index : index + len(numbers)] = np.arange(numbers.start, numbers.stop)
    parts = [(builder.finish(), np.flatnonzero(surveyed_as < 0))]
    if runs:
        indexes = np.flatnonzero(surveyed_as >= 0)
        parts.append((scanner.templates.columns(surveyed_as[indexes]), indexes))
    scanner.templates.catalogue.hand_on()
    chunks, columns = np.array(rows, CHUNK), in_file_order(parts)
    damage, end = Damage.of(patches), scanner.buffer.position
    saw_the_end = scanner.buffer.holds_the_end
    return ParsedRange(task.start, end, scanner.ended, columns, chunks, damage, saw_the_end)


def read_guessed_range(task: ReadTask) -> ParsedRange | None:
    """Parse a range whose start is a guess. Return None on an error, as the guess may be wrong."""
    try:
        return read_range(task)
    except TracemendError:
        return None
