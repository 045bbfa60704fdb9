"""The search box, and the panel that lists its matches."""

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from viewer.analysis.search import search
from viewer.analysis.summary import Column, times
from viewer.base import formatting
from viewer.base.arrays import Array
from viewer.base.workers import Workers
from viewer.ui import widgets
from viewer.ui.session import Highlight, Session
from viewer.ui.widgets.table_view import TableView
from viewer.view.trace_view import EventRef, TraceView

_COLUMNS = (Column("Name"), Column("Row"), *times("Start", "Duration"))
_NAME, _START = 0, 2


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
    """The matches of all views as one list, in time order."""

    def __init__(self, masks: dict[TraceView, Array]) -> None:
        self.masks, self._views = masks, list(masks)
        found = [np.flatnonzero(mask).astype(np.int32) for mask in masks.values()]
        self.events = np.concatenate([np.empty(0, np.int32), *found])
        self.view = np.repeat(np.arange(len(found), dtype=np.int16), [len(e) for e in found])
        self._in_time_order = self._sorted_by(_START)

    def __len__(self) -> int:
        return len(self.events)

    def ref(self, row: int) -> EventRef:
        at = self._in_time_order[row]
        return EventRef(self._views[self.view[at]], int(self.events[at]))

    def order(self, column: int) -> Array:
        rows = np.empty(len(self), np.int64)
        rows[self._in_time_order] = np.arange(len(self))
        return rows[self._sorted_by(column)]

    def _sorted_by(self, column: int) -> Array:
        keys = np.empty(len(self), np.int64)
        edges = self.view.searchsorted(np.arange(len(self._views) + 1, dtype=np.int16))
        for view, first, stop in zip(self._views, edges, edges[1:], strict=False):
            trace, events = view.trace, self.events[first:stop]
            keys[first:stop] = (trace.name, trace.track, trace.ts, trace.dur)[column][events]
            if column == _START:
                keys[first:stop] += view.offset
            elif column == _NAME:
                by_name = sorted(range(len(trace.strings)), key=trace.strings.__getitem__)
                keys[first:stop] = np.argsort(by_name)[keys[first:stop]]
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
        self.table.chosen.connect(lambda row: session.go_to(self._matches.ref(row)))
        session.views_changed.connect(self._views_changed)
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

    def _views_changed(self) -> None:
        self._show(None, "")
        self.search_now(announce=False)

    def search_now(self, then: int = 0, announce: bool = True) -> None:
        self._typing.stop()
        session, views = self._session, self._session.views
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
            floor = formatting.parse_duration(least) if least else 0
            return Matches({s: search(s.trace, query, regex=regex, at_least=floor) for s in views})

        def found(matches: Matches) -> None:
            count = len(matches)
            self._show(matches, f"{count:,} match{'es' * (count != 1)}")
            if announce:
                self.searched.emit()
            if then:
                self.step(then)

        session.tasks.start("search", find, found, failed=lambda why: self._show(None, why))

    def _show(self, found: Matches | None, caption: str) -> None:
        matches = self._matches = Matches({}) if found is None else found
        origin = self._session.extent()[0]

        def row(number: int) -> tuple[object, ...]:
            view, event = matches.ref(number)
            where = f"{view.name} {view.trace.track_of(event).title}".strip()
            start = int(view.trace.ts[event]) + view.offset - origin
            return view.trace.name_of(event), where, start, int(view.trace.dur[event])

        self.count.setText(caption)
        self.table.show_rows(_COLUMNS, len(matches), row, matches.order)
        self._session.light(Highlight(matches.masks) if found is not None else None)
