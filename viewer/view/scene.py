"""A trace made ready for drawing. It is built in the background, and never changes afterwards."""

import re
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from viewer.analysis.device_time import device_name
from viewer.analysis.lanes import Band, Lanes
from viewer.analysis.launch_graph import LaunchGraph
from viewer.analysis.steps import steps_of
from viewer.base.arrays import Array, EventIds, Times, union
from viewer.model.categories import Role, is_device, is_host, is_work
from viewer.model.memory import DeviceMemory
from viewer.model.trace import Id, Series, Trace, titled

_BAND_NAMES = {
    Band.ANNOTATIONS: "annotations",
    Band.PYTHON: "Python",
    Band.SYNC: "syncs",
    Band.ASYNC: "async",
    Band.INSTANTS: "instants",
}
_ACTIVITY_BINS = 4096
SHADES = 8  # how many colours each kind of event has


class Curve(NamedTuple):
    name: str
    times: Times
    values: Array
    events: EventIds | None = None


@dataclass(frozen=True, eq=False)
class RowSpec:
    """One of `stack`, `curves` and `memory` says what the row shows."""

    title: str
    detail: str = ""
    on_device: bool = False
    lane_group: int | None = None
    curves: tuple[Curve, ...] = ()  # back to front
    in_bytes: bool = False
    memory: DeviceMemory | None = None


@dataclass(eq=False)
class SectionSpec:
    title: str
    order: tuple[int, float]  # hosts, then devices, then the profiler's own rows
    rows: list[RowSpec] = field(default_factory=list)

    @property
    def is_device(self) -> bool:
        return self.order[0] == 1


