"""Writes what is made from a run: copies, merges, reports, pictures and tables."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, NamedTuple

from viewer.analysis.scope import Query
from viewer.base.errors import NotATrace, TracemendError
from viewer.base.workers import Workers
from viewer.core.discovery import RANKS_FOLDER, STANDARD_INPUT
from viewer.core.disguised import DisguisedRun, member_shown
from viewer.core.document import LoadedDocument
from viewer.core.run import Outcome, Run
from viewer.core.run_files import FileFacts, RunFile
from viewer.model.table import Table
from viewer.reading.containers import is_pickle
from viewer.reports.csv_table import as_csv
from viewer.rules.findings import CheckResult
from viewer.rules.rule import Applicability
from viewer.writing import output
from viewer.writing.options import ExportOptions

# Each command needs only a few of the writers, so the methods import what they use.
if TYPE_CHECKING:
    from viewer.core.explained_run import ExplainedRun
    from viewer.verdicts.compare.comparison import Comparison

__all__ = ["Destination", "ExportOptions", "ExportPlan", "Saved"]

_COMPLAINTS_QUOTED = 3
_SHARE_OF_EXPLAINING = 0.8  # of the progress of a report; the rest is its details


class Destination(NamedTuple):
    """The place for copies: one file, a folder, or, if neither is set, each input's default."""

    file: Path | None = None
    folder: Path | None = None


@dataclass(frozen=True)
class Saved:
    """A saved copy, with the counts of its repaired and remaining findings by rule."""

    target: Path
    repaired: dict[str, int]
    left: dict[str, int]
    on_request: list[str]  # the rules whose opt-in repair was not asked for

    @classmethod
    def of(cls, checked: CheckResult, target: Path) -> Saved:
        repaired: Counter[str] = Counter()
        left: Counter[str] = Counter()
        on_request = []
        for group in checked.outcomes:
            (repaired if group.repaired else left)[group.rule.id] += len(group)
            if not group.repaired and group.applicability is Applicability.OPT_IN:
                on_request.append(group.rule.id)
        return cls(target, repaired, left, on_request)


