"""The signals that ask the program to stop."""

import contextlib
import signal
from collections.abc import Callable, Iterator

# Windows has no SIGHUP.
STOPPING = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


@contextlib.contextmanager
def stopping_with(stop: Callable[[int], object]) -> Iterator[None]:
    """`stop` gets the exit status. A signal that is being ignored, as under nohup, stays so."""
    before = {number: signal.getsignal(number) for number in STOPPING}
    for number, handler in before.items():
        if handler != signal.SIG_IGN:
            signal.signal(number, lambda number, _: stop(128 + number))
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def kept_from_new_processes() -> Iterator[None]:
    """A terminal signals the whole group, but only the parent should answer.

    A process started inside never gets these, not even while it is still importing.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGHUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
