"""The files open in a window. Of many ranks, only those on show stay in memory."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from viewer.base.workers import Workers
from viewer.core.document import LoadedDocument
from viewer.core.run import Outcome, RankSummary, Run, digest, text_size, unique_rank_name
from viewer.ui.session import Session
from viewer.view.trace_view import TraceView

_SHOWN_AT_FIRST = 4
_BYTES_AT_FIRST = 2 << 30


@dataclass(eq=False)
class Rank:
    path: Path
    size: int = 0
    name: str = ""
    digest: RankSummary | None = None
    error: str | None = None
    skipped: bool = False
    ticked: bool = False


class RunLoader(QObject):
    opening = Signal(str)
    opened = Signal(list)  # the paths asked for
    ranks_changed = Signal()
    rank_arrived = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.job: Run | None = None  # None while a single file is open
        self.ranks: list[Rank] = []
        self._choosing_for_user = False

    def open(self, paths: list[Path]) -> None:
        if len(paths) == 1 and not os.path.isdir(paths[0]):
            self._open_file(paths[0])
        else:
            self._open_job(paths)

    def _open_file(self, path: Path) -> None:
        def read(workers: Workers) -> TraceView:
            with workers.progress_range(0, 0.9):
                document = LoadedDocument.read(path, workers)
            workers.progress("Laying out", 0.9)
            return TraceView.build("", document, shows_repairs=False)

        def show(view: TraceView) -> None:
            self._replace(None, [], [view])
            self.opened.emit([path])

        tasks = self._session.tasks
        tasks.start(
            "open",
            read,
            show,
            stage="Opening",
            failed=lambda why: tasks.failed.emit(f"{path.name}: {why}"),
        )
        self.opening.emit(path.name)

    def _replace(self, job: Run | None, ranks: list[Rank], views: list[TraceView]) -> None:
        self._session.tasks.drop("open", "ranks", "rank")
        self.job, self.ranks = job, ranks
        self.ranks_changed.emit()
        self._session.start_over(views)

    def _open_job(self, paths: list[Path]) -> None:
        job, tasks = Run.of(paths), self._session.tasks
        if not job.inputs:
            tasks.failed.emit(" ".join(f"{o.path.name}: {o.error}" for o in job.settled))
            return
        ranks = {path: Rank(path) for path in job.paths}
        for rank in ranks.values():
            with contextlib.suppress(OSError):
                rank.size = rank.path.stat().st_size
        settled = [Rank(o.path, error=o.error, skipped=o.skipped) for o in job.settled]
        self._replace(job, [*ranks.values(), *settled], [])
        self._choosing_for_user = True

        def check(workers: Workers) -> None:
            for outcome in job.each(digest, workers):
                tasks.post(lambda o=outcome: self._checked(job, ranks[o.path], o))  # type: ignore[misc]

        def stop() -> None:
            for rank in ranks.values():
                rank.error = rank.error or (None if rank.digest else "Not read: cancelled.")
            self.ranks_changed.emit()

        tasks.start(
            "ranks", check, lambda _: self.ranks_changed.emit(), stage="Checking", cancelled=stop
        )
        self.opened.emit(paths)

    def _checked(self, job: Run, rank: Rank, outcome: Outcome[RankSummary]) -> None:
        if job is not self.job:
            return
        rank.digest, rank.error, rank.skipped = (
            outcome.result,
            outcome.error,
            outcome.skipped,
        )
        if rank.digest:
            taken = [other.name for other in self.ranks if other.name]
            rank.name = unique_rank_name(rank.digest.rank, len(taken), taken)
        # Ranks in their order, then what is being read, what failed, and what is no trace.
        self.ranks.sort(key=lambda r: (r.skipped, bool(r.error), not r.name, len(r.name), r.name))
        if rank.digest:
            shown = [other for other in self.ranks if other.ticked]
            fits = sum(text_size(other.path) for other in (*shown, rank)) < _BYTES_AT_FIRST
            if self._choosing_for_user and len(shown) < _SHOWN_AT_FIRST and (fits or not shown):
                rank.ticked = True
                self._load_next()
        self.ranks_changed.emit()

    def view_of(self, rank: Rank) -> TraceView | None:
        return next((s for s in self._session.views if s.document.path == rank.path), None)

    def tick(self, rank: Rank, shown: bool) -> None:
        self._choosing_for_user, rank.ticked = False, shown
        self._show(None)
        self._load_next()

    def _show(self, new: TraceView | None) -> None:
        views = {view.document.path: view for view in (*self._session.views, new) if view}
        self._session.show([views[r.path] for r in self.ranks if r.ticked and r.path in views])
        self.ranks_changed.emit()

    def _load_next(self) -> None:
        session = self._session
        rank = next((r for r in self.ranks if r.ticked and not self.view_of(r)), None)
        if rank is None or session.tasks.busy("rank"):
            return
        repairs, shows_repairs = session.repairs, session.shows_repairs

        def read(workers: Workers) -> TraceView:
            return TraceView.build(
                rank.name, LoadedDocument.read(rank.path, workers, repairs), shows_repairs
            )

        def show(view: TraceView) -> None:
            self._show(view)
            if self._choosing_for_user:
                self.rank_arrived.emit()
            self._load_next()

        def fail(why: str | None = None) -> None:
            rank.ticked, rank.error = False, why
            self.ranks_changed.emit()
            self._load_next()

        session.tasks.start("rank", read, show, stage="Opening", failed=fail, cancelled=fail)
