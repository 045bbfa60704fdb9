"""One side of a comparison: its timeline, and which of its ranks and steps count."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QWidget

from viewer.analysis.compare.profile import Profile
from viewer.analysis.scope import Scope
from viewer.analysis.steps.bounds import StepBounds
from viewer.base import formatting
from viewer.base.arrays import Mask
from viewer.base.workers import Workers
from viewer.core.questions import comparing
from viewer.core.questions.comparing import ComparedSide
from viewer.model.producers.kernel_names import short_name
from viewer.ui import widgets
from viewer.ui.banner import Banner
from viewer.ui.panels.scope_chooser import ScopeChooser
from viewer.ui.run_loader import RunLoader
from viewer.ui.session import Session
from viewer.ui.tasks import TaskKey
from viewer.ui.timeline.timeline import Timeline
from viewer.ui.widgets.progress import Progress
from viewer.view.selection import Highlight


class Pane(QWidget):
    """One side of a comparison, with its own session and timeline."""

    changed = Signal()  # its profile, or where it is aligned

    def __init__(self, paths: list[Path], max_gigabytes: float, rank_file: Path | None) -> None:
        """`rank_file` is the one file of a job to start with. Otherwise all its ranks count."""
        super().__init__()
        self._rank_file = rank_file
        self.as_one_step = False
        self.paths = paths
        self.session = session = Session(self)
        self.profile: Profile | None = None
        self.failure = ""
        self.anchor = (0, 1000)  # the step that it is aligned at, in its timeline's time
        self._bounds: StepBounds | None = None
        self._loader = RunLoader(session, max_gigabytes, one_at_a_time=True)
        self.timeline = Timeline(session)
        self.timeline.overview.hide()
        self.timeline.chart.rows.prefers_devices = True  # so that both sides are laid out alike
        self.title, self._findings = widgets.label(), Banner(session)
        self.title.setStyleSheet("font-weight: bold")
        self.rank, self.steps = QComboBox(), ScopeChooser(session)
        self.rank.setAccessibleName("Rank")
        self.rank.hide()
        parts = self.title, self._findings, Progress(session.tasks), self.rank, self.steps
        top = widgets.row(*parts, margin=3, stretching=self._findings)
        self.setLayout(widgets.column(top, self.timeline, stretching=self.timeline))

        session.opened.connect(self._opened)
        session.query_changed.connect(self.measure)
        session.tasks.failed.connect(self._failed)
        self.rank.activated.connect(self._rank_chosen)
        self._loader.rank_arrived.connect(self.measure)
        self._loader.open(paths)

    @property
    def name(self) -> str:
        name = self.paths[0].name if len(self.paths) == 1 else f"{len(self.paths)} files"
        narrowed = [self.rank.currentText()] if self.rank.currentIndex() > 0 else []
        narrowed += [str(self.session.steps)] if self.session.steps else []
        return ", ".join([name, *narrowed])

    def choice(self) -> ComparedSide:
        """Return the files and steps that this side compares."""
        run, path = self.session.run_on_show(), self.rank.currentData()
        run = run.only(run.member(path)) if path else run
        query = replace(self.session.query(in_area=False), as_one_step=self.as_one_step)
        return ComparedSide(self.name, run, query)

    def _opened(self) -> None:
        members = self.session.run.readable
        self.rank.addItem(f"All {len(members)} ranks")
        for member in members:
            self.rank.addItem(formatting.printable(member.name, 40), member.path)
        self.rank.setVisible(len(members) > 1)
        self.steps.setVisible(not self.session.views[0].trace.memory)
        files = [None, *(member.path for member in members)]
        self.rank.setCurrentIndex(files.index(self._rank_file) if self._rank_file in files else 0)
        self._rank_chosen()

    def _rank_chosen(self) -> None:
        path = self.rank.currentData()
        if path and path not in self._loader.ticked:
            self._loader.show_only(self.session.run.member(path))
        else:
            self.measure()

    def measure(self, as_one_step: bool = False) -> None:
        session, view, self.as_one_step = self.session, self.session.current, as_one_step
        if view is None:
            return
        _, run, query = self.choice()

        def work(workers: Workers) -> tuple[Profile, StepBounds | None]:
            times = (
                None if view.trace.memory else Scope(view.document.index, query).steady.step_bounds
            )
            return comparing.profile(run, query, None, workers)[0], times

        def show(result: tuple[Profile, StepBounds | None]) -> None:
            self.profile, self._bounds = result
            self.timeline.arrive()
            self.align_at(None)

        self.profile, self.failure = None, ""
        session.tasks.start(TaskKey.PROFILE, work, show, stage="Comparing")
        self.changed.emit()

    def _failed(self, why: str) -> None:
        self.failure = why
        self.changed.emit()

    def align_at(self, number: int | None) -> None:
        """Align this side at a step, by default its median one."""
        times, view = self._bounds, self.session.current
        self.anchor = self.session.extent()
        if times and view:
            numbers = [step.number for step in times.steps]
            index = numbers.index(number) if number in numbers else times.median_place
            start, end = int(times.starts[index]), int(times.ends[index])
            self.anchor = start + view.offset, end + view.offset
        self.changed.emit()

    def light(self, title: str, find: Callable[[Scope], Mask]) -> None:
        session, view = self.session, self.session.current
        if view:
            session.tasks.start(
                TaskKey.SELECTION,
                lambda workers: find(Scope(view.document.index, session.query(False), workers)),
                lambda lit: session.show_evidence(Highlight({view: lit}, title=short_name(title))),
            )
