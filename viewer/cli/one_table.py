"""tracemend summary --table"""

from argparse import Namespace
from typing import Any

from viewer.base.workers import Workers
from viewer.cli import options, terminal
from viewer.cli.terminal import complain, say
from viewer.core.answers import tables_of_run
from viewer.core.export import ExportPlan
from viewer.core.members import Member
from viewer.core.run import Outcome, Run
from viewer.model.table import EMPTY_TABLE, Column, Table


def execute(run: Run, given: Namespace, workers: Workers) -> int:
    outcomes = terminal.reported(tables_of_run(run, given.table, options.query(given), workers))
    tables = [(outcome.member, outcome.result) for outcome in outcomes if outcome.result]
    if given.json:
        terminal.say_json({"files": [_as_json(outcome) for outcome in outcomes]})
    elif given.csv and tables:
        whole = _stacked(tables) if run.is_job else tables[0][1]
        terminal.say_csv(ExportPlan(run).table_text(whole, ",", for_programs=True))
        for note in dict.fromkeys(table.note for _, table in tables if table.note):
            complain(note)
    else:
        for member, table in tables:
            say(f"{member.path}: {table.title}")
            terminal.say_wrapped(table.note, indent=2)
            if table.row_count:
                terminal.say_table(table)
    return terminal.FAILED if terminal.failed(outcomes) else 0


def _as_json(outcome: Outcome[Table]) -> dict[str, Any]:
    member, table = outcome.member, outcome.result or EMPTY_TABLE
    caveats = [table.note] if table.note else []
    return {
        "path": str(member.path),
        "error": member.error,
        "caveats": caveats,
        "rows": table.records(),
    }


def _stacked(tables: list[tuple[Member, Table]]) -> Table:
    """One table, with a column for the file."""
    columns = {column.key: column for _, table in tables for column in table.columns}
    rows = (
        (str(member.path), *map(record.get, columns))
        for member, table in tables
        for record in table.records()
    )
    return Table.of_rows("", (Column("path", "File"), *columns.values()), rows)
