"""Goes through a trace file from end to end, with workers reading ahead."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from viewer.base import jsontext
from viewer.base.workers import Workers
from viewer.model.damage import DamageKind, Patch
from viewer.model.source import Content, File
from viewer.reading.chrome import envelope, stretch
from viewer.reading.chrome.columns import Columns
from viewer.reading.chrome.stretch import ReadTask, Stretch


@dataclass
class EventArray:
    """One document's events, and the text around them."""

    head: envelope.Part
    stretches: list[Stretch] = field(default_factory=list)
    tail: envelope.Part = field(default_factory=lambda: envelope.Part(b"", 0))
    resumed: bool = False  # not a document of its own: events after lost text

    @property
    def base(self) -> int | None:
        header = jsontext.loads(self.head.text + self.tail.text)
        value = header.get("baseTimeNanoseconds") if isinstance(header, dict) else None
        number = jsontext.as_decimal(value)
        return int(number) if number is not None and -(1 << 62) < number < 1 << 62 else None


def walk(
    content: Content,
    workers: Workers,
    take: Callable[[Columns], None],
    chunk_bytes: int,
    stretch_bytes: int,
) -> tuple[list[EventArray], list[Patch]]:
    """The file's event arrays, and any damage after the last. Their columns go to `take`."""
    file = content.plain
    head = envelope.read_head(file, content.start, first=True)
    if head is None:
        raise envelope.refusal(file)
    ahead = _ReadAhead(file, head.end, workers, chunk_bytes, stretch_bytes)
    arrays = [EventArray(head)]
    while True:
        array = arrays[-1]
        for found in ahead.stretches(array.head.end):
            take(found.columns)
            array.stretches.append(found)
        array.tail = envelope.read_tail(file, array.stretches[-1].end, bare=array.head.is_bare)
        end = array.tail.end
        rest = _skip_space(file, end)
        if rest == file.size:
            if file.size - end < 256:
                array.tail.text += file.read(end, file.size)
            return arrays, []
        head = envelope.read_head(file, rest, first=False)
        if head is None:
            return arrays, [Patch(rest, file.size, b"", DamageKind.LOST_TEXT)]
        resumed = any(p.kind is DamageKind.LOST_TEXT and p.end == head.end for p in head.patches)
        if not resumed:
            head.patches.insert(0, Patch(rest, rest, b"", DamageKind.SEVERAL_DOCUMENTS))
        arrays.append(EventArray(head, resumed=resumed))


def _skip_space(file: File, position: int) -> int:
    size = 256
    while text := file.read(position, position + size):
        rest = text.lstrip(jsontext.SPACE)
        position += len(text) - len(rest)
        if rest:
            break
        size = min(size * 4, 1 << 22)
    return position


class _ReadAhead:
    """Stretches read by workers from guessed starts. One counts if the walk arrives there."""

    def __init__(
        self, file: File, first: int, workers: Workers, chunk_bytes: int, stretch_bytes: int
    ) -> None:
        self._file, self._workers, self._chunk_bytes = file, workers, chunk_bytes
        guesses = range(first + stretch_bytes, file.size, stretch_bytes)
        starts = sorted({first, *(stretch.event_near(file, offset) for offset in guesses)})
        tasks = [
            ReadTask(file, start, stop, chunk_bytes, opening=start == first)
            for start, stop in zip(starts, [*starts[1:], file.size], strict=True)
        ]
        results = workers.map(stretch.read_guessed_stretch, tasks, file.size)
        self._pending = zip(tasks, results, strict=True)
        self._next = next(self._pending, None)

    def stretches(self, position: int) -> Iterator[Stretch]:
        """The stretches of the array that opens at `position`."""
        opening = True
        while True:
            self._workers.progress("Reading", position / self._file.size)
            while self._next and self._next[0].stop <= position:
                self._next = next(self._pending, None)
            task, result = self._next or (ReadTask(self._file, -1, self._file.size, 0), None)
            if result is None or (task.start, task.opening) != (position, opening):
                result = stretch.read_stretch(
                    ReadTask(self._file, position, task.stop, self._chunk_bytes, opening)
                )
            yield result
            if result.ended:
                return
            position, opening = result.end, False
