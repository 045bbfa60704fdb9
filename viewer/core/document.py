"""One open file: its bytes, its findings and its repairs."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal, Self

from viewer import reading, rules
from viewer.base.errors import TracemendError
from viewer.base.workers import Workers
from viewer.model.source import Content
from viewer.privacy import scan
from viewer.privacy.redact import Redactor
from viewer.rules.findings import CheckResult, RepairOptions, Severity
from viewer.writing import output
from viewer.writing.options import ExportOptions
from viewer.writing.snapshot_file import save_snapshot
from viewer.writing.trace_file import trace_pieces

FINDINGS_PER_RULE = 1000
RANKS_FOLDER = "fixed"


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    message: str
    repair: str  # "safe", "opt-in" or "none"
    offset: int | None  # bytes of uncompressed text; None in a snapshot
    line: int | None


@dataclass(frozen=True, eq=False)
class LoadedDocument:
    """What the window and the commands work with. `Document` is its public face."""

    path: Path
    content: Content
    checked: CheckResult

    @classmethod
    def read(
        cls,
        path: Path,
        workers: Workers,
        repairs: RepairOptions = RepairOptions(),  # noqa: B008
        max_text: int = reading.MAX_TEXT,
    ) -> Self:
        try:
            with workers.progress_range(0, 0.85):
                content, trace = reading.read(path, workers, max_text)
            with workers.progress_range(0.85, 1):
                return cls(path, content, rules.review(trace, repairs, workers.progress))
        except MemoryError:
            raise TracemendError("There is not enough memory to open it.") from None

    def with_repairs(self, repairs: RepairOptions, workers: Workers) -> "LoadedDocument":
        if repairs == self.checked.repairs:
            return self
        checked = rules.review(self.checked.original, repairs, workers.progress)
        return LoadedDocument(self.path, self.content, checked)

    @property
    def kind(self) -> Literal["trace", "snapshot"]:
        return "snapshot" if self.checked.original.memory else "trace"

    @property
    def event_count(self) -> int:
        trace = self.checked.original
        return trace.memory.entries if trace.memory else len(trace)

    def header(self, key: str) -> object:
        source = self.checked.original.source
        return source.header.get(key) if source else None

    @property
    def rank(self) -> int | None:
        """Its rank, if the file says that it is one of a distributed job."""
        job = self.header("distributedInfo")
        if isinstance(job, dict) and type(job.get("rank")) is int and job.get("world_size") != 1:
            return int(job["rank"])
        return None

    def counts(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for group in self.checked.groups:
            counts[group.rule.id] = counts.get(group.rule.id, 0) + len(group)
        return counts

    def findings(self, per_rule: int) -> list[Finding]:
        trace = self.checked.original
        findings: list[Finding] = []
        listed: dict[str, int] = {}
        for group in self.checked.groups:
            rule = group.rule.id
            room = max(min(per_rule, 1), per_rule - listed.get(rule, 0))
            listed[rule] = listed.get(rule, 0) + len(group)
            findings += [
                Finding(
                    rule,
                    group.severity,
                    group.message(trace, n),
                    group.applicability.label,
                    offset,
                    line,
                )
                for n, offset, line in group.places(trace, room)
            ]
        return findings

    def default_target(self, redactor: Redactor | None = None) -> Path:
        name = redactor.file_name(self.path.name) if redactor else self.path.name
        if self.rank is not None:  # HTA reads one file a rank from a folder
            return self.path.parent / RANKS_FOLDER / name.removesuffix(".tmp")
        return self.path.with_name(output.fixed_name(name))

    def scan(self, workers: Workers, words: Iterable[str] = ()) -> scan.ScanResult:
        return scan.scan(self.content, self.checked.original, workers, list(words))

    def redactor(self, sharing: ExportOptions, workers: Workers) -> Redactor | None:
        if not sharing.scrubs:
            return None
        return scan.redactor_for(
            [self.scan(workers)] if sharing.redact else [], sharing.redact, sharing.words
        )

    def save(
        self,
        target: Path,
        workers: Workers,
        sharing: ExportOptions = ExportOptions(),  # noqa: B008
        redactor: Redactor | None = None,
        overwrite: bool = False,
    ) -> None:
        original = self.content.original
        output.ensure_writable(target, [Path(original.path)], overwrite)
        original.ensure_unchanged()
        if self.kind == "snapshot":
            save_snapshot(self.content, self.checked, sharing, redactor, target, workers)
        else:
            pieces = trace_pieces(self.checked, sharing, redactor, workers)
            output.write(target, pieces, original.ensure_unchanged)


def repair_options(also: Iterable[str], skip: Iterable[str]) -> RepairOptions:
    repairs = RepairOptions(frozenset(also), frozenset(skip))
    for rule in sorted(repairs.also | repairs.skip):
        if rule not in rules.RULES:
            known = ", ".join(rule.id for rule in rules.RULES.values() if rule.can_skip)
            raise TracemendError(f"There is no rule {rule!r}; the rules are {known}.")
        if rule in repairs.skip and not rules.RULES[rule].can_skip:
            raise TracemendError(f"{rule} cannot be skipped: the copy would not be valid JSON.")
        if rule in repairs.skip and rule in repairs.also:
            raise TracemendError(f"{rule} is both asked for and skipped.")
    return repairs


class Document:
    """A trace or snapshot opened by `viewer.open`."""

    def __init__(self, document: LoadedDocument, parallel: bool) -> None:
        self._loaded, self._parallel = document, parallel
        self.path, self.kind, self.events = document.path, document.kind, document.event_count

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Remove the temporary file that a compressed input was unpacked into."""
        self._loaded.content.close()

    def counts(self) -> dict[str, int]:
        """How many findings each rule has."""
        return self._loaded.counts()

    def findings(self, per_rule: int = FINDINGS_PER_RULE) -> list[Finding]:
        return self._loaded.findings(per_rule)

    def save(
        self,
        path: str | PathLike[str] | None = None,
        *,
        also: Iterable[str] = (),
        skip: Iterable[str] = (),
        force: bool = False,
    ) -> Path:
        """Save a repaired copy, and return where it is."""
        target = self._loaded.default_target() if path is None else Path(path)
        with Workers(parallel=self._parallel) as workers:
            document = self._loaded.with_repairs(repair_options(also, skip), workers)
            document.save(target, workers, overwrite=force)
        return target


def open(path: str | PathLike[str], *, parallel: bool = False) -> Document:
    """Read and check a file. With `parallel`, the script needs an `if __name__ == "__main__"`."""
    with Workers(parallel=parallel) as workers:
        return Document(LoadedDocument.read(Path(path), workers), parallel)
