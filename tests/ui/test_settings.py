import shutil
import threading
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QSplitter

from tests.support import DATA, TRAIN
from viewer.ui import settings
from viewer.ui.theme import Themes, themes
from viewer.ui.window import Window


def test_a_busy_disk_does_not_hold_up_the_timeline(user, monkeypatch):
    disk_is_free, written = threading.Event(), []

    class Slow(QSettings):
        def setValue(self, key, value):
            disk_is_free.wait(60)
            super().setValue(key, value)
            written.append(key)

    monkeypatch.setattr(settings, "QSettings", Slow)
    user.open(TRAIN)
    assert user.chart.isVisible()
    assert written == []
    disk_is_free.set()
    user.window.close()
    assert QSettings().value("recent", [], list) == [str(TRAIN)]


def test_recent_files_can_be_cleared(user):
    user.open(TRAIN)
    before = Window()
    file, clear = before.menus.recent.actions()
    assert file.text() == str(TRAIN)
    clear.trigger()
    after = Window()
    assert [action.text() for action in after.menus.recent.actions()] == ["Clear"]


def test_the_settings_of_release_299db00_are_read_whole(qapp, tmp_path):
    stored = Path(QSettings().fileName())
    stored.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(DATA / "released" / "299db00" / "settings.conf", stored)
    window = Window()
    recent = [action.text() for action in window.menus.recent.actions()]
    assert recent == ["/data/a.pt.trace.json", "/data/b.pickle", "Clear"]
    assert Themes(qapp).current.dark
    for splitter in window.workspace.findChildren(QSplitter, options=Qt.FindDirectChildrenOnly):
        assert splitter.saveState() == QSettings().value("layout/drawer")
    themes().choose("System")
