"""Estimates how long matrix products would take at another rate, for several remedies."""

from typing import NamedTuple

import numpy as np

from viewer.analysis.tables.shapes import read_shapes
from viewer.base.arrays import Array, EventIds, numbered, sums
from viewer.model.producers.cards import card_of
from viewer.model.producers.flops import COUNTED_OPS
from viewer.verdicts.time.causes.matmuls import ops_above
from viewer.verdicts.time.context import DiagnosisContext
from viewer.verdicts.time.speedups import Factors

SHORTEST_KERNEL_NS = 3_000  # what a kernel takes however little it does
_SHARE_OF_BANDWIDTH = 0.7  # that a kernel bound by memory usually reaches


class Load(NamedTuple):
    """The FLOPs and the bytes of each piece of some work; NaN where they were not recorded."""

    flops: Array
    bytes: Array


def load_of(context: DiagnosisContext, work: EventIds) -> Load:
    """Share each op's FLOPs and bytes among its kernels, by their durations."""
    trace = context.trace
    ops = ops_above(context, work, COUNTED_OPS.__contains__)
    amounts = np.full((len(work), 2), np.nan)
    if (ops >= 0).any():
        known = np.flatnonzero(ops >= 0)
        first, op_of = numbered(ops[known])
        calls = ops[known[first]]
        shapes = read_shapes(context.scope, calls)
        by_op = np.array([(shape.flops, shape.bytes) for shape in shapes], float)
        durations = trace.dur[work[known]].clip(min=1)
        shares = durations / sums(op_of, durations, len(calls))[op_of]
        amounts[known] = by_op[op_of] * shares[:, None]
    return Load(*amounts.T)


def towards_peak(
    context: DiagnosisContext,
    work: EventIds,
    peak: float | None,
    shares_of_peak: Factors,
    otherwise: Factors,
    byte_factor: float = 1,
) -> Factors:
    """Work out each product's factor, if it ran at a share of `peak` FLOP/s or at the memory's
    limit. Where the card or the shapes are not known, the factor is `otherwise`."""
    durations, card = context.trace.dur[work].clip(min=1), card_of(context.trace)
    load = load_of(context, work)
    bandwidth = (card.bandwidth if card else None) or np.inf
    moving = np.nan_to_num(load.bytes) * byte_factor / (_SHARE_OF_BANDWIDTH * bandwidth)

    def factors(share: float | Array, fallback: float | Array) -> Array:
        seconds = np.maximum(load.flops / (share * (peak or np.nan)), moving)
        new = np.where(np.isnan(seconds), durations * fallback, seconds * 1e9)
        clipped: Array = (np.hypot(new, SHORTEST_KERNEL_NS) / durations).clip(max=1)
        return clipped

    return Factors(*map(factors, shares_of_peak, otherwise))


def peak_of(context: DiagnosisContext, type_name: str, is_tf32: bool = False) -> float | None:
    card = card_of(context.trace)
    return card.peak(type_name, is_tf32) if card else None


def above_the_floor(context: DiagnosisContext, work: EventIds, factors: Factors) -> Factors:
    """Apply the factors only to what each kernel takes beyond the shortest possible."""
    fixed = (SHORTEST_KERNEL_NS / context.trace.dur[work].clip(min=1)).clip(max=1)
    return Factors(*(fixed + (1 - fixed) * factor for factor in factors))
