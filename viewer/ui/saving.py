"""Asks where to write, and has an export plan do it."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QBuffer, QObject, Signal
from PySide6.QtGui import QImage, QImageWriter
from PySide6.QtWidgets import QApplication, QFileDialog, QWidget

from viewer.base import formatting, resources
from viewer.base.errors import TracemendError
from viewer.base.workers import Workers
from viewer.core.discovery import RANKS_FOLDER
from viewer.core.export import Destination, ExportOptions, ExportPlan, Saved
from viewer.core.questions import comparing
from viewer.core.questions.comparing import ComparedSide
from viewer.core.run import Outcome, Run
from viewer.model.table import Table
from viewer.rules import RULES
from viewer.ui import widgets
from viewer.ui.session import Session
from viewer.ui.widgets.table_view import TableView
from viewer.verdicts.compare.comparison import Comparison

if TYPE_CHECKING:  # the window starts sooner without all that sharing needs
    from viewer.ui.share_dialog import ShareDialog

# A writer takes the path, and whether an existing file may be replaced.
_Write = Callable[[Path, bool, Workers], Saved | None]

_SHARED = "shared"


class _Done(NamedTuple):
    message: str
    copies: Sequence[Saved]


class Saving(QObject):
    """Saves and exports. Copies are not redacted unless a plan says so; pictures, tables and
    reports follow the redaction that was last chosen."""

    saved = Signal(str, bool)  # the message, and whether it warns of something left unrepaired
    copies_saved = Signal()  # with all that the user chose and wrote

    def __init__(
        self, parent: QWidget, session: Session, draw: Callable[[ExportPlan], QImage]
    ) -> None:
        super().__init__(parent)
        self._window, self._session, self._draw = parent, session, draw
        self._keys: list[object] = []
        self.dialog: ShareDialog | None = None

    @property
    def is_busy(self) -> bool:
        return any(map(self._session.tasks.busy, self._keys))

    def _start(self, work: Callable[[Workers], _Done], copies: ExportPlan | None = None) -> None:
        def done(result: _Done) -> None:
            left = _left_unrepaired(result.copies)
            self.saved.emit(f"{result.message} {left}".strip(), bool(left))
            run = self._session.run
            if copies and copies.keeps_all_of(run):
                self.copies_saved.emit()

        self._keys.append(object())  # a key of its own, so that it cancels no other save
        self._session.tasks.start(self._keys[-1], work, done, stage="Saving")

    def _ask(self, title: str, suggestion: Path, *, folder: bool = False) -> Path | None:
        if resources.FOLDER in suggestion.parents:
            suggestion = Path.home() / suggestion.name
        directory = suggestion if folder else suggestion.parent
        is_new = not directory.exists()
        with contextlib.suppress(OSError):  # a dialog cannot open in a folder that is not there
            directory.mkdir(exist_ok=True)
        if folder:
            name = QFileDialog.getExistingDirectory(self._window, title, str(suggestion))
        else:
            name = QFileDialog.getSaveFileName(self._window, title, str(suggestion))[0]
        with contextlib.suppress(OSError):
            if is_new:
                directory.rmdir()
        return Path(name) if name else None

    def save(self, plan: ExportPlan | None = None) -> None:
        plan = plan or ExportPlan(self._session.run_on_show())
        if plan.run.is_job:
            self._save_all(plan)
            return

        def write(path: Path, overwrite: bool, workers: Workers) -> Saved:
            (outcome,) = plan.save_copies(Destination(file=path), overwrite, workers)
            return outcome.unwrap()

        tag = _SHARED if plan.options.described() else "fixed"
        suggestion = plan.target_of(plan.run.members[0], Destination(), tag)
        self._write("Save a Copy", suggestion, write, plan)

    def _save_all(self, plan: ExportPlan) -> None:
        name = _SHARED if plan.options.described() else RANKS_FOLDER
        folder = self._ask("Save Copies", plan.run.folder / name, folder=True)
        if folder is None:
            return
        destination = Destination(folder=folder)
        existing = len(plan.conflicts(destination))
        question = f"Replace {formatting.counted(existing, 'file')} in {folder.name}?"
        if not existing or widgets.confirm(self._window, question):
            save = partial(plan.save_copies, destination, existing > 0)
            self._start(lambda workers: _tally(save(workers), folder), plan)

    def merge(self, plan: ExportPlan | None = None) -> None:
        plan = plan or ExportPlan(self._session.run_on_show())
        stem = f"merged.{_SHARED}" if plan.options.described() else "merged"
        suggestion = plan.run.merge_folder / f"{stem}.pt.trace.json.gz"
        if path := self._ask("Merge Ranks Into", suggestion):
            agreed = path.exists()  # the dialog has asked about it
            self._start(lambda workers: _tally(plan.merge(path, agreed, workers), path), plan)

    def share(self) -> None:
        if self._session.current:
            from viewer.ui.share_dialog import ShareDialog

            dialog = self.dialog = ShareDialog(self._window, self._session)
            dialog.key_requested.connect(self._save_key)
            dialog.save_requested.connect(self.save)
            dialog.merge_requested.connect(self.merge)
            dialog.picture_requested.connect(self.save_picture)
            dialog.report_requested.connect(self.export_report)
            self.serve(dialog.table, redacted=False)  # this table is there to show the real names
            dialog.open()

    def _save_key(self, plan: ExportPlan) -> None:
        self._export(
            "Save the Key", "key.json", lambda path, overwrite, _: plan.save_key(path, overwrite)
        )

    def serve(self, view: TableView, redacted: bool = True) -> None:
        """Do the copying and exporting that a table's menu asks for."""

        def plan() -> ExportPlan | None:
            return None if redacted else ExportPlan(self._session.run)

        view.copy_requested.connect(lambda table: self.copy_table(table, plan()))
        view.export_requested.connect(lambda table: self.export_table(table, plan()))

    @contextlib.contextmanager
    def _complaining(self) -> Iterator[None]:
        try:
            yield
        except TracemendError as error:
            self._session.tasks.complain(str(error))

    def copy_table(self, table: Table, plan: ExportPlan | None = None) -> None:
        with self._complaining():
            plan = plan or self._session.redacting_plan()
            QApplication.clipboard().setText(plan.table_text(table, "\t"))

    def copy_name(self) -> None:
        if ref := self._session.selection:
            with self._complaining():
                plan = self._session.redacting_plan()
                QApplication.clipboard().setText(plan.name_shown(ref.view.trace.name_of(ref.event)))

    def copy_event(self) -> None:
        if ref := self._session.selection:
            with self._complaining():
                plan = self._session.redacting_plan()
                QApplication.clipboard().setText(plan.event_shown(ref.view.trace, ref.event))

    def export_table(self, table: Table, plan: ExportPlan | None = None) -> None:
        with self._complaining():
            plan = plan or self._session.redacting_plan()
            self._export(
                "Export Table",
                "table.csv",
                lambda path, overwrite, _: plan.save_table(path, table, overwrite),
            )

    def copy_picture(self) -> None:
        with self._complaining():
            plan = self._session.redacting_plan()
            QApplication.clipboard().setImage(self._draw(plan))
            what = f"{plan.options.described()[-1]} picture" if plan.disguise else "picture"
            self.saved.emit(f"The {what} is on the clipboard.", False)

    def save_picture(self, plan: ExportPlan | None = None) -> None:
        with self._complaining():
            plan = plan or self._session.redacting_plan()
            png = self._png(plan)
            self._export(
                "Save Picture",
                "timeline.png",
                lambda path, overwrite, _: plan.save_picture(path, png, overwrite),
            )

    def export_report(self, plan: ExportPlan | None = None) -> None:
        with self._complaining():
            plan = plan or self._session.redacting_plan()
            png, query = self._png(plan), self._session.query(in_area=False)
            if plan.options.steps or plan.options.time:  # the chosen steps may be trimmed away
                query = replace(query, steps=None)

            def write(path: Path, overwrite: bool, workers: Workers) -> None:
                plan.save_report(path, png, overwrite, workers, query)

            self._export("Export Report", "report.html", write)

    def export_comparison(
        self, shown: Comparison, a: ComparedSide, b: ComparedSide, both: Run, options: ExportOptions
    ) -> None:
        """Export the comparison. If anything is to be redacted, compare the disguised runs
        again."""

        def write(path: Path, overwrite: bool, workers: Workers) -> None:
            plan = ExportPlan.prepare(both, options, workers)
            comparison = shown
            if plan.disguise:
                comparison, _ = comparing.compare(
                    a.under(plan), b.under(plan), plan.disguise, workers
                )
            plan.save_comparison(path, comparison, overwrite)

        self._export("Export Comparison", "comparison.html", write)

    def _png(self, plan: ExportPlan) -> bytes:
        buffer = QBuffer()
        QImageWriter(buffer, b"png").write(self._draw(plan))
        return bytes(buffer.data().data())

    def _export(self, title: str, name: str, write: _Write) -> None:
        self._write(title, self._session.run.folder / name, write)

    def _write(
        self, title: str, suggestion: Path, write: _Write, copies: ExportPlan | None = None
    ) -> None:
        if path := self._ask(title, suggestion):
            agreed = path.exists()  # the dialog has asked about it

            def work(workers: Workers) -> _Done:
                copy = write(path, agreed, workers)
                size = formatting.size(path.stat().st_size)
                return _Done(f"Saved {path} ({size}).", [copy] if copy else [])

            self._start(work, copies)


def _tally(arriving: Iterable[Outcome[Saved]], where: Path) -> _Done:
    outcomes = list(arriving)
    count = sum(outcome.result is not None for outcome in outcomes)
    saved = f"Saved {formatting.counted(count, 'rank')} in {where}."
    failures = [o.member.complaint for o in outcomes if o.member.error and not o.member.skipped]
    if failures:
        raise TracemendError(f"{saved} {len(failures)} failed. {' '.join(failures[:3])}")
    return _Done(saved, [outcome.result for outcome in outcomes if outcome.result])


def _left_unrepaired(copies: Sequence[Saved]) -> str:
    left = sum((Counter(copy.left) for copy in copies), Counter[str]())
    listed = "; ".join(f"{RULES[rule].title} ({count:,})" for rule, count in left.items())
    return listed and f"Not repaired: {listed}."
