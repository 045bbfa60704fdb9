"""What a memory snapshot holds beyond the shared columns."""

from dataclasses import dataclass
from typing import NamedTuple

from viewer.base.arrays import Array, EventIds, Times


class Frame(NamedTuple):
    filename: str
    line: int
    name: str

    def __str__(self) -> str:
        return f"{self.filename}({self.line}): {self.name}"


class AnnotationEdge(NamedTuple):
    """The start or end of an annotation, where the snapshot has it."""

    device: int
    position: int  # in that device's history, or -1 for one of `external_annotations`
    label: str
    stage: str
    time_us: int | None
    event: int  # the slice that it starts or ends


@dataclass(frozen=True)
class DeviceMemory:
    index: int
    active: bool  # whether the allocator did anything on it
    times: Times  # of the curves' steps; the first is the state before the history
    allocated: Array
    reserved: Array
    allocations: EventIds  # events, in the order they were made
    born: Array  # for each of them, the step of the curves that first includes it
    freed: Array  # and the first that no longer does
    out_of_memory: EventIds  # events

    @property
    def name(self) -> str:
        return f"GPU {self.index}"


@dataclass(frozen=True)
class Memory:
    devices: tuple[DeviceMemory, ...]
    size: Array  # bytes, for each event
    stack: Array  # for each event an index into `stack_starts`
    stack_starts: Array  # where each stack begins in `stack_frames`, and where the last ends
    stack_frames: Array  # indexes into `frames`, innermost first
    frames: list[Frame]
    annotation_edges: tuple[AnnotationEdge, ...]
    entries: int
    has_clock: bool  # without one, the axis counts entries
    # Repairs: the edges to take out, and those of them that move to another device.
    dropped: frozenset[AnnotationEdge] = frozenset()
    adopted: tuple[tuple[AnnotationEdge, int], ...] = ()

    def stack_of(self, event: int) -> list[Frame]:
        first, stop = self.stack_starts[self.stack[event] :][:2]
        return [self.frames[frame] for frame in self.stack_frames[first:stop].tolist()]
