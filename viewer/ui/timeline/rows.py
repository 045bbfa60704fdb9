"""What every kind of row can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from viewer.ui.timeline.canvas import Canvas
from viewer.view.scene import GroupSpec, RowSpec
from viewer.view.trace_view import Sheet
from viewer.view.viewport import Viewport

PADDING = 2

Key = tuple[object, ...]  # names a row or group across rebuilt scenes


@dataclass(eq=False)
class Row(ABC):
    sheet: Sheet
    spec: RowSpec
    group: "Heading"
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
    def event_at(self, view: Viewport, x: float, y: float) -> int | None:
        """`y` counts from the row's top."""

    def scale(self) -> str:
        """A second line for the row's title."""
        return ""

    def reading(self, time: int) -> str:
        """What to say on hovering, apart from any event."""
        return ""


@dataclass(eq=False)
class Heading:
    sheet: Sheet
    spec: GroupSpec
    key: Key
    folded: bool = False
    top: int = 0
    height: int = 22

    @property
    def title(self) -> str:
        return f"{self.sheet.name} · {self.spec.title}" if self.sheet.name else self.spec.title
