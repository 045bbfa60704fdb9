"""One kind of layer, with the kernels of all its repeats."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from viewer.analysis.scope import Scope
from viewer.base.arrays import EventIds, Times
from viewer.model.categories import Role


@dataclass(frozen=True, eq=False)
class Layer:
    """A block of kernels that repeats back to back in a step."""

    name: str
    count: int  # repeats a step
    times: Times  # each repeat's kernels added up
    typical: EventIds  # the kernels of one repeat, in order
    at_position: list[EventIds]  # for each of those kernels, its counterparts in all repeats
    medians: Times  # and their median duration
    classes: list[str]
    share: float  # of the device's work

    @property
    def median_ns(self) -> int:
        return int(np.median(self.times))

    @property
    def by_class(self) -> list[tuple[str, int]]:
        """The median times added up by kernel class, largest first."""
        totals: Counter[str] = Counter()
        for name, time in zip(self.classes, self.medians.tolist(), strict=True):
            totals[name] += time
        return totals.most_common()


def ops_of(scope: Scope, layer: Layer) -> list[str | None]:
    """The innermost op above each kernel of the typical repeat."""
    ops = scope.index.call_tree.above(layer.typical, scope.trace.role == Role.OP)
    return [scope.trace.name_of(op) if op >= 0 else None for op in ops.tolist()]