@dataclass(frozen=True, eq=False)
class ExportPlan(DisguisedRun):
    """Writes a run as its receiver will see it.

    All outputs of a plan share their pseudonyms, and none can overwrite one of the run's files.
    """

    @classmethod
    def of(cls, shown: DisguisedRun) -> ExportPlan:
        return cls(shown.run, shown.options, shown.disguise)

    def keeps_all_of(self, run: Run) -> bool:
        """Tell whether the copies have the run's repairs and notes, so closing loses nothing."""
        has_notes = (self.options.keeps_notes and not self.options.trims) or not run.notes
        return has_notes and (self.run.repairs, self.run.notes) == (run.repairs, run.notes)

    def outcome_shown(self, outcome: Outcome[Saved]) -> Outcome[Saved]:
        """Redact a save's outcome for printing. Anonymising it would hide which file it is."""
        from viewer.privacy.anonymize import Anonymizer

        if not (disguise := self.disguise):
            return outcome
        redactor = disguise.redactor if isinstance(disguise, Anonymizer) else disguise
        return replace(outcome, member=member_shown(outcome.member, redactor))

    # Copies

    def target_of(self, member: RunFile, destination: Destination, tag: str = "fixed") -> Path:
        if destination.file:
            return destination.file
        is_rank = member.facts is not None and member.facts.stated_rank is not None
        if destination.folder or is_rank or (member.relative and self.run.is_job):
            # HTA reads one file a rank from a folder.
            relative = member.relative or PurePath(self._own_name(member))
            *folders, name = map(self._file_name, relative.parts)
            folder = destination.folder or member.home / RANKS_FOLDER
            return folder.joinpath(*folders, output.copy_name(name))
        return member.home / output.fixed_name(self._file_name(self._own_name(member)), tag)

    def _own_name(self, member: RunFile) -> str:
        """Name an archive's only trace after the archive, and piped text "stdin"."""
        is_piped = member.given == STANDARD_INPUT
        if member.relative:
            stem = "stdin" if is_piped else output.split_ending(member.given.name)[0]
            return stem + output.split_ending(output.copy_name(member.path.name))[1]
        if is_piped:
            is_snapshot = member.facts and member.facts.kind == "snapshot"
            return "stdin.pickle" if is_snapshot else "stdin.json"
        return member.path.name

    def _file_name(self, name: str) -> str:
        return self.disguise.file_name(name) if self.disguise else name

    def conflicts(self, destination: Destination) -> list[Path]:
        """List the files that saving the copies would replace."""
        targets = (self.target_of(member, destination) for member in self.run.readable)
        return [target for target in targets if target.exists()]

    def ensure_writable(self, path: Path, overwrite: bool) -> None:
        """Raise now what writing would raise after a long read."""
        self._guarded(path, overwrite).ensure_writable()

    def save_copies(
        self, destination: Destination, overwrite: bool, workers: Workers
    ) -> Iterator[Outcome[Saved]]:
        if destination.folder and not destination.folder.is_dir():
            output.ensure_honest_name(destination.folder)
        targets = Counter(self.target_of(member, destination) for member in self.run.readable)
        for target, count in targets.items():
            if count > 1:
                raise TracemendError(f"{count} inputs would all be saved as {target}.")
        # Workers get the plan without the files in memory, and without their summaries.
        members = tuple(replace(member, summary=None) for member in self.run.members)
        run = replace(self.run, keeps_repeats=True)  # each file can be repaired by itself
        light = replace(run, members=members, held={}, matching=None, verdict=None, scratches=())
        task = partial(replace(self, run=light)._save_copy, destination, overwrite)
        return run.each(task, workers)

    def _save_copy(
        self, destination: Destination, overwrite: bool, document: LoadedDocument, workers: Workers
    ) -> Saved:
        from viewer.writing.snapshot_file import save_snapshot
        from viewer.writing.trace_file import trace_pieces

        member = replace(self.run.member(document.path), facts=FileFacts.of(document))
        target = self._guarded(self.target_of(member, destination), overwrite, member)
        checked, notes = document.checked, self.notes_of(document)
        if destination.file:
            output.ensure_honest_name(destination.file, _endings_for(document))
        target.ensure_writable()
        member.ensure_unchanged()
        if document.kind == "snapshot":
            save_snapshot(
                document.content, checked, notes, self.options, self.disguise, target, workers
            )
        else:
            clock = self._clock_of(member)
            pieces = trace_pieces(checked, notes, self.options, self.disguise, workers, clock)
            output.write(target, pieces, member.ensure_unchanged)
        return Saved.of(checked, target.path)

    def _clock_of(self, member: RunFile) -> str | None:
        """Return an id that a job's copies from one host share once the host's name is gone.

        Without it, their clocks would be guessed from their collectives. It is the index and start
        time of the host's first file, so that copies from another save get another id.
        """
        hides_host = self.options.redact or self.options.anonymize
        if not hides_host or not self.run.is_job or not member.facts or not member.facts.host:
            return None
        return next(
            f"{index}@{other.facts.time_base + other.facts.extent[0]}"
            for index, other in enumerate(self.run.updated(member).members)
            if other.facts and other.facts.host == member.facts.host
        )

    def merge(self, path: Path, overwrite: bool, workers: Workers) -> list[Outcome[Saved]]:
        """Write the ranks as one trace. Return each file's summary, or why it was left out."""
        from viewer.writing.merge import MergedRank, Merger
        from viewer.writing.trace_file import NO_EVENTS_LEFT

        output.ensure_honest_name(path, [".json"])
        outcomes: list[Outcome[Saved]] = []

        def ranks() -> Iterator[MergedRank]:
            for read in self.run.documents(workers):
                member, document = read.member, read.result
                if document is None:
                    outcomes.append(Outcome(member))
                elif document.kind == "snapshot":
                    why = NotATrace("It is a memory snapshot, which cannot be merged.")
                    outcomes.append(Outcome(member.failed(why)))
                elif document.checked.groups and not document.index.trace.has_events:
                    outcomes.append(Outcome(member.failed(TracemendError(NO_EVENTS_LEFT))))
                else:
                    notes, correction = self.notes_of(document), self.run.clock_correction(member)
                    yield MergedRank(member.rank_name, document.checked, notes, correction)
                    member = replace(member, summary=self.run.summary_of(document, workers))
                    member.ensure_unchanged()
                    outcomes.append(Outcome(member, Saved.of(document.checked, path)))
            if not any(outcome.result for outcome in outcomes):
                shown = map(self.outcome_shown, outcomes[:_COMPLAINTS_QUOTED])
                reasons = " ".join(outcome.member.complaint for outcome in shown)
                raise TracemendError(f"There is no trace to merge. {reasons}".strip())

        pieces = Merger(self.options, self.disguise, workers).pieces(ranks())
        output.write(self._guarded(path, overwrite), pieces)
        return outcomes

    # Pictures, tables and reports

    def save_picture(self, path: Path, png: bytes, overwrite: bool) -> None:
        """Write a picture, which must have been drawn from `names_in`."""
        output.write(self._guarded(path, overwrite), [png])

    def save_key(self, path: Path, overwrite: bool) -> None:
        from viewer.privacy.anonymize import Anonymizer

        assert isinstance(self.disguise, Anonymizer)
        text = json.dumps(self.disguise.key(), indent=1).encode()
        output.write(replace(self._guarded(path, overwrite), is_private=True), [text])

    def table_text(self, table: Table, delimiter: str) -> str:
        if disguise := self.disguise:  # a column of ids has numbers beside its text
            table = table.with_text(lambda it: disguise.cell(it) if isinstance(it, str) else it)
        return as_csv(table, delimiter)

    def save_table(self, path: Path, table: Table, overwrite: bool) -> None:
        text = self.table_text(table, ",").encode("utf-8-sig")  # the mark tells Excel the encoding
        output.write(self._guarded(path, overwrite), [text])

    def save_report(
        self,
        path: Path,
        png: bytes,
        overwrite: bool,
        workers: Workers,
        query: Query | None = None,
        explained: ExplainedRun | None = None,
    ) -> None:
        """Write the HTML report.

        `png` is an optional timeline, drawn from `names_in`. `explained` is the answer to `query`,
        if the caller has it already.
        """
        from viewer.core.questions import explaining
        from viewer.core.reporting import report_on
        from viewer.reports import html_report

        target = self._guarded(path, overwrite)
        target.ensure_writable()
        query = query or Query(communication=self.run.communication)
        with workers.progress_range(0, _SHARE_OF_EXPLAINING):
            explained = explained or explaining.explain(
                self.run, query, self.disguise, workers, self.options
            )
        with workers.progress_range(_SHARE_OF_EXPLAINING, 1):
            report = report_on(self, explained, query, workers)
        output.write(target, [html_report.report_page(report, png, self._caveat)])

    def save_comparison(self, path: Path, comparison: Comparison, overwrite: bool) -> None:
        """Write the page of a comparison, whose profiles must have come from this plan."""
        from viewer.reports import html_report

        page = html_report.comparison_page(comparison, self._caveat)
        output.write(self._guarded(path, overwrite), [page])

    @property
    def _caveat(self) -> str:
        """A sentence on what was removed from a page, and what it still reveals."""
        done = ", ".join(self.options.described())
        return done and f"{done[0].upper()}{done[1:]}. {self.caveat}".strip()

    def _guarded(self, path: Path, overwrite: bool, member: RunFile | None = None) -> output.Target:
        """Return the target for an output made from `member`, or else from all files."""
        members = [member] if member else [m for m in self.run.readable if m.is_expected]
        sources = [member.stored for member in members if member.stored]
        return output.Target(path, self.run.inputs, overwrite, sources)


def _endings_for(document: LoadedDocument) -> list[str]:
    """List the endings that fit a copy's format. A snapshot in JSON can become a pickle."""
    as_json = [] if is_pickle(document.content.plain.read(0, 2)) else [".json"]
    return as_json + [".pickle", ".pkl"] * (document.kind == "snapshot")
