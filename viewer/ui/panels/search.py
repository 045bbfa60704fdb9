"""The search box, and the panel that lists its matches."""

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from viewer.analysis.search import search
from viewer.analysis.summary import Column, times
from viewer.model import wording
from viewer.model.arrays import Array, no_events
from viewer.ui import widgets
from viewer.ui.panels.table import TableView
from viewer.ui.session import Highlight, Session
from viewer.ui.sheet import Sheet, Spot
from viewer.workers import Workers

_COLUMNS = (Column("Name"), Column("Row"), *times("Start", "Duration"))


class Field(QLineEdit):
    """A text box that tells Enter from Shift+Enter."""

    entered = Signal(int)  # 1 for Enter, -1 for Shift+Enter

    def __init__(self, hint: str, width: int) -> None:
        super().__init__(placeholderText=hint, clearButtonEnabled=True)
        self.setAccessibleName(hint)
        self.setMaximumWidth(width)

    def take_focus(self) -> None:
        self.setFocus()
        self.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.entered.emit(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        else:
            super().keyPressEvent(event)


class Matches:
    """The matches of all sheets as one list, in time order."""

    def __init__(self, masks: dict[Sheet, Array]) -> None:
        self.masks, self._sheets = masks, list(masks)
        found = [np.flatnonzero(mask) for mask in masks.values()]
        pairs = list(zip(masks, found, strict=True))
        starts = np.concatenate(
            [no_events(), *(s.trace.ts[events] + s.offset for s, events in pairs)]
        )
        order = np.argsort(starts, kind="stable")
        self.starts, self.events = starts[order], np.concatenate([no_events(), *found])[order]
        self.sheet = np.repeat(np.arange(len(found), dtype=np.int16), [len(e) for e in found])[
            order
        ]

    def spot(self, row: int) -> Spot:
        return Spot(self._sheets[self.sheet[row]], int(self.events[row]))

    def order(self, column: int) -> Array:
        keys = self.starts.copy()
        for number, sheet in enumerate(self._sheets):
            trace, here = sheet.trace, self.sheet == number
            if column == 0:
                alphabetical = np.argsort(
                    sorted(range(len(trace.strings)), key=trace.strings.__getitem__)
                )
                keys[here] = alphabetical[trace.name[self.events[here]]]
            elif column != 2:
                keys[here] = (trace.track if column == 1 else trace.dur)[self.events[here]]
        return np.argsort(keys, kind="stable")


class SearchPanel(QWidget):
    searched = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._matches = Matches({})
        self.query = Field("Search names  ( / )", 300)
        self.regex = QCheckBox("Regular expression")
        self.at_least = Field("At least, as in 1ms", 160)
        self.count = widgets.label(shrinks=True)
        self.table = TableView("Matches")
        options = widgets.row(self.count, self.regex, self.at_least, margin=5)
        options.setStretch(0, 1)
        self.setLayout(widgets.column(options, self.table))
        self._typing = QTimer(self, singleShot=True, interval=120)
        self._typing.timeout.connect(self.search_now)
        for signal in (self.query.textChanged, self.at_least.textChanged, self.regex.toggled):
            signal.connect(lambda: self._typing.start())
        self.query.entered.connect(self.step)
        self.at_least.entered.connect(self.step)
        self.table.chosen.connect(lambda row: session.go_to(self._matches.spot(row)))
        session.sheets_changed.connect(self._sheets_changed)
        session.opened.connect(self.clear)

    def clear(self) -> None:
        self.query.clear()
        self.at_least.clear()

    def step(self, direction: int) -> None:
        if self._typing.isActive() or self._session.tasks.busy("search"):
            self.search_now(then=direction)
        elif self.table.count:
            current = self.table.currentIndex().row()
            self.table.choose((max(current, -(direction > 0)) + direction) % self.table.count)

    def _sheets_changed(self) -> None:
        self._show(None, "")
        self.search_now(announce=False)

    def search_now(self, then: int = 0, announce: bool = True) -> None:
        self._typing.stop()
        session, sheets = self._session, self._session.sheets
        query, regex, least = (
            self.query.text(),
            self.regex.isChecked(),
            self.at_least.text().strip(),
        )
        if not query and not least:
            session.tasks.drop("search")
            self._show(None, "Type in the search box. Text, a pattern and dur>1ms all work there.")
            return

        def find(_: Workers) -> Matches:
            floor = wording.parse_duration(least) if least else 0
            return Matches({s: search(s.trace, query, regex=regex, at_least=floor) for s in sheets})

        def found(matches: Matches) -> None:
            count = len(matches.events)
            self._show(matches, f"{count:,} match{'es' * (count != 1)}")
            if announce:
                self.searched.emit()
            if then:
                self.step(then)

        session.tasks.start("search", find, found, failed=lambda why: self._show(None, why))

    def _show(self, found: Matches | None, caption: str) -> None:
        matches = self._matches = found or Matches({})
        origin = self._session.extent()[0]

        def row(number: int) -> tuple[object, ...]:
            sheet, event = matches.spot(number)
            where = f"{sheet.name} {sheet.trace.track_of(event).title}".strip()
            start = int(matches.starts[number]) - origin
            return sheet.trace.name_of(event), where, start, int(sheet.trace.dur[event])

        self.count.setText(caption)
        self.table.show_rows(_COLUMNS, len(matches.events), row, matches.order)
        self._session.light(Highlight(matches.masks) if found else None)
