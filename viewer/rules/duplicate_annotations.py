from collections import defaultdict
from dataclasses import replace

import numpy as np

from viewer.base.arrays import Array
from viewer.model.memory import Mark
from viewer.model.trace import Trace
from viewer.rules.findings import Found, Grade, Rule
from viewer.rules.naming import named

_TOLERANCE_US = 5000  # each copy reads the clock itself


def check(trace: Trace) -> Found | None:
    memory = trace.memory
    assert memory
    marks: defaultdict[int, list[Mark]] = defaultdict(list)
    for mark in memory.marks:
        if mark.position >= 0:
            marks[mark.device].append(mark)
    holders = _devices_with_copies(marks)
    if not holders:
        return None
    active = [device.index for device in memory.devices if device.active]
    keepers = [device for device in holders if device in active] if active else holders[:1]
    dropped = [mark for device in holders if device not in keepers for mark in marks[device]]
    shared = [mark for device in keepers[1:] for mark in marks[device]]
    devices = {mark.event: mark.device for mark in dropped + shared}
    events = np.array(list(devices), np.int64)
    removable = np.arange(len(events)) < len({mark.event for mark in dropped})

    def describe(trace: Trace, index: int) -> str:
        what = f"{named(trace, events[index])} on GPU {devices[events[index]]}"
        if removable[index]:
            return f"{what} is a copy; that device is idle."
        return f"{what} is on other active devices too; its owner is unknown."

    def repair(_: Array) -> Trace:
        orphans: list[Mark] = []  # those that survive only on idle devices
        for device in (device for device in holders if device not in keepers):
            kept = {mark for keeper in keepers for mark in _copies(marks[device], marks[keeper])}
            rest = [mark for mark in marks[device] if mark not in kept]
            known = set(_copies(rest, orphans))
            orphans += [mark for mark in rest if mark not in known]
        owner = (active or keepers)[0] if len(active) <= 1 else -1
        adopted = tuple((mark, owner) for mark in orphans)
        home = next(i for i, t in enumerate(trace.tracks) if t.pid == (active or keepers)[0])
        moved = np.array(sorted({mark.event for mark in orphans}), np.int64)
        preview = trace.without(np.setdiff1d(events[removable], moved))
        preview = preview.with_values(moved, track=home)
        return preview.but(memory=replace(memory, dropped=frozenset(dropped), adopted=adopted))

    return Found(events, describe, repair, np.where(removable, Grade.SAFE, Grade.NONE))


def _devices_with_copies(marks: dict[int, list[Mark]]) -> list[int]:
    """The device with the most annotations, and those that mostly repeat it."""
    fullest, *others = sorted(marks, key=lambda device: (-len(marks[device]), device)) or [0]
    copying = [d for d in others if 2 * len(_copies(marks[d], marks[fullest])) > len(marks[d])]
    return [fullest, *copying] if copying else []


def _copies(marks: list[Mark], originals: list[Mark]) -> list[Mark]:
    """The marks that have a twin. They align from the end, as a ring buffer loses its start."""
    twins: defaultdict[tuple[str, str], list[int | None]] = defaultdict(list)
    for original in originals:
        twins[original.label, original.stage].append(original.time_us)
    found = []
    for mark in reversed(marks):
        times = twins[mark.label, mark.stage]
        while times and _apart(mark.time_us, times[-1]) > _TOLERANCE_US:
            times.pop()
        if times and _apart(mark.time_us, times[-1]) >= -_TOLERANCE_US:
            times.pop()
            found.append(mark)
    return found


def _apart(time: int | None, other: int | None) -> int:
    return 0 if time is None or other is None else other - time


RULE = Rule(
    "duplicate-annotations",
    "Annotations copied to every device",
    "error",
    problem="A memory snapshot has the same annotations on several devices, so idle GPUs look "
    "used.",
    cause="PyTorch builds of mid-2024 wrote each record_function label into every device's "
    "history.",
    remedy="Devices with no allocator activity lose their copies. A single active device is the "
    "owner, and gets any that survive only elsewhere. Several active devices all keep theirs, with "
    "a warning, and what survives only elsewhere moves to external_annotations.",
    check=check,
)
