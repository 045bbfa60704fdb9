"""The program in an unkind environment."""

import ctypes
import errno
import multiprocessing.synchronize
import os
import signal
import stat
import subprocess
import sys

import pytest

import viewer
from tests.support import DAMAGED, SNAPSHOT, op
from viewer.base import tempfiles
from viewer.base.workers import PARALLEL_BYTES, Workers
from viewer.ui import startup


def shell(line, *arguments):
    command = ["sh", "-c", f'"$0" -m viewer {line}', sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("line", ['check "$1"', 'check "$1" --json', 'summary "$1"'])
def test_a_full_standard_output_is_one_sentence(line):
    done = shell(f"{line} >/dev/full", DAMAGED)
    assert (done.returncode, done.stderr) == (
        2,
        "tracemend: The output cannot be written: no space left on device.\n",
    )


@pytest.mark.parametrize("redirect", [">&-", "2>&-", "2>/dev/full", ">&- 2>&- <&-"])
def test_a_closed_stream_does_not_stop_a_save(redirect, tmp_path):
    done = shell(f'fix "$1" --redact -o "$2" {redirect}', SNAPSHOT, tmp_path / "out.pickle")
    assert (done.returncode, "Traceback" in done.stderr) == (0, False)
    assert viewer.open(tmp_path / "out.pickle").kind == "snapshot"


INTERRUPTED_IMPORT = """
import os, signal, sys
sys.addaudithook(lambda event, details: event == "import" and details[0] == "numpy"
                 and os.kill(os.getpid(), signal.SIGINT))
from viewer.__main__ import main
main()
"""


def test_ctrl_c_during_start_up_is_quiet():
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPTED_IMPORT, "check", DAMAGED],
        capture_output=True,
        # A shell's background job ignores SIGINT, and its children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


def test_a_worker_is_deaf_to_the_terminal_from_its_birth():
    with Workers(parallel=True) as workers:
        blocked = workers.run_in_process(eval, "__import__('signal').pthread_sigmask(0, [])")
    assert blocked == {signal.SIGINT, signal.SIGHUP}


def test_without_shared_memory_one_process_does_the_work(run, monkeypatch):
    def read_only(*_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(multiprocessing.synchronize.SemLock, "__init__", read_only)
    assert run("summary", SNAPSHOT, "--json").files[0]["devices"]


def test_the_files_of_a_worker_that_was_killed_are_removed(tmp_path, monkeypatch):
    """Windows terminates as SIGKILL does: no handler runs."""
    monkeypatch.setattr(multiprocessing.context.SpawnProcess, "terminate", lambda self: self.kill())
    task = f"import {tempfiles.__name__} as t; t.create({str(tmp_path)!r}, 'x', 0o600)"
    with Workers(parallel=True) as workers:
        assert list(workers.map(exec, [task], PARALLEL_BYTES)) == [None]
        assert len(list(tmp_path.iterdir())) == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("has_links", [True, False])
def test_an_output_that_appears_during_the_save_is_kept(
    has_links, write, run, tmp_path, monkeypatch
):
    def no_links(*_):
        raise OSError(errno.EPERM, "no links here")

    path, out = write([op("a", 0, -1)]), tmp_path / "out.json"
    monkeypatch.setattr(os, "fsync", lambda _: out.write_bytes(b"theirs"))
    monkeypatch.setattr(os, "link", os.link if has_links else no_links)
    assert "already exists" in run("fix", path, "-o", out).err
    assert (out.read_bytes(), set(tmp_path.iterdir())) == (b"theirs", {path, out})


@pytest.mark.parametrize(("mode", "wanted"), [(0o600, 0o600), (0o440, 0o640), (0o777, 0o644)])
@pytest.mark.parametrize("command", ["fix", "merge"])
def test_a_copy_is_no_more_readable_than_its_input(mode, wanted, command, write, run, tmp_path):
    path = write([op("a", 0, -1)])
    path.chmod(mode)
    before = os.umask(0o022)
    run(command, path, "-o", tmp_path / "out.json")
    os.umask(before)
    assert stat.S_IMODE((tmp_path / "out.json").stat().st_mode) == wanted


@pytest.mark.parametrize(
    ("manager", "line"),
    [(None, "apt-get install libxcb-cursor0"), ("dnf", "dnf install xcb-util-cursor")],
)
def test_a_missing_qt_library_gives_the_line_to_run(manager, line, monkeypatch):
    def load(name):
        if "cursor" in name or "libqxcb" in name:
            raise OSError("cannot open shared object file")

    monkeypatch.setattr(ctypes, "CDLL", load)
    monkeypatch.setattr("shutil.which", lambda _: manager)
    assert startup.obstacle(["-platform", "xcb"]).endswith(f"sudo {line}")
    assert startup.obstacle(["-platform", "offscreen"]) is None


def test_qt_is_told_of_the_launcher_so_that_cocoa_does_not_open_it(monkeypatch):
    process = ["python", "/venv/bin/tracemend", "--max-size", "64", "a.json"]
    monkeypatch.setattr(sys, "orig_argv", process)
    for_qt = startup.arguments_for_qt(["a.json"])
    assert (for_qt[1], set(for_qt[1:])) == ("a.json", set(process[1:]))
