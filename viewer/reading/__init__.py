"""From a file's bytes to the model."""

from pathlib import Path

from viewer.base.workers import Workers
from viewer.model.source import Content
from viewer.model.trace import Trace
from viewer.reading.chrome.assemble import read_trace
from viewer.reading.containers import MAX_TEXT, decode, is_pickle
from viewer.reading.snapshot.assemble import read_snapshot

__all__ = ["MAX_TEXT", "read"]


def read(path: Path, workers: Workers, max_text: int = MAX_TEXT) -> tuple[Content, Trace]:
    """Read a trace or a snapshot, told apart by content."""
    with workers.progress_range(0, 0.2):
        content = decode(path, workers, max_text)
    try:
        with workers.progress_range(0.2 if content.scratch else 0, 1):
            if is_pickle(content.plain.read(0, 2)):
                workers.progress("Reading the snapshot", 0.1)
                return content, workers.run_in_process(read_snapshot, content.plain)
            return content, read_trace(content, workers)
    except BaseException:
        content.close()
        raise
