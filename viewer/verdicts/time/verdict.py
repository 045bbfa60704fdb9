"""Why a trace's steady steps take as long as they do."""

from collections.abc import Iterator

import numpy as np

from viewer.analysis.caveats import caveats
from viewer.analysis.scope import Scope
from viewer.analysis.steps.serving import phase_rates
from viewer.analysis.thresholds import NOTABLE_SHARE
from viewer.analysis.time.breakdown import Breakdown
from viewer.analysis.time.step_table import step_table
from viewer.base import formatting
from viewer.base.arrays import beside
from viewer.base.intervals import intersection, length_of
from viewer.model.categories import Role
from viewer.model.parts import Part
from viewer.model.producers.converted import is_converted
from viewer.verdicts.explanation import DeviceVerdict, Explanation, Steady
from viewer.verdicts.time import judged_steps
from viewer.verdicts.time.busy_gpu import LayerSample, busy_gpu
from viewer.verdicts.time.context import DiagnosisContext
from viewer.verdicts.time.deciding import verdict_on
from viewer.verdicts.time.headline import costliest_ops, headline_of
from viewer.verdicts.time.planning import Planner, diagnose

_MAX_SHARE_OUTSIDE_STEPS = 0.2  # of the GPU's work; more than this earns a caveat


def explain_time(scope: Scope) -> Explanation:
    planner = Planner(scope)

    def sample_if_busy() -> LayerSample | None:
        is_busy = planner.context.verdict == Part.COMPUTE
        return LayerSample(planner.context.scope) if is_busy else None

    # The two slowest parts: the verdict needs the replay, and the diagnoses need the call tree.
    sample = beside(
        sample_if_busy, lambda: (scope.index.call_tree, planner.found), len(scope.trace)
    )
    context, sorted_steps = planner.context, scope.steady_steps
    steady, diagnoses, unprofiled = context.scope, planner.diagnoses(), planner.baseline.unprofiled
    slow_causes = []
    if sorted_steps.slow and not scope.is_incomplete:
        slow = scope.with_steps(sorted_steps.slow)
        found = diagnose(DiagnosisContext(slow, context.setup, earlier=context))
        slow_causes = judged_steps.beyond_the_steady(found, slow, diagnoses, context)

    main = steady.main_breakdown
    bar = DeviceVerdict(main.name, context.verdict, main.time_ns)
    others = (device for device in steady.step_breakdowns if device.name != main.name)
    rated = sorted_steps.judged + sorted_steps.other_phase
    return Explanation(
        kind="trace",
        scope=scope.title,
        verdict=context.verdict,
        headline=headline_of(context, diagnoses),
        caveats=[*caveats(scope), *_caveats(scope, context)],
        devices=[_with_steady_verdict(context, device) for device in scope.breakdowns],
        host=None if main.device else bar,
        diagnoses=[*diagnoses, *slow_causes],
        plan=planner.plan(),
        largest=costliest_ops(context),
        steps=step_table(scope),
        steady=Steady(
            source=scope.steps[0].source if scope.steps else None,
            steps=list(dict.fromkeys(step.number for step in steady.steps)),
            left_out=list(dict.fromkeys(step.number for step in sorted_steps.left_out)),
            step_ns=steady.step_bounds.mean_ns,
            typical_ns=steady.step_bounds.typical_ns,
            unprofiled_ns=unprofiled.step_ns,
            is_measured=unprofiled.is_measured,
            bar=bar,
            sentence=judged_steps.sentence_on(scope, steady, slow_causes, unprofiled),
        ),
        setup=context.setup,
        bars=[bar, *(_judged(steady, d) for d in others if main.device)]
        if main.length and not scope.is_incomplete
        else [],
        busy=busy_gpu(sample) if sample else None,
        serving=phase_rates(scope.step_bounds.only(rated)),
    )


def _judged(scope: Scope, breakdown: Breakdown) -> DeviceVerdict:
    times = breakdown.time_ns
    return DeviceVerdict(breakdown.name, verdict_on(scope, breakdown, times), times)


def _with_steady_verdict(context: DiagnosisContext, device: Breakdown) -> DeviceVerdict:
    """Give a GPU's parts from its first work to its last, with its verdict on the steady steps."""
    steady = next(one for one in context.scope.step_breakdowns if one.name == device.name)
    is_main = device.name == context.breakdown.name or len(context.scope.step_breakdowns) == 1
    verdict = context.verdict if is_main else _judged(context.scope, steady).verdict
    return DeviceVerdict(device.name, verdict, device.time_ns)


def _caveats(scope: Scope, context: DiagnosisContext) -> Iterator[str]:
    main, trace = context.breakdown, scope.trace
    if scope.is_incomplete:
        return
    if main.device and len(context.scope.step_breakdowns) > 1:
        yield f"The verdict and the diagnoses are for {main.name}, the busiest GPU."
    if other_steps := scope.steady_steps.other_phase:
        other = DiagnosisContext(scope.with_steps(other_steps), context.setup, context)
        count = formatting.counted(len(other_steps), f"{other_steps[0].phase} step".strip())
        took = formatting.duration(other.breakdown.length)
        yield f"The trace also has {count} ({took}), where the verdict is “{other.verdict}”."
    if context.matters(moved := length_of(intersection(main.moved, main.span))):
        yield (
            "A repair moved the GPU's clock, so the cause of "
            f"{formatting.percent(moved / main.length)} of the time is unknown."
        )
    if not scope.query.chooses and len(work := scope.index.work):
        time = trace.dur[work].clip(min=0)
        outside = time[scope.step_bounds.place_of(work) < 0].sum() / max(time.sum(), 1)
        if outside >= _MAX_SHARE_OUTSIDE_STEPS:
            yield (
                f"{formatting.percent(outside)} of the GPU's work was launched outside these "
                "steps, or before the recording. To judge that work, select its time."
            )
    if not is_converted(trace) and _launches_without_ops(context):
        yield (
            "A thread launches kernels, but none of its ops were recorded. For a thread that did "
            "not start the profiler, set profile_all_threads=True in the experimental_config."
        )


def _launches_without_ops(context: DiagnosisContext) -> bool:
    """Whether a thread has many launches but no ops, though the profiler recorded the CPU."""
    trace, launches = context.trace, context.stalls.launches
    has_ops = np.zeros(len(trace.tracks), bool)
    has_ops[trace.thread_of_track[trace.track[trace.role == Role.OP]]] = True
    unseen = launches[~has_ops[trace.thread_of(launches)]]
    if len(unseen) <= NOTABLE_SHARE * len(launches):
        return False
    # A thread with labels of its own was recorded; it merely calls no op.
    has_labels = np.zeros(len(trace.tracks), bool)
    has_labels[trace.thread_of_track[trace.track[trace.role == Role.ANNOTATION]]] = True
    return bool((has_ops | has_labels).any() and not has_labels[trace.thread_of(unseen)].all())
