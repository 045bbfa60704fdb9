"""tracemend explain"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from viewer.base.workers import Workers
from viewer.cli import options, planning, querying, terminal
from viewer.core.run import SHARE_OF_READING, Run

PURPOSE = "say why a run is slow, or why memory ran out"


def add_options(parser: ArgumentParser) -> None:
    options.add_paths(parser)
    options.add_json(parser)
    purpose = "print the whole plan and every diagnosis, not only the first three"
    parser.add_argument("--all", action="store_true", help=purpose)
    options.add_query(parser, takes_time=True)
    options.add_page(parser)


def execute(run: Run, given: Namespace, workers: Workers) -> int:
    query = querying.query(given)
    with planning.redacted_if_asked(run, given, workers) as shown:
        # Importing the analysis takes a third as long as using it, so the reading starts first.
        workers.import_while_waiting("viewer.core.questions.explaining", "numpy.random")
        if not (run.is_job or shown.run.held):
            with workers.progress_range(0, SHARE_OF_READING):
                shown = replace(shown, run=shown.run.holding_first(workers))
        from viewer.cli.explanation_text import print_explanation
        from viewer.core.questions import explaining

        explained = explaining.explain(shown.run, query, shown.disguise, workers)
        outcomes = terminal.reported(explained.outcomes)
        if given.html and any(outcome.result for outcome in outcomes):
            from viewer.core.export import ExportPlan

            with workers.progress_range(1, 1):
                plan = ExportPlan.of(shown)
                plan.save_report(given.html, b"", given.force, workers, query, explained)
    if given.json:
        terminal.say_json(explained.as_json())
    else:
        if explained.job:
            from viewer.cli.job_text import print_job

            print_job(explained.job, explained.ranks)
        for member, explanation in explained.in_detail:
            terminal.say(str(member.path))
            print_explanation(explanation, given.all)
    return terminal.FAILED if terminal.failed(outcomes) else 0
