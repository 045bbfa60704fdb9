"""Small building blocks. Text from a trace passes through these, and stays text."""

import html
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextOption
from PySide6.QtWidgets import (
    QBoxLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMessageBox,
    QPushButton,
    QSizePolicy,
    QSplitter,
    QTextBrowser,
    QVBoxLayout,
    QWidget,
)

from viewer.base.formatting import printable

STRETCH = None


def escaped(text: object, limit: int | None = 2000) -> str:
    return html.escape(printable(str(text), limit))


def tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is HTML, so always give it HTML."""
    return f"<qt>{escaped(text, 600)}</qt>"


def label(
    text: str = "", *, faint: bool = False, wrap: bool = False, shrinks: bool = False
) -> QLabel:
    result = QLabel(text)
    result.setTextFormat(Qt.TextFormat.PlainText)
    result.setWordWrap(wrap)
    result.setProperty("faint", faint)
    if shrinks:  # a long text must not widen the window
        result.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return result


def button(text: str, action: Callable[[], object], *, primary: bool = False) -> QPushButton:
    result = QPushButton(text)
    result.setProperty("primary", primary)
    result.setAutoDefault(False)
    result.clicked.connect(lambda: action())
    return result


def page() -> QTextBrowser:
    """Shows our own HTML, and never follows a link by itself."""
    result = QTextBrowser()
    result.setOpenLinks(False)
    result.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    result.document().setDocumentMargin(8)
    return result


def _filled(
    box: QBoxLayout, parts: tuple[QWidget | QLayout | None, ...], margin: int, gap: int
) -> None:
    box.setContentsMargins(margin, margin, margin, margin)
    box.setSpacing(gap)
    for part in parts:
        if part is STRETCH:
            box.addStretch()
        elif isinstance(part, QWidget):
            box.addWidget(part)
        else:
            box.addLayout(part)


def row(*parts: QWidget | QLayout | None, margin: int = 0, gap: int = 8) -> QHBoxLayout:
    box = QHBoxLayout()
    _filled(box, parts, margin, gap)
    return box


def column(*parts: QWidget | QLayout | None, margin: int = 0, gap: int = 0) -> QVBoxLayout:
    box = QVBoxLayout()
    _filled(box, parts, margin, gap)
    return box


def holding(layout: QLayout) -> QWidget:
    result = QWidget()
    result.setLayout(layout)
    return result


def splitter(*parts: tuple[QWidget, int], vertical: bool = False) -> QSplitter:
    """Each part comes with its share of the room."""
    result = QSplitter(Qt.Orientation.Vertical if vertical else Qt.Orientation.Horizontal)
    result.setHandleWidth(1)
    result.setChildrenCollapsible(False)
    for index, (widget, share) in enumerate(parts):
        result.addWidget(widget)
        result.setStretchFactor(index, share)
    total = sum(share for _, share in parts)
    result.setSizes([share * 10_000 // total for _, share in parts])
    return result


def confirm(parent: QWidget, question: str) -> bool:
    answers = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Question, "Tracemend", printable(question), parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setStandardButtons(answers.Yes | answers.No)
    box.setDefaultButton(answers.No)
    return box.exec() == answers.Yes
