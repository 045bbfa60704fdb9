"""tracemend summary --table"""

from argparse import Namespace
from pathlib import Path
from typing import Any

from viewer.base.workers import Workers
from viewer.cli import querying, terminal
from viewer.cli.terminal import complain, say
from viewer.core.questions import tabulating
from viewer.core.run import Outcome, Run
from viewer.model.table import EMPTY_TABLE, Table


def execute(run: Run, given: Namespace, workers: Workers) -> int:
    outcomes = terminal.reported(
        tabulating.tables(run, given.table, querying.query(given), workers)
    )
    tables = [(outcome.member.path, outcome.result) for outcome in outcomes if outcome.result]
    is_of_job = given.table == tabulating.RANK_TABLE  # then each file has the same table
    tables = tables[:1] if is_of_job else tables
    if given.json:
        terminal.say_json({"files": list(map(_as_json, outcomes))})
    elif given.csv:
        _print_csv(tables, names_files=run.is_job and not is_of_job)
    else:
        _print(tables)
    return terminal.FAILED if terminal.failed(outcomes) else 0


def _print(tables: list[tuple[Path, Table]]) -> None:
    for path, table in tables:
        say(f"{path}: {table.title}")
        terminal.say_wrapped(table.note, indent=2)
        if table.row_count:
            terminal.say_table(table)


def _as_json(outcome: Outcome[Table]) -> dict[str, Any]:
    member, table = outcome.member, outcome.result or EMPTY_TABLE
    entry = {"path": str(member.path), "error": member.error}
    return entry | {"caveats": [table.note] if table.note else [], "rows": table.records()}


def _print_csv(tables: list[tuple[Path, Table]], names_files: bool) -> None:
    """Print one table for all files, with the columns that any of them has."""
    keys = ["path"] * names_files + [c.key for _, table in tables for c in table.columns]
    rows = ({"path": str(path)} | row for path, table in tables for row in table.records())
    if tables:
        terminal.say_csv(dict.fromkeys(keys), rows)
    for note in filter(None, dict.fromkeys(table.note for _, table in tables)):
        complain(note)
