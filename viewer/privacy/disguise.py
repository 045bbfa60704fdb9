"""What redacting and anonymising have in common: each way that a trace's text can get out."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

from viewer.model.memory import Frame
from viewer.model.trace import Id, Process, Series, Trace, Track

ROW_ENDING = re.compile(r"(?: \((?:was tid -?\d+|overlap \d+)\))+$")


class Disguise(ABC):
    """It is the same for all files of a run, and goes to the workers that save them."""

    caveat: ClassVar[str]

    def __getstate__(self) -> dict[str, object]:
        """Without the caches."""
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    @abstractmethod
    def name(self, text: str) -> str:
        """An event's name or category."""

    @abstractmethod
    def row_name(self, text: str) -> str:
        """A process's or thread's name or label."""

    @abstractmethod
    def row_id(self, id: Id) -> Id: ...

    @abstractmethod
    def cell(self, text: str) -> str:
        """Text that was made from names, and perhaps shortened."""

    @abstractmethod
    def note(self, text: str) -> str:
        """The user's own words."""

    @abstractmethod
    def file_name(self, name: str) -> str: ...

    @abstractmethod
    def header(self, envelope: bytes) -> bytes:
        """A trace's top-level keys, which must not hold the repair record."""

    @abstractmethod
    def __call__(self, text: bytes, count: int) -> bytes:
        """Events, each followed by a comma."""

    @abstractmethod
    def snapshot(self, parts: dict[str, Any]) -> dict[str, Any]:
        """It may change what it is given, which must not hold the repair record."""

    @abstractmethod
    def frame(self, frame: Frame) -> Frame:
        """Of a snapshot's stack."""

    def log(self, lines: tuple[str, ...]) -> tuple[str, ...]:
        return ()

    def names_in(self, trace: Trace) -> Trace:
        """The trace as the receiver has it, for drawing and for tables."""
        strings = list(map(self.name, trace.strings))
        if trace.memory:
            memory = replace(trace.memory, frames=list(map(self.frame, trace.memory.frames)))
            lines = {
                str(old): str(new)
                for old, new in zip(trace.memory.frames, memory.frames, strict=True)
            }
            strings = [lines.get(old, new) for old, new in zip(trace.strings, strings, strict=True)]
            return trace.replace(strings=strings, memory=memory)
        tracks = [
            Track.parsed(
                self.row_id(t.pid), self.row_id(t.tid), self.row_name(t.name), t.sort_index
            )
            for t in trace.tracks
        ]
        processes = {
            self.row_id(pid): Process.parsed(
                self.row_name(p.name), self.row_name(p.label), p.sort_index
            )
            for pid, p in trace.processes.items()
        }
        series = tuple(
            own._replace(
                pid=self.row_id(own.pid),
                name=self._series_name(trace, own),
                memory_of=own.memory_of and self.row_name(own.memory_of),
            )
            for own in trace.series
        )
        return trace.replace(
            strings=strings,
            tracks=tracks,
            processes=processes,
            series=series,
            log=self.log(trace.log),
        )

    def _series_name(self, trace: Trace, series: Series) -> str:
        if series.memory_of:
            return series.name
        counter = trace.name_of(series.events[0])
        is_named_by_key = series.name.endswith(f" · {series.key}") or not counter
        parts = self.name(counter), self.name(series.key) if is_named_by_key else ""
        return " · ".join(filter(None, parts))


def with_row_ending(name: str, disguised: Callable[[str], str]) -> str:
    """A row that a repair added is known by the title of the one that it came from."""
    found = ROW_ENDING.search(name)
    return disguised(name[: found.start()]) + found[0] if found else disguised(name)
