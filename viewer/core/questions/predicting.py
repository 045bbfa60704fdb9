"""What a step would take after some changes."""

from collections.abc import Sequence

from viewer.analysis.replay.changes import Change
from viewer.analysis.scope import Query
from viewer.base.workers import Workers
from viewer.core.ranks import replay_of
from viewer.core.run import Run
from viewer.privacy.disguise import Disguise
from viewer.verdicts.time.prediction import Prediction, Predictor


def predict(
    run: Run, query: Query, disguise: Disguise | None, changes: Sequence[Change], workers: Workers
) -> Prediction:
    """Predict the step time after the changes."""
    return Predictor(replay_of(run, query, disguise, workers)).predict(changes)
