import threading

from PySide6.QtCore import QSettings

from tests.support import TRAIN
from viewer.ui import settings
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
