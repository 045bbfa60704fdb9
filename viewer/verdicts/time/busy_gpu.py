"""What `explain` says of a busy GPU: its typical layer, and its costliest kernels' headroom."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from viewer.analysis.index.communication import communicates
from viewer.analysis.layers.finding import LayerSearch
from viewer.analysis.layers.layer import Layer
from viewer.analysis.layers.naming import OPTIMIZER_BLOCK
from viewer.analysis.scope import Scope
from viewer.analysis.tables import totals
from viewer.analysis.tables.shapes import LikeCalls, has_shapes, like_calls, why_over_limit
from viewer.analysis.thresholds import MAJORITY, MAX_LISTED
from viewer.base import formatting
from viewer.base.arrays import EventIds, sums
from viewer.model.categories import Role
from viewer.model.producers.flops import COUNTED_OPS
from viewer.model.producers.kernel_names import distinct_short_names
from viewer.model.table import Column, Unit

_STEPS_SAMPLED = 3
_MAX_KERNELS = 100_000  # to search for layers here; the layers table has no limit
# Each block takes a search of its own. The costliest is among the few with the most kernels:
# forward, backward and the optimizer.
_MAX_BLOCKS = 4
_MIN_LAYER_SHARE = 0.15  # of the work; a layer with less is a detail of the model
_MAX_OPS_READ = 32  # for each kernel
_NAME_LENGTH, _OP_LENGTH = 36, 20  # so that a kernel's line fits a terminal
_LIMITS = {"compute": "peak", "memory": "bandwidth"}


class TypicalLayer(NamedTuple):
    """The costliest layer's figures, without the events of all its repeats."""

    name: str
    repeats: int
    kernels: int
    median_ns: int
    share: float  # of the device's work
    by_class: list[tuple[str, int]]
    event: int

    @classmethod
    def of(cls, layer: Layer) -> "TypicalLayer":
        figures = layer.count, len(layer.typical), layer.median_ns, layer.share
        return cls(layer.name, *figures, layer.by_class, int(layer.typical[0]))

    @property
    def text(self) -> str:
        return f"The typical layer is {self.description}"

    @property
    def description(self) -> str:
        whole = max(sum(time for _, time in self.by_class), 1)
        classes = ", ".join(
            f"{formatting.percent(time / whole)} {name}"
            for name, time in self.by_class[:MAX_LISTED]
        )
        return (
            f"{self.name} × {self.repeats:,}, with "
            f"{formatting.percent(self.share)} of the work. Each has {self.kernels:,} kernels "
            f"and takes {formatting.duration(self.median_ns)}: {classes}."
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "count": self.repeats,
            "kernels": self.kernels,
            "median_ns": self.median_ns,
            "share": self.share,
            "class_ns": dict(self.by_class),
        }


class CostlyKernel(NamedTuple):
    """A kernel, with as much as is known of how near it comes to the card's limits."""

    name: str
    short_name: str
    share: float  # of the time of all kernels that compute
    event: int
    op: str | None = None
    flops_per_second: float | None = None
    bytes_per_second: float | None = None
    bound: str | None = None
    share_of_roof: float | None = None
    over_limit: str | None = None  # why that share is above 100%

    @property
    def rates(self) -> str:
        """The kernel's achieved rates as text, or nothing if they are unknown."""
        rates = [
            Column("", "", unit).show(rate)
            for rate, unit, other_bound in (
                (self.flops_per_second, Unit.FLOPS_PER_SECOND, "memory"),
                (self.bytes_per_second, Unit.BYTES_PER_SECOND, "compute"),
            )
            if rate and self.bound != other_bound
        ]
        if self.bound and self.share_of_roof:
            rates.append(f"{formatting.percent(self.share_of_roof)} of {_LIMITS[self.bound]}")
        return ", ".join(rates) + (f" (due to {self.over_limit})" if self.over_limit else "")

    @property
    def text(self) -> str:
        name, rates = _shortened(self.short_name, _NAME_LENGTH), self.rates
        if self.op:
            name += f" in {_shortened(self.op.rpartition('::')[2], _OP_LENGTH)}"
        return f"{formatting.percent(self.share):>4}  {name}{': ' * bool(rates)}{rates}"

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if key != "event"}


def _shortened(name: str, length: int) -> str:
    """Cut the middle out of a long name, because similar kernels tend to differ at the end."""
    end = length // 3
    name = name.replace("…", "") if len(name) > length else name
    name = name if len(name) <= length else f"{name[: length - end - 1]}…{name[-end:]}"
    return formatting.printable(name)


@dataclass(frozen=True)
class BusyGpu:
    """The typical layer and the costliest kernels of a GPU that computes most of the time."""

    layer: TypicalLayer | None
    kernels: list[CostlyKernel]
    note: str  # why the kernels' distance from the card's limits is not known

    @property
    def lines(self) -> list[tuple[str, int]]:
        """The lines of text, each with an event to show for it, or -1."""
        layer = [(self.layer.text, self.layer.event)] if self.layer else []
        heading = f"The costliest kernels{f' ({self.note})' if self.note else ''}:"
        return [*layer, (heading, -1), *((kernel.text, kernel.event) for kernel in self.kernels)]

    def as_json(self) -> dict[str, Any]:
        return {
            "layer": self.layer and self.layer.as_json(),
            "kernels": [kernel.as_json() for kernel in self.kernels],
        }


