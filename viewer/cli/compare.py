"""tracemend compare"""

import argparse
import contextlib
from argparse import ArgumentParser, Namespace
from pathlib import Path

from viewer.analysis.compare.profile import GROUPINGS
from viewer.base.errors import TracemendError
from viewer.base.workers import Workers
from viewer.cli import options, planning, querying, terminal
from viewer.cli.terminal import complain, say
from viewer.core.discovery import paths_from
from viewer.core.export import ExportPlan
from viewer.core.questions import comparing
from viewer.core.run import Run
from viewer.core.run_files import is_remote
from viewer.verdicts.compare.comparison import Comparison
from viewer.verdicts.compare.wording import as_json, certainty_of, headline_of

PURPOSE = "say what changed from one run to another"
_ROWS_PRINTED = 10


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs=1, metavar="A", help="a file, or a job's folder or archive")
    parser.add_argument("other", metavar="B", help="the run to compare with it")
    options.add_max_size(parser, argparse.SUPPRESS)
    options.add_json(parser)
    purpose = "exit with 1 if B is slower or larger by more than this"
    parser.add_argument("--fail-above", type=options.percentage, metavar="PERCENT", help=purpose)
    purpose = f"print the whole table, grouped by one of: {', '.join(GROUPINGS)}"
    parser.add_argument("--by", choices=GROUPINGS, metavar="WHAT", help=purpose)
    options.add_query(parser)
    for side in "ab":
        purpose, flag = f"only these steps of {side.upper()}", f"--steps-{side}"
        parser.add_argument(flag, type=options.step_numbers, metavar="N[-M]", help=purpose)
    options.add_page(parser)


def execute(run: Run, given: Namespace, workers: Workers) -> int:
    with (
        contextlib.closing(Run.of(paths_from([given.other]), given.max_size, workers)) as other,
        planning.redacted_if_asked(run.together_with(other), given, workers) as shown,
    ):

        def side(path: str, files: Run, steps: tuple[int, int] | None) -> comparing.ComparedSide:
            query = querying.query(Namespace(**vars(given) | {"steps": steps or given.steps}))
            first = files.members[0].given
            named = first if is_remote(first) else Path(path)
            return comparing.ComparedSide(shown.path_shown(named), shown.part(files), query)

        a, b = side(given.paths[0], run, given.steps_a), side(given.other, other, given.steps_b)
        comparison, failed = comparing.compare(a, b, shown.disguise, workers)
        if given.by and given.by not in comparison.groupings:
            raise TracemendError("Snapshots are compared by line of code; --by is for traces.")
        if given.html:
            ExportPlan.of(shown).save_comparison(given.html, comparison, given.force)
    for member in failed:
        complain(f"{member.path}: {member.error}")
    if given.json:
        terminal.say_json(as_json(comparison, given.by))
    else:
        _print(comparison, given.by)
    return terminal.FAILED if failed else _gate(comparison, given.fail_above)


def _gate(comparison: Comparison, percent: float | None) -> int:
    """Return the status for --fail-above. A slowdown passes only if it is shown to be noise."""
    if percent is None:
        return 0
    if comparison.incomplete:
        complain(f"tracemend: --fail-above needs a whole step in {comparison.incomplete}.")
        return terminal.FAILED
    if comparison.verdict == "unsure":
        complain("tracemend: warning: the steps are too few or too uneven to rule out noise.")
    return int(comparison.is_worse_by(percent / 100))


def _print(comparison: Comparison, grouping: str | None) -> None:
    say(f"A: {comparison.a.path}")
    say(f"B: {comparison.b.path}")
    terminal.say_wrapped(headline_of(comparison))
    terminal.say_wrapped(certainty_of(comparison))
    terminal.say_notes(comparison.caveats)
    if comparison.incomplete:
        return
    for table in (comparison.labelled_parts, comparison.table(grouping or comparison.groupings[0])):
        if table.row_count or table.note:
            say()
            say(f"{table.title}. {table.note}" if table.note else table.title)
            terminal.say_table(table, None if grouping else _ROWS_PRINTED)
