"""Ops by the shapes and type of their inputs, and how near each comes to the card's limits."""

from collections import defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

import numpy as np

from viewer.analysis.scope import Scope
from viewer.analysis.tables.paths import Paths, main_charges
from viewer.analysis.thresholds import PROBED_CALLS
from viewer.base import formatting
from viewer.base.arrays import EventIds, Mask, Times, among, sums
from viewer.model.categories import Role
from viewer.model.name_tree import ROOT
from viewer.model.producers.calls import HOST_DEVICE_COPY
from viewer.model.producers.cards import TF32_ARITHMETIC, Card, card_of
from viewer.model.producers.flops import COUNTED_OPS, OpInputs, flops_of, operand_type
from viewer.model.producers.keys import SHAPE_KEYS, TYPE_KEY, VALUES_KEY
from viewer.model.producers.traffic import STRIDES_KEY, bytes_of
from viewer.model.table import Column, Table, Unit

NEEDS_SHAPES = "No input shapes were recorded. Profile with record_shapes=True."
# A card can run somewhat above the clock of its data sheet. A float32 rate beyond that is TF32.
# Any other has fewer FLOPs than its shapes imply, or other arithmetic, and so gets no peak.
_MAX_BOOST = 1.25
_CACHE = "cache"


def read_inputs(scope: Scope, ops: EventIds) -> list[OpInputs]:
    keys = [*SHAPE_KEYS, TYPE_KEY, VALUES_KEY, STRIDES_KEY]
    columns = scope.trace.json_source.arg_columns(ops, keys, scope.workers)
    rows = zip(*columns.values(), strict=True)
    return [OpInputs.of(shapes or older, *rest) for shapes, older, *rest in rows]


