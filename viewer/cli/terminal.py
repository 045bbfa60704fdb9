"""Printing. Results go to standard output; progress and errors to standard error."""

import json
import shutil
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeVar

from viewer.base.formatting import printable
from viewer.core.run import Outcome, Run

Result = TypeVar("Result")

FAILED = 2
JSON_VERSION = 1


class ProgressBar:
    """Appears on a terminal once the work has taken a moment."""

    _drawn = 0  # characters; shared, as any message must wipe the bar first

    def __enter__(self) -> Self:
        self._next = time.monotonic() + 0.4
        return self

    def __exit__(self, *_: object) -> None:
        self.wipe()

    def show(self, stage: str, fraction: float) -> None:
        if time.monotonic() < self._next or not sys.stderr.isatty():
            return
        self._next = time.monotonic() + 0.1
        bar = ("#" * round(fraction * 30)).ljust(30, "-")
        line = f"[{bar}] {fraction:4.0%} {stage}"[: shutil.get_terminal_size().columns - 1]
        print("\r" + line.ljust(self._drawn), end="", file=sys.stderr, flush=True)
        ProgressBar._drawn = len(line)

    @classmethod
    def wipe(cls) -> None:
        if cls._drawn:
            print("\r" + " " * cls._drawn + "\r", end="", file=sys.stderr, flush=True)
            cls._drawn = 0


def say(line: str = "") -> None:
    ProgressBar.wipe()
    print(printable(line))


def complain(line: str) -> None:
    ProgressBar.wipe()
    print(printable(line), file=sys.stderr)


def say_json(files: list[dict[str, Any]]) -> None:
    ProgressBar.wipe()
    print(json.dumps({"version": JSON_VERSION, "files": files}, indent=1))


def say_table(rows: Sequence[Sequence[str]], numeric: Sequence[bool]) -> None:
    cells = [[printable(cell, 72) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        aligned = zip(row, widths, numeric, strict=True)
        say(
            "  "
            + "  ".join(c.rjust(w) if right else c.ljust(w) for c, w, right in aligned).rstrip()
        )


def reported(job: Run, outcomes: Iterable[Outcome[Result]]) -> list[Outcome[Result]]:
    """Tell of failures and passed-over files as they come, and return all but the latter."""
    kept: list[Outcome[Result]] = []
    settled: list[Outcome[Any]] = list(job.settled)
    for source in (settled, outcomes):
        for outcome in source:
            if outcome.error:
                complain(f"{outcome.path}: {'passed over. ' * outcome.skipped}{outcome.error}")
            if not outcome.skipped:
                kept.append(outcome)
    if not kept:
        complain("tracemend: There is no trace or snapshot here.")
    return kept


def failed(outcomes: Sequence[Outcome[Any]]) -> bool:
    return not outcomes or any(outcome.error for outcome in outcomes)


def tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {rule}" for rule, count in counts.items())
