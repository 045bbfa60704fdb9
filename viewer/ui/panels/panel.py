"""What every panel under the timeline has."""

from typing import ClassVar

from PySide6.QtWidgets import QWidget

from viewer.ui.session import Session
from viewer.ui.widgets.table_view import TableView


class Panel(QWidget):
    """One tab of the drawer. `Workspace` lists them, and needs to know no more than this."""

    title: ClassVar[str]
    table: TableView  # the one that Copy Table and Export Table act on

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def applies(self) -> bool:
        """Whether it has anything to say of what is open."""
        return True

    def tab_text(self) -> str:
        return self.title
