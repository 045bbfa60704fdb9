"""Communication that compute does not hide: collectives, and a pipeline's sends and receives."""

from functools import partial

import numpy as np

from viewer.analysis.index.communication import communicates, host_communication
from viewer.analysis.replay.changes import Subject
from viewer.base.arrays import among
from viewer.base.intervals import difference, intersection, length_of
from viewer.model.parts import Part
from viewer.model.producers.collectives import is_send_or_receive
from viewer.verdicts.diagnosis import Cause, Evidence
from viewer.verdicts.time.causes import culprits
from viewer.verdicts.time.context import DiagnosisContext
from viewer.verdicts.time.remedies import communication
from viewer.verdicts.time.speedups import TimeCause, without


def _find(context: DiagnosisContext, is_pipeline: bool) -> list[Evidence]:
    trace, breakdown = context.trace, context.breakdown
    exposed = breakdown.when(Part.COMMUNICATION)
    if not context.matters(length_of(exposed)):
        return []
    events = breakdown.work if breakdown.device else context.index.work
    events = events[communicates(context.index, events, context.scope.query.communication)]
    events = events if breakdown.device else np.r_[events, host_communication(trace)]
    is_direct = trace.named(is_send_or_receive, events)
    if is_direct.any():  # one kernel serves sends and all-to-alls; its call says which it was
        rows, texts = context.collective_calls
        is_pair = np.array([is_send_or_receive(text) for text in texts], bool)[rows["name"]]
        is_direct &= among(events, rows["event"][is_pair])
    collectives, direct = events[~is_direct], events[is_direct]
    bubble = difference(intersection(exposed, trace.time_of(direct)), trace.time_of(collectives))
    events, time = (direct, bubble) if is_pipeline else (collectives, difference(exposed, bubble))
    alone = f"with no overlapping compute for {context.cost_text(time)}"
    if is_pipeline:
        message = f"Sends and receives run {alone}, which suggests a pipeline bubble."
    else:
        message = f"Communication runs {alone}, including any wait for other ranks."
    return context.found(time, message, culprits.by_names(trace, events, time), events)


COLLECTIVES: TimeCause = Cause(
    id="exposed-communication",
    title="Communication is not hidden",
    measures="The part `communication`, less sends and receives, by collective.",
    find=partial(_find, is_pipeline=False),
    remedies=(
        communication.FIND_STRAGGLER,
        communication.OVERLAP_COMMUNICATION,
        communication.ACCUMULATE_GRADIENTS,
    ),
    parts=(Part.COMMUNICATION,),
    best_case=without(Subject.COMMUNICATION),
)
PIPELINE_BUBBLE: TimeCause = Cause(
    id="pipeline-bubble",
    title="A pipeline's bubble",
    measures="Exposed sends and receives, other than those of an all-to-all.",
    find=partial(_find, is_pipeline=True),
    remedies=(communication.MORE_MICROBATCHES, communication.FIND_STRAGGLER),
    parts=(Part.COMMUNICATION,),
)
