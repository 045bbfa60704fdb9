"""Loads a snapshot as plain values, from a pickle or from JSON."""

import codecs
import re
from typing import Any

import orjson

from viewer.base import jsontext
from viewer.base.errors import TracemendError
from viewer.model.source import File
from viewer.reading.containers import is_pickle
from viewer.reading.snapshot import pickles

_KEY = re.compile(rb'"(?:segments|device_traces|segment_type)"\s*:')
_OF_A_TRACE = re.compile(rb'"(?:traceEvents|schemaVersion|ph)"\s*:')


def is_json_snapshot(start: bytes) -> bool:
    is_json = start.removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"{", b"["))
    return is_json and bool(_KEY.search(start)) and not _OF_A_TRACE.search(start)


def load(file: File) -> tuple[Any, int]:
    """The first snapshot in the file, and where it ends."""
    if is_pickle(file.read(0, 2)):
        return pickles.load(file)
    text = file.read(0, file.size).removeprefix(codecs.BOM_UTF8)
    try:
        return orjson.loads(text), file.size
    except orjson.JSONDecodeError as error:
        if length := jsontext.valid_length(text):
            return orjson.loads(text[:length]), file.size - len(text) + length
        why = f"It is a snapshot as JSON, but is cut off or damaged at line {error.lineno:,}."
        raise TracemendError(why) from None


def host_history(snapshot: dict[str, Any]) -> list[list[Any]]:
    """Its one list of entries, or its several."""
    written = snapshot.get("host_traces") or []
    if type(written) is not list:
        raise TypeError
    return written if written and type(written[0]) is list else [written]
