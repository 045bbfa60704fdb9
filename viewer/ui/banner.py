"""The line that sums up the file, and the bar for messages."""

from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QFrame, QLabel, QWidget

from viewer.base import formatting
from viewer.rules.findings import Applicability, FindingGroup
from viewer.ui import widgets
from viewer.ui.session import Session
from viewer.ui.theme import theme, themes
from viewer.ui.timeline.canvas import badge_image
from viewer.view.trace_view import Badge


def verdict(groups: tuple[FindingGroup, ...]) -> tuple[Badge, str]:
    problems = [group for group in groups if not group.rule.compatibility_only]
    notes = len({group.rule.id for group in groups if group.rule.compatibility_only})
    noted = f"{formatting.counted(notes, 'kind')} of note on what other viewers would lose"
    if not problems:
        return (
            (Badge.COMPATIBILITY, f"No damage; {noted}")
            if notes
            else (Badge.REPAIRED, "No problems found")
        )
    kinds = len({group.rule.id for group in problems})
    stuck, optional = (
        len({g.rule.id for g in problems if g.applicability is applicability})
        for applicability in (Applicability.NONE, Applicability.OPT_IN)
    )
    outlook = f"{'all' if kinds > 1 else 'it'} can be repaired"
    if stuck:
        outlook = f"{stuck} cannot be fully repaired"
    elif optional:
        outlook += f", {optional} on request" if kinds > 1 else " on request"
    return max(
        map(Badge.of, problems)
    ), f"{formatting.counted(kinds, 'kind')} of problem; {outlook}"


class Banner(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._icon, self.text = QLabel(), widgets.label(shrinks=True)
        layout = widgets.row(self._icon, self.text, margin=2, gap=7)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        session.current_changed.connect(self._show)
        themes().changed.connect(self._show)

    def _show(self) -> None:
        view = self._session.current
        badge, text = (
            verdict(view.document.checked.groups)
            if view
            else (Badge.COMPATIBILITY, "No rank is shown")
        )
        self._icon.setPixmap(
            QPixmap.fromImage(badge_image(badge, theme(), self.devicePixelRatioF()))
        )
        self.text.setText(f"{view.name}: {text}" if view and view.name else text)
        self.text.setToolTip(widgets.tooltip(text))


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
