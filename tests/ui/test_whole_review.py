"""Deciding on single findings, correcting, undoing, writing notes and sharing."""

import json
import re
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

from tests.support import SNAPSHOT, TRAIN, document, launch, op, strict
from viewer.ui import widgets
from viewer.ui.theme import theme
from viewer.ui.window import Window

EVENTS = [
    op("zq one", 0, -1),
    op("zq two", 20, -2),
    op("zq label", 40, 50, "user_annotation"),
    *launch(1, 45, 60),
]


def rule_item(user, title):
    rules = user.space.findings.rules
    items = (rules.topLevelItem(n) for n in range(rules.topLevelItemCount()))
    return next(item for item in items if item.text(0).startswith(title))


def tick_finding(user, row):
    table = user.space.findings.table
    user.click(table.viewport(), QPoint(14, table.rowViewportPosition(row) + 9))


def durations(user):
    return user.session.current.document.index.trace.dur[:2].tolist()


def click_box(user, box):
    user.click(box, QPoint(8, box.height() // 2))


def test_a_whole_review(user, write, tmp_path, monkeypatch):
    user.open(write(EVENTS, "zq.json"))
    findings = user.space.findings
    assert [row[1] for row in user.cells(findings.table)] == ["0 ns", "20 µs"]
    assert not user.window.isWindowModified()

    tick_finding(user, 0)
    assert (durations(user), user.window.isWindowModified()) == ([-1000, 0], True)
    assert rule_item(user, "Impossible").checkState(0) == Qt.PartiallyChecked

    user.click_row(findings.table, 1)
    user.click(findings.correct)
    dialog = findings.dialog
    cursor = dialog.editor.document().find('"dur": 0')
    dialog.editor.setTextCursor(cursor)
    QTest.keyClicks(dialog.editor, '"dur": ')
    assert (dialog.ok.isEnabled(), "not valid JSON" in dialog.message.text()) == (False, True)
    QTest.keyClicks(dialog.editor, "7.5")
    user.click(dialog.ok)
    user.turn_to(user.window)
    assert durations(user) == [-1000, 7500]
    user.press("Ctrl+Z")
    assert durations(user) == [-1000, 0]
    user.press("Ctrl+Z")
    assert (durations(user), user.window.isWindowModified()) == ([0, 0], False)
    user.press("Ctrl+Shift+Z", "Ctrl+Shift+Z", "0")

    user.click_slice("zq label")
    user.press("Ctrl+N")
    user.type("zq label is slow, see /home/bob/x/log.txt")
    user.press("Return")
    questions = []
    monkeypatch.setattr(widgets, "confirm", lambda _, text: questions.append(text))
    assert (user.window.close(), "not saved" in questions[0]) == (False, True)

    user.press("Ctrl+E")
    share = user.space.saving.dialog
    click_box(user, share.anonymize)
    assert user.cells(share.notes) == [["label-a is slow, see log.txt"]]
    assert not any("zq" in name for name in share.timeline.chart.rows.rows[0].view.trace.strings)
    user.answer_dialogs_with(tmp_path / "key.json")
    user.click(share.key)
    user.answer_dialogs_with(tmp_path / "report.html")
    user.click(share.report)
    assert "label-a is slow" in (tmp_path / "report.html").read_text()
    suggested = []
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda *asked: suggested.append(asked[2]) or (asked[2], "")
    )
    user.click(share.save)
    assert re.fullmatch(r"trace-\w+\.shared\.json", Path(suggested[0]).name)
    assert b"zq" not in Path(suggested[0]).read_bytes()
    assert not user.window.isWindowModified()

    user.turn_to(Window())
    user.open(Path(suggested[0]))
    assert (user.selected, user.space.panel, durations(user)) == (
        "label-a",
        user.space.notes,
        [0, 7500],
    )
    record = user.show_panel(user.space.record)
    assert [row[0] for row in user.cells(record.table)] == [
        "user-correction: repaired",
        "bad-duration: left as it was",
    ]
    user.answer_dialogs_with(tmp_path / "key.json")
    user.choose("Show Real Names")
    assert user.cells(user.space.notes.table)[0][:2] == [
        "zq label is slow, see log.txt",
        "zq label",
    ]
    user.answer_dialogs_with(tmp_path / "back.json")
    user.press("Ctrl+S")
    assert b"zq" not in (tmp_path / "back.json").read_bytes()


def test_damaged_text_has_no_tick_box_shows_what_is_invisible_and_can_be_corrected(
    user, write, tmp_path
):
    user.open(
        write(document([op("a", 0, 1), op("TAB", 5, 1), op("TAB", 9, 1)]).replace(b"TAB", b"a\tb"))
    )
    findings = user.space.findings
    assert rule_item(user, "Control").data(0, Qt.CheckStateRole) is None
    assert ("a‹tab›b" in findings.texts.toPlainText(), user.cells(findings.table)[0][1]) == (
        True,
        "line 1",
    )
    user.click(findings.correct)
    findings.dialog.editor.setPlainText(json.dumps(op("a much longer name", 5, 1)))
    user.click(findings.dialog.ok)
    user.answer_dialogs_with(tmp_path / "out.json")
    user.choose("Save")
    saved = strict(tmp_path / "out.json")
    assert [event["name"] for event in saved["traceEvents"]] == ["a", "a much longer name", "a\tb"]
    (entry,) = (own for own in saved["tracemend"]["repairs"] if own["rule"] == "user-correction")
    assert json.loads(entry["examples"][0]["old"], strict=False) == op("a\tb", 5, 1)


@pytest.mark.parametrize("path", [TRAIN, SNAPSHOT], ids=["trace", "snapshot"])
def test_a_note_on_a_time_is_marked_rewritten_saved_and_removed(path, user, tmp_path, run):
    user.open(path)
    user.drag(user.chart.viewport(), QPoint(400, 60), QPoint(500, 70))
    user.press("Ctrl+N")
    user.type("here")
    user.press("Return")
    user.click_row(user.space.notes.table, 0)
    user.space.notes.text.setFocus()
    user.press("End")
    user.type("!")
    user.press("Return")
    pixels = user.pixels()
    assert QColor(theme().note) in (pixels.pixelColor(x, 26) for x in range(pixels.width()))
    user.answer_dialogs_with(saved := tmp_path / path.name)
    user.press("Ctrl+S")
    (row,) = run("summary", saved, "--table", "notes", "--json").files[0]["rows"]
    assert row["text"] == "here!"
    user.click_row(user.space.notes.table, 0)
    user.click(user.space.notes.remove)
    assert user.cells(user.space.notes.table) == []