class Scene:
    def __init__(self, trace: Trace, extent: tuple[int, int]) -> None:
        self.trace = trace
        self.start, self.end = extent[0], max(extent[1], extent[0] + 1000)
        self.lanes = Lanes(trace)
        self.launches = LaunchGraph(self.lanes)
        self.steps = steps_of(trace)
        # By name, so that an op has the same colour in every trace.
        hashes = [zlib.crc32(text.rstrip("0123456789").encode()) for text in trace.strings]
        self.shade = (np.array(hashes) % SHADES).astype(np.uint8)
        self.sections = self._sections()
        self.activity = self._activity()

    def _sections(self) -> list[SectionSpec]:
        trace = self.trace
        roles: dict[Id, set[int]] = {}
        for lane_group in self.lanes.lane_groups:
            found = np.flatnonzero(np.bincount(trace.role[lane_group.all.events])).tolist()
            roles.setdefault(trace.tracks[lane_group.track].pid, set()).update(found)
        sections: dict[object, SectionSpec] = {}

        def section_of(pid: Id) -> SectionSpec:
            kind, title = self._title(pid, roles.get(pid, set()))
            order = kind, trace.processes[pid].sort_index
            return sections.setdefault(title if kind == 2 else pid, SectionSpec(title, order))

        def place(index: int) -> tuple[object, ...]:
            lane_group = self.lanes.lane_groups[index]
            track = trace.tracks[lane_group.track]
            number = track.tid if isinstance(track.tid, int) else 0
            return (
                track.tid != track.pid,
                track.sort_index,
                abs(number),
                lane_group.track,
                lane_group.band,
            )

        for index in sorted(range(len(self.lanes.lane_groups)), key=place):
            lane_group = self.lanes.lane_groups[index]
            track = trace.tracks[lane_group.track]
            if roles[track.pid] == {Role.PROFILER} and not len(
                lane_group.between(self.start, self.end)
            ):
                continue  # such as "Record Window End", which lies past the last event
            section = section_of(track.pid)
            title, detail = (
                track.title,
                "" if trace.memory else _BAND_NAMES.get(lane_group.band, ""),
            )
            if section.order[0] == 2:
                first = trace.name_of(lane_group.all.events[0])
                title, detail = (
                    first
                    if lane_group.band == Band.INSTANTS
                    else _PROFILER_ROWS.get(track.pid, title),
                    "",
                )
            elif section.is_device and not track.name.strip() and isinstance(track.tid, int):
                title = f"stream {track.tid}" if track.tid >= 0 else "no stream"
            on_device = bool(is_device(trace.role[lane_group.all.events[0]]))
            section.rows.append(RowSpec(title, detail, on_device, lane_group=index))

        for device in trace.memory.devices if trace.memory else ():
            if device.active:
                curves = (
                    Curve("reserved", device.times, device.reserved),
                    Curve("allocated", device.times, device.allocated),
                )
                section_of(device.index).rows.append(
                    RowSpec("Memory", curves=curves, in_bytes=True, memory=device)
                )
        memory: dict[str, list[Curve]] = {}
        for series in trace.series:
            if curve := self._curve(series):
                if series.memory_of:
                    memory.setdefault(series.memory_of, []).insert(0, curve)
                else:
                    section_of(series.pid).rows.append(RowSpec(series.name, curves=(curve,)))
        for owner, both in memory.items():
            home = next(
                (g for g in sections.values() if re.match(rf"{re.escape(owner)}\b", g.title)), None
            )
            home = home or sections.setdefault(owner, SectionSpec(owner, (1, np.inf)))
            home.rows.append(RowSpec("memory", curves=tuple(both), in_bytes=True))
        return sorted(sections.values(), key=lambda section: section.order)

    def _title(self, pid: Id, roles: set[int]) -> tuple[int, str]:
        process, present = self.trace.processes[pid], np.array(list(roles), np.uint8)
        if roles == {Role.PROFILER}:
            return 2, "Profiler"
        if self.trace.memory or (
            not is_host(present).any() and (process.device or is_device(present).any())
        ):
            return 1, device_name(self.trace, pid)
        name = process.name or titled("process", pid)
        if process.rank:
            return 0, f"{process.rank} · CPU · {name.partition(': ')[2]}"
        if name == "/host:CPU":
            return 0, "CPU"
        return 0, f"CPU · {name}" if process.label == "CPU" or is_host(present).any() else name

    def _curve(self, series: Series) -> Curve | None:
        order = np.flatnonzero(self.trace.is_timed()[series.events])
        order = order[np.argsort(self.trace.ts[series.events[order]], kind="stable")]
        events = series.events[order]
        return (
            Curve(series.name, self.trace.ts[events], series.values[order], events)
            if len(events)
            else None
        )

    def _activity(self) -> Array:
        """For the overview, from 0 to 1: how busy the devices are, or how much memory is in use."""
        trace = self.trace
        edges = self.start + np.linspace(0, self.end - self.start, _ACTIVITY_BINS + 1).astype(
            np.int64
        )
        if trace.memory:
            used = np.zeros(_ACTIVITY_BINS)
            for device in trace.memory.devices:
                used += highest(device.times, device.allocated, edges)
            return used / max(used.max(), 1)
        events = np.flatnonzero(trace.is_slice() & is_work(trace.role))
        if not len(events):
            events = np.flatnonzero(trace.is_slice() & (trace.role <= Role.OP))
        starts, ends = union(trace.ts[events], trace.end(events))
        if not len(starts):
            return np.zeros(_ACTIVITY_BINS)
        so_far = np.cumsum(np.column_stack([starts * 0, ends - starts]).ravel())
        busy = np.interp(
            edges - self.start, np.column_stack([starts, ends]).ravel() - self.start, so_far
        )
        share: Array = np.diff(busy) / np.diff(edges).clip(min=1)
        return share


_PROFILER_ROWS: dict[Id, str] = {-1: "overhead", "Spans": "recording"}


def highest(times: Times, values: Array, edges: Times) -> Array:
    """The top of a step curve between each pair of edges; 0 before its first step."""
    at = times.searchsorted(edges, "right") - 1
    first = max(int(at[0]), 0)
    steps = values[first : max(int(at[-1]), 0) + 1]
    index = at.clip(min=0) - first
    top = np.maximum(np.maximum.reduceat(steps, index[:-1]), steps[index[1:]])
    result: Array = np.where(at[1:] >= 0, top, 0)
    return result
