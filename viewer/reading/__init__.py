"""Reads a file into the model.

Each worker imports this package on its way to the one module that it needs. So the functions
here import what they use themselves.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from viewer.base import jsontext
from viewer.base.workers import PARALLEL_BYTES, Workers
from viewer.model.source import Content
from viewer.model.trace import Trace

if TYPE_CHECKING:
    from viewer.reading.packed import Packed

MAX_TEXT = 32 * 10**9

# From these sizes, starting workers again costs little beside the reading.
_LARGE_TRACE, _LARGE_SNAPSHOT = 200 << 20, 20 << 20
_OF_A_SNAPSHOT = re.compile(rb"segments|device_traces|segment_type")


def begins_like_a_trace(source: "Path | Packed") -> bool:
    """Tell from its first bytes whether a file is a trace or a snapshot."""
    from viewer.reading import archives, importers
    from viewer.reading.chrome.landmarks import OF_A_TRACE
    from viewer.reading.containers import SAMPLE, is_json_snapshot, is_pickle

    start = archives.peek(source, SAMPLE)
    if importer := importers.by_content(start):
        return importer.sign in start
    if is_pickle(start):
        return bool(_OF_A_SNAPSHOT.search(start))
    if is_json_snapshot(start):
        return True
    is_prose = isinstance(source, Path) and source.suffix in (".py", ".md", ".ipynb")
    is_text = not is_prose and not archives.is_archive(source)
    return is_text and bool(OF_A_TRACE.search(start.replace(b"\0", b"")))  # also in UTF-16


def read(
    source: "Path | Packed", workers: Workers, max_text: int = MAX_TEXT
) -> tuple[Content, Trace]:
    """Read a trace or a snapshot, told apart by content."""
    from viewer.reading.chrome.assemble import read_trace
    from viewer.reading.chrome.byte_range import even_range_bytes
    from viewer.reading.chrome.head_start import HeadStart
    from viewer.reading.containers import SAMPLE, decode, is_json_snapshot, is_pickle, unpacked_size

    jsontext.allow_deep_nesting()
    expected_size = unpacked_size(source)
    head_start = HeadStart(workers, expected_size)
    watch = head_start.watch if expected_size >= PARALLEL_BYTES else None
    with workers.progress_range(0, 0.9):
        content = decode(source, workers, max_text, watch)
    try:
        with workers.progress_range(0.9 if content.scratch else 0, 1):
            start = content.plain.read(0, SAMPLE)
            if is_pickle(start) or is_json_snapshot(start):
                from viewer.reading.snapshot.assemble import read_snapshot

                workers.progress("Reading the snapshot", 0.1)
                trace = workers.run_in_process(read_snapshot, content.plain)
            elif content.scratch:
                range_bytes = head_start.range_bytes
                trace = read_trace(content, workers, range_bytes=range_bytes, head_start=head_start)
            else:
                range_bytes = even_range_bytes(content.plain.size)
                trace = read_trace(content, workers, range_bytes=range_bytes)
        if content.plain.size >= (_LARGE_SNAPSHOT if trace.memory else _LARGE_TRACE):
            workers.dismiss()  # memory is at its peak in the checks that follow
        return content, trace
    except BaseException:
        content.close()
        raise
