import contextlib
import gzip
import os
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

import viewer
from tests.support import TRAIN, text_of
from viewer import reading
from viewer.base import workers
from viewer.base.arrays import in_threads
from viewer.base.caching import computed_once
from viewer.base.cores import quota
from viewer.base.errors import Cancelled, TracemendError
from viewer.reading.chrome import assemble


def test_processes_give_the_same_copy(write, tmp_path, monkeypatch):
    path = write(text_of(TRAIN).replace(b'"cbid": ', b'"pg": , "cbid": '))
    alone = viewer.open(path).save(tmp_path / "alone.json")
    monkeypatch.setattr(workers, "PARALLEL_BYTES", 0)
    monkeypatch.setattr(assemble, "read_trace", partial(assemble.read_trace, range_bytes=1 << 19))
    shared = viewer.open(path, parallel=True).save(tmp_path / "shared.json")
    assert shared.read_bytes() == alone.read_bytes()


def running_workers():
    return [c for c in psutil.Process().children() if "spawn_main" in " ".join(c.cmdline())]


@pytest.mark.parametrize(("large", "stay"), [(1, False), (1 << 30, True)])
def test_workers_end_once_a_large_file_is_read(large, stay, monkeypatch):
    monkeypatch.setattr(workers, "PARALLEL_BYTES", 0)
    monkeypatch.setattr(reading, "_LARGE_TRACE", large)
    with workers.Workers(parallel=True) as pool:
        reading.read(TRAIN, pool)[0].close()
        assert bool(running_workers()) == stay
        assert pool.run_in_process(abs, -1) == 1


def test_a_call_is_made_ahead_only_in_a_process_that_is_there_anyway():
    with workers.Workers(parallel=True) as pool:
        assert pool.ahead(os.getpid)() == os.getpid()
        assert not running_workers()
        pool.run_in_process(abs, -1)
        assert pool.ahead(os.getpid)() in {worker.pid for worker in running_workers()}


def test_a_call_whose_process_has_died_is_made_here():
    with workers.Workers(parallel=True) as pool:
        pool.run_in_process(abs, -1)
        for worker in running_workers():
            worker.suspend()
        pending = pool.ahead(os.getpid)
        for worker in running_workers():
            worker.kill()
        assert pending() == pool.ahead(os.getpid)() == os.getpid()


def test_modules_are_imported_only_while_waiting(monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    with workers.Workers(parallel=True) as pool:
        pool.import_while_waiting("colorsys")
        assert (list(pool.map(abs, [-1], 0)), "colorsys" in sys.modules) == ([1], False)
        assert (pool.run_in_process(abs, -1), "colorsys" in sys.modules) == (1, True)


def test_busy_workers_are_not_dismissed():
    with workers.Workers(parallel=True) as pool:
        results = pool.map(abs, range(-20, 0), workers.PARALLEL_BYTES)
        assert next(results) == 20
        pool.dismiss()
        assert list(results) == list(range(19, 0, -1))


def test_a_worker_that_reads_imports_nothing_else():
    script = "import sys, viewer.reading.chrome.byte_range; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    ours = {name.split(".")[1] for name in loaded if name.startswith("viewer.")}
    assert ours == {"base", "model", "reading", "version"}
    readers = {name.split(".")[2] for name in loaded if name.startswith("viewer.reading.")}
    assert readers == {"chrome"}
    assert not {"msgspec", "sqlite3", "tarfile", "zlib_ng", "hashlib"} & set(loaded)


def test_a_dead_worker_is_a_message_and_the_next_job_runs():
    with workers.Workers(parallel=True) as pool:
        with pytest.raises(TracemendError, match="worker process ended"):
            pool.run_in_process(os._exit, 1)
        assert pool.run_in_process(abs, -1) == 1


def test_a_timeout_inside_a_worker_is_raised_rather_than_waited_for():
    with workers.Workers(parallel=True) as pool, pytest.raises(TimeoutError):
        pool.run_in_process(exec, "raise TimeoutError")


def test_cancel_does_not_wait_for_running_jobs():
    with workers.Workers(parallel=True) as pool:
        results = pool.map(time.sleep, [0, 3600, 3600], workers.PARALLEL_BYTES)
        next(results)
        pool.cancel()
        with pytest.raises(Cancelled):
            next(results)
    assert not running_workers()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_workers_and_temporary_files_end_with_the_program(stop, write, tmp_path):
    packed = gzip.compress(text_of(TRAIN), 1)
    paths = [write(packed, f"rank{n}.json.gz") for n in range(60)]
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = [sys.executable, "-m", "viewer", "check", *paths]
    with subprocess.Popen(
        command, env=os.environ | {"TMPDIR": str(scratch)}, stderr=subprocess.PIPE
    ) as program:
        while not list(scratch.glob("tracemend-*")):
            assert program.poll() is None
            time.sleep(0.002)
        children = psutil.Process(program.pid).children()
        program.send_signal(stop)
        errors = program.communicate(timeout=120)[1]  # until all who share the pipe have ended
    assert len(children) > 1
    assert b"Traceback" not in errors
    psutil.wait_procs(children, timeout=2)
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            assert child.status() == psutil.STATUS_ZOMBIE
    assert list(scratch.iterdir()) == []


ENDING_MIDWAY = """
import os, sys, threading, time
from viewer.base import tempfiles

def slowly(function):
    return lambda *arguments: (time.sleep(0.2), function(*arguments))

os._exit = slowly(os._exit)
threading.Timer(0.01, tempfiles.exit_without_any).start()
while True:
    tempfiles.create(sys.argv[1], "tracemend-", 0o600)
"""


def test_no_temporary_file_is_made_while_a_worker_ends(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", ENDING_MIDWAY, tmp_path], capture_output=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (1, b"")
    assert list(tmp_path.iterdir()) == []


def test_the_pool_goes_by_the_work(monkeypatch):
    monkeypatch.setattr(workers, "core_count", lambda: 128)
    assert [workers.worker_count(mb * 10**6) for mb in (30, 205, 1000, 9000)] == [2, 4, 23, 61]


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "800000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({}, None),
    ],
)
def test_a_containers_quota(tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert quota(tmp_path) == cores


def test_threads_that_ask_at_once_share_one_computation():
    calls = []

    class Slow:
        @computed_once
        def value(self):
            calls.append(self)
            time.sleep(0.05)
            return object()

    slow = Slow()
    values = list(in_threads(lambda _: slow.value, [1, 2, 3], size=10**9))
    assert calls == [slow]
    assert values == [slow.value] * 3
