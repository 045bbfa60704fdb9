"""The verdict on a file of either kind."""

from viewer.analysis.scope import Scope
from viewer.verdicts.explanation import Explanation
from viewer.verdicts.time_verdict import explain_time


def explain(scope: Scope) -> Explanation:
    if scope.trace.memory:
        return Explanation("snapshot", scope.title, "unknown", "")
    return explain_time(scope)
