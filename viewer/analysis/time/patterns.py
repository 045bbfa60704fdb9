"""Patterns in what a program runs that waste time, whatever the GPU's idle time says."""

from collections import defaultdict
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from viewer.analysis.scope import Scope
from viewer.analysis.tables.shapes import read_inputs
from viewer.analysis.thresholds import MAX_SAMPLED_STEPS, MIN_REPEATS
from viewer.base.arrays import EventIds, among, group_by, no_events
from viewer.base.intervals import NEVER, Intervals, joined, overlapping, union
from viewer.model.categories import Role
from viewer.model.producers import calls, labels

MIN_RECOMPUTED_OPS = 3  # a custom backward function may call a forward op or two
MIN_LOOP_LAUNCHES = 256  # more than any model has of one kernel in a row
_MAX_LOOP_BODY = 8  # kernels
TINY_KERNEL_NS = 10_000  # shorter than it takes Python to launch one


class GrowingInput(NamedTuple):
    """The typical size of a model's input that grows by one token with each call."""

    batch: int
    length: int
    event: int


def growing_input(scope: Scope) -> GrowingInput | None:
    """Find an embedding whose input grows by one token a call, as in generating with no cache."""
    is_lookup = scope.trace.named(lambda name: name == labels.EMBEDDING_OP)
    ops = scope.begun_inside(is_lookup & (scope.trace.role == Role.OP))
    ops = ops[np.argsort(scope.trace.ts[ops], kind="stable")][:MAX_SAMPLED_STEPS]
    by_table: defaultdict[str, list[GrowingInput]] = defaultdict(list)
    for op, inputs in zip(ops.tolist(), read_inputs(scope, ops), strict=True):
        tokens = inputs.shapes[1] if len(inputs.shapes) > 1 else None
        if isinstance(tokens, list) and len(tokens) == 2 and all(type(n) is int for n in tokens):
            by_table[str(inputs.shapes[0])].append(GrowingInput(tokens[0], tokens[1], op))
    for sizes in by_table.values():
        grown = sum(b.batch == a.batch and b.length == a.length + 1 for a, b in pairwise(sizes))
        # The others are where a new prompt begins.
        if grown >= MIN_REPEATS and 2 * grown > len(sizes):
            return sizes[0]._replace(length=max(1, round(median(size.length for size in sizes))))
    return None


def recomputing_time(scope: Scope) -> Intervals:
    """Find when backward runs forward ops again, as activation checkpointing makes it do."""
    trace, tree = scope.trace, scope.index.call_tree
    if not tree.is_backward.any():
        return NEVER
    forward = scope.begun_inside(trace.named(labels.FORWARD_ONLY_OP.fullmatch))
    nodes = tree.above(forward, tree.is_backward)
    spans = [
        (trace.ts[node], trace.end(ops).max())
        for node, ops in group_by(nodes[nodes >= 0], forward[nodes >= 0])
        if len(ops) >= MIN_RECOMPUTED_OPS
    ]
    return union(*np.array(spans, np.int64).reshape(-1, 2).T)


class TinyLoops(NamedTuple):
    """The work of loops that launch the same few tiny kernels or copies over and over."""

    work: EventIds
    time: Intervals  # when the CPU is in those loops


def tiny_loops(scope: Scope, work: EventIds) -> TinyLoops:
    """Find loops of tiny kernels among `work`, which must exclude layers and the optimizer."""
    trace, launch_of = scope.trace, scope.index.links.launch_of
    everything = scope.work[launch_of[scope.work] >= 0]
    everything = everything[np.argsort(trace.ts[launch_of[everything]], kind="stable")]
    launches, names = launch_of[everything], trace.name[everything]
    is_tiny = (trace.dur[everything] < TINY_KERNEL_NS) & among(everything, work)
    is_tiny &= ~trace.named(calls.GRAPH_REPLAY.match, launches)
    in_loop, times = np.zeros(len(everything), bool), []
    for body in range(1, _MAX_LOOP_BODY + 1):
        repeats = is_tiny[body:] & is_tiny[:-body] & (names[body:] == names[:-body])
        runs = np.flatnonzero(np.diff(repeats, prepend=False, append=False)).reshape(-1, 2)
        for first, stop in runs[runs[:, 1] - runs[:, 0] >= MIN_LOOP_LAUNCHES - body].tolist():
            in_loop[first : stop + body] = True
            times.append((trace.ts[launches[[first]]], trace.end(launches[[stop + body - 1]])))
    return TinyLoops(everything[in_loop], joined(*times))


class CpuMadeTensors(NamedTuple):
    """The ops that fill tensors on the CPU, and the copies that then take those to the GPU."""

    ops: EventIds
    copies: EventIds


def cpu_made_tensors(scope: Scope) -> CpuMadeTensors:
    trace, index = scope.trace, scope.index
    copies = scope.work[trace.role[scope.work] == Role.COPY]
    copies = copies[trace.named(calls.COPY_TO_DEVICE.search, copies)]
    copies = copies[index.links.launch_of[copies] >= 0]
    if not len(copies):
        return CpuMadeTensors(no_events(), no_events())
    ops = scope.begun_inside(trace.named(labels.FILLING_OP.fullmatch) & (trace.role == Role.OP))
    launched = trace.time_of(index.links.launched_work(trace)[1])
    starts, ends = trace.ts[ops], trace.end(ops)
    ops = ops[~overlapping(starts, ends, joined(launched, trace.time_of(index.loading)))]
    # What is made is copied next: the first launch after the op is a copy's.
    next_launch = np.r_[launched[0], -1][launched[0].searchsorted(trace.end(ops))]
    copy_starts = trace.ts[index.links.launch_of[copies]]
    ops = ops[among(next_launch, copy_starts)]
    return CpuMadeTensors(ops, copies[among(copy_starts, next_launch)])
