"""tracemend predict"""

from argparse import ArgumentParser, Namespace

from viewer.analysis.replay.changes import SPELLINGS, Change
from viewer.base.workers import Workers
from viewer.cli import options, querying, terminal
from viewer.core.questions import predicting
from viewer.core.run import Run

PURPOSE = "predict the step time after a change"


def add_options(parser: ArgumentParser) -> None:
    options.add_paths(parser)
    purpose = f"{SPELLINGS}. F multiplies the time. Repeat --if to combine changes"
    parser.add_argument(
        "--if", dest="changes", action="append", required=True, metavar="CHANGE", help=purpose
    )
    options.add_json(parser)
    options.add_query(parser)


def execute(run: Run, given: Namespace, workers: Workers) -> int:
    changes = list(map(Change.parse, given.changes))
    prediction = predicting.predict(run, querying.query(given), None, changes, workers)
    if given.json:
        terminal.say_json(prediction.as_json())
        return 0
    terminal.say_wrapped(f"If {' and '.join(map(str, changes))}")
    for line in (prediction.headline, *prediction.details):
        terminal.say_wrapped(line)
    terminal.say_notes(prediction.caveats)
    return 0
