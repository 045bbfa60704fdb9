"""What every kind of row can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from viewer.ui.timeline.canvas import Canvas
from viewer.view.scene import RowSpec, SectionSpec
from viewer.view.trace_view import TraceView
from viewer.view.viewport import Viewport

PADDING = 2

Key = tuple[object, ...]  # names a row or group across rebuilt scenes


@dataclass(eq=False)
class Row(ABC):
    view: TraceView
    spec: RowSpec
    section: "Heading"
    key: Key
    folded: bool = False
    pinned: bool = False
    top: int = 0  # within the pinned rows, or within those that scroll

    @property
    def can_fold(self) -> bool:
        return False

    @property
    @abstractmethod
    def height(self) -> int: ...

    @abstractmethod
    def paint(self, canvas: Canvas, top: int, visible: range) -> None:
        """`visible` holds the y values on screen."""

    @abstractmethod
    def event_at(self, viewport: Viewport, x: float, y: float) -> int | None:
        """`y` counts from the row's top."""

    def scale(self) -> str:
        """A second line for the row's title."""
        return ""

    def reading(self, time: int) -> str:
        """What to say on hovering, apart from any event."""
        return ""


@dataclass(eq=False)
class Heading:
    view: TraceView
    spec: SectionSpec
    key: Key
    folded: bool = False
    top: int = 0
    height: int = 22

    @property
    def title(self) -> str:
        return f"{self.view.name} · {self.spec.title}" if self.view.name else self.spec.title
