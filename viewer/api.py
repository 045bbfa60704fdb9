"""The Python API."""

import contextlib
from collections.abc import Iterable, Iterator
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

from viewer.analysis.replay.changes import Change
from viewer.analysis.scope import Query, Scope
from viewer.analysis.steps.finding import StepRange
from viewer.analysis.tables.registry import table_of
from viewer.base.arrays import Array
from viewer.base.errors import TracemendError
from viewer.base.workers import Workers
from viewer.core.discovery import path_from
from viewer.core.document import FINDINGS_PER_RULE, MAX_GIGABYTES, Finding
from viewer.core.export import Destination, ExportPlan
from viewer.core.questions import comparing, explaining, predicting
from viewer.core.run import Run
from viewer.core.run_files import is_remote
from viewer.rules.runner import repair_options
from viewer.verdicts.compare.wording import as_json
from viewer.verdicts.explain import explain as explain_scope

__all__ = ["Document", "Finding", "compare", "explain", "open", "predict"]

Steps = int | tuple[int, int] | None  # one step, or the first and the last
AnyPath = str | PathLike[str]


class Document:
    """A trace or snapshot opened by `viewer.open`."""

    def __init__(self, run: Run, parallel: bool) -> None:
        self._run, self._parallel, self._closed = run, parallel, False
        (self._document,) = run.held.values()
        self.path = run.members[0].given
        self.kind = self._document.kind
        self.events = self._document.event_count

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Remove the temporary files of a compressed or remote input."""
        self._closed = True
        self._document.close()
        self._run.close()

    def counts(self) -> dict[str, int]:
        """Return the number of findings of each rule."""
        return self._document.counts()

    def findings(self, per_rule: int = FINDINGS_PER_RULE) -> list[Finding]:
        """List the findings, errors first, with up to about `per_rule` for each rule."""
        with self.reading() as (run, _):
            (document,) = run.held.values()
            return document.findings(per_rule)

    def table(
        self, name: str, *, steps: Steps = None, peak: float | None = None
    ) -> dict[str, Array]:
        """Return a table as columns, for a pandas or polars DataFrame. `peak` is in TFLOP/s."""
        with self._scope(Query(_step_range(steps), peak=peak and peak * 1e12)) as scope:
            return table_of(scope, name).arrays()

    def explain(self, *, steps: Steps = None) -> dict[str, Any]:
        """Return the verdict and the diagnoses, like one file's entry in `explain --json`."""
        with self._scope(Query(_step_range(steps))) as scope:
            return {"path": str(self.path), "error": None} | explain_scope(scope).as_json()

    @contextlib.contextmanager
    def _scope(self, query: Query) -> Iterator[Scope]:
        with self.reading() as (run, workers):
            (document,) = run.held.values()
            yield Scope(document.index, query, workers)

    def save(
        self,
        path: AnyPath | None = None,
        *,
        also: Iterable[str] = (),
        skip: Iterable[str] = (),
        force: bool = False,
    ) -> Path:
        """Save a repaired copy, and return where it is. `also` and `skip` name rules."""
        repairs = repair_options(_as_list(also), _as_list(skip))
        destination = Destination(file=None if path is None else Path(path))
        with self.reading() as (run, workers):
            plan = ExportPlan(run.with_repairs(repairs))
            (outcome,) = plan.save_copies(destination, force, workers)
        return outcome.unwrap().target

    @contextlib.contextmanager
    def reading(self) -> Iterator[tuple[Run, Workers]]:
        """Yield the file's run and workers. After `close`, unpack the file again if needed."""
        with Workers(parallel=self._parallel) as workers:
            if not (self._closed and (self._document.content.scratch or self._run.scratches)):
                yield self._run, workers
                return
            if is_remote(self.path):  # fetching it again might bring another recording
                raise TracemendError("The fetched copy was removed on closing; open it again.")
            (member,) = self._run.members
            (member.archive or self._document.content.original).ensure_unchanged()
            run = Run.of_file(self.path, self._run.max_text / 1e9, workers)
            with Document(run, parallel=False) as again:
                yield again._run, workers


def _step_range(steps: Steps) -> StepRange | None:
    if steps is None:
        return None
    bounds = steps if isinstance(steps, tuple | list) else (steps, steps)
    if len(bounds) != 2 or not all(isinstance(bound, Integral) for bound in bounds):
        raise TracemendError("`steps` must be a step's number, or the first and the last.")
    return StepRange(int(bounds[0]), int(bounds[1]))


def _as_list(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def open(path: AnyPath, *, parallel: bool = False, max_size: float = MAX_GIGABYTES) -> Document:
    """Read and check a file of up to `max_size` gigabytes of text.

    `path` may be text such as "host:path" or a URL, here and in the other functions.
    With `parallel`, the script needs an `if __name__ == "__main__"`.
    """
    with Workers(parallel=parallel) as workers:
        return Document(Run.of_file(path_from(path), max_size, workers), parallel)


@contextlib.contextmanager
def opened(
    source: AnyPath | Document, parallel: bool, max_size: float
) -> Iterator[tuple[Run, Workers]]:
    """Yield the run and workers for an open document, or for a path until the block ends."""
    if isinstance(source, Document):
        with source.reading() as reading:
            yield reading
        return
    with (
        Workers(parallel=parallel) as workers,
        contextlib.closing(Run.of([path_from(source)], max_size, workers)) as run,
    ):
        yield run, workers


def explain(
    path: AnyPath, *, steps: Steps = None, parallel: bool = False, max_size: float = MAX_GIGABYTES
) -> dict[str, Any]:
    """Say why a file, or the job in a folder or archive, is slow, like `explain --json`."""
    with opened(path, parallel, max_size) as (run, workers):
        explained = explaining.explain(run, Query(_step_range(steps)), None, workers)
        return {"version": 1} | explained.as_json()


def predict(
    path: AnyPath | Document,
    changes: str | Iterable[str],
    *,
    steps: Steps = None,
    parallel: bool = False,
    max_size: float = MAX_GIGABYTES,
) -> dict[str, Any]:
    """Predict the step time after changes such as "kernel=0.5", like `predict --json`."""
    parsed, query = list(map(Change.parse, _as_list(changes))), Query(_step_range(steps))
    with opened(path, parallel, max_size) as (run, workers):
        return {"version": 1} | predicting.predict(run, query, None, parsed, workers).as_json()


def compare(
    a: AnyPath | Document,
    b: AnyPath | Document,
    *,
    steps_a: Steps = None,
    steps_b: Steps = None,
    parallel: bool = False,
    max_size: float = MAX_GIGABYTES,
) -> dict[str, Any]:
    """Say what changed from one file or job to another, like `compare --json`."""
    with contextlib.ExitStack() as stack, Workers(parallel=parallel) as workers:

        def side(given: AnyPath | Document, steps: Steps) -> comparing.ComparedSide:
            run, _ = stack.enter_context(opened(given, parallel, max_size))
            path = given.path if isinstance(given, Document) else path_from(given)
            return comparing.ComparedSide(str(path), run, Query(_step_range(steps)))

        comparison, _ = comparing.compare(side(a, steps_a), side(b, steps_b), None, workers)
    return {"version": 1} | as_json(comparison)
