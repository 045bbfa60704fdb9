import numpy as np

from viewer.analysis.index import TraceIndex
from viewer.base import formatting
from viewer.base.arrays import Mask
from viewer.model.categories import Phase, is_host
from viewer.model.edits import EstimateTag
from viewer.model.trace import Trace
from viewer.rules.naming import named
from viewer.rules.rule import Applicability, Rule, RuleHits


def check(index: TraceIndex) -> RuleHits | None:
    trace = index.trace
    work, launch = index.links.launched_work(trace)
    early = trace.ts[work] < trace.ts[launch]
    if not early.any():
        return None
    work, launch = work[early], launch[early]
    lead = trace.ts[launch] - trace.ts[work]
    # A process id can equal a device number, so a row with host events never moves.
    movable = np.ones(len(trace.tracks), bool)
    movable[trace.track[trace.is_slice() & is_host(trace.role)]] = False
    movable[trace.track[launch]] = False

    def describe(trace: Trace, number: int) -> str:
        before = formatting.duration(int(lead[number]))
        return (
            f"{named(trace, work[number])} starts {before} before {named(trace, launch[number])}."
        )

    def repair(chosen: Mask) -> Trace:
        process = trace.process_of_track
        offsets = np.zeros(process.max() + 1, np.int64)
        np.maximum.at(offsets, process[trace.track[work[chosen]]], lead[chosen])
        shift = (offsets[process] * movable)[trace.track]
        events = trace.valid_indexes((shift > 0) & trace.is_timed())
        tagged = events[np.isin(trace.phase[events], (Phase.COMPLETE, Phase.BEGIN, Phase.INSTANT))]
        tags = tuple(
            EstimateTag(
                tagged[shift[tagged] == by],
                f"moved {formatting.microseconds(by)} us (out-of-order)",
            )
            for by in np.unique(offsets[offsets > 0]).tolist()
        )
        moved = trace.with_values(events, ts=trace.ts[events] + shift[events])
        return moved.with_edits(estimates=trace.edits.estimates + tags)

    applicability = np.where(movable[trace.track[work]], Applicability.OPT_IN, Applicability.NONE)
    return RuleHits(work, describe, repair, applicability, keeps_links=True)


RULE = Rule(
    "out-of-order",
    "Work before its launch",
    "warning",
    problem="Device work starts before the call that launched it starts, which cannot have "
    "happened. Other viewers drop its arrow.",
    cause="The device's clock and the host's clock drifted apart. The true start is not in the "
    "file.",
    remedy="None by default: the times stay, and the saved file lists the warning. On request, all "
    "rows of that device move later by the least offset that puts no work before its launch, and "
    "the args of its events say so.",
    check=check,
)
