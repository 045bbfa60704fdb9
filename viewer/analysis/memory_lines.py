"""A snapshot's lines of code: what their memory is for, their colours, and their bands."""

from collections import Counter, defaultdict
from itertools import cycle

import numpy as np

from viewer.base.arrays import compound_key, no_events, numbered
from viewer.model.categories import Role
from viewer.model.stack_names import Use, use_of
from viewer.model.trace import Trace

_MOST_BANDS = 120  # further lines share a band with the others of their use
# Dark text reads on all. The first of each is the largest line's.
_SHADES = {
    Use.EARLIER: "#7FA6CF",
    Use.WEIGHTS: "#6FA8E6 #A5CBF2 #8AB4D8 #BBD7EE",
    Use.OPTIMIZER: "#B79BE3 #D3BDF0 #A58FD0 #E0D0F5",
    Use.GRADIENTS: "#F2A35E #F7C593 #E88E63 #F5B6A0 #DBA45C",
    Use.ACTIVATIONS: "#6CC79A #A9DFB5 #4FB5A5 #C2DD8B #8CCB74 #9ADBD2",
    Use.OTHER: "#E6CF62 #F0A9C0 #D9D9A0 #DE8FB0 #F3E3A1 #C9B98A",
}


class MemoryLines:
    """By the line's index in the string table."""

    def __init__(self, trace: Trace) -> None:
        memory = trace.memory
        assert memory
        events = np.flatnonzero(trace.role == Role.ALLOCATION)
        # By size and lifetime, which is the area that it takes in the chart.
        ages = np.concatenate([no_events(), *(d.freed - d.born for d in memory.devices)])
        first, like = numbered(
            compound_key(memory.stack[events].astype(np.int64), trace.name[events])
        )
        areas = np.bincount(like, memory.size[events] * ages.astype(float))
        by_use: defaultdict[int, Counter[Use]] = defaultdict(Counter)
        for event, area in zip(events[first].tolist(), areas.tolist(), strict=True):
            use = use_of(trace.name_of(event), memory.stack_of(event))
            by_use[int(trace.name[event])][use] += area
        largest_first = sorted(by_use, key=lambda line: -by_use[line].total())
        self.use = {line: by_use[line].most_common(1)[0][0] for line in largest_first}

        self.band = np.zeros(len(trace.strings), np.int32)  # from the bottom up
        self.band_uses: list[Use] = []
        self.band_colours: list[str] = []
        own_band = set(largest_first[:_MOST_BANDS])
        for use in Use:
            lines = [line for line in largest_first if self.use[line] is use]
            groups = [[line] for line in lines if line in own_band]
            groups += filter(None, [[line for line in lines if line not in own_band]])
            for group, colour in zip(groups, cycle(_SHADES[use].split()), strict=False):
                self.band[group] = len(self.band_uses)
                self.band_uses.append(use)
                self.band_colours.append(colour)

    def colour(self, line: int) -> str:
        return self.band_colours[int(self.band[line])]
