"""The temporary files of this process, so that it can remove them even when stopped abruptly."""

import contextlib
import os

_paths: set[str] = set()


def add(path: str) -> None:
    _paths.add(path)


def remove(path: str) -> None:
    _paths.discard(path)
    with contextlib.suppress(OSError):
        os.remove(path)


def remove_all() -> None:
    for path in list(_paths):
        remove(path)
