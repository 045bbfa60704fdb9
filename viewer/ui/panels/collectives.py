"""The Collectives panel: who kept the others waiting, and how each rank spent its time."""

from collections import Counter

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QTabBar, QWidget

from viewer.analysis.collectives import Collective, Matching, match
from viewer.analysis.summary import Column, Table, times
from viewer.core.run import RankSummary
from viewer.ui import widgets
from viewer.ui.run_loader import RunLoader
from viewer.ui.session import Highlight, Session
from viewer.ui.widgets.table_view import TableView
from viewer.view.trace_view import EventRef, TraceView


class CollectivesPanel(QWidget):
    def __init__(self, session: Session, loader: RunLoader) -> None:
        super().__init__()
        self._session, self._loader = session, loader
        self._digests: dict[str, RankSummary] = {}
        self._matching = Matching([], {}, [])
        self._by_event: dict[tuple[str, int], Collective] = {}
        self.which = QTabBar(drawBase=False, expanding=False)
        self.which.addTab("By collective")
        self.which.addTab("By rank")
        self.caveats = widgets.label(wrap=True)
        self.caveats.setMargin(6)
        self.table = TableView("Collectives")
        self.setLayout(
            widgets.column(widgets.row(self.which, widgets.STRETCH), self.caveats, self.table)
        )
        self._soon = QTimer(self, singleShot=True, interval=200)
        self._soon.timeout.connect(self._match)
        loader.ranks_changed.connect(self._soon.start)
        self.which.currentChanged.connect(self._show_table)
        self.table.chosen.connect(self._go_to)
        session.selection_changed.connect(self._light_partners)

    def _match(self) -> None:
        digests = {rank.name: rank.digest for rank in self._loader.ranks if rank.digest}
        if list(map(id, digests.values())) == list(map(id, self._digests.values())):
            return

        def work(_: object) -> tuple[Matching, dict[tuple[str, int], Collective]]:
            calls, hosts = (
                {n: getattr(d, part) for n, d in digests.items()} for part in ("calls", "host")
            )
            found = match(calls, hosts)
            parts = ((c, rank, call) for c in found.collectives for rank, call in c.calls.items())
            return found, {(rank, call.event): collective for collective, rank, call in parts}

        def show(result: tuple[Matching, dict[tuple[str, int], Collective]]) -> None:
            self._digests, (self._matching, self._by_event) = digests, result
            caveats = self._matching.caveats[:4]
            caveats = caveats or ["No collectives were found in more than one rank."] * (
                not self._by_event
            )
            self.caveats.setText("\n".join(caveats))
            self.caveats.setVisible(bool(caveats))
            self._show_table()

        self._session.tasks.start("collectives", work, show)

    def _show_table(self) -> None:
        self.table.show_table(
            self._rank_table() if self.which.currentIndex() else self._collective_table()
        )

    def _collective_table(self) -> Table:
        columns = (
            *map(Column, ("Collective", "Group", "Came last")),
            *times("Longest wait", "Mean wait"),
            Column("Message", "bytes"),
            Column("Bandwidth", "bytes/s"),
        )
        rows: list[tuple[object, ...]] = [
            (
                f"{c.call.name} #{c.number}",
                c.call.group or "guessed by order",
                c.last,
                max(c.waits.values()),
                sum(c.waits.values()) // (len(c.waits) - 1),
                c.call.size,
                c.bandwidth,
            )
            for c in self._matching.collectives
        ]
        return Table("Collectives", columns, rows, [])

    def _rank_table(self) -> Table:
        last = Counter(collective.last for collective in self._matching.collectives)
        waited: Counter[str] = Counter()
        for collective in self._matching.collectives:
            waited.update(collective.waits)
        columns = Column("Rank"), Column("Came last", "count")
        rows: list[tuple[object, ...]] = [
            (
                name,
                last[name],
                waited[name],
                sum(device.compute_ns for device in found.devices),
                sum(device.communication_ns for device in found.devices),
                sum(device.idle_ns for device in found.devices),
                self._matching.skews.get(name),
            )
            for name, found in self._digests.items()
        ]
        return Table(
            "Ranks",
            (*columns, *times("Waited", "Compute", "Communication", "Idle", "Clock ahead")),
            rows,
            [],
        )

    def _shown_parts(self, collective: Collective) -> dict[TraceView, int]:
        calls = collective.calls
        return {view: calls[view.name].event for view in self._session.views if view.name in calls}

    def _go_to(self, row: int) -> None:
        if self.which.currentIndex():
            self._show_rank(list(self._digests)[row])
            return
        collective = self._matching.collectives[row]
        if parts := self._shown_parts(collective):
            view = next((view for view in parts if view.name == collective.last), next(iter(parts)))
            spans = [owner.span(event) for owner, event in parts.items()]
            self._session.select(EventRef(view, parts[view]))
            self._session.revealed.emit(
                min(spans)[0], max(end for _, end in spans), self._session.selection
            )

        else:
            self._show_rank(collective.last)

    def _show_rank(self, name: str) -> None:
        self._loader.tick(next(rank for rank in self._loader.ranks if rank.name == name), True)

    def _light_partners(self) -> None:
        ref = self._session.selection
        if ref and (collective := self._by_event.get((ref.view.name, ref.event))):
            parts = self._shown_parts(collective)
            self._session.related = Highlight.of_work({s: np.array([e]) for s, e in parts.items()})
