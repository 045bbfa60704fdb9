"""A trace as columns, one row for each entry of its event array."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, Final, NamedTuple, TypedDict, Unpack

import numpy as np

from viewer.base.arrays import Array, Codes, EventIds, Mask, Times, no_events
from viewer.base.intervals import Intervals, union
from viewer.model.categories import Phase, Role, has_role, is_device, is_host, is_work
from viewer.model.edits import EditFields, Edits, EstimateTag
from viewer.model.memory import Memory
from viewer.model.producers.keys import CLOCK_KEY, HOST_KEY
from viewer.model.producers.roles import DEVICE_LABEL, SUMMARY_PROCESSES
from viewer.model.producers.rows import DEVICE_KINDS
from viewer.model.rank import RankId, split_rank
from viewer.model.source import Source, args_in

Id = int | float | str | None

NO_TIME: Final = -(1 << 63)
# Times saturate here, so that a start plus a duration still fits 64 bits.
MAX_TIME: Final = (1 << 62) - 1
EXACT_BELOW: Final = 1 << 43  # microseconds; from here a double cannot tell nanoseconds apart
RECORD_KEY: Final = "tracemend"
DAY: Final = 86_400 * 10**9
BASE_STEP: Final = 7_889_238 * 10**9  # Kineto rounds its time base down to a quarter of a year
_MAX_NAMES_COMPARED = 6  # comparing a column with this many takes as long as one look-up in it
_CACHED_ROWS = 1 << 15  # so many fit the processor's cache
_SPARE_ROW = re.compile(r"(.*) \(overlap \d+\)", re.S)


def titled(kind: str, id: Id) -> str:
    """Make a title for a thread or process that has no name."""
    return kind if id in (None, "") else id if isinstance(id, str) else f"{kind} {id}"


class Track(NamedTuple):
    """A row of the file: one thread or stream."""

    pid: Id
    tid: Id
    name: str = ""
    sort_index: float = 0
    split_from: str | None = None  # on a row that a repair added, the title of the original

    @classmethod
    def parsed(cls, pid: Id, tid: Id, name: str, sort_index: float) -> "Track":
        spare = _SPARE_ROW.fullmatch(name)
        return cls(pid, tid, name, sort_index, spare[1] if spare else None)

    @property
    def title(self) -> str:
        return self.name.strip() or titled("thread", self.tid)

    @property
    def stream_title(self) -> str:
        """The title to use when the row belongs to a device."""
        if self.name.strip() or not isinstance(self.tid, int):
            return self.title
        return f"stream {self.tid}" if self.tid >= 0 else "no stream"

    def spare_row(self, tid: int, number: int) -> "Track":
        """An extra row for slices that cross others on this one."""
        return Track.parsed(self.pid, tid, f"{self.title} (overlap {number})", self.sort_index)


class Process(NamedTuple):
    """A process or device. Its name and label are parsed once, so the result survives renaming."""

    name: str = ""
    label: str = ""
    sort_index: float = 0
    device: str | None = None  # such as "GPU 0", if the file says that this is an accelerator
    is_summary: bool = False  # whether its rows only repeat a device's work
    rank: RankId | None = None  # in a trace merged from several

    @classmethod
    def parsed(cls, name: str, label: str, sort_index: float = 0) -> "Process":
        rank, own_name = split_rank(name)
        found = DEVICE_LABEL.fullmatch(label.strip()) or DEVICE_LABEL.fullmatch(own_name)
        device = " ".join(filter(None, found.groups())) if found else None
        return cls(name, label, sort_index, device, own_name in SUMMARY_PROCESSES, rank)


class Flaw(IntEnum):
    """Why an entry that is valid JSON is not a valid event."""

    NOT_AN_OBJECT = 0
    EMPTY = 1
    NO_PHASE = 2
    NO_TIMESTAMP = 3
    NO_DURATION = 4
    NO_COUNTER_VALUE = 5
    # From here on, the event can be used.
    QUOTED_NUMBER = 6
    COUNTER_VALUE = 7


class Series(NamedTuple):
    """The samples of one counter. Their times are those of `events`."""

    pid: Id
    name: str
    events: EventIds
    values: Array
    memory_of: str | None = None  # the device, where the values are bytes
    key: str = ""  # the key of a counter's value in `args`


COLUMN_TYPES: Final = {
    "phase": np.uint8,
    "role": np.uint8,
    "name": np.int32,
    "category": np.int32,
    "track": np.int32,
    "ts": np.int64,
    "dur": np.int64,
    "link_id": np.int64,
    "id_kind": np.uint8,
}


# A slice that has a `bind_id`, and whether an arrow ends on it and starts from it.
BINDING = np.dtype([("event", np.int64), ("id", np.int64), ("ends", bool), ("starts", bool)])


class _Values(TypedDict, total=False):
    """The columns that a repair may change, each with one value or one for each event."""

    phase: Array | int
    track: Array | int
    ts: Array | int
    dur: Array | int


class _Fields(TypedDict, total=False):
    track: Array
    strings: list[str]
    tracks: list[Track]
    processes: Mapping[Id, Process]
    base: int
    log: tuple[str, ...]
    series: tuple[Series, ...]
    flaws: Array
    pairs: Array
    excluded: EventIds
    source: Source
    memory: Memory


@dataclass(frozen=True, eq=False)
class Trace:
    """An immutable trace. A repair makes a new one that shares the unchanged columns."""

    phase: Codes
    role: Codes
    name: Array  # indexes `strings`
    category: Array  # indexes `strings`
    track: Array  # indexes `tracks`
    ts: Times  # nanoseconds after `base`
    dur: Times  # nanoseconds; a begin event has the time until its end event
    link_id: Array
    id_kind: Codes
    strings: list[str]
    tracks: list[Track]
    processes: Mapping[Id, Process]
    base: int = 0
    series: tuple[Series, ...] = ()
    pairs: Array = field(default_factory=lambda: np.empty((0, 2), np.int64))  # begin, end
    flaws: Array = field(default_factory=lambda: np.empty((0, 2), np.int64))  # event, Flaw
    # Flow ends with no `bp`, which belong to the next slice rather than the one around them.
    bound_to_next: EventIds = field(default_factory=no_events)
    bindings: Array = field(default_factory=lambda: np.empty(0, BINDING))
    log: tuple[str, ...] = ()  # the profiler's own errors and warnings
    # Events with a known defect that was left in. Later checks skip them.
    excluded: EventIds = field(default_factory=no_events)
    edits: Edits = field(default_factory=Edits)
    source: Source | None = None  # None in a snapshot
    memory: Memory | None = None  # None in a trace

    def __len__(self) -> int:
        return len(self.ts)

    @property
    def json_source(self) -> Source:
        assert self.source, "a snapshot has no text"
        return self.source

    def valid_indexes(self, mask: Mask) -> EventIds:
        """The indexes of the events in `mask`, less the excluded ones."""
        if len(self.excluded):
            mask = mask.copy()
            mask[self.excluded] = False
        return np.flatnonzero(mask)

    @property
    def has_events(self) -> bool:
        return bool((self.phase < Phase.UNUSABLE).any())

    def is_slice(self) -> Mask:
        return self.phase <= Phase.BEGIN

    def is_host_slice(self) -> Mask:
        """Mark the CPU's slices, including slices of unknown kind."""
        return self.is_slice() & (is_host(self.role) | has_role(self.role, Role.UNKNOWN))

    def is_flow(self) -> Mask:
        return (self.phase >= Phase.FLOW_START) & (self.phase <= Phase.FLOW_END)

    def is_timed(self) -> Mask:
        return self.phase < Phase.METADATA

    def end(self, events: EventIds) -> Times:
        ends: Times = np.maximum(self.dur.take(events), 0)
        ends += self.ts.take(events)
        return ends

    def time_of(self, events: EventIds) -> Intervals:
        """Return the intervals in which any of the events runs."""
        return union(self.ts[events], self.end(events))

    def slices_named(self, test: Callable[[str], object]) -> EventIds:
        """Return the slices, other than a device's, whose name passes the test."""
        events = self.valid_indexes(self.named(test))
        return events[(self.phase[events] <= Phase.BEGIN) & ~is_device(self.role[events])]

    def name_of(self, event: int) -> str:
        return self.strings[int(self.name[event])]

    def row_title(self, event: int) -> str:
        track = self.track_of(event)
        return track.stream_title if is_device(self.role[event]) else track.title

    def track_of(self, event: int) -> Track:
        return self.tracks[int(self.track[event])]

    def args_of(self, event: int) -> dict[str, Any]:
        return args_in(self.source.text(event)) if self.source else {}

    def named(self, test: Callable[[str], object], events: EventIds | None = None) -> Mask:
        """Mark the events (default: all) whose name passes the test. Each name is tested once."""
        names = self.name if events is None else self.name[events]
        passes = np.zeros(len(self.strings), bool)
        used = range(len(passes)) if events is None else np.flatnonzero(np.bincount(names)).tolist()
        passes[used] = [bool(test(self.strings[name])) for name in used]
        passing = np.flatnonzero(passes).tolist()
        if len(passing) > _MAX_NAMES_COMPARED:
            return passes.take(names)
        found = np.zeros(len(names), bool)
        for name in passing:
            found |= names == name
        return found

    def header(self, key: str) -> object:
        return self.source.header.get(key) if self.source else None

    @property
    def record(self) -> dict[str, Any]:
        """The record that an earlier save wrote into the file."""
        written = self.memory.record if self.memory else self.header(RECORD_KEY)
        return written if isinstance(written, dict) else {}

    @property
    def host(self) -> str | None:
        """The host's name, or its stand-in in a redacted copy. A host's traces share a clock."""
        host = self.header(HOST_KEY) or self.record.get(CLOCK_KEY)
        return str(host) if host else None

    @cached_property
    def device_kind(self) -> str:
        """The name for a device that has no label."""
        used = np.flatnonzero(np.bincount(self.category[is_work(self.role)]))
        for category in used.tolist():
            for prefix, kind in DEVICE_KINDS.items():
                if self.strings[category].startswith(prefix):
                    return kind
        return "GPU"

    @cached_property
    def process_of_track(self) -> Array:
        """A small number for each track's pid."""
        numbers: dict[Id, int] = {}
        return np.array([numbers.setdefault(t.pid, len(numbers)) for t in self.tracks], np.int32)

    @cached_property
    def thread_of_track(self) -> Array:
        """Each track's own index, or that of the original for a row that a repair added."""
        by_title = {(t.pid, t.title): index for index, t in reversed(list(enumerate(self.tracks)))}
        homes = [
            index if t.split_from is None else by_title.get((t.pid, t.split_from), index)
            for index, t in enumerate(self.tracks)
        ]
        return np.array(homes, np.int32)

    def process_of(self, events: EventIds) -> Array:
        return self.process_of_track[self.track[events]]

    def thread_of(self, events: EventIds) -> Array:
        return self.thread_of_track[self.track[events]]

    def extent(self, without: Array | None = None) -> tuple[int, int]:
        """Return the first start and last end, ignoring the profiler's often distant markers."""
        mask = self.is_timed()
        mask[self.pairs[:, 1]] = False  # their begin events stand for them
        mask[self.excluded] = False
        if without is not None:
            mask[without] = False
        real = mask & ~((self.role == Role.PROFILER) & (self.phase == Phase.INSTANT))
        if real.any():
            mask = real
        elif not mask.any():
            return 0, 0
        first, last = MAX_TIME, -MAX_TIME
        for at in range(0, len(self), _CACHED_ROWS):
            rows = slice(at, at + _CACHED_ROWS)
            starts, ends = self.ts[rows], self.ts[rows] + np.maximum(self.dur[rows], 0)
            if not mask[rows].all():
                starts, ends = starts[mask[rows]], ends[mask[rows]]
            first, last = int(starts.min(initial=first)), int(ends.max(initial=last))
        return first, last

    def replace(self, **fields: Unpack[_Fields]) -> "Trace":
        return dataclasses.replace(self, **fields)

    def with_values(self, events: EventIds, **columns: Unpack[_Values]) -> "Trace":
        """A copy in which `events` have new values in the named columns."""
        if not len(events):
            return self
        changed = {name: getattr(self, name).copy() for name in columns}
        for name, values in columns.items():
            changed[name][events] = values
        return dataclasses.replace(self, **changed)

    def with_ends_following(self) -> "Trace":
        """Bring end events in line with begin events that were moved, shortened or removed."""
        begins, ends = self.pairs.T
        if not len(begins):
            return self
        on_thread = self.phase[begins] == Phase.BEGIN
        return self.with_values(
            ends,
            ts=self.end(begins),
            track=np.where(on_thread, self.track[begins], self.track[ends]),
            phase=np.where(self.phase[begins] == Phase.REMOVED, Phase.REMOVED, self.phase[ends]),
        )

    def without(self, events: EventIds) -> "Trace":
        return self.with_values(events, phase=Phase.REMOVED)

    def with_edits(self, **fields: Unpack[EditFields]) -> "Trace":
        return dataclasses.replace(self, edits=dataclasses.replace(self.edits, **fields))

    def with_guess(self, events: EventIds, tag: str) -> "Trace":
        return self.with_edits(
            estimates=(*self.edits.estimates, EstimateTag(events, tag)),
            guessed=np.union1d(self.edits.guessed, events),
        )

    def excluding(self, events: EventIds) -> "Trace":
        return self.replace(excluded=np.union1d(self.excluded, events)) if len(events) else self