class LayerSample:
    """A few of the steady steps, in which the search for layers starts at once."""

    def __init__(self, steady: Scope) -> None:
        self.steady, sample = steady, steady.sampled(_STEPS_SAMPLED)
        self.scope = sample if len(sample.work) <= _MAX_KERNELS else sample.sampled(1)
        is_small = len(self.scope.work) <= _MAX_KERNELS
        self._search = LayerSearch(self.scope, _MAX_BLOCKS, _MIN_LAYER_SHARE) if is_small else None

    def typical_layer(self) -> Layer | None:
        """Return the model's costliest layer."""
        layers = self._search.layers() if self._search else []
        of_the_model = (layer for layer in layers if not layer.name.startswith(OPTIMIZER_BLOCK))
        return next((layer for layer in of_the_model if layer.share >= _MIN_LAYER_SHARE), None)


def busy_gpu(sample: LayerSample) -> BusyGpu | None:
    """Describe the typical layer and the costliest kernels. Return None without compute kernels."""
    steady, trace = sample.steady, sample.steady.trace
    work = steady.work[trace.role[steady.work] == Role.KERNEL]
    work = work[~communicates(steady.index, work, steady.query.communication)]
    found = [total for total in totals.of_work(trace, work) if total.total]
    if not found:
        return None
    costliest, whole = found[:MAX_LISTED], sum(total.total for total in found)
    short_names = distinct_short_names([total.name for total in costliest])
    scope, ops = sample.scope, _ops_above(sample.scope)
    kernels = [
        _measured(scope, ops, CostlyKernel(total.name, short, total.total / whole, total.event))
        for total, short in zip(costliest, short_names, strict=True)
    ]
    layer = sample.typical_layer()
    typical = TypicalLayer.of(layer) if layer else None
    return BusyGpu(typical, kernels, _why_not_measured(scope, ops, kernels))


def _ops_above(scope: Scope) -> EventIds:
    """Return the op that the shapes table charges each kernel or copy to, or -1."""
    trace, tree = scope.trace, scope.index.call_tree
    is_op = trace.role == Role.OP
    if not is_op.any():
        return np.full(len(scope.work), -1)
    counted = tree.above(scope.work, trace.named(COUNTED_OPS.__contains__) & is_op)
    return np.where(counted >= 0, counted, tree.above(scope.work, is_op))


def _measured(scope: Scope, ops: EventIds, kernel: CostlyKernel) -> CostlyKernel:
    trace, durations = scope.trace, scope.trace.dur[scope.work].clip(min=0)
    is_kernel = trace.name[scope.work] == trace.name[kernel.event]
    distinct, op_of = np.unique(ops, return_inverse=True)
    op_time = sums(op_of, durations, len(distinct))
    kernel_time = sums(op_of, durations * is_kernel, len(distinct))
    # Shapes belong to ops, so they describe a kernel only if it has most of the op's time.
    indexes = np.flatnonzero((distinct >= 0) & (kernel_time > MAJORITY * op_time))
    if kernel_time[indexes].sum() <= MAJORITY * kernel_time.sum():
        return kernel
    by_name: Counter[str] = Counter()
    for op, time in zip(distinct[indexes].tolist(), kernel_time[indexes].tolist(), strict=True):
        by_name[trace.name_of(op)] += time
    kernel = kernel._replace(op=by_name.most_common(1)[0][0])
    # Sample at random: a fixed stride could match the layers' period and see only one shape.
    indexes = np.sort(np.random.default_rng(0).permutation(indexes)[:_MAX_OPS_READ])
    groups = like_calls(scope, ops, distinct[indexes], op_time[indexes])
    known = [calls for calls in groups if calls.shape.flops or calls.shape.bytes]
    if sum(calls.total_ns for calls in known) <= MAJORITY * op_time[indexes].sum():
        return kernel
    bounds: Counter[str | None] = Counter()
    for calls in known:
        bounds[calls.bound] += calls.total_ns
    bound = bounds.most_common(1)[0][0]
    shares = [c.share_of_bandwidth if bound == "memory" else c.share_of_peak for c in known]
    share = _mean(known, shares) if bound else None
    of_peak, of_bandwidth = (None, share) if bound == "memory" else (share, None)
    return kernel._replace(
        flops_per_second=_mean(known, [calls.per_second(calls.shape.flops) for calls in known]),
        bytes_per_second=_mean(known, [calls.per_second(calls.shape.bytes) for calls in known]),
        bound=bound,
        share_of_roof=share,
        over_limit=why_over_limit(scope, of_peak, of_bandwidth),
    )


def _mean(groups: list[LikeCalls], values: list[float | None]) -> float | None:
    """Return the time-weighted mean of the groups' values, or None if one is missing."""
    known = [value for value in values if value is not None]
    weights = [calls.total_ns for calls in groups]
    return float(np.average(known, weights=weights)) if len(known) == len(groups) else None


def _why_not_measured(scope: Scope, ops: EventIds, kernels: list[CostlyKernel]) -> str:
    if any(kernel.bound for kernel in kernels):
        return ""
    if any(kernel.flops_per_second or kernel.bytes_per_second for kernel in kernels):
        return "the GPU's peak rates for them are unknown"
    if any(kernel.op for kernel in kernels) and not has_shapes(scope, ops[ops >= 0]):
        return "for their rates, profile with record_shapes=True"
    return "their rates cannot be computed from op shapes"
