"""The bar for messages."""

from PySide6.QtWidgets import QFrame

from viewer.base import formatting
from viewer.ui import widgets
from viewer.ui.theme import theme, themes


class MessageBar(QFrame):
    """Says what happened without blocking the window."""

    def __init__(self) -> None:
        super().__init__()
        self.text = widgets.label(wrap=True, shrinks=True)
        self._is_error = False
        layout = widgets.row(self.text, widgets.button("Dismiss", self.hide), margin=6)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.hide()
        themes().changed.connect(self._paint)

    def inform(self, message: str, is_error: bool = False) -> None:
        self._is_error = is_error
        self.text.setText(formatting.printable(message, 900))
        self._paint()
        self.show()

    def complain(self, message: str) -> None:
        self.inform(message, is_error=True)

    def _paint(self) -> None:
        colour = theme().error if self._is_error else theme().good
        background = theme().tint(colour, 0.16).name()
        self.setStyleSheet(
            f"MessageBar {{ background: {background}; border-left: 4px solid {colour}; }}"
        )
