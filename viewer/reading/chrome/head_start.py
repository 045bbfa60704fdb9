"""Parses byte ranges of a compressed trace while the rest is still being unpacked."""

from collections.abc import Iterator
from itertools import tee

from viewer.base.workers import Workers
from viewer.model.source import File
from viewer.reading.chrome import byte_range, landmarks
from viewer.reading.chrome.byte_range import RANGE_BYTES, ParsedRange, ReadTask, event_near
from viewer.reading.chrome.scanner import CHUNK_BYTES

_LEAD = 1 << 20  # bytes past a range's end: more than the scanner holds, unless events are huge
_SAMPLE_BYTES = 1 << 16


class HeadStart:
    """Byte ranges parsed early. One is used only if the previous range ends at its start."""

    def __init__(
        self, workers: Workers, expected_size: int, range_bytes: int = RANGE_BYTES // 2
    ) -> None:
        """The ranges are short, since the size is a guess and they cannot be shared out evenly."""
        self._workers, self._expected_size = workers, expected_size
        self.range_bytes = range_bytes
        self._found: dict[tuple[str, int, int, bool], tuple[int, ParsedRange]] = {}

    def watch(self, growing: Iterator[File]) -> None:
        tasks, asked = tee(self._tasks(growing))
        results = self._workers.map(byte_range.read_guessed_range, tasks, self._expected_size)
        for result, task in zip(results, asked, strict=True):
            if result:
                self._found[_key_of(task)] = task.file.size, result

    def _tasks(self, growing: Iterator[File]) -> Iterator[ReadTask]:
        offset = self.range_bytes
        file = next((file for file in growing if file.size >= offset + _LEAD), None)
        array = file and landmarks.EVENT_ARRAY.search(file.read(0, _SAMPLE_BYTES))
        if not file or not array:
            return  # a small file, a snapshot, or text that must be decoded first
        start = array.end()
        while start < file.size:
            while file.size < offset + _LEAD and (grown := next(growing, None)):
                file = grown
            stop = event_near(file, offset) if offset < file.size else file.size
            if start < stop:
                yield ReadTask(file, start, stop, CHUNK_BYTES, opening=start == array.end())
            start, offset = max(start, stop), offset + self.range_bytes

    def take(self, task: ReadTask) -> ParsedRange | None:
        """Return the task's result, unless that ran into the end of a file that has since grown."""
        size, result = self._found.pop(_key_of(task), (0, None))
        return result if result and (size == task.file.size or not result.saw_the_end) else None


def _key_of(task: ReadTask) -> tuple[str, int, int, bool]:
    return task.file.path, task.start, task.stop, task.opening
