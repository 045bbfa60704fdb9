"""Saves a snapshot. It is unpickled again for that, so it need not stay in memory meanwhile."""

import heapq
import pickle
from pathlib import Path
from typing import Any, NamedTuple

from viewer.base.errors import TracemendError
from viewer.base.workers import Workers
from viewer.model.memory import Mark
from viewer.model.source import Content, File, Scratch
from viewer.privacy.redact import Redactor
from viewer.privacy.scan import ALLOWED_KEYS, FREE_TEXT_KEYS
from viewer.reading.snapshot import pickles
from viewer.rules.findings import Review
from viewer.writing import output, record
from viewer.writing.options import Sharing
from viewer.writing.trace_file import full_record
from viewer.writing.trim import chosen_time

_PROTOCOL = 4  # the newest that PyTorch's viewer reads
_ANNOTATION_KEYS = ("stage", "name", "device", "time_us")
_FORMAT_VALUES = ("action", "state", "stage", "segment_type")


class _Job(NamedTuple):
    file: File
    scratch: str
    dropped: frozenset[Mark]
    adopted: tuple[tuple[Mark, int], ...]
    time_us: tuple[int, int] | None
    drop_frames: bool
    redactor: Redactor | None
    news: record.Record


def save_snapshot(
    content: Content,
    review: Review,
    sharing: Sharing,
    redactor: Redactor | None,
    target: Path,
    workers: Workers,
) -> None:
    trace, memory = review.repaired, review.repaired.memory
    assert memory
    time_us = None
    if cover := chosen_time(trace, sharing):
        if not memory.has_clock:
            raise TracemendError("This snapshot records no times to trim by.")
        time_us = (trace.base + int(cover[0][0])) // 1000, (trace.base + int(cover[1][-1])) // 1000
    news = record.new_record(review, quoting=not redactor) | {"shared": sharing.described()}
    scratch = Scratch()
    try:
        workers.progress("Saving", 0)
        edits = memory.dropped, memory.adopted, time_us, sharing.drop_python, redactor, news
        changed = workers.apart(_rewrite, _Job(content.plain, scratch.path, *edits))
        pieces = output.copied(
            File.at(scratch.path) if changed else content.plain, 0, workers.progress
        )
        output.write(target, pieces, content.original.ensure_unchanged)
    finally:
        scratch.remove()


def _rewrite(job: _Job) -> bool:
    """Pickle the edited snapshot into the scratch file. False if the input will do as it is."""
    with pickles.without_collection():
        snapshot = pickles.load(job.file)
        parts = snapshot if isinstance(snapshot, dict) else {"segments": snapshot}
        entry = full_record(parts.get(record.KEY), job.news, job.redactor)
        if entry is None and job.file.read(0, 2) == bytes([0x80, _PROTOCOL]):
            return False
        _move_annotations(parts, job)
        if job.time_us:
            _trim(parts, *job.time_us)
        if job.redactor and job.redactor.paths:
            _keep_allowed(parts)
        if entry is not None:
            parts.pop(record.KEY, None)
            parts[record.KEY] = entry
        if job.redactor or job.drop_frames:
            _scrub(snapshot, job)
        try:
            with open(job.scratch, "r+b") as out:
                pickle.dump(snapshot, out, _PROTOCOL)
        except (OSError, RecursionError) as error:
            raise TracemendError(f"The copy cannot be made: {error}.") from None
    return True


def _move_annotations(snapshot: dict[str, Any], job: _Job) -> None:
    if not job.dropped:
        return
    traces = snapshot["device_traces"]
    home = _first_active(snapshot)
    arriving: dict[int, list[Any]] = {}
    for mark, owner in job.adopted:
        if owner >= 0:
            arriving.setdefault(owner, []).append(traces[mark.device][mark.position])
        else:
            values = mark.stage, mark.label, home, mark.time_us or 0
            external = snapshot.setdefault("external_annotations", [])
            external.append(dict(zip(_ANNOTATION_KEYS, values, strict=True)))
    leaving = {(mark.device, mark.position) for mark in job.dropped}
    for device in {mark.device for mark in job.dropped}:
        traces[device] = [e for at, e in enumerate(traces[device]) if (device, at) not in leaving]
    for device, entries in arriving.items():
        traces += [[] for _ in range(device + 1 - len(traces))]
        traces[device] = list(heapq.merge(entries, traces[device], key=_time))


def _first_active(snapshot: dict[str, Any]) -> int:
    histories = enumerate(snapshot["device_traces"])
    return next((d for d, h in histories if any(e.get("action") != "user_defined" for e in h)), 0)


def _time(entry: dict[str, Any]) -> int:
    return int(entry.get("time_us", 0))


def _trim(snapshot: dict[str, Any], first: int, last: int) -> None:
    """Older entries go as a ring buffer drops them. Of later ones, those stay that lead to the
    final segments, since readers work back from there."""
    for history in snapshot.get("device_traces", []):
        later: dict[int, Any] = {}
        made: dict[int, list[int]] = {}
        for at, entry in enumerate(history):
            action, address = entry.get("action", ""), entry.get("addr", 0)
            if _time(entry) <= last or not action.startswith(("alloc", "free", "segment")):
                continue
            later[at] = entry
            if action == "alloc":
                made[address] = [at]
            elif action.startswith("free") and address in made:
                made[address].append(at)
                if action != "free_requested":
                    for passing in made.pop(address):
                        del later[passing]
        history[:] = [e for e in history if first <= _time(e) <= last] + list(later.values())
    if annotations := snapshot.get("external_annotations"):
        annotations[:] = [entry for entry in annotations if first <= _time(entry) <= last]


def _keep_allowed(snapshot: dict[str, Any]) -> None:
    for key in snapshot.keys() - ALLOWED_KEYS:
        del snapshot[key]
    for entry in snapshot.get("external_annotations") or ():
        for key in entry.keys() - set(_ANNOTATION_KEYS):
            del entry[key]


def _scrub(root: Any, job: _Job) -> None:
    """In place, and each shared container once."""
    redactor = job.redactor or Redactor(False, {}, {})
    texts: dict[str, str] = {}
    pending, seen = [root], {id(root)}

    def clean(value: Any) -> Any:
        if type(value) is str:
            return texts.get(value) or texts.setdefault(value, redactor.scrub(value))
        if type(value) is tuple:
            return tuple(map(clean, value))
        if type(value) in (dict, list) and id(value) not in seen:
            seen.add(id(value))
            pending.append(value)
        return value

    while pending:
        container = pending.pop()
        if type(container) is list:
            container[:] = map(clean, container)
            continue
        for key, value in container.items():
            if redactor.paths and key in FREE_TEXT_KEYS:
                container[key] = ""
            elif job.drop_frames and key == "frames" and container.get("action") != "user_defined":
                container[key] = []
            elif type(value) is not int and key not in _FORMAT_VALUES:
                container[key] = clean(value)
