"""What the causes of lost time share while they look at one scope."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from viewer.analysis.job.collective_calls import Calls, calls_of
from viewer.analysis.job.merged import world_size
from viewer.analysis.run_setup import PRODUCT_CLASSES, Mode, RunSetup
from viewer.analysis.scope import Scope
from viewer.analysis.steps.finding import launched_during
from viewer.analysis.thresholds import MIN_SHARE
from viewer.analysis.time import patterns
from viewer.analysis.time.host_activity import HostActivity
from viewer.analysis.time.interruptions import (
    Interruptions,
    Stalls,
    first_calls,
    interruptions_of,
    stalls_of,
)
from viewer.base import formatting
from viewer.base.arrays import EventIds, Mask, no_events
from viewer.base.intervals import (
    Intervals,
    between,
    covered_within,
    difference,
    intersection,
    joined,
    length_of,
)
from viewer.model.categories import Role
from viewer.model.parts import Part
from viewer.model.producers import labels
from viewer.model.producers.calls import KERNEL_LAUNCH
from viewer.model.producers.cards import card_names
from viewer.model.producers.kernel_names import kernel_class
from viewer.model.producers.labels import OPTIMIZER_STEP
from viewer.verdicts.diagnosis import Culprit, Evidence, Fact
from viewer.verdicts.time.deciding import verdict_on, without_profiler

# One of two equal steps always has over half of a cost, so it must also far exceed the others.
_OUTLIER_RATIO = 3
_ELEMENTWISE_CLASSES = "elementwise", "normalisation", "reduction"


class DiagnosisContext:
    """One scope under diagnosis, with what its causes and remedies have in common."""

    def __init__(
        self,
        scope: Scope,
        setup: RunSetup,
        earlier: "DiagnosisContext | None" = None,
        profiler_share: Callable[[], float] = lambda: 0,
    ) -> None:
        """Reuse the searches of `earlier`, a context for other steps of this trace, if given.

        `profiler_share` gives the share of the time that recording each event has cost.
        """
        self.scope, self.setup = scope, setup
        self.trace, self.index, self.breakdown = scope.trace, scope.index, scope.main_breakdown
        self.interruptions: Interruptions = (
            earlier.interruptions if earlier else interruptions_of(self.index)
        )
        self.stalls: Stalls = earlier.stalls if earlier else stalls_of(scope, self.interruptions)
        self._profiler_share = profiler_share

    @cached_property
    def verdict(self) -> str:
        """What limits the run without the profiler."""
        return verdict_on(self.scope, self.breakdown, self.unprofiled_time)

    @property
    def unprofiled_time(self) -> dict[Part, int]:
        cost = round(self._profiler_share() * self.breakdown.length)
        return without_profiler(self.breakdown, self.profiler_overhead, cost)

    @property
    def step_count(self) -> int:
        """How many steps one GPU ran, which is what a cost is spread over."""
        ranks = len(self.scope.step_bounds.by_process())
        return 1 if self.scope.time else max(1, len(self.scope.steps) // max(ranks, 1))

    def cost_text(self, time: Intervals) -> str:
        """Say what some time costs, as in "1.2 ms a step (12%)"."""
        cost, each = length_of(time), " a step" * (self.step_count > 1)
        share = formatting.percent(cost / max(self.breakdown.length, 1))
        return f"{formatting.duration(cost / self.step_count)}{each} ({share})"

    def idle_text(self, idle: Intervals) -> str:
        return f"The {self.device_kind} is idle for {self.cost_text(idle)}"

    def found(
        self,
        time: Intervals,
        message: str,
        culprits: Sequence[Culprit] = (),
        events: EventIds | None = None,
        facts: Fact = Fact.NONE,
        reason: str = "",
    ) -> list[Evidence]:
        """Return the evidence for a cause that costs `time`, or nothing if that is too little."""
        if not self.matters(cost := length_of(time)):
            return []
        events = no_events() if events is None else events
        message += self._in_one_step(time)
        return [Evidence(message, cost, culprits, events, time, facts, reason)]

    def _in_one_step(self, time: Intervals) -> str:
        """Return a sentence if one step has most of a cost, which may then be a one-off."""
        times = self.scope.step_bounds
        if len(times.steps) < 2 or len(times.by_process()) > 1:
            return ""
        by_step = covered_within(time, times.starts, times.ends)
        most = int(by_step.max())
        others = length_of(time) - most
        if most <= others or most <= _OUTLIER_RATIO * others / (len(by_step) - 1):
            return ""
        return f" Most of it falls in step {times.steps[int(by_step.argmax())].number}."

    @property
    def device_kind(self) -> str:
        """What to call the device in a sentence: "GPU", "MTIA" and so on."""
        kind = re.search(r"[A-Z]+(?= \d+$)", self.breakdown.name)
        return kind[0] if kind else "GPU"

    def matters(self, cost: int) -> bool:
        return cost > 0 and cost >= MIN_SHARE * self.breakdown.length

    @cached_property
    def host(self) -> HostActivity:
        """The activity of the threads that launch."""
        return HostActivity.behind(self.index, self.stalls.launches)

    @cached_property
    def collective_calls(self) -> Calls:
        return calls_of(self.scope)

    @cached_property
    def profiler_overhead(self) -> Intervals:
        """The idle time inside the profiler's own records."""
        idle = self.breakdown.when(Part.QUEUE, Part.HOST, Part.SYNC, Part.INPUT, Part.UNKNOWN)
        return intersection(idle, self.trace.time_of(self.interruptions.profiler))

    def idle_inside(self, calls: EventIds, *others: EventIds) -> Intervals:
        """The time that is lost inside some calls, and not inside the profiler or the `others`."""
        idle = self.breakdown.when(Part.HOST, Part.SYNC, Part.INPUT, Part.UNKNOWN)
        taken = self.trace.time_of(np.concatenate([self.interruptions.profiler, *others]))
        return difference(intersection(idle, self.trace.time_of(calls)), taken)

    def unexplained(self, part: Part) -> Intervals:
        """The time of a part that is neither a stall nor a known interruption."""
        known = joined(self.interruptions.time(self.trace), self.stalls.time)
        return difference(self.breakdown.when(part), known)

    def kernels_of_class(self, *classes: str) -> Mask:
        """Which of the work in the span is a kernel of one of these classes."""
        trace, work = self.trace, self.breakdown.work
        in_class = trace.named(lambda name: kernel_class(name) in classes, work)
        found: Mask = in_class & (trace.role[work] == Role.KERNEL)
        return found

    @cached_property
    def in_optimizer(self) -> Intervals:
        """When the host is in the optimizer's step."""
        trace = self.trace
        return trace.time_of(trace.slices_named(lambda name: name.startswith(OPTIMIZER_STEP)))

    def time_of_work(self, work: EventIds) -> Intervals:
        return intersection(self.trace.time_of(work), self.breakdown.span)

    def work_matters(self, work: EventIds) -> bool:
        return self.matters(length_of(self.time_of_work(work)))

    @property
    def is_on_cpu(self) -> bool:
        """Whether the run computes on the CPU, with no sign of a GPU at work."""
        return not (self.index.coverage.has_work or self.index.missing_work)

    @property
    def unused_card(self) -> str | None:
        """The card that the trace names, if nothing was launched on it."""
        has_calls = (self.trace.role == Role.LAUNCH) & self.trace.named(KERNEL_LAUNCH.fullmatch)
        names = card_names(self.trace) if self.is_on_cpu and not has_calls.any() else []
        return names[0] if names else None

    @property
    def has_all_ranks(self) -> bool:
        given = max(self.scope.query.ranks_given, len(self.index.step_bounds.by_process()))
        return given >= (world_size(self.trace) or 2)

    @cached_property
    def has_model(self) -> bool:
        """Whether the steps run layers, and not only copies or a loop of arithmetic."""
        in_layer = self.trace.named(
            lambda name: labels.HEAVY_OP.match(name) or name.startswith(labels.MODULE_FRAME)
        )
        has_products = self.kernels_of_class(*PRODUCT_CLASSES, "attention").any()
        return bool(has_products or len(self.scope.begun_inside(in_layer)))

    @cached_property
    def generates_text(self) -> bool:
        def has(sign: re.Pattern[str]) -> bool:
            return bool(len(self.scope.begun_inside(self.trace.named(sign.search))))

        is_inference = self.setup.mode is Mode.INFERENCE
        return is_inference and has(labels.EMBEDDING_LOOKUP) and has(labels.SAMPLING)

    @cached_property
    def first_calls(self) -> EventIds:
        """The calls that only start-up pays for. Empty unless only the first step is judged."""
        is_first = self.scope.steps == self.index.steps[:1]
        return first_calls(self.index, self.interruptions) if is_first else no_events()

    @cached_property
    def is_start_up(self) -> bool:
        """Whether most of the time goes to first calls."""
        return 2 * length_of(self.idle_inside(self.first_calls)) > self.breakdown.length

    @cached_property
    def in_model(self) -> Intervals:
        """When the CPU runs the model's ops, and not the loader, the optimizer or other work."""
        others = self.index.loading, self.cpu_made_tensors.ops, *self.interruptions
        in_others = self.trace.time_of(np.concatenate(others))
        elsewhere = joined(in_others, self.stalls.time, self.in_optimizer, self.tiny_loops.time)
        return difference(between(*self.index.extent), elsewhere)

    def in_cpu_ops(self, test: Callable[[str], object]) -> Intervals:
        """Return when the CPU is in ops whose names pass `test`, outside the data loader."""
        in_ops = self.trace.time_of(self.trace.slices_named(test))
        return difference(in_ops, self.trace.time_of(self.index.loading))

    @cached_property
    def elementwise_kernels(self) -> EventIds:
        """The kernels that only pass over memory."""
        return self.breakdown.work[self.kernels_of_class(*_ELEMENTWISE_CLASSES)]

    def outside_optimizer(self, work: EventIds) -> EventIds:
        return work[~launched_during(self.trace, self.index.links, work, self.in_optimizer)]

    @cached_property
    def growing_input(self) -> patterns.GrowingInput | None:
        return patterns.growing_input(self.scope) if self.setup.mode is Mode.INFERENCE else None

    @cached_property
    def recomputing(self) -> Intervals:
        return patterns.recomputing_time(self.scope)

    @cached_property
    def tiny_loops(self) -> patterns.TinyLoops:
        of_layers = self.kernels_of_class(*PRODUCT_CLASSES, "attention", "normalisation")
        others = self.outside_optimizer(self.breakdown.work[~of_layers])
        return patterns.tiny_loops(self.scope, others)

    @cached_property
    def cpu_made_tensors(self) -> patterns.CpuMadeTensors:
        return patterns.cpu_made_tensors(self.scope)
