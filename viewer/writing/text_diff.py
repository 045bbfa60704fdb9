"""A finding's text as it is in the file, beside what will be saved."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from viewer.model.trace import Trace
from viewer.rules.findings import FindingGroup
from viewer.writing.edit_plan import EditPlan

_SURROUNDINGS = 160
_SHOWN = 1200
_LEAD_IN = 140  # so that the first difference is in sight without scrolling
_TOKEN = re.compile(r"[\w.]+|\s+|.", re.S)

DiffPieces = list[tuple[str, bool]]  # pieces of text, and whether each differs


class TextDiff(NamedTuple):
    line: int
    original: DiffPieces
    repaired: DiffPieces


def text_diff(trace: Trace, plan: EditPlan, group: FindingGroup, number: int) -> TextDiff:
    source, event = trace.json_source, group.event(number)
    file = source.content.plain
    start, end = group.spans(trace, np.array([number]))[0].tolist()
    line = int(source.lines(np.array([start]))[0])
    if event >= 0:
        first, last = source.spans(np.array([event]))[0].tolist()
    if event >= 0 and first <= start and end <= last:
        before, after = file.read(first, last), plan.text_of(event)
    else:
        assert group.found.patches is not None
        head, tail = (
            file.read(max(0, start - _SURROUNDINGS), start),
            file.read(end, end + _SURROUNDINGS),
        )
        before = head + file.read(start, min(end, start + _SHOWN)) + tail
        patch = int(group.found.patches[group.indexes[number]])
        stop = int(source.damage.start.searchsorted(start, "right"))
        *_, (_, mended_end, mended) = source.damage.patches(patch, max(stop, patch + 1))
        if mended_end > end:  # one patch mends all kinds of damage in a string
            before = head + file.read(start, min(mended_end, start + _SHOWN))
            before += (tail := file.read(mended_end, mended_end + _SURROUNDINGS))
        after = head + mended[:_SHOWN] + tail
    return TextDiff(
        line, *_differences(*(text.decode(errors="backslashreplace") for text in (before, after)))
    )


def _differences(before: str, after: str) -> tuple[DiffPieces, DiffPieces]:
    pairs = enumerate(zip(before, after, strict=False))
    skipped = max(0, next((at for at, (old, new) in pairs if old != new), 0) - _LEAD_IN)
    tokens = [
        _TOKEN.findall(
            "…" * bool(skipped) + text[skipped:][:_SHOWN] + "…" * (len(text) > skipped + _SHOWN)
        )
        for text in (before, after)
    ]
    differs = [[False] * len(side) for side in tokens]
    for change, a, b, c, d in SequenceMatcher(None, tokens[0], tokens[1]).get_opcodes():
        if change != "equal":
            b = min(max(b, a + 1), len(tokens[0]))  # what an insertion precedes is the culprit
            differs[0][a:b], differs[1][c:d] = [True] * (b - a), [True] * (d - c)
    left, right = (list(zip(*side, strict=True)) for side in zip(tokens, differs, strict=True))
    return left, right
