"""What `explain` says of one file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from viewer.analysis.run_setup import RunSetup
from viewer.analysis.steps.finding import StepSource
from viewer.analysis.steps.serving import PhaseRate
from viewer.analysis.time.breakdown import HOST
from viewer.base import formatting
from viewer.model.parts import Part
from viewer.model.table import EMPTY_TABLE, Table
from viewer.verdicts.diagnosis import Culprit, Diagnosis
from viewer.verdicts.plan import Plan
from viewer.verdicts.time.busy_gpu import BusyGpu


class DeviceVerdict(NamedTuple):
    name: str
    verdict: str
    time_ns: Mapping[Part, int]

    @property
    def title(self) -> str:
        return "CPU" if self.name == HOST else self.name

    @property
    def span_ns(self) -> int:
        return sum(self.time_ns.values())

    @property
    def shares(self) -> list[tuple[Part, int, float]]:
        """The parts that took any time."""
        return [(part, time, time / self.span_ns) for part, time in self.time_ns.items() if time]

    def as_json(self) -> dict[str, Any]:
        times = {part.value: time for part, time in self.time_ns.items()}
        return {"name": self.name, "verdict": self.verdict, "time_ns": times}


@dataclass(frozen=True)
class Steady:
    """The steps that a verdict describes, and how long they take."""

    source: StepSource | None
    steps: Sequence[int]
    left_out: Sequence[int]
    step_ns: int  # their mean
    typical_ns: int  # their median, which is what people are shown
    unprofiled_ns: int  # the same without the profiler
    is_measured: bool  # false if `unprofiled_ns` is an estimate
    bar: DeviceVerdict
    sentence: str  # which they are, what was left out, and why that was slow

    def as_json(self) -> dict[str, Any]:
        times, span = self.bar.time_ns, max(self.bar.span_ns, 1)
        return {
            "source": self.source and self.source.value,
            "steps": list(self.steps),
            "left_out": list(self.left_out),
            "step_ns": self.step_ns,
            "typical_ns": self.typical_ns,
            "unprofiled_ns": self.unprofiled_ns,
            "unprofiled_is_measured": self.is_measured,
            "time_ns": {part.value: time for part, time in times.items()},
            "share": {part.value: time / span for part, time in times.items()},
        }


@dataclass(frozen=True)
class Explanation:
    """The whole answer on one file: its verdict, diagnoses and plan."""

    kind: Literal["trace", "snapshot"]
    scope: str
    verdict: str
    headline: str
    caveats: Sequence[str] = ()
    devices: Sequence[DeviceVerdict] = ()  # each from its first work to its last, for JSON
    host: DeviceVerdict | None = None  # where the verdict goes by the host's steps
    diagnoses: Sequence[Diagnosis] = ()
    plan: Plan = field(default_factory=Plan)
    largest: Sequence[Culprit] = ()  # the ops of a run on the CPU, or the lines that hold a peak
    steps: Table = EMPTY_TABLE
    steady: Steady | None = None
    setup: RunSetup | None = None
    bars: Sequence[DeviceVerdict] = ()  # over the steady steps; the verdict goes by the first
    serving: Sequence[PhaseRate] = ()
    busy: BusyGpu | None = None  # where the verdict is compute

    @property
    def background(self) -> list[str]:
        """The lines below the headline: what was judged, and how the run is set up."""
        setup = str(self.setup) if self.setup and self.bars else ""
        lines = [self.steady.sentence if self.steady else "", f"{setup}." if setup else ""]
        return [*filter(None, lines), *map(str, self.serving)]

    @property
    def largest_title(self) -> str:
        return "What holds the peak" if self.kind == "snapshot" else "The costliest ops"

    def formatted(self, cost: int) -> str:
        """Format the cost of one of the `largest`: its size, or its time in one step."""
        if not self.steady:
            return formatting.size(cost)
        return formatting.duration(cost / max(len(self.steady.steps), 1))

    def foremost(self, count: int) -> list[Diagnosis]:
        """Return the first `count` diagnoses, always with the one that the headline is about."""
        first = list(self.diagnoses[:count])
        behind = (found for found in self.diagnoses if self.verdict in found.parts)
        cause = max(behind, key=lambda found: (not found.is_warm_up, found.cost), default=None)
        if cause is None or any(found is cause for found in first):
            return first
        return [*first[:-1], cause]

    def without_evidence(self) -> "Explanation":
        """Return a copy without events, small enough to keep for every rank of a job."""
        diagnoses = [diagnosis.without_events() for diagnosis in self.diagnoses]
        return replace(self, diagnoses=diagnoses, plan=self.plan.without_events())

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "scope": self.scope,
            "verdict": self.verdict,
            "headline": self.headline,
            "caveats": list(self.caveats),
            "devices": [device.as_json() for device in self.devices],
            "host": self.host and self.host.as_json(),
            "diagnoses": [diagnosis.as_json() for diagnosis in self.diagnoses],
            **self.plan.as_json(),
            "largest": [one.as_json(f"cost_{self.plan.unit}") for one in self.largest],
            "steady": self.steady and self.steady.as_json(),
            "setup": self.setup and self.setup.as_json(),
            "busy": self.busy and self.busy.as_json(),
            "serving": [rate.as_json() for rate in self.serving],
        }
