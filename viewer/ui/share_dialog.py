"""Prepare to Share: what a file reveals, and how much of it the copy keeps."""

from typing import NamedTuple

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QCheckBox, QDialog, QLabel, QLineEdit, QWidget

from viewer.analysis.steps import markers_of
from viewer.analysis.summary import Column, Table
from viewer.base import formatting
from viewer.base.workers import Workers
from viewer.core.run import USUAL_COMPRESSION
from viewer.privacy import scan
from viewer.privacy.redact import REDACTION_CAVEAT, Redactor
from viewer.ui import widgets
from viewer.ui.panels.summary import StepChooser
from viewer.ui.run_loader import RunLoader
from viewer.ui.session import Session
from viewer.ui.widgets import STRETCH
from viewer.ui.widgets.table_view import TableView
from viewer.writing import trim
from viewer.writing.options import ExportOptions

_COLUMNS = Column("Found"), Column("Category"), Column("Times", "count"), Column("Becomes")


class _Preview(NamedTuple):
    redactor: Redactor
    exposed: list[scan.Exposed]


class ShareDialog(QDialog):
    save_requested = Signal(object, object)  # ExportOptions, Redactor
    merge_requested = Signal(object)
    picture_requested = Signal()
    report_requested = Signal(object)

    def __init__(self, parent: QWidget, session: Session, loader: RunLoader) -> None:
        super().__init__(parent)
        assert session.current
        self._session, self._view, self._job = session, session.current, loader.job
        self._surveys: dict[object, scan.ScanResult] = {}
        trace = self._view.document.checked.repaired
        self.setWindowTitle("Prepare to Share")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(900, 600)

        self.redact = QCheckBox("&Remove host, user and job names, paths and private metadata")
        self.redact.setChecked(True)
        self.words = QLineEdit(placeholderText="Further words to remove, separated by commas")
        self.words.setAccessibleName("Further words to remove")
        self.words.setText(", ".join(session.redactor.words if session.redactor else ()))
        self.table = TableView("What this file reveals")
        self.steps = StepChooser()
        self.steps.offer(trace, markers_of(trace))
        area = None if self._job else session.area
        length = f" ({formatting.duration(area.end - area.start)})" if area else ""
        self.selected = QCheckBox(f"Only the selected &time{length}")
        self.selected.setEnabled(bool(area))
        self.drop_python = QCheckBox("Drop &Python frames")
        self.estimate = widgets.label(shrinks=True)
        self.save = widgets.button(
            "Save All…" if self._job else "Save Copy…", self._save, primary=True
        )
        self.report = widgets.button(
            "Export Report…", lambda: self.report_requested.emit(self.sharing())
        )
        self._outputs = [widgets.button("Save Picture…", self.picture_requested.emit), self.report]
        self._outputs += [widgets.button("Merge Into One…", self._merge)] if self._job else []
        self._outputs.append(self.save)
        self._title = _heading("")
        self.setLayout(
            widgets.column(
                self._title,
                self.table,
                self.redact,
                self.words,
                widgets.label(REDACTION_CAVEAT, faint=True, wrap=True),
                _heading("Trim"),
                widgets.row(self.steps, self.selected, self.drop_python, STRETCH, gap=18),
                self.estimate,
                widgets.row(widgets.button("Close", self.reject), STRETCH, *self._outputs),
                margin=14,
                gap=9,
            )
        )
        self._typing = QTimer(self, singleShot=True, interval=300)
        self._typing.timeout.connect(self._survey)
        self.words.textChanged.connect(self._words_changed)
        self.redact.toggled.connect(self._survey)
        for box in (self.steps.marker, self.steps.first, self.steps.last):
            box.currentIndexChanged.connect(self._estimate)
        self.selected.toggled.connect(self._estimate)
        self.drop_python.toggled.connect(self._estimate)
        self.finished.connect(lambda: session.tasks.drop("survey", "estimate"))
        self._survey()
        self._estimate()

    def sharing(self) -> ExportOptions:
        area, time = self._session.area, None
        if area and self.selected.isChecked():
            origin = self._view.scene.start + self._view.offset
            time = max(0, area.start - origin), area.end - origin
        words = tuple(filter(None, map(str.strip, self.words.text().split(","))))
        steps = None if time else self.steps.steps()
        return ExportOptions(
            steps, time, self.drop_python.isChecked(), self.redact.isChecked(), words
        )

    def _allow_output(self, allowed: bool) -> None:
        """Nothing may be written until the redaction matches what the dialog says."""
        subject = "these files reveal" if self._job else "this file reveals"
        self._title.setText(f"What {subject}" if allowed else f"Looking for what {subject}…")
        for button in self._outputs:
            button.setEnabled(allowed)

    def _words_changed(self) -> None:
        self._session.tasks.drop("survey")
        self._allow_output(False)
        self._typing.start()

    def _survey(self) -> None:
        sharing, known = self.sharing(), self._surveys
        files = [view.document for view in self._session.views]

        def work(workers: Workers) -> _Preview:
            for document in files:
                if document not in known:
                    known[document] = document.scan(workers)
            redactor = scan.redactor_for(
                [known[document] for document in files], sharing.redact, sharing.words
            )
            everything = scan.ScanResult()
            for document in files:
                words = [*known[document].names, *sharing.words]
                everything.add(document.scan(workers, words) if words else known[document])
            return _Preview(redactor, scan.exposed(everything, redactor))

        def show(preview: _Preview) -> None:
            self._session.redactor = preview.redactor if sharing.scrubs else None
            rows: list[tuple[object, ...]] = [
                (e.value, e.category, e.times, e.becomes) for e in preview.exposed
            ]
            self.table.show_table(Table("Found", _COLUMNS, rows, []))
            self._allow_output(True)

        self._allow_output(False)
        self._session.tasks.start("survey", work, show, stage="Looking", failed=self._title.setText)

    def _estimate(self) -> None:
        sharing, document = self.sharing(), self._view.document
        self.steps.setEnabled(not self.selected.isChecked())

        def work(_: Workers) -> str:
            checked, content = document.checked, document.content
            if checked.original.memory:
                return f"The copy will have at most about {formatting.size(content.plain.size)}."
            size = trim.estimated_size(checked.original, trim.trimmed(checked.repaired, sharing))
            usual = 1 / USUAL_COMPRESSION
            packed = content.original.size / content.plain.size if content.scratch else usual
            plain, whole, gzipped = map(formatting.size, (size, content.plain.size, size * packed))
            which = "Each" if self._job else "The"
            return f"{which} copy will have about {plain} of {whole}, or {gzipped} as .gz."

        self._session.tasks.start(
            "estimate", work, self.estimate.setText, failed=self.estimate.setText
        )

    def _save(self) -> None:
        self.save_requested.emit(self.sharing(), self._session.redactor)
        self.accept()

    def _merge(self) -> None:
        self.merge_requested.emit(self.sharing())
        self.accept()


def _heading(text: str) -> QLabel:
    result = widgets.label(text, shrinks=True)
    result.setStyleSheet("font-weight: bold")
    return result
