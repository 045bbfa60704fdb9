"""Several files at once, such as the ranks of a distributed job."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from viewer.analysis.collectives import Call, calls_of
from viewer.analysis.device_time import DeviceTime, device_times, work_of
from viewer.base.errors import NotATrace, TracemendError, reason
from viewer.base.workers import Workers, core_count
from viewer.core.document import RANKS_FOLDER, LoadedDocument
from viewer.privacy import scan
from viewer.privacy.redact import Redactor
from viewer.reading import MAX_TEXT
from viewer.rules.findings import CheckResult, RepairOptions
from viewer.writing import output
from viewer.writing.merge import Merger
from viewer.writing.options import ExportOptions

Result = TypeVar("Result")

_TRACE_NAME = re.compile(r"\.trace\.json(\.gz)?(\.tmp)?$")
USUAL_COMPRESSION = 12


class Input(NamedTuple):
    path: Path
    named: bool  # given by the user, rather than found in a folder


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    path: Path
    result: Result | None = None
    error: str | None = None
    skipped: bool = False  # then `error` says why, and it is no failure


@dataclass
class Run:
    inputs: list[Input] = field(default_factory=list)
    settled: list[Outcome[None]] = field(default_factory=list)  # known without reading a file
    has_folder: bool = False
    repairs: RepairOptions = field(default_factory=RepairOptions)
    max_text: int = MAX_TEXT

    @classmethod
    def of(cls, paths: Sequence[Path]) -> "Run":
        job = cls()
        for path in dict.fromkeys(paths):
            if os.path.isdir(path):
                job._add_folder(path)
            else:
                job.inputs.append(Input(path, True))
        job.inputs = list({entry.path.absolute(): entry for entry in job.inputs}.values())
        return job

    def _add_folder(self, folder: Path) -> None:
        self.has_folder = True
        try:
            files = [path for path in folder.iterdir() if not path.is_dir()]
        except OSError as error:
            self.settled.append(Outcome(folder, error=f"It cannot be read: {reason(error)}."))
            return
        files = sorted((path for path in files if not path.name.startswith(".")), key=_natural)
        copies = {output.fixed_name(path.name): path.name for path in files}
        for path in files:
            if path.name in copies:
                why = f"It is the repaired copy of {copies[path.name]}."
                self.settled.append(Outcome(path, error=why, skipped=True))
            else:
                self.inputs.append(Input(path, False))
        if not files:
            self.settled.append(Outcome(folder, error="The folder holds no files."))

    def each(
        self, task: Callable[[LoadedDocument, Workers], Result], workers: Workers
    ) -> Iterator[Outcome[Result]]:
        """Read each file and run the task on it. One that fails does not stop the others."""
        run = partial(_run, task, self.repairs, self.max_text)
        sizes = [text_size(entry.path) for entry in self.inputs]
        total = sum(sizes) or 1
        done = 0
        if len(sizes) > 1 and max(sizes) * core_count() <= 2 * total and max(sizes) < 1 << 30:
            # If a worker dies, going on one by one shows which file did it.
            with contextlib.suppress(TracemendError):
                for outcome in workers.map(run, self.inputs, total):
                    done += 1
                    workers.progress(f"File {done} of {len(sizes)}", sum(sizes[:done]) / total)
                    yield outcome
        for index in range(done, len(sizes)):
            before = sum(sizes[:index])
            with workers.progress_range(before / total, (before + sizes[index]) / total):
                outcome = run(self.inputs[index], workers)
            yield outcome

    def redactor(self, sharing: ExportOptions, workers: Workers) -> Redactor | None:
        """One for all files, so that a name has the same replacement throughout."""
        if not sharing.scrubs:
            return None
        outcomes = self.each(_survey, workers) if sharing.redact else ()
        return scan.redactor_for(
            [o.result for o in outcomes if o.result], sharing.redact, sharing.words
        )

    def save_all(
        self, folder: Path | None, sharing: ExportOptions, overwrite: bool, workers: Workers
    ) -> Iterator["Outcome[Saved]"]:
        """Into a folder under their own names; without one, each where it belongs."""
        middle = 0.45 if sharing.redact else 0
        with workers.progress_range(0, middle):
            redactor = self.redactor(sharing, workers)
        targets: dict[Path, Path] = {}
        for path, named in self.inputs:
            if folder or not named:
                name = redactor.file_name(path.name) if redactor else path.name
                targets[path] = (folder or path.parent / RANKS_FOLDER) / name.removesuffix(".tmp")
        for target, count in Counter(targets.values()).items():
            if count > 1:
                raise TracemendError(f"{count} inputs would all be saved as {target}.")
        task = partial(_save, targets, self.paths, sharing, redactor, overwrite)
        with workers.progress_range(middle, 1):
            yield from self.each(task, workers)

    def merge(
        self, target: Path, sharing: ExportOptions, overwrite: bool, workers: Workers
    ) -> list["Outcome[Saved]"]:
        """Files that cannot be read are left out and reported."""
        output.ensure_writable(target, self.paths, overwrite)
        middle = 0.3 if sharing.redact else 0
        with workers.progress_range(0, middle):
            redactor = self.redactor(sharing, workers)
        outcomes: list[Outcome[Saved]] = []

        def ranks() -> Iterator[tuple[str, CheckResult]]:
            names: list[str] = []
            for index, entry in enumerate(self.inputs):
                first, length = index / len(self.inputs), 1 / len(self.inputs)
                try:
                    with workers.progress_range(first, first + length / 2):
                        document = LoadedDocument.read(
                            entry.path, workers, self.repairs, self.max_text
                        )
                    if document.kind == "snapshot":
                        raise NotATrace("It is a memory snapshot, which cannot be merged.")
                except TracemendError as error:
                    outcomes.append(_failure(entry, error))
                    continue
                names.append(unique_rank_name(rank_of(document), index, names))
                with workers.progress_range(first + length / 2, first + length):
                    yield names[-1], document.checked
                document.content.original.ensure_unchanged()
                document.content.close()
                outcomes.append(Outcome(entry.path, Saved.of(document, target)))
            if not names:
                reasons = " ".join(f"{o.path.name}: {o.error}" for o in outcomes[:3])
                raise TracemendError(f"There is no trace to merge. {reasons}".strip())

        with workers.progress_range(middle, 1):
            output.write(target, Merger(sharing, redactor, workers).pieces(ranks()))
        return outcomes

    @property
    def paths(self) -> list[Path]:
        return [entry.path for entry in self.inputs]


@dataclass(frozen=True)
class Saved:
    target: Path
    repaired: dict[str, int]
    left: dict[str, int]
    on_request: list[str]  # the rules whose opt-in repair was not asked for

    @classmethod
    def of(cls, document: LoadedDocument, target: Path) -> "Saved":
        counts: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
        groups = document.checked.groups
        for group in groups:
            counts[group.repaired][group.rule.id] += len(group)
        offered = [
            g.rule.id for g in groups if not g.repaired and g.applicability.label == "opt-in"
        ]
        return cls(target, counts[True], counts[False], offered)


@dataclass(frozen=True)
class RankSummary:
    """The little that stays in memory of a rank that is not on show."""

    rank: int | None
    host: str | None
    counts: dict[str, int]
    devices: list[DeviceTime]
    calls: list[Call]


def digest(document: LoadedDocument, _: Workers) -> RankSummary:
    trace, host = document.checked.repaired, document.header("host_name")
    devices = device_times(trace, work_of(trace))
    return RankSummary(
        rank_of(document), str(host) if host else None, document.counts(), devices, calls_of(trace)
    )


def rank_of(document: LoadedDocument) -> int | None:
    found = re.search(r"rank[-_]?(\d{1,9})", document.path.name, re.I)
    return document.rank if document.rank is not None or not found else int(found[1])


def unique_rank_name(rank: int | None, index: int, taken: Sequence[str]) -> str:
    name = f"rank {index if rank is None else rank}"
    return f"{name}.{index}" if name in taken else name


def _run(
    task: Callable[[LoadedDocument, Workers], Result],
    repairs: RepairOptions,
    max_text: int,
    entry: Input,
    workers: Workers | None = None,
) -> Outcome[Result]:
    workers = workers or Workers()
    try:
        with workers.progress_range(0, 0.7):
            document = LoadedDocument.read(entry.path, workers, repairs, max_text)
        try:
            with workers.progress_range(0.7, 1):
                return Outcome(entry.path, task(document, workers))
        finally:
            document.content.close()
    except TracemendError as error:
        return _failure(entry, error)


def _failure(entry: Input, error: TracemendError) -> Outcome[Result]:
    stray = isinstance(error, NotATrace) and not _TRACE_NAME.search(entry.path.name)
    return Outcome(entry.path, error=str(error), skipped=stray and not entry.named)


def _survey(document: LoadedDocument, workers: Workers) -> scan.ScanResult:
    found = document.scan(workers)
    found.strings.clear()
    return found


def _save(
    targets: dict[Path, Path],
    inputs: list[Path],
    sharing: ExportOptions,
    redactor: Redactor | None,
    overwrite: bool,
    document: LoadedDocument,
    workers: Workers,
) -> Saved:
    target = targets.get(document.path) or document.default_target(redactor)
    output.ensure_writable(target, inputs, overwrite)
    document.save(target, workers, sharing, redactor, overwrite)
    return Saved.of(document, target)


def _natural(path: Path) -> list[tuple[int, str]]:
    """Sorts rank2 before rank10."""
    return [
        (len(part), part) if part.isdigit() else (0, part) for part in re.split(r"(\d+)", path.name)
    ]


def text_size(path: Path) -> int:
    try:
        return path.stat().st_size * (USUAL_COMPRESSION if path.suffix == ".gz" else 1)
    except OSError:
        return 0
