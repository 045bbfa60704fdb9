"""The choices that make a copy fit to share."""

from dataclasses import dataclass

from viewer.analysis.steps import StepRange
from viewer.base import formatting


@dataclass(frozen=True)
class ExportOptions:
    steps: StepRange | None = None
    time: tuple[int, int] | None = None  # nanoseconds since the start of the trace
    drop_python: bool = False
    redact: bool = False
    words: tuple[str, ...] = ()

    @property
    def trims(self) -> bool:
        return bool(self.steps or self.time or self.drop_python)

    @property
    def scrubs(self) -> bool:
        return self.redact or bool(self.words)

    def described(self) -> list[str]:
        """For the repair record, so that the receiver knows the file is not the whole recording."""
        time = self.time and " to ".join(map(formatting.duration, self.time))
        steps = self.steps and StepRange(self.steps.first, self.steps.last)
        done = {
            f"trimmed to {steps}": steps,
            f"trimmed to {time}": time,
            "Python frames dropped": self.drop_python,
            "redacted": self.scrubs,
        }
        return [text for text, chosen in done.items() if chosen]