def has_shapes(scope: Scope, ops: EventIds) -> bool:
    """Whether shapes were recorded. A few ops tell, which saves reading them all."""
    return any(inputs.shapes for inputs in read_inputs(scope, ops[:: len(ops) // PROBED_CALLS + 1]))


class Shape(NamedTuple):
    """What the calls of an op with the same inputs have in common."""

    name: str
    shapes: str
    type: str
    flops: int | None  # of one call, as is the next
    bytes: float | None  # for several calls their mean, as a later input may differ in type


class LikeCalls(NamedTuple):
    """The calls of an op with one shape, and the GPU's limits for them."""

    shape: Shape
    ops: EventIds
    time: Times  # of each
    is_timed: bool = True  # whether that says anything of their rate
    peak: float | None = None  # FLOP/s
    bandwidth: float | None = None  # bytes a second

    @property
    def total_ns(self) -> int:
        return int(self.time.sum())

    def per_second(self, amount: float | None) -> float | None:
        """Convert an amount per call, such as FLOPs or bytes, to a rate."""
        if not (amount and self.total_ns and self.is_timed):
            return None
        return amount * int(np.count_nonzero(self.time)) / self.total_ns * 1e9

    @property
    def share_of_peak(self) -> float | None:
        rate = self.per_second(self.shape.flops)
        return rate / self.peak if rate and self.peak else None

    @property
    def share_of_bandwidth(self) -> float | None:
        rate = self.per_second(self.shape.bytes)
        return rate / self.bandwidth if rate and self.bandwidth else None

    @property
    def bound(self) -> str | None:
        """The limit that the calls reach first. Ops with no FLOP formula are memory-bound."""
        computing, moving = self.share_of_peak, self.share_of_bandwidth
        if not moving or (self.shape.name in COUNTED_OPS and not computing):
            return None
        return "compute" if computing and computing > moving else "memory"

    @property
    def share_of_roof(self) -> float | None:
        return self.share_of_bandwidth if self.bound == "memory" else self.share_of_peak


def why_over_limit(
    scope: Scope, share_of_peak: float | None, share_of_bandwidth: float | None
) -> str | None:
    """Name what lets a rate exceed the card's limit. None if it does not."""
    if (share_of_peak or 0) > max(1, share_of_bandwidth or 0):
        return "the peak given" if scope.query.peak else "clock or algorithm"
    return _CACHE if (share_of_bandwidth or 0) > 1 else None


def shaped_ops(scope: Scope) -> EventIds:
    """For each event the op that its time goes to: one whose FLOPs count, else the innermost."""
    trace, tree = scope.trace, scope.index.call_tree
    is_op = trace.role == Role.OP
    counted = tree.outermost(trace.named(COUNTED_OPS.__contains__) & is_op)
    return np.where(counted >= 0, counted, tree.nearest(is_op))


def _shapes_of(scope: Scope, ops: EventIds) -> list[Shape]:
    return read_shapes(scope, ops) if has_shapes(scope, ops) else []


def read_shapes(scope: Scope, ops: EventIds) -> list[Shape]:
    """Return each op's shape. Its FLOPs and bytes are worked out once for all that are alike."""
    known: dict[tuple[str, str], Shape] = {}
    shapes = []
    for op, inputs in zip(ops.tolist(), read_inputs(scope, ops), strict=True):
        name = scope.trace.name_of(op)
        if (key := (name, repr(inputs))) not in known:
            amounts = flops_of(name, inputs), bytes_of(name, inputs)
            known[key] = Shape(name, inputs.tensors, operand_type(name, inputs), *amounts)
        shapes.append(known[key])
    return shapes


def _charged_ops(scope: Scope, owner: EventIds) -> tuple[EventIds, Times]:
    charges = main_charges(scope)
    time = sums(owner[charges.events], charges.time, len(owner) + 1)[:-1]
    is_listed = time > 0
    counted = scope.begun_inside(scope.trace.named(COUNTED_OPS.__contains__))
    is_listed[counted[owner[counted] == counted]] = True
    ops = np.flatnonzero(is_listed)
    return ops, time[ops]


def by_shape(scope: Scope) -> Paths:
    owner = shaped_ops(scope)
    ops, _ = _charged_ops(scope, owner)
    paths = Paths(owner == np.arange(len(owner)))
    node_of_op = np.zeros(len(owner) + 1, np.int32)  # the last entry stands for -1
    for op, shape in zip(ops.tolist(), _shapes_of(scope, ops), strict=False):
        name = f"{shape.name} {shape.shapes} {shape.type.removeprefix('c10::')}"
        node_of_op[op] = paths.child(ROOT, (name, Role.OP))
    paths.node_of = node_of_op[owner]
    return paths


def like_calls(scope: Scope, owner: EventIds, ops: EventIds, time: Times) -> list[LikeCalls]:
    """Group ops and their times by shape. `owner` is the op of each kernel or copy."""
    trace, work, on_device = scope.trace, scope.work, bool(len(scope.index.work))

    is_theirs = among(owner, ops)

    def ops_with(test: Callable[[str], object]) -> Mask:
        return among(ops, owner[is_theirs][trace.named(test, work[is_theirs])])

    is_tf32, leaves_the_card = ops_with(TF32_ARITHMETIC.search), ops_with(HOST_DEVICE_COPY.search)
    alike: defaultdict[Shape, list[int]] = defaultdict(list)
    shapes = _shapes_of(scope, ops)
    for index, shape in enumerate(shapes):
        alike[shape._replace(bytes=None)].append(index)
    card = (card_of(trace) if on_device else None) or Card("", None, None)
    # Where the device's records are lost, the host's time says nothing of the rate.
    is_timed = on_device or not scope.index.missing_work
    found = []
    for shape, indexes in alike.items():
        sizes = [size for index in indexes if (size := shapes[index].bytes) is not None]
        shape = shape._replace(bytes=fmean(sizes) if len(sizes) == len(indexes) else None)
        bandwidth = None if leaves_the_card[indexes].any() else card.bandwidth
        peak = card.peak(shape.type, bool(is_tf32[indexes].any()))
        calls = LikeCalls(shape, ops[indexes], time[indexes], is_timed, peak, bandwidth)
        if (calls.share_of_peak or 0) > _MAX_BOOST:
            calls = calls._replace(peak=card.peak(shape.type, is_tf32=True))
        if (calls.share_of_peak or 0) > _MAX_BOOST:
            calls = calls._replace(peak=None)
        found.append(calls._replace(peak=scope.query.peak or calls.peak))
    return sorted(found, key=lambda calls: -calls.total_ns)


def shape_table(scope: Scope) -> Table:
    owner, on_device = shaped_ops(scope), bool(len(scope.index.work))
    found = like_calls(scope, owner[scope.work], *_charged_ops(scope, owner))

    reasons = [why_over_limit(scope, c.share_of_peak, c.share_of_bandwidth) for c in found]

    def row(calls: LikeCalls, reason: str | None) -> tuple[object, ...]:
        name, shapes, type_name, flops, size = calls.shape
        count, on_host = len(calls.ops), int(scope.trace.dur[calls.ops].clip(min=0).sum())
        return (
            *(name, shapes, type_name.removeprefix("c10::"), count),
            *((calls.total_ns, on_host) if on_device else (0, calls.total_ns)),
            *(flops and flops * count, calls.per_second(flops), calls.share_of_peak),
            *(size and round(size * count), calls.per_second(size), calls.share_of_bandwidth),
            *(calls.bound, calls.share_of_roof, calls.peak if flops else None, calls.bandwidth),
            reason,
        )

    columns = (
        Column("name", "Op"),
        Column("shapes", "Input shapes"),
        Column("type", "Type"),
        Column("count", "Calls", Unit.COUNT),
        Column("device_ns", "GPU time", Unit.NANOSECONDS, on_device),
        Column("host_ns", "CPU time", Unit.NANOSECONDS, not on_device),
        Column("flops", "FLOPs", Unit.FLOPS),
        Column("flops_per_second", "Computes", Unit.FLOPS_PER_SECOND),
        Column("share_of_peak", "Of peak", Unit.SHARE, is_shown=False),
        Column("bytes", "Bytes", Unit.BYTES),
        Column("bytes_per_second", "Moves", Unit.BYTES_PER_SECOND),
        Column("share_of_bandwidth", "Of bandwidth", Unit.SHARE, is_shown=False),
        Column("bound", "Bound by", is_shown=any(calls.bound for calls in found)),
        Column("share_of_roof", "Of limit", Unit.SHARE, any(c.share_of_roof for c in found)),
        Column("peak_flops_per_second", "Peak", Unit.FLOPS_PER_SECOND, is_shown=False),
        Column("peak_bytes_per_second", "Bandwidth", Unit.BYTES_PER_SECOND, is_shown=False),
        Column("over_limit", "Over 100% due to", is_shown=any(reasons)),
    )
    events = [int(calls.ops[calls.time.argmax()]) for calls in found]
    note = _limits_note(scope, found) if found else NEEDS_SHAPES
    if _CACHE in reasons:
        note += " Data that stays in the cache moves faster than the memory's limit."
    return Table.of_rows("Ops by shape", columns, map(row, found, reasons), events, note)


def _limits_note(scope: Scope, found: list[LikeCalls]) -> str:
    card, on_device = card_of(scope.trace), len(scope.index.work)
    peaks = sorted({calls.peak for calls in found if calls.peak and calls.shape.flops})
    limits = [f"{formatting.operations(peak)}/s" for peak in reversed(peaks)]
    if card and on_device and (card.bandwidth or (card.sheet and limits)):
        limits += [f"{card.bandwidth / 1e9:,.0f} GB/s"] if card.bandwidth else []
        title = card.sheet.title if card.sheet else card.name
        whose = f"{title}, {'with the peak given' if scope.query.peak else 'dense'}"
        return f"Limits: {', '.join(limits)} ({whose})."
    if limits:
        return f"Peak: {limits[0]} (the one given)."
    return "The GPU's limits are not known, so only achieved rates are shown." if on_device else ""
