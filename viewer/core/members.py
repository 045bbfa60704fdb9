"""The files of a run: finding them, and what is remembered of each once it has been read."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from viewer.analysis.collectives import Call
from viewer.analysis.device_time import DeviceTime
from viewer.base.errors import NotATrace, TracemendError, reason
from viewer.core.document import LoadedDocument
from viewer.model.source import File
from viewer.writing import output

USUAL_COMPRESSION = 12

_TRACE_NAME = re.compile(r"\.trace\.json(\.gz)?(\.tmp)?$")
_RANK_IN_NAME = re.compile(r"rank[-_]?(\d{1,9})", re.I)


@dataclass(frozen=True)
class FileFacts:
    """The little that is kept of a file that does not stay in memory."""

    as_read: File
    stated_rank: int | None  # by its header
    host: str | None
    time_base: int
    counts: dict[str, int]

    @classmethod
    def of(cls, document: LoadedDocument) -> "FileFacts":
        host = document.header("host_name")
        return cls(
            as_read=document.content.original,
            stated_rank=document.rank,
            host=str(host) if host else None,
            time_base=document.checked.original.base,
            counts=document.counts(),
        )


@dataclass(frozen=True)
class RankSummary:
    """What the tables over all ranks need of one."""

    devices: list[DeviceTime]
    calls: list[Call]


@dataclass(frozen=True)
class Member:
    """One file of a run."""

    path: Path
    named: bool = True  # given by the user, rather than found in a folder
    error: str | None = None
    skipped: bool = False  # then `error` says why, and it is no failure
    facts: FileFacts | None = None  # from the first time that it is read
    rank_name: str = ""  # likewise
    summary: RankSummary | None = None

    @property
    def rank(self) -> int | None:
        if self.facts and self.facts.stated_rank is not None:
            return self.facts.stated_rank
        found = _RANK_IN_NAME.search(self.path.name)
        return int(found[1]) if found else None

    @cached_property
    def size(self) -> int:
        try:
            return self.path.stat().st_size
        except OSError:
            return 0

    @property
    def text_size(self) -> int:
        """An estimate, to share out progress and memory."""
        return self.size * (USUAL_COMPRESSION if self.path.suffix == ".gz" else 1)

    @property
    def complaint(self) -> str:
        return f"{self.path.name}: {self.error}"

    def failed(self, error: TracemendError) -> "Member":
        is_stray = isinstance(error, NotATrace) and not _TRACE_NAME.search(self.path.name)
        return replace(self, error=str(error), skipped=is_stray and not self.named)


def find_members(paths: Sequence[Path]) -> list[Member]:
    members: dict[Path, Member] = {}
    for path in paths:
        for member in _in_folder(path) if os.path.isdir(path) else [Member(path)]:
            if member.named or member.path.absolute() not in members:
                members[member.path.absolute()] = member
    return list(members.values())


def _in_folder(folder: Path) -> Iterator[Member]:
    try:
        files = [path for path in folder.iterdir() if not path.is_dir()]
    except OSError as error:
        yield Member(folder, error=f"It cannot be read: {reason(error)}.")
        return
    files = sorted((path for path in files if not path.name.startswith(".")), key=_natural)
    copies = {output.fixed_name(path.name): path.name for path in files}
    for path in files:
        if path.name in copies:
            why = f"It is the repaired copy of {copies[path.name]}."
            yield Member(path, named=False, error=why, skipped=True)
        else:
            yield Member(path, named=False)
    if not files:
        yield Member(folder, error="The folder holds no files.")


def _natural(path: Path) -> list[tuple[int, str]]:
    """Sorts rank2 before rank10."""
    parts = re.split(r"(\d+)", path.name)
    return [(len(part), part) if part.isdigit() else (0, part) for part in parts]
