"""The files of a run, and what is remembered of each once it has been read."""

import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

import numpy as np

from viewer.analysis.job.merged import ranks_by_process
from viewer.base import compression
from viewer.base.compression import USUAL_COMPRESSION
from viewer.base.errors import NotATrace, TracemendError
from viewer.core.document import LoadedDocument
from viewer.model.categories import Role, has_role, is_work
from viewer.model.rank import RankId
from viewer.model.source import File
from viewer.model.trace import Id, Trace
from viewer.reading.packed import Packed

if TYPE_CHECKING:
    from viewer.analysis.job.summary import RankSummary

_RANK_IN_NAME = re.compile(r"rank[-_]?(\d{1,9})", re.I)


def is_remote(path: object) -> bool:
    """Tell whether this is a `RemotePath`, without the cost of importing that class."""
    return hasattr(path, "is_remote")


def _active_processes(trace: Trace) -> frozenset[Id]:
    is_active = has_role(trace.role, Role.OP, Role.LAUNCH, Role.KERNEL)
    is_used = np.zeros(len(trace.tracks), bool)
    is_used[trace.track[is_active]] = True
    tracks = np.flatnonzero(is_used).tolist()
    return frozenset(trace.tracks[track].pid for track in tracks)


@dataclass(frozen=True)
class FileFacts:
    """The facts that are remembered of a file after it leaves memory."""

    as_read: File
    kind: str
    stated_rank: int | None  # by its header
    ranks: tuple[RankId, ...]  # only for a merged trace
    host: str | None
    time_base: int
    extent: tuple[int, int]  # after the base
    counts: dict[str, int]
    problem_count: int
    has_notes: bool
    has_gpu_work: bool  # also if only its launches were recorded
    processes: frozenset[Id]  # the pids of its CPU processes and its GPUs

    @classmethod
    def of(cls, document: LoadedDocument) -> "FileFacts":
        return cls(
            as_read=document.content.original,
            kind=document.kind,
            stated_rank=document.rank,
            ranks=tuple(sorted(set(ranks_by_process(document.index.trace).values()))),
            host=document.checked.original.host,
            time_base=document.checked.original.base,
            extent=document.index.extent,
            counts=document.counts(),
            problem_count=document.problem_count,
            has_notes=bool(document.notes),
            has_gpu_work=bool(
                is_work(document.index.trace.role).any() or document.index.missing_work
            ),
            processes=_active_processes(document.index.trace),
        )

    def overlaps(self, other: "FileFacts") -> bool:
        return self._shared_time(other) >= 0

    def mostly_overlaps(self, other: "FileFacts") -> bool:
        """Tell whether over half of the shorter recording lies within the other."""
        shorter = min(end - start for start, end in (self.extent, other.extent))
        return 2 * self._shared_time(other) > shorter

    def _shared_time(self, other: "FileFacts") -> int:
        start, end = (time + self.time_base - other.time_base for time in self.extent)
        return min(end, other.extent[1]) - max(start, other.extent[0])


@dataclass(frozen=True)
class RunFile:
    """One file of a run."""

    path: Path  # as the user knows it; for a file in an archive, the two paths joined
    given: Path  # the file, folder or archive that the user named
    relative: PurePath | None = None  # the path inside that folder or archive
    unpacked: Path | None = None  # the temporary file, if it was unpacked, piped in or fetched
    archive: File | None = None
    packed: Packed | None = None  # in place of `unpacked`, for one that stays in its archive
    is_expected: bool = True  # whether it is an error if this is not a trace
    error: str | None = None
    skipped: bool = False  # then `error` says why, and it is no failure
    facts: FileFacts | None = None  # from the first time that it is read
    rank_id: RankId | None = None  # likewise, unless it holds several ranks
    is_bystander: bool = False  # whether it is a front end or an idle process beside the ranks
    summary: "tuple[RankSummary, ...] | None" = None  # of each rank in it

    @cached_property
    def rank(self) -> int | None:
        """The rank from the file's header, or else from its name."""
        if self.facts and self.facts.stated_rank is not None:
            return self.facts.stated_rank
        found = _RANK_IN_NAME.findall(self.name)
        return int(found[-1]) if found else None

    @property
    def ranks(self) -> tuple[RankId, ...]:
        """The ranks in the file, once it has been read."""
        return (self.rank_id,) if self.rank_id else self.facts.ranks if self.facts else ()

    def rank_id_of(self, inside: RankId | None) -> RankId:
        """Return the rank of one part of the file. None stands for the whole file."""
        rank = inside or self.rank_id
        assert rank
        return rank

    @property
    def is_merged(self) -> bool:
        return bool(self.facts and self.facts.ranks)

    @property
    def rank_name(self) -> str:
        """The file's name among the ranks, which is empty until it has been read."""
        if self.is_bystander:
            return self.name
        return "merged" if self.is_merged else str(self.rank_id or "")

    @property
    def name(self) -> str:
        """A short name, but enough to tell it from the other files of its folder or archive."""
        return self.relative.as_posix() if self.relative else self.path.name

    @property
    def file(self) -> Path:
        """The local path of the file's bytes."""
        return self.unpacked or self.path

    @property
    def home(self) -> Path:
        """The folder for the file's copy, or for the `fixed` subfolder with that copy."""
        if is_remote(self.given):
            return Path()
        return self.given if os.path.isdir(self.given) else self.given.parent

    @property
    def stored(self) -> Path | None:
        """The user's own file on disk: this one, or the archive that holds it."""
        if self.archive:
            return Path(self.archive.path)
        return None if self.unpacked or self.packed else self.path

    @cached_property
    def size(self) -> int:
        if self.packed:
            return self.packed.size
        try:
            return self.file.stat().st_size
        except OSError:
            return 0

    @property
    def text_size(self) -> int:
        """The estimated unpacked size, for dividing up progress and memory."""
        return self.size * (USUAL_COMPRESSION if self.path.suffix in compression.SUFFIXES else 1)

    @property
    def complaint(self) -> str:
        return f"{self.name}: {self.error}"

    def failed(self, error: TracemendError) -> "RunFile":
        is_stray = isinstance(error, NotATrace) and not self.is_expected
        return replace(self, error=str(error), skipped=is_stray)

    def ensure_unchanged(self) -> None:
        """Raise if the file has changed since it was first read."""
        for file in (self.archive, self.facts and self.facts.as_read):
            if file:
                file.ensure_unchanged()
