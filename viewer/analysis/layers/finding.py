"""Finds the layers of a scope, and measures them."""

from functools import partial

import numpy as np

from viewer.analysis.index.device_names import by_device
from viewer.analysis.layers.blocks import MIN_BLOCK_SHARE, find_blocks
from viewer.analysis.layers.layer import Layer
from viewer.analysis.layers.naming import with_names
from viewer.analysis.scope import Scope
from viewer.analysis.steps.repeats import Repeat, indexes_in
from viewer.analysis.tables.groupings import classes_of
from viewer.base.arrays import Array, EventIds, compound_key, group_by, lookup, no_events, sums

_MAX_LAYERS = 12  # kinds of them; a ResNet has four stages, forward and backward
# A block with little of the time still counts if it has this share of the kernels, because a
# collective that waits for another rank can take nearly all of the time.
_MIN_KERNEL_SHARE = 0.1


def find_layers(scope: Scope) -> list[Layer]:
    """Return the layers of the busiest device in all of a scope's steps, costliest first."""
    return LayerSearch(scope).layers()


class LayerSearch:
    """A search for layers. An idle worker runs it while the caller does something else."""

    def __init__(self, scope: Scope, max_layers: int = _MAX_LAYERS, min_share: float = 0) -> None:
        """The search ends after `max_layers`, or once no layer can have `min_share` of the time."""
        trace = scope.trace
        devices = (work for _, work in by_device(trace, scope.work))
        work = max(devices, key=lambda work: trace.dur[work].clip(min=0).sum(), default=no_events())
        # In the order of launching, which streams that run side by side do not shuffle.
        launch, step_of = scope.index.links.launch_of[work], scope.step_bounds.place_of(work)
        order = np.lexsort((trace.ts[work], trace.ts[np.where(launch >= 0, launch, work)], step_of))
        self._scope, self._work, self._step_of = scope, work[order], step_of[order]
        columns = trace.name[self._work], self._step_of, trace.dur[self._work].clip(min=0)
        self._blocks = scope.workers.ahead(partial(find_blocks, *columns, max_layers, min_share))

    def layers(self) -> list[Layer]:
        scope, work = self._scope, self._work
        layers = [
            layer
            for layer in (_layer(scope, work, self._step_of, block) for block in self._blocks())
            if layer.share >= MIN_BLOCK_SHARE
            or len(layer.times) * len(layer.typical) >= _MIN_KERNEL_SHARE * len(work)
        ]
        return with_names(scope, sorted(layers, key=lambda layer: -layer.share))


def _layer(scope: Scope, work: EventIds, step_of: Array, block: Repeat) -> Layer:
    trace = scope.trace
    indexes, piece = indexes_in(block.starts, block.stops)
    events = work[indexes]
    names, durations = trace.name[events].astype(np.int64), trace.dur[events].clip(min=0)
    # The second call of a kernel in one repeat is matched with its second call in the others.
    keys = compound_key(names, _occurrences(compound_key(names, piece)) + 1)
    contents = sums(piece, compound_key(np.zeros(1, np.int64), keys, names), len(block))
    kinds, counts = np.unique(contents, return_counts=True)
    usual = np.flatnonzero(contents == kinds[counts.argmax()])
    is_typical = piece == usual[len(usual) // 2]
    position = lookup(keys[is_typical], np.arange(is_typical.sum()), keys)
    at_position = [alike for _, alike in group_by(position[position >= 0], events[position >= 0])]
    _, in_each_step = np.unique(step_of[block.starts], return_counts=True)
    return Layer(
        name="",
        count=int(np.sort(in_each_step)[len(in_each_step) // 2]),
        times=sums(piece, durations, len(block)),
        typical=events[is_typical],
        at_position=at_position,
        medians=np.array([np.median(trace.dur[alike].clip(min=0)) for alike in at_position], int),
        classes=classes_of(scope, events[is_typical]),
        share=float(durations.sum() / max(trace.dur[work].clip(min=0).sum(), 1)),
    )


def _occurrences(keys: Array) -> Array:
    """Return how many times each key has occurred before."""
    order, indexes = np.argsort(keys, kind="stable"), np.arange(len(keys))
    is_first = np.r_[True, keys[order[1:]] != keys[order[:-1]]]
    result = np.empty(len(keys), np.int64)
    result[order] = indexes - np.maximum.accumulate(indexes * is_first)
    return result
