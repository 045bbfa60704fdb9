"""Finds events by name and duration."""

import re

import numpy as np

from viewer.base.arrays import Mask
from viewer.base.errors import TracemendError
from viewer.base.formatting import parse_duration
from viewer.model.categories import Phase
from viewer.model.trace import Trace

_DURATION_TERM = re.compile(r"\bdur\s*>=?\s*([\d.]+\s*[a-zµ]*)")
_DRAWN_PHASES = Phase.COMPLETE, Phase.BEGIN, Phase.INSTANT, Phase.ASYNC_BEGIN, Phase.ASYNC_INSTANT


def search(trace: Trace, query: str, *, regex: bool = False, at_least: int = 0) -> Mask:
    """A mask of the matches. Case is ignored, and `dur>1ms` in the query sets `at_least`."""
    if found := _DURATION_TERM.search(query):
        at_least = max(at_least, parse_duration(found[1]))
        query = query.replace(found[0], "").strip()
    lowered = query.lower()
    named = [not regex and lowered in text.lower() for text in trace.strings]
    if not any(named):  # what matches nothing as text may be meant as a pattern
        try:
            pattern = re.compile(query, re.I)
        except re.error as error:
            if regex:
                raise TracemendError(f"That is no regular expression: {error}.") from None
        else:
            named = [bool(pattern.search(text)) for text in trace.strings]
    drawn = np.zeros(Phase.COUNT, bool)
    drawn[list(_DRAWN_PHASES)] = True
    mask: Mask = np.array(named)[trace.name]
    mask &= drawn[trace.phase]
    if at_least:
        mask &= trace.dur >= at_least
    return mask
