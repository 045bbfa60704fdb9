"""A worker's share of reading: one stretch of the event array, into columns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from viewer.base.arrays import Array
from viewer.base.errors import TracemendError
from viewer.model.damage import Damage, Patch
from viewer.model.source import CHUNK, File
from viewer.reading.chrome.columns import ColumnBuilder, Columns
from viewer.reading.chrome.entries import reads_alike
from viewer.reading.chrome.repeated_keys import any_has_repeated_keys
from viewer.reading.chrome.scanner import Scanner

STRETCH_BYTES = 8 << 20
_GUESS_WITHIN = 1 << 16


class ReadTask(NamedTuple):
    file: File
    start: int
    stop: int
    chunk_bytes: int
    opening: bool = False  # the array begins at `start`


@dataclass
class Stretch:
    start: int
    end: int
    ended: bool
    columns: Columns
    chunks: Array  # with counts of lines, and with indexes from the start of the stretch
    damage: Damage
    saw_the_end: bool  # of the file


def event_near(file: File, offset: int) -> int:
    """A guess at the start of an event at or after `offset`."""
    scanner = Scanner(file, offset)
    scanner.skip_to_event(_GUESS_WITHIN)
    return scanner.position


def read_stretch(task: ReadTask, mends_keys: bool = False) -> Stretch:
    scanner = Scanner(task.file, task.start, task.chunk_bytes, mends_keys=mends_keys)
    builder = ColumnBuilder()
    rows = []
    patches: list[Patch] = []
    events = 0
    for chunk in scanner.chunks(task.stop, opening=task.opening):
        if not (mends_keys or chunk.typed or chunk.parse()):
            return read_stretch(task, mends_keys=True)
        all_objects, known_keys = builder.add(chunk)
        if chunk.typed:
            is_sound = reads_alike(chunk.valid_texts[0], known_keys)
        else:
            is_sound = mends_keys or not any_has_repeated_keys(chunk.valid_texts, chunk.entries)
        if not is_sound:
            return read_stretch(task, mends_keys=True)  # rare enough to begin again
        counts = events, chunk.count, len(patches), len(chunk.patches)
        rows.append((chunk.start, chunk.end, *counts, chunk.lines, all_objects, 0, 0))
        patches += [p if p.event < 0 else p.moved(0, p.event + events) for p in chunk.patches]
        events += chunk.count
        chunk.entries, chunk.typed = [], None  # freed while they are still in the cache
    chunks, columns = np.array(rows, CHUNK), builder.finish()
    damage, saw_the_end = Damage.of(patches), scanner.holds_the_end()
    return Stretch(
        task.start, scanner.position, scanner.ended, columns, chunks, damage, saw_the_end
    )


def read_guessed_stretch(task: ReadTask) -> Stretch | None:
    """The start is a guess, so a refusal means nothing until the guess is confirmed."""
    try:
        return read_stretch(task)
    except TracemendError:
        return None
