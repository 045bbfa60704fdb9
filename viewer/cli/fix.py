"""tracemend fix, and tracemend merge"""

import os
from argparse import Namespace
from functools import partial
from pathlib import Path

from viewer.base.workers import Workers
from viewer.cli import options, terminal
from viewer.cli.terminal import complain, say, tally
from viewer.core.document import LoadedDocument
from viewer.core.run import Outcome, Run, Saved
from viewer.privacy.redact import REDACTION_CAVEAT
from viewer.writing import output
from viewer.writing.options import ExportOptions


def run(job: Run, given: Namespace, workers: Workers) -> int:
    sharing = options.sharing(given)
    out = Path(given.output) if given.output else None
    into_folder = out and (os.path.isdir(out) or given.output.endswith(("/", os.sep)))
    if job.has_folder or len(job.inputs) > 1 or into_folder:
        outcomes = job.save_all(out, sharing, given.force, workers)
    else:
        if out:  # before the long part
            output.ensure_writable(out, job.paths, given.force)
        outcomes = job.each(partial(_save_one, out, sharing, given.force), workers)
    return _finish(terminal.reported(job, outcomes), sharing)


def _save_one(
    out: Path | None,
    sharing: ExportOptions,
    force: bool,
    document: LoadedDocument,
    workers: Workers,
) -> Saved:
    middle = 0.3 if sharing.redact else 0
    with workers.progress_range(0, middle):
        redactor = document.redactor(sharing, workers)
    target = out or document.default_target(redactor)
    with workers.progress_range(middle, 1):
        document.save(target, workers, sharing, redactor, force)
    return Saved.of(document, target)


def run_merge(job: Run, given: Namespace, workers: Workers) -> int:
    sharing = options.sharing(given)
    outcomes = job.merge(Path(given.output), sharing, given.force, workers)
    return _finish(terminal.reported(job, outcomes), sharing)


def _finish(outcomes: list[Outcome[Saved]], sharing: ExportOptions) -> int:
    saved = [outcome.result for outcome in outcomes if outcome.result]
    if len(outcomes) > 1:
        rows = [
            [o.path.name, tally(o.result.repaired) or "-", tally(o.result.left) or "-"]
            if o.result
            else [o.path.name, "not saved", ""]
            for o in outcomes
        ]
        terminal.say_table([["File", "Repaired", "Left"], *rows], [False] * 3)
    elif saved:
        say(
            f"Repaired: {tally(saved[0].repaired)}"
            if saved[0].repaired
            else "Nothing was repaired."
        )
        if saved[0].left:
            say(f"Left as it is: {tally(saved[0].left)}")
    for rule in dict.fromkeys(rule for result in saved for rule in result.on_request):
        say(f"To repair the rest of {rule}, add: --also {rule}")
    for target in dict.fromkeys(result.target for result in saved):
        say(f"Saved {target}")
    if saved and sharing.scrubs:
        complain(REDACTION_CAVEAT)
    return terminal.FAILED if terminal.failed(outcomes) else 0
