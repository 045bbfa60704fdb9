"""What every panel under the timeline has."""

from typing import ClassVar

from PySide6.QtWidgets import QWidget

from viewer.model.table import Table
from viewer.ui.session import Session
from viewer.ui.widgets.table_view import TableView


class Panel(QWidget):
    """One tab of the drawer. `Workspace` lists them, and needs to know no more than this."""

    title: ClassVar[str]
    table: TableView
    follows_area: ClassVar[bool] = False  # whether a selected area narrows what it shows

    can_filter: ClassVar[bool] = False

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def applies(self) -> bool:
        """Whether it has anything to say of what is open."""
        return True

    def tab_text(self) -> str:
        return self.title

    def contents(self) -> Table:
        """What Copy Table and Export Table act on."""
        return self.table.contents()

    def take_focus(self) -> None:
        self.table.setFocus()
