"""Shows an anonymised file under its real names, with the key that was saved beside it."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from viewer.base import formatting
from viewer.base.errors import TracemendError, reason
from viewer.base.words import Words
from viewer.model.memory import Frame
from viewer.model.trace import Trace, Track


class Key:
    def __init__(self, originals: Mapping[str, str]) -> None:
        self._originals, self._words = originals, Words(originals)

    @classmethod
    def read(cls, path: Path) -> "Key":
        try:
            written = json.loads(path.read_bytes())
        except OSError as error:
            raise TracemendError(f"{path.name} cannot be read: {reason(error)}.") from None
        except (ValueError, RecursionError):
            written = None
        if not isinstance(written, dict) or not all(
            isinstance(own, str) for own in written.values()
        ):
            raise TracemendError(f"{path.name} is no key file from --anonymize.")
        return cls({new: formatting.well_formed(old) for new, old in written.items()})

    def revealed(self, text: str) -> str:
        return self._originals.get(text) or self._words.replaced(text)

    def names_in(self, trace: Trace) -> Trace:
        real = self.revealed
        trace = trace.replace(
            strings=list(map(real, trace.strings)),
            tracks=[
                Track.parsed(own.pid, own.tid, real(own.name), own.sort_index)
                for own in trace.tracks
            ],
            processes={
                pid: own._replace(name=real(own.name)) for pid, own in trace.processes.items()
            },
            series=tuple(own._replace(name=real(own.name)) for own in trace.series),
        )
        if not trace.memory:
            return trace
        frames = [
            Frame(real(own.filename), own.line, real(own.name)) for own in trace.memory.frames
        ]
        return trace.replace(memory=replace(trace.memory, frames=frames))
