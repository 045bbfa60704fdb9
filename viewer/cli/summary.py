"""tracemend summary"""

from argparse import Namespace
from functools import partial
from typing import Any

from viewer.analysis.steps import StepRange
from viewer.analysis.summary import SnapshotSummary, Table, TraceSummary, summarize
from viewer.base.workers import Workers
from viewer.cli import options, terminal
from viewer.cli.terminal import say
from viewer.core.document import LoadedDocument
from viewer.core.run import Outcome, Run

_Summary = TraceSummary | SnapshotSummary
_ROWS_IN_JSON, _ROWS_PRINTED = 100, 10


def _summarize(
    steps: StepRange | None, pattern: str, document: LoadedDocument, _: Workers
) -> _Summary:
    return summarize(document.checked.repaired, steps, pattern)


def run(job: Run, given: Namespace, workers: Workers) -> int:
    task = partial(_summarize, options.steps(given), given.communication)
    outcomes = terminal.reported(job, job.each(task, workers))
    if given.json:
        terminal.say_json([_as_json(outcome) for outcome in outcomes])
    else:
        _print(outcomes)
    return terminal.FAILED if terminal.failed(outcomes) else 0


def _print(outcomes: list[Outcome[_Summary]]) -> None:
    closing: dict[type, Table] = {}
    for outcome in outcomes:
        if summary := outcome.result:
            say(f"{outcome.path}: {summary.scope}")
            devices, *others = summary.tables()
            if not devices.rows:
                say("  No device did any work.")
            _print_table(devices, len(devices.rows))
            for table in others:
                _print_table(table, _ROWS_PRINTED)
            say()
            together = closing.setdefault(
                type(summary), Table("All files", devices.columns, [], [])
            )
            together.rows.extend(
                (f"{outcome.path.name} {row[0]}", *row[1:]) for row in devices.rows
            )
    for table in closing.values() if len(outcomes) > 1 else ():
        _print_table(table, len(table.rows))


def _print_table(table: Table, limit: int) -> None:
    if table.rows:
        say()
        say(table.title)
        rows = [list(map(lambda c, v: c.show(v), table.columns, row)) for row in table.rows[:limit]]
        titles = [column.title for column in table.columns]
        terminal.say_table([titles, *rows], [column.unit != "text" for column in table.columns])


def _as_json(outcome: Outcome[_Summary]) -> dict[str, Any]:
    summary = outcome.result
    entry: dict[str, Any] = {
        "path": str(outcome.path),
        "kind": None,
        "error": outcome.error,
        "devices": [],
        "kernels": [],
    }
    if summary is None:
        return entry
    devices = [device._asdict() for device in summary.devices]
    if isinstance(summary, SnapshotSummary):
        return entry | {"kind": "snapshot", "scope": summary.scope, "devices": devices}
    return entry | {
        "kind": "trace",
        "scope": summary.scope,
        "devices": devices,
        "kernels": [
            {
                "name": k.name,
                "count": k.calls,
                "total_ns": k.total,
                "mean_ns": k.mean,
                "max_ns": k.longest,
            }
            for k in summary.kernels[:_ROWS_IN_JSON]
        ],
        "ops": [
            {"name": op.name, "count": op.calls, "device_ns": op.total, "direct_ns": op.self_time}
            for op in summary.ops[:_ROWS_IN_JSON]
        ],
        "idle_gaps": [
            {
                "device": g.device,
                "at_ns": g.start - summary.origin,
                "idle_ns": g.length,
                "host": g.host,
            }
            for g in summary.gaps
        ],
    }
