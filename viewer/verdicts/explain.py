"""The verdict on a file of either kind."""

from viewer.analysis.scope import Scope
from viewer.verdicts.explanation import Explanation
from viewer.verdicts.time.verdict import explain_time


def explain(scope: Scope) -> Explanation:
    if not scope.trace.memory:
        return explain_time(scope)
    from viewer.verdicts.memory.verdict import explain_memory  # a trace need not wait for this

    return explain_memory(scope)
