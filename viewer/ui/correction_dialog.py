"""Lets the user correct a repair's guess, by editing the event's text."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from viewer.core.document import fault_in_correction
from viewer.ui import widgets
from viewer.ui.theme import theme


class CorrectionDialog(QDialog):
    def __init__(self, parent: QWidget, text: str, apply: Callable[[bytes], object]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Correct the Event")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(720, 380)
        self.editor = QPlainTextEdit()
        self.editor.setPlainText(text)
        self.editor.setAccessibleName("The event's text")
        self.editor.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.message = widgets.label(wrap=True)
        self.ok = widgets.button("Use This Text", self.accept, primary=True)
        buttons = self.message, widgets.button("Cancel", self.reject), self.ok
        bottom = widgets.row(*buttons, stretching=self.message)
        self.setLayout(widgets.column(self.editor, bottom, margin=10, gap=8))
        self.editor.textChanged.connect(self._check)
        self.accepted.connect(lambda: apply(self._text().encode(errors="replace")))
        self._check()

    def _text(self) -> str:
        return self.editor.document().toRawText().replace("\u2029", "\n").strip()

    def _check(self) -> None:
        fault = fault_in_correction(self._text())
        self.message.setText(fault or "This is a valid event. Times are in microseconds.")
        self.message.setStyleSheet(f"color: {theme().error if fault else theme().faint}")
        self.ok.setEnabled(not fault)
