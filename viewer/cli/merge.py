"""tracemend merge"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from viewer.base.workers import Workers
from viewer.cli import saving
from viewer.core.run import Run

PURPOSE = "save several ranks as one repaired trace"


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="the file to write"
    )
    saving.add_options(parser)


def execute(run: Run, given: Namespace, workers: Workers) -> int:
    with saving.planned(run, given, given.output, workers) as plan:
        return saving.finish(plan, plan.merge(given.output, given.force, workers))
