"""Remembers the templates of events, and where the numbers lie in each of their layouts.

A layout is an event's text with every digit blanked. A template has several, since its numbers
vary in length. So one look-up tells an event's fixed content and the offsets of its numbers.
"""

import numpy as np

from viewer.base.arrays import Array, packed
from viewer.reading.chrome.columns.interning import Numbers
from viewer.reading.chrome.templates.digits import MAX_DIGITS, SLOT, ends_in_a_string
from viewer.reading.chrome.templates.template import Slots, Template, template_of

FIELD = Slots(*range(len(Slots._fields)))  # where each field is in a table of slots or values
FRACTIONS = slice(FIELD.ts_fraction, FIELD.link)
_MAX_DECIMALS = 3
# Each new template costs as much as parsing several events.
_FREE_TEMPLATES, _EVENTS_PER_TEMPLATE = 256, 3
_MAX_KEPT_BYTES = 8 << 20  # of the layouts' text, and likewise of the templates'

_spares: list["Catalogue"] = []


class Catalogue:
    """Numbers layouts and templates, and reads each the first time."""

    def __init__(self) -> None:
        self.templates: list[Template | None] = []
        # These have a column for each layout, and room for more.
        self.facts = np.empty((3, 0), np.int32)  # its length, its template, whether it is usual
        self.fields = np.empty((3, len(FIELD), 0), np.int32)  # each one's end, digits and sign
        self._layouts = Numbers()
        self._templates: dict[bytes, int] = {}
        self._layout_bytes = self._template_bytes = 0

    @classmethod
    def borrowed(cls) -> "Catalogue":
        """Take the catalogue of an earlier byte range, which has most of the next one's layouts."""
        try:
            return _spares.pop()
        except IndexError:
            return cls()

    def hand_on(self) -> None:
        if self._template_bytes < _MAX_KEPT_BYTES:
            _spares[:] = [self]

    def numbers(self, pieces: list[bytes], separator: bytes) -> Array:
        """Return the layout number of each piece, up to the first that cannot be read."""
        layouts = self._layouts
        if self._layout_bytes > _MAX_KEPT_BYTES:
            layouts.keep_first(0)
            self._layout_bytes = 0
        known = len(layouts)
        numbers = packed("q", list(map(layouts.__getitem__, pieces)))
        if not (news := layouts.news()):
            return numbers
        first_uses = np.maximum.accumulate(numbers).searchsorted(np.arange(known, len(layouts)))
        learned = self._learn(news, first_uses.tolist(), separator)
        layouts.keep_first(known + learned)
        return numbers[: first_uses[learned]] if learned < len(news) else numbers

    def _learn(self, layouts: list[bytes], first_uses: list[int], separator: bytes) -> int:
        """Add the newest layouts, up to the first that cannot be read. Return how many that is."""
        letters = np.frombuffer(separator.join([*layouts, SLOT]), np.uint8)  # at least one run
        is_kept = letters != ord(SLOT)
        starts, ends = np.flatnonzero(np.diff(is_kept, prepend=True, append=True)).reshape(-1, 2).T
        is_kept[starts] = True
        numbers = self._template_numbers(letters[is_kept].tobytes().split(separator), first_uses)
        templates = [self.templates[number] for number in numbers]
        slots = np.array([one.slots if one else Slots() for one in templates], np.int32)
        slots = slots.reshape(-1, len(FIELD)).T
        lengths = np.array(list(map(len, layouts[: len(numbers)])), np.int64)
        offsets = (lengths + len(separator)).cumsum() - lengths - len(separator)
        runs, is_there = starts.searchsorted(offsets) + np.abs(slots) - 1, slots != 0
        digits = (ends - starts)[runs] * is_there
        is_usual = np.array([one is not None for one in templates], bool)
        is_usual &= (digits <= MAX_DIGITS).all(axis=0)
        is_usual &= (digits[FRACTIONS] <= _MAX_DECIMALS).all(axis=0)

        first = len(self._layouts) - len(layouts)
        new = slice(first, first + len(numbers))
        if new.stop > self.facts.shape[1]:
            self.facts = np.pad(self.facts, [(0, 0), (0, new.stop)])
            self.fields = np.pad(self.fields, [(0, 0), (0, 0), (0, new.stop)])
        self.facts[:, new] = lengths, numbers, is_usual
        self.fields[:, :, new] = (ends[runs] - offsets) * is_there, digits, np.sign(slots)
        self._layout_bytes += int(lengths.sum())
        return len(numbers)

    def _template_numbers(self, texts: list[bytes], first_uses: list[int]) -> list[int]:
        """Number templates, until they do not pay or an odd quote has spoiled what follows."""
        known, numbers = len(self.templates), []
        for text, events_before in zip(texts, first_uses, strict=False):
            if text not in self._templates:
                affordable = _FREE_TEMPLATES + events_before // _EVENTS_PER_TEMPLATE
                if len(self.templates) - known > affordable or ends_in_a_string(text):
                    break
                self._templates[text] = len(self.templates)
                self.templates.append(template_of(text))
                self._template_bytes += len(text)
            numbers.append(self._templates[text])
        return numbers
