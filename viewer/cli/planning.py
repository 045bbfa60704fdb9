"""Prepares a run for a command that saves it, or that disguises its answers."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path

from viewer.base.workers import Workers
from viewer.core.disguised import DisguisedRun, ExportOptions
from viewer.core.run import Run


@contextlib.contextmanager
def disguised(
    run: Run, chosen: ExportOptions, target: Path | None, force: bool, workers: Workers
) -> Iterator[DisguisedRun]:
    """Find the private details to hide. The caller's work gets the rest of the progress bar."""
    if target:  # fail before the long read
        from viewer.core.export import ExportPlan

        ExportPlan(run).ensure_writable(target, force)
    middle = 0.5 if chosen.redact or chosen.anonymize else 0
    with workers.progress_range(0, middle):
        shown = DisguisedRun.prepare(run, chosen, workers)
    with workers.progress_range(middle, 1):
        yield shown


def redacted_if_asked(
    run: Run, given: argparse.Namespace, workers: Workers
) -> contextlib.AbstractContextManager[DisguisedRun]:
    chosen = ExportOptions(redact=given.redact, words=tuple(given.redact_text))
    return disguised(run, chosen, given.html, given.force, workers)
