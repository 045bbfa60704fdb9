"""The steady steps as they would run without the profiler, against which gains are measured."""

from viewer.analysis.replay.replaying import RankSteps, Replay
from viewer.analysis.replay.unprofiled import Unprofiled, unprofiled
from viewer.analysis.scope import Scope
from viewer.base.caching import computed_once

# Pieces of work in one step. A replay of more would take longer than all the rest of an answer.
LARGEST_STEP = 100_000


class Baseline:
    """The replay of a scope's steady steps. It is built on demand, so one thread can build it
    while another looks for diagnoses."""

    def __init__(self, scope: Scope, steady: Scope, replay: Replay | None) -> None:
        """`replay` is one that has these steps, if there is one yet."""
        self._scope, self._steady, self._given = scope, steady, replay

    @property
    def replay(self) -> Replay | None:
        return self._outcome[0]

    @property
    def obstacle(self) -> str:
        """Why there is no replay."""
        return self._outcome[1]

    @computed_once
    def unprofiled(self) -> Unprofiled:
        return unprofiled(self._steady, self.replay)

    def profiler_share(self) -> float:
        """Return the share of a recorded step that is the profiler's own cost."""
        return max(0, 1 - self.unprofiled.step_ns / max(self._steady.step_bounds.typical_ns, 1))

    @computed_once
    def _outcome(self) -> tuple[Replay | None, str]:
        scope, steady = self._scope, self._steady
        if self._given:
            return self._given, ""
        if scope.time:
            return None, "Gains are predicted for whole steps, not for a selected time."
        if scope.is_incomplete or not steady.step_bounds.mean_ns:
            return None, ""
        if len(steady.work) > LARGEST_STEP * len(steady.steps):
            return None, "A step is too large to replay, so the gains are not predicted."
        replay = Replay([RankSteps(scope, steady.steps)])
        if replay.declined:
            return None, f"The gains cannot be predicted. {replay.declined}"
        return replay, ""
