"""Reads stretches of a compressed trace while the rest is still being unpacked."""

from collections.abc import Iterator
from itertools import tee

from viewer.base.workers import Workers
from viewer.model.source import File
from viewer.reading.chrome import landmarks
from viewer.reading.chrome.scanner import CHUNK_BYTES
from viewer.reading.chrome.stretch import (
    STRETCH_BYTES,
    ReadTask,
    Stretch,
    event_near,
    read_guessed_stretch,
)

_LEAD = 1 << 20  # past a stretch's end: more than the scanner holds, unless events are huge
_SIGN_WITHIN = 1 << 16


class HeadStart:
    """Its stretches are guesses, like any read ahead: one counts if the walk arrives there."""

    def __init__(
        self, workers: Workers, expected_size: int, stretch_bytes: int = STRETCH_BYTES
    ) -> None:
        self._workers, self._expected_size = workers, expected_size
        self._stretch_bytes = stretch_bytes
        self._found: dict[tuple[str, int, int], Stretch] = {}

    def watch(self, growing: Iterator[File]) -> None:
        if self._expected_size < self._stretch_bytes:
            return
        tasks, asked = tee(self._tasks(growing))
        results = self._workers.map(read_guessed_stretch, tasks, self._expected_size)
        for result, task in zip(results, asked, strict=True):
            if result and not result.saw_the_end:
                self._found[task.file.path, task.start, task.stop] = result

    def _tasks(self, growing: Iterator[File]) -> Iterator[ReadTask]:
        start, offset = None, self._stretch_bytes
        for file in growing:
            while file.size >= offset + _LEAD:
                if start is None and not landmarks.EVENT_ARRAY.search(file.read(0, _SIGN_WITHIN)):
                    return  # a snapshot, or text that must be decoded first
                stop = event_near(file, offset)
                if start is not None and start < stop:
                    yield ReadTask(file, start, stop, CHUNK_BYTES)
                start, offset = stop, offset + self._stretch_bytes

    def take(self, task: ReadTask) -> Stretch | None:
        return (
            None if task.opening else self._found.pop((task.file.path, task.start, task.stop), None)
        )
