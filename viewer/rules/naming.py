"""How messages refer to events."""

from viewer.model import wording
from viewer.model.trace import Trace


def named(trace: Trace, event: int) -> str:
    name = wording.short_name(trace.name_of(event))
    return f"“{wording.printable(name, 44)}”" if name else "An event"
