"""The tables of a run's files."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from viewer.analysis.caveats import loss_of
from viewer.analysis.job import rank_tables
from viewer.analysis.job.job import Job
from viewer.analysis.scope import Query, Scope
from viewer.analysis.tables.registry import table_of
from viewer.base.arrays import no_events
from viewer.base.workers import Workers
from viewer.core.questions.asking import ask, with_summaries
from viewer.core.run import Outcome, Run
from viewer.model.table import EMPTY_TABLE, Table

RANK_TABLE = "ranks"


def tables(run: Run, name: str, query: Query, workers: Workers) -> Iterable[Outcome[Table]]:
    """Compute the named table for each file, lazily."""
    if run.is_job and name == RANK_TABLE:
        return _rank_tables(run, query, workers)
    if run.is_job and name == "collectives":
        return _collective_tables(run, query, workers)
    return run.each(partial(ask, partial(_table, name), query, None), workers)


def _table(name: str, scope: Scope) -> Table:
    table, loss = table_of(scope, name), "" if scope.trace.memory else loss_of(scope)
    return table if loss in table.note else replace(table, note=f"{loss} {table.note}".strip())


def _rank_tables(run: Run, query: Query, workers: Workers) -> Iterator[Outcome[Table]]:
    """Return the whole job's rank table for each file."""
    run, outcomes = with_summaries(run, _no_table, query, None, workers)
    assert run.matching
    table = rank_tables.rank_table(Job(run.matching))
    return (Outcome(outcome.member, outcome.result and table) for outcome in outcomes)


def _collective_tables(run: Run, query: Query, workers: Workers) -> Iterator[Outcome[Table]]:
    """Yield the matched collectives that each file took part in, or its own if none match."""
    run, outcomes = with_summaries(run, _no_table, query, None, workers)
    matching = run.matching
    if not matching or not len(matching.matches):
        yield from run.each(partial(ask, rank_tables.own_collective_table, query, None), workers)
        return
    table = rank_tables.collective_table(matching)
    for outcome in outcomes:
        matches = (matching.parts_of(rank)["match"] for rank in outcome.member.ranks)
        rows = np.unique(np.concatenate([no_events(), *matches])).tolist()
        yield Outcome(outcome.member, outcome.result and rank_tables.rows_of(table, rows))


def _no_table(scope: Scope) -> Table:
    return EMPTY_TABLE
