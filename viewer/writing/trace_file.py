"""Streams a trace from its source to a saved copy."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from viewer.base import jsontext
from viewer.base.errors import TracemendError
from viewer.base.jsontext import SPACE
from viewer.base.workers import Workers
from viewer.model import producers
from viewer.model.categories import Phase
from viewer.model.trace import Trace
from viewer.privacy.redact import Redactor
from viewer.rules.findings import CheckResult
from viewer.writing import output, record
from viewer.writing.edit_plan import EditPlan
from viewer.writing.options import ExportOptions
from viewer.writing.splice import Transform, splice
from viewer.writing.trim import trimmed

BASE_KEY = "baseTimeNanoseconds"
EVENTS_KEY = "traceEvents"
NO_EVENTS_LEFT = "No whole event is left of it, so there is nothing to save."


def trace_pieces(
    checked: CheckResult, options: ExportOptions, redactor: Redactor | None, workers: Workers
) -> Iterator[bytes]:
    source = checked.original.json_source
    final = final_trace(checked, options, redactor)
    news = record.new_record(checked, quoting=not (redactor or options.trims))
    news["shared"] = options.described()
    entry = record.extended(source.header.get(record.KEY), news, quoting=not redactor)
    if entry is None and source.is_sound_json:
        return output.copied(source.content.plain, source.content.start, workers.progress)
    if not final.has_events:
        raise TracemendError(NO_EVENTS_LEFT)
    base = final.base + final.edits.rebase if final.edits.rebase else None
    head, tail = envelope_around(source.envelope, base, entry, redactor)
    transforms = [redactor] if redactor else []
    events = event_pieces(EditPlan(checked.original, final), final, transforms, workers)
    return chain([head], without_last_comma(events), [tail])


def final_trace(checked: CheckResult, options: ExportOptions, redactor: Redactor | None) -> Trace:
    trace = trimmed(checked.repaired_index, options)
    if not redactor or not redactor.labels:
        return trace
    tracks = [track._replace(name=redactor.label(track.name)) for track in trace.tracks]
    processes = {pid: p._replace(name=redactor.label(p.name)) for pid, p in trace.processes.items()}
    return renamed(trace.replace(tracks=tracks, processes=processes))


def renamed(trace: Trace) -> Trace:
    """Make the events that name processes and threads say what the trace's tables say."""
    args = dict(trace.edits.args)
    events = np.flatnonzero(trace.phase == Phase.METADATA)
    texts: dict[tuple[int, int], dict[str, bytes | None] | None] = {}
    keys = zip(trace.name[events].tolist(), trace.track[events].tolist(), strict=True)
    for event, key in zip(events.tolist(), keys, strict=True):
        if key not in texts:
            track = trace.tracks[key[1]]
            names = {"process_name": trace.processes[track.pid].name, "thread_name": track.name}
            name = names.get(trace.strings[key[0]])
            texts[key] = {"name": jsontext.dumps(name)} if name else None
        if change := texts[key]:
            args[event] = change
    return trace.with_edits(args=args)


def event_pieces(
    plan: EditPlan,
    final: Trace,
    transforms: Sequence[Transform],
    workers: Workers,
    more: Sequence[bytes] = (),
) -> Iterator[bytes]:
    """All events, each followed by a comma."""
    size, done = final.json_source.content.plain.size, 0
    # Sending text between processes costs more than a few edits do.
    effort = size if transforms or plan.shifts_times else min(size, plan.edited_events * 2000)
    for piece in workers.map(splice, plan.batches(transforms), effort):
        workers.progress("Saving", done / size)
        done += len(piece)
        yield piece
    if added := [*plan.row_names(), *more]:
        text = b"".join(event + b",\n  " for event in added)
        for transform in transforms:
            text = transform(text, len(added))
        yield text


def without_last_comma(pieces: Iterable[bytes]) -> Iterator[bytes]:
    held = b""
    for piece in pieces:
        if b"," in piece:
            yield held
            held = piece
        else:
            held += piece
    body = held.rstrip(SPACE)
    yield body.removesuffix(b",") + held[len(body) :]


def envelope_around(
    envelope: bytes, base: int | None, entry: record.Record | None, redactor: Redactor | None
) -> tuple[bytes, bytes]:
    """The text before and after the events. Keys keep their order and spelling, as HTA needs."""
    if envelope.lstrip().startswith(b"["):
        envelope = b'{"traceEvents": %b}\n' % envelope.strip()
    keys = [member.key for member in jsontext.members(envelope)]
    changes: dict[str, bytes | None] = {record.KEY: None} if entry else {}
    if redactor and redactor.paths:
        changes |= {key: None for key in keys if key not in producers.FORMAT_KEYS}
        changes |= {"traceName": b'"trace.json"'} if "traceName" in keys else {}
    base_in_place = BASE_KEY in keys[: keys.index(EVENTS_KEY)]
    if base is not None:
        changes[BASE_KEY] = b"%d" % base if base_in_place else None
    envelope = jsontext.with_members(envelope, changes)
    if entry:
        envelope = jsontext.with_members(envelope, {record.KEY: jsontext.dumps(entry)})
    if redactor:
        envelope = redactor(envelope)
    events = next(
        member
        for member in jsontext.members(envelope)
        if member.key == EVENTS_KEY and envelope[member.value_start : member.end] == b"[]"
    )
    new_base = b""
    if base is not None and not base_in_place:
        new_base = b'"%b": %d, ' % (BASE_KEY.encode(), base)
    head = envelope[: events.start] + new_base + envelope[events.start : events.end - 1]
    return head, envelope[events.end - 1 :]
