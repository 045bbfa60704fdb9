"""Why a run is slow, or short of memory."""

from dataclasses import replace
from functools import partial

from viewer.analysis.job.merged import index_of_rank
from viewer.analysis.scope import Query, Scope
from viewer.base.workers import Workers
from viewer.core.disguised import run_shown
from viewer.core.explained_run import ExplainedRun
from viewer.core.questions.asking import ask, with_summaries
from viewer.core.run import SHARE_OF_READING, Run
from viewer.model.rank import RankId
from viewer.privacy.disguise import Disguise
from viewer.verdicts.explain import explain as explain_scope
from viewer.verdicts.explanation import Explanation
from viewer.writing.options import WHOLE, ExportOptions


def explain(
    run: Run,
    query: Query,
    disguise: Disguise | None,
    workers: Workers,
    trimming: ExportOptions = WHOLE,
) -> ExplainedRun:
    """Say why each file is slow or short of memory, and which rank holds up a job."""
    run = run_shown(run, disguise)
    if not run.is_job and not run.held:  # a merged trace may be asked twice
        with workers.progress_range(0, SHARE_OF_READING):
            run = run.holding_first(workers)
    # Several files named after one rank are that rank's profiler cycles.
    ranks = {member.path if member.rank is None else member.rank for member in run.readable}
    query = replace(query, ranks_given=len(ranks))
    with workers.progress_range(0 if run.is_job else SHARE_OF_READING, 1):
        run, outcomes = with_summaries(run, _explained, query, disguise, workers, trimming)
    verdict, matching, of_suspect = run.verdict, run.matching, None
    if not verdict or not matching:
        return ExplainedRun(outcomes)
    from viewer.analysis.job.job import Job  # a single trace needs no analysis of jobs
    from viewer.analysis.job.rank_tables import rank_table

    if verdict.suspect is not None:
        rank = matching.first_recording_of(verdict.suspect)
        if (member := run.member_with(rank)).is_merged:
            question = partial(_explain_rank, rank)
            task = partial(ask, question, query, disguise, trimming=trimming)
            of_suspect = next(run.only(member).each(task, workers)).result
    return ExplainedRun(outcomes, verdict, rank_table(Job(matching)), of_suspect)


def _explain_rank(rank: RankId, scope: Scope) -> Explanation:
    return _explained(Scope(index_of_rank(scope.trace, rank), scope.query, scope.workers))


def _explained(scope: Scope) -> Explanation:
    """Explain a scope, without the timeline evidence, whose size grows with the trace."""
    return explain_scope(scope).without_evidence()
