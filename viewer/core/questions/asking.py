"""Puts a question to each file of a run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from viewer.analysis.job.merged import ranks_by_process
from viewer.analysis.scope import Query, Scope
from viewer.base.workers import Workers
from viewer.core.disguised import scope_shown
from viewer.core.document import LoadedDocument
from viewer.core.run import Outcome, Run
from viewer.privacy.disguise import Disguise
from viewer.writing.options import WHOLE, ExportOptions
from viewer.writing.trim import trimmed_index

if TYPE_CHECKING:  # a single trace needs no analysis of jobs
    from viewer.analysis.job.summary import RankSummary

Answer = TypeVar("Answer")


def with_summaries(
    run: Run,
    question: Callable[[Scope], Answer],
    query: Query,
    disguise: Disguise | None,
    workers: Workers,
    trimming: ExportOptions = WHOLE,
) -> tuple[Run, list[Outcome[Answer]]]:
    """Answer a question for each file and match the ranks, reading each file only once."""
    both = partial(_and_summary, question, run.is_job)
    outcomes, members = [], []
    for outcome in run.each(partial(ask, both, query, disguise, trimming=trimming), workers):
        answer, summary = outcome.result or (None, None)
        members.append(replace(outcome.member, summary=summary))
        outcomes.append(Outcome(outcome.member, answer))
    run = run.with_members(members)
    if run.is_job or any(member.summary for member in members):
        run = run.matched()  # which may number the ranks anew
    placed = {member.path: replace(member, summary=None) for member in run.members}
    return run, [replace(outcome, member=placed[outcome.member.path]) for outcome in outcomes]


def _and_summary(
    question: Callable[[Scope], Answer], is_job: bool, scope: Scope
) -> "tuple[Answer, tuple[RankSummary, ...] | None]":
    if not is_job and not ranks_by_process(scope.trace):
        return question(scope), None
    from viewer.analysis.job.summary import summarise_ranks

    return question(scope), summarise_ranks(scope)


def ask(
    question: Callable[[Scope], Answer],
    query: Query,
    disguise: Disguise | None,
    document: LoadedDocument,
    workers: Workers,
    trimming: ExportOptions = WHOLE,
) -> Answer:
    return question(scope_shown(trimmed_index(document.index, trimming), query, disguise, workers))
