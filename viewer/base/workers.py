"""Progress, cancellation and worker processes for long tasks."""

import contextlib
import gc
import importlib
import signal
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeVar

from viewer.base import jsontext, signals, tempfiles
from viewer.base.cores import core_count
from viewer.base.errors import Cancelled, TracemendError

if TYPE_CHECKING:
    from concurrent.futures import Future, ProcessPoolExecutor
    from multiprocessing.queues import SimpleQueue

Task = TypeVar("Task")
Result = TypeVar("Result")

# Below this many bytes, starting processes costs more than they save.
PARALLEL_BYTES = 24 << 20
_BYTES_PER_WORKER = 40 << 20  # about what a worker reads in the time that it takes to start


class Workers:
    """Runs tasks, in processes if allowed and worth it. Leaving the `with` block ends them."""

    def __init__(
        self,
        *,
        parallel: bool = False,
        may_fork: bool = False,
        may_prompt: bool = True,
        on_progress: Callable[[str, float], None] | None = None,
    ) -> None:
        """Configure the workers, which start when first needed.

        `may_fork` says that no library, such as Qt or CUDA, runs threads here; forking saves the
        workers' imports. `may_prompt` says that someone would see a prompt, such as ssh's."""
        self.may_prompt = may_prompt
        self._parallel = parallel
        self._may_fork = may_fork and sys.platform == "linux"
        self._on_progress = on_progress
        self._part = (0.0, 1.0)
        self._cancelled = threading.Event()
        self._pool: ProcessPoolExecutor | None = None
        self._pool_size = 0
        self._active_maps = 0  # calls of `map` that have tasks in the pool
        self._announcements: SimpleQueue[str] | None = None
        self._worker_files: list[str] = []  # the temporary files that workers have made
        self._to_import: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            from multiprocessing import connection

            # The executor has no public way to stop a task that is running.
            processes = list(self._pool._processes.values())
            for process in processes:
                process.terminate()
            wait_for_all = time.monotonic() + 1
            for process in processes:
                connection.wait([process.sentinel], max(0, wait_for_all - time.monotonic()))
                process.kill()
            self._pool.shutdown()
            self._pool = None
            # No handler runs in a worker that Windows terminates, or that runs out of memory.
            self._hear_announcements()
            while self._worker_files:
                tempfiles.remove(self._worker_files.pop())

    def cancel(self) -> None:
        """Stop the work. Any thread may call this."""
        self._cancelled.set()

    @property
    def is_cancelled(self) -> bool:
        return self._cancelled.is_set()

    def check_cancelled(self) -> None:
        if self.is_cancelled:
            raise Cancelled

    def progress(self, stage: str, fraction: float) -> None:
        self.check_cancelled()
        if self._on_progress:
            start, length = self._part
            self._on_progress(stage, start + length * min(fraction, 1))

    @contextlib.contextmanager
    def progress_range(self, first: float, last: float) -> Iterator[None]:
        """Map progress from 0 to 1 inside the block to this part of the progress bar."""
        start, length = outer = self._part
        self._part = (start + length * first, length * (last - first))
        try:
            yield
        finally:
            self._part = outer

    def map(
        self, function: Callable[[Task], Result], tasks: Iterable[Task], size: int
    ) -> Iterator[Result]:
        """Yield the results in order, queueing few tasks at a time. `size` is their total bytes."""
        count = worker_count(size)
        if size < PARALLEL_BYTES or not self._started(count):
            for task in tasks:
                self.check_cancelled()
                yield function(task)
            return
        from concurrent.futures.process import BrokenProcessPool

        pending: deque[Future[Result]] = deque()
        self._active_maps += 1
        try:
            for task in tasks:
                assert self._pool
                with signals.kept_from_new_processes():
                    pending.append(self._pool.submit(function, task))
                if len(pending) > 2 * count:
                    yield self._wait(pending.popleft())
            while pending:
                yield self._wait(pending.popleft())
        except BrokenProcessPool:
            self.__exit__()
            message = "A worker process ended unexpectedly, perhaps for lack of memory."
            raise TracemendError(message) from None
        finally:
            self._active_maps -= 1

    def ahead(self, function: Callable[[], Result]) -> Callable[[], Result]:
        """Start a call in a process that is idle anyway, and return how to get its result.

        With no such process, the call is made here when the result is asked for.
        """
        if self._pool is None or self._active_maps:
            return function
        from concurrent.futures import BrokenExecutor

        try:
            with signals.kept_from_new_processes():
                future = self._pool.submit(function)
        except RuntimeError:  # the pool is broken, or another thread is replacing it
            return function

        def result() -> Result:
            with contextlib.suppress(BrokenExecutor):
                return self._wait(future)
            return function()

        return result

    def import_while_waiting(self, *modules: str) -> None:
        """Import these modules if there comes a time when this process only waits for workers."""
        self._to_import += modules

    def dismiss(self) -> None:
        """End idle processes to free their memory. Later work starts new ones."""
        if self._pool and not self._active_maps:
            self._pool.shutdown()
            self._pool = None

    def run_in_process(self, function: Callable[[Task], Result], task: Task) -> Result:
        """Run one task that would hold up other threads, such as unpickling."""
        (result,) = self.map(function, [task], PARALLEL_BYTES)
        return result

    def _started(self, count: int) -> bool:
        if self._parallel and (self._pool is None or self._pool_size < count):
            # Imported here because a small file should not pay for it.
            from concurrent.futures import ProcessPoolExecutor
            from multiprocessing import get_context

            # Only the first pool forks. A later one would hold on to all that has been read.
            forks, self._may_fork = self._may_fork and threading.active_count() == 1, False
            context = get_context("fork" if forks else "spawn")
            try:
                with signals.kept_from_new_processes():
                    announcements: SimpleQueue[str] = context.SimpleQueue()
                    given = announcements, tempfile.gettempdir()
                    pool = ProcessPoolExecutor(count, context, _start_worker, given)
                    if forks:
                        pool.submit(int)  # now, before the work starts a thread
            except (OSError, NotImplementedError):  # no semaphores, as where /dev/shm is read-only
                self._parallel = False
            else:
                if self._pool:  # too small for this work
                    self._pool.shutdown()
                self._hear_announcements()
                self._pool, self._pool_size, self._announcements = pool, count, announcements
        return self._pool is not None

    def _wait(self, future: "Future[Result]") -> Result:
        from concurrent.futures import wait

        while self._to_import:
            importlib.import_module(self._to_import.pop())
        while True:
            self.check_cancelled()
            self._hear_announcements()
            if wait([future], 0.05).done:
                return future.result()

    def _hear_announcements(self) -> None:
        while self._announcements and not self._announcements.empty():
            self._worker_files.append(self._announcements.get())


def worker_count(size: int) -> int:
    return min(core_count(), max(2, size // _BYTES_PER_WORKER), 61)  # 61 is the limit on Windows


def _start_worker(announcements: "SimpleQueue[str]", temporary_folder: str) -> None:
    from multiprocessing import parent_process

    def end_with(parent: Any) -> None:
        parent.join()
        tempfiles.exit_without_any()

    tempfile.tempdir = temporary_folder  # finding it writes a file, which a signal would leave
    tempfiles.announce_to(announcements.put)
    jsontext.allow_deep_nesting()
    signal.signal(signal.SIGTERM, lambda *_: tempfiles.exit_without_any())
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl+C
    threading.Thread(target=end_with, args=[parent_process()], daemon=True).start()
    # Parsed events hold no cycles, and looking for some would double the time.
    gc.set_threshold(1_000_000)
    keep_freed_memory()


def keep_freed_memory() -> None:
    """Make glibc reuse the memory of arrays, instead of taking fresh pages for each one."""
    bytes(16 << 20)  # having freed a block this large, it stops handing smaller ones back
