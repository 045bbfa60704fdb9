"""Everything that the window writes: repaired copies, merges, pictures and reports."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QBuffer, QObject, Signal
from PySide6.QtGui import QImage, QImageWriter
from PySide6.QtWidgets import QApplication, QFileDialog, QWidget

from viewer.base import formatting
from viewer.base.errors import TracemendError
from viewer.base.workers import Workers
from viewer.core.document import RANKS_FOLDER
from viewer.core.run import Outcome, Run, Saved
from viewer.privacy.redact import Redactor
from viewer.reports.html_report import report
from viewer.ui import resources, widgets
from viewer.ui.run_loader import RunLoader
from viewer.ui.session import Session
from viewer.ui.share_dialog import ShareDialog
from viewer.writing import output
from viewer.writing.options import ExportOptions

_AS_IT_IS = ExportOptions()


class Saving(QObject):
    saved = Signal(str)

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        loader: RunLoader,
        draw: Callable[[Callable[[str], str]], QImage],
    ) -> None:
        super().__init__(parent)
        self._window, self._session, self._loader, self._draw = parent, session, loader, draw
        self._started = 0
        self.dialog: ShareDialog | None = None

    @property
    def is_busy(self) -> bool:
        return any(self._session.tasks.busy(f"save {n}") for n in range(self._started))

    def _start(self, work: Callable[[Workers], str]) -> None:
        """Each save has a key of its own, so that a second does not cancel the first."""
        self._session.tasks.start(f"save {self._started}", work, self.saved.emit, stage="Saving")
        self._started += 1

    def _ask(self, title: str, suggestion: Path, *, folder: bool = False) -> Path | None:
        if resources.FOLDER in suggestion.parents:
            suggestion = Path.home() / suggestion.name
        place = suggestion if folder else suggestion.parent
        is_new = not place.exists()
        with contextlib.suppress(OSError):  # a dialog cannot open in a folder that is not there
            place.mkdir(exist_ok=True)
        if folder:
            name = QFileDialog.getExistingDirectory(self._window, title, str(suggestion))
        else:
            name = QFileDialog.getSaveFileName(self._window, title, str(suggestion))[0]
        with contextlib.suppress(OSError):
            if is_new:
                place.rmdir()
        return Path(name) if name else None

    def save(self, sharing: ExportOptions = _AS_IT_IS, redactor: Redactor | None = None) -> None:
        if job := self._job():
            self._save_all(job, sharing)
        elif view := self._session.current:
            document, repairs = view.document, self._session.repairs
            if target := self._ask("Save Repaired As", document.default_target(redactor)):

                def work(workers: Workers) -> str:
                    document.with_repairs(repairs, workers).save(
                        target, workers, sharing, redactor, True
                    )
                    return f"Saved {target} ({formatting.size(target.stat().st_size)})."

                self._start(work)

    def _job(self) -> Run | None:
        return self._loader.job and replace(self._loader.job, repairs=self._session.repairs)

    def _save_all(self, job: Run, sharing: ExportOptions) -> None:
        folder = self._ask("Save All Repaired", job.paths[0].parent / RANKS_FOLDER, folder=True)
        if folder is None:
            return
        existing = sum((folder / path.name).exists() for path in job.paths)
        question = f"Replace {formatting.counted(existing, 'file')} in {folder.name}?"
        if not existing or widgets.confirm(self._window, question):
            self._start(
                lambda w: _tally(list(job.save_all(folder, sharing, bool(existing), w)), folder)
            )

    def merge(self, sharing: ExportOptions = _AS_IT_IS) -> None:
        if job := self._job():
            suggestion = job.paths[0].parent.with_name("merged.pt.trace.json.gz")
            if target := self._ask("Merge Ranks Into", suggestion):
                self._start(
                    lambda workers: _tally(job.merge(target, sharing, True, workers), target)
                )

    def share(self) -> None:
        if self._session.current:
            dialog = self.dialog = ShareDialog(self._window, self._session, self._loader)
            dialog.save_requested.connect(self.save)
            dialog.merge_requested.connect(self.merge)
            dialog.picture_requested.connect(self.save_picture)
            dialog.report_requested.connect(self.export_report)
            dialog.open()

    def _picture(self) -> QImage:
        redactor = self._session.redactor
        return self._draw(functools.cache(redactor.label) if redactor else str)

    def _png(self) -> bytes:
        buffer = QBuffer()
        QImageWriter(buffer, b"png").write(self._picture())
        return bytes(buffer.data().data())

    def copy_picture(self) -> None:
        QApplication.clipboard().setImage(self._picture())
        self.saved.emit(
            f"The {'redacted ' * bool(self._session.redactor)}picture is on the clipboard."
        )

    def _export(self, title: str, name: str, content: Callable[[], bytes]) -> None:
        views = self._session.views
        if views and (target := self._ask(title, views[0].document.path.with_name(name))):

            def work(_: Workers) -> str:
                output.ensure_writable(target, [view.document.path for view in views], True)
                output.write(target, [content()])
                return f"Saved {target}."

            self._start(work)

    def save_picture(self) -> None:
        picture = self._png()
        self._export("Save Picture", "timeline.png", lambda: picture)

    def export_report(self, sharing: ExportOptions = _AS_IT_IS) -> None:
        files = [(view.document.path.name, view.document.checked) for view in self._session.views]
        picture, redactor = self._png(), self._session.redactor
        self._export(
            "Export Report", "report.html", lambda: report(files, picture, redactor, sharing.steps)
        )


def _tally(outcomes: list[Outcome[Saved]], where: Path) -> str:
    saved = f"Saved {formatting.counted(sum(bool(o.result) for o in outcomes), 'rank')} in {where}."
    failures = [f"{o.path.name}: {o.error}" for o in outcomes if o.error and not o.skipped]
    if failures:
        raise TracemendError(f"{saved} {len(failures)} failed. {' '.join(failures[:3])}")
    return saved
