"""Every action with its key, in its menu. The list of keys and the command search read these."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QApplication, QMenu

from viewer.base import resources
from viewer.ui import help_dialogs
from viewer.ui.theme import Themes, themes

if TYPE_CHECKING:
    from viewer.ui.window import Window


class Menus:
    def __init__(self, window: "Window") -> None:
        self._window = window
        self.actions: dict[str, list[QAction]] = {}  # by menu
        self._needs_file: list[QAction] = []
        self._file()
        self._edit()
        self._view()
        self._go()
        self._select()
        self._help()

    def enable(self, has_file: bool, is_job: bool) -> None:
        for action in self._needs_file:
            action.setEnabled(has_file)
        self._merge.setEnabled(is_job)
        self._save.setText("&Save All Repaired…" if is_job else "&Save Repaired As…")

    def _menu(self, title: str) -> QMenu:
        self._current = self._window.menuBar().addMenu(title)
        self._listed = self.actions[title.replace("&", "")] = []
        return self._current

    def _add(
        self, text: str, keys: str, run: Callable[[], object], always: bool = False
    ) -> QAction:
        action = QAction(text, self._window)
        action.setShortcuts([QKeySequence(key) for key in keys.split()])
        action.triggered.connect(lambda: run())
        self._current.addAction(action)
        self._listed.append(action)
        if not always:
            self._needs_file.append(action)
        return action

    def _file(self) -> None:
        window, space, add = self._window, self._window.workspace, self._add
        menu = self._menu("&File")
        add("&Open…", "Ctrl+O", window.browse, always=True)
        add("Open &Folder of Ranks…", "Ctrl+Shift+O", window.browse_folder, always=True)
        self.recent = menu.addMenu("Open &Recent")
        add(
            "Open Sample Trace",
            "",
            partial(window.open_beside, [resources.SAMPLE_TRACE]),
            always=True,
        )
        add(
            "Open Sample Snapshot",
            "",
            partial(window.open_beside, [resources.SAMPLE_SNAPSHOT]),
            always=True,
        )
        menu.addSeparator()
        add("Compare &With…", "Ctrl+K", window.compare_with_files)
        add("Compare With a Folder of Ranks…", "", window.compare_with_folder)
        add("Compare Steps or Ranks", "", window.compare_within)
        menu.addSeparator()
        self._save = add("&Save Repaired As…", "Ctrl+S", space.saving.save)
        self._merge = add("&Merge Ranks…", "", space.saving.merge)
        add("&Prepare to Share…", "Ctrl+E", space.saving.share)
        add("Show Real &Names with a Key…", "", window.browse_key)
        menu.addSeparator()
        add("&Copy Picture", "Ctrl+Shift+C", space.saving.copy_picture)
        add("Save P&icture…", "", space.saving.save_picture)
        add("&Export Report…", "", space.saving.export_report)
        add("Copy &Table", "", lambda: space.saving.copy_table(space.panel.contents()))
        add("Export Table as CS&V…", "", lambda: space.saving.export_table(space.panel.contents()))
        menu.addSeparator()
        add("Cancel Work in Progress", "Ctrl+.", window.session.tasks.cancel, always=True)
        add("Close Win&dow", "Ctrl+W", window.close, always=True)
        add("&Quit", "Ctrl+Q", QApplication.closeAllWindows, always=True)

    def _edit(self) -> None:
        space, add = self._window.workspace, self._add
        history, menu = space.review.history, self._menu("&Edit")
        for action, keys in (
            (history.createUndoAction(self._window), ["Ctrl+Z"]),
            (history.createRedoAction(self._window), ["Ctrl+Shift+Z", "Ctrl+Y"]),
        ):
            action.setShortcuts([QKeySequence(key) for key in keys])
            menu.addAction(action)
            self._listed.append(action)
        menu.addSeparator()
        add("Add a &Note", "Ctrl+N", space.write_note)

    def _view(self) -> None:
        space, add = self._window.workspace, self._add
        timeline, menu = space.timeline, self._menu("&View")
        add("Zoom In", "W", partial(timeline.chart.move_by, 1, 0))
        add("Zoom Out", "S", partial(timeline.chart.move_by, -1, 0))
        add("Pan Left", "A", partial(timeline.chart.move_by, 0, -1))
        add("Pan Right", "D", partial(timeline.chart.move_by, 0, 1))
        add("Focus the Selection", "F", timeline.focus)
        add("Show the Whole Trace", "0", timeline.fit)
        menu.addSeparator()
        add("Original or Repaired", "O", lambda: space.show_repairs(not space.repaired.isChecked()))
        add("Time or Order of Entries", "T", space.by_order.click)
        add("All Flows On or Off", "X", space.flows.toggle)
        menu.addSeparator()
        add("Filter Rows", "Ctrl+P", space.row_filter.take_focus)
        add("Pin or Unpin Row", "Shift+T", timeline.pin)
        add("Fold or Unfold Row", "C", timeline.fold)
        add("Pack or Unfold Graph Streams", "G", self._window.session.pack_or_unfold_streams)
        add("Fold All Groups", "-", partial(timeline.fold_sections, True))
        add("Unfold All Groups", "+ =", partial(timeline.fold_sections, False))
        menu.addSeparator()
        add("Show or Hide Panels", "Q", lambda: space.drawer.setVisible(space.drawer.isHidden()))
        add(
            "Show or Hide Details",
            "Ctrl+B",
            lambda: space.details.setVisible(space.details.isHidden()),
        )
        choices, looks = QActionGroup(menu), menu.addMenu("&Theme")
        for choice in Themes.CHOICES:
            action = QAction(choice, choices, checkable=True, checked=choice == themes().choice)
            action.triggered.connect(lambda _, choice=choice: themes().choose(choice))
            looks.addAction(action)

    def _go(self) -> None:
        space, add = self._window.workspace, self._add
        timeline, menu = space.timeline, self._menu("&Go")
        for back, forward, move in (
            (("Previous Finding", "Shift+N"), ("Next Finding", "N"), space.step_finding),
            (("Follow Arrow Back", "["), ("Follow Arrow Forward", "]"), timeline.follow),
            (("Previous Arrow", "Ctrl+["), ("Next Arrow", "Ctrl+]"), timeline.other_arrow),
            (("Previous Slice", ","), ("Next Slice", "."), timeline.step),
            (("Slice Above", "K"), ("Slice Below", "J"), timeline.climb),
            (("Previous Match", "Shift+F3"), ("Next Match", "F3"), space.search.step),
        ):
            add(*forward, partial(move, 1))
            add(*back, partial(move, -1))
        menu.addSeparator()
        add("Search", "/ Ctrl+F", space.search.query.take_focus)
        for number, panel in enumerate(space.panels, 1):
            add(
                f"{panel.title} Panel",
                f"Ctrl+{number}" if number < 10 else "",
                partial(space.go_to_panel, panel),
            )
        add("Details Panel", "Ctrl+D", space.details.page.setFocus)

    def _select(self) -> None:
        space, add = self._window.workspace, self._add
        timeline, menu = space.timeline, self._menu("&Select")
        add("Select All", "Ctrl+A", partial(timeline.select_area, everything=True))
        add("Select the Slice's Time", "R", partial(timeline.select_area, everything=False))
        add("Deselect", "Esc", space.escape)
        menu.addSeparator()
        add("Mark", "M", partial(self._window.session.mark, keep=False))
        add("Mark and Keep", "Shift+M", partial(self._window.session.mark, keep=True))
        add("Remove Mark", "Del Backspace", self._window.session.unmark)

    def _help(self) -> None:
        window, add = self._window, self._add
        self._menu("&Help")
        add("&Keys", "? F1", partial(help_dialogs.show_keys, window, self.actions), always=True)
        add(
            "Find a &Command…",
            "Ctrl+Shift+P >",
            partial(help_dialogs.find_command, window, self.actions),
            always=True,
        )
        add("&About Tracemend", "", partial(help_dialogs.show_about, window), always=True)
