"""The result of `explain` for a whole run."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from viewer.core.run import Outcome
from viewer.core.run_files import RunFile
from viewer.model.table import EMPTY_TABLE, Table
from viewer.verdicts.explanation import Explanation

if TYPE_CHECKING:
    from viewer.verdicts.job.verdict import JobVerdict


@dataclass(frozen=True)
class ExplainedRun:
    """The verdict on each file, and on the job if they are one."""

    outcomes: list[Outcome[Explanation]]
    job: "JobVerdict | None" = None
    ranks: Table = EMPTY_TABLE
    of_suspect: Explanation | None = None  # set if the suspect rank is part of a merged trace

    @property
    def in_detail(self) -> list[tuple[RunFile, Explanation]]:
        """The files to describe in full. For a job, that is only the suspect or else the first."""
        found = [(outcome.member, outcome.result) for outcome in self.outcomes if outcome.result]
        if not self.job:
            return found
        suspect = self.job.suspect
        late = (entry for entry in found if any(held.rank == suspect for held in entry[0].ranks))
        member, explanation = next(late, found[0])
        return [(member, self.of_suspect or explanation)]

    def as_json(self) -> dict[str, Any]:
        files = [_file_as_json(outcome) for outcome in self.outcomes if not outcome.member.skipped]
        return {"files": files, "job": self.job and self.job.as_json()}


def _file_as_json(outcome: Outcome[Explanation]) -> dict[str, Any]:
    entry = {"path": str(outcome.member.path), "error": outcome.member.error}
    if outcome.result:
        return entry | outcome.result.as_json()
    unknown = dict.fromkeys(["kind", "scope", "verdict", "headline", "host", "steady", "setup"])
    return entry | unknown | {"caveats": [], "devices": [], "diagnoses": [], "plan": []}
