"""What changed between two runs."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from viewer.analysis.compare.profile import Profile, profile_of
from viewer.analysis.scope import Query
from viewer.base import formatting
from viewer.base.errors import TracemendError
from viewer.base.workers import Workers
from viewer.core.disguised import DisguisedRun, run_shown
from viewer.core.questions.asking import ask
from viewer.core.run import Run
from viewer.core.run_files import RunFile
from viewer.privacy.disguise import Disguise
from viewer.verdicts.compare.comparison import Comparison, Side


class ComparedSide(NamedTuple):
    """The files and the steps of one side, and what to call them."""

    name: str
    run: Run
    query: Query

    def under(self, shown: DisguisedRun) -> "ComparedSide":
        """Return this side as part of a disguised run of both sides, under its disguised name."""
        first, *others = self.run.members
        steps = f", {replace(self.query.steps, marker=None)}" if self.query.steps else ""
        name = shown.path_shown(first.given if others else first.path) + steps
        return ComparedSide(name, shown.part(self.run), self.query)


def compare(
    a: ComparedSide, b: ComparedSide, disguise: Disguise | None, workers: Workers
) -> tuple[Comparison, list[RunFile]]:
    """Say what changed from A to B, and which of their files could not be used."""
    sides, failed = [], []
    for index, (name, run, query) in enumerate([a, b]):
        with workers.progress_range(index / 2, (index + 1) / 2):
            found, left_out = profile(run, query, disguise, workers)
        sides.append(Side(name, found))
        failed += left_out
    comparison = Comparison(*sides)
    if comparison.has_unlike_steps and not (a.query.chooses or b.query.chooses):
        a, b = (side._replace(query=replace(side.query, as_one_step=True)) for side in (a, b))
        with workers.progress_range(1, 1):
            return compare(a, b, disguise, workers)
    return comparison, failed


def profile(
    run: Run, query: Query, disguise: Disguise | None, workers: Workers
) -> tuple[Profile, list[RunFile]]:
    """Return the run's profile and its unusable files. Ignore snapshots if there are traces."""
    run = run_shown(run, disguise)
    outcomes = list(run.each(partial(ask, profile_of, query, disguise), workers))
    failed = [o.member for o in outcomes if o.member.error and not o.member.skipped]
    files = [outcome.result for outcome in outcomes if outcome.result]
    if not files:
        why = " ".join(member.complaint for member in failed[:3])
        raise TracemendError(why or f"{run.members[0].given}: There is no trace or snapshot here.")
    files = [file for file in files if file.kind == "trace"] or files
    whole = files[0] if len(files) == 1 else Profile.of_job(files)
    left_out = [f"{formatting.counted(len(failed), 'file')} could not be used."] if failed else []
    return replace(whole, caveats=[*whole.caveats, *left_out]), failed
