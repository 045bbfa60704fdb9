"""An unexpected error: a dialog with details to copy, and an entry in the log."""

import contextlib
import os
import platform
import sys
import time
import traceback
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QMessageBox

from viewer.version import __version__

_LARGEST_LOG = 1 << 20
_TITLE = "Tracemend met an unexpected error"


def log_path() -> Path:
    folders = {
        "darwin": Path.home() / "Library/Logs/Tracemend",
        "win32": Path(os.environ.get("LOCALAPPDATA") or Path.home()) / "Tracemend/Logs",
    }
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return folders.get(sys.platform, state / "tracemend") / "tracemend.log"


def report(kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
    details = f"Tracemend {__version__} on {platform.platform()}, {time.asctime()}\n"
    details += "".join(traceback.format_exception(kind, error, frames))
    log = log_path()
    with contextlib.suppress(OSError):
        log.parent.mkdir(parents=True, exist_ok=True)
        is_full = log.exists() and log.stat().st_size > _LARGEST_LOG
        with log.open("w" if is_full else "a", encoding="utf-8", errors="replace") as out:
            print(details, file=out)
    # An error in painting comes again with every frame; one dialog is enough.
    if any(w.isVisible() and w.objectName() == _TITLE for w in QApplication.topLevelWidgets()):
        return
    windows = (w for w in QApplication.topLevelWidgets() if w.isVisible())
    box = QMessageBox(QApplication.activeWindow() or next(windows, None))
    box.setObjectName(_TITLE)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setIcon(QMessageBox.Icon.Critical)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(f"{_TITLE}. Your files are unharmed.\n\nThe details are also in {log}.")
    box.setDetailedText(details)
    box.addButton(QMessageBox.StandardButton.Close)
    copy = box.addButton("Copy Details", QMessageBox.ButtonRole.ActionRole)
    copy.clicked.connect(lambda: QApplication.clipboard().setText(details))
    if box.parent():
        box.open()
    else:
        box.exec()
