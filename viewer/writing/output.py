"""Puts a file in place whole, or not at all."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from zlib_ng import zlib_ng

from viewer.base import tempfiles
from viewer.base.errors import TracemendError, reason
from viewer.model.source import File

_ENDING = re.compile(r"((?:\.pt)?(?:\.trace)?\.json(?:\.gz)?|\.[^.]+\.gz|\.[^.]+|)(?:\.tmp)?$")
_BLOCK = 1 << 20


def fixed_name(name: str) -> str:
    """run.pt.trace.json.gz becomes run.fixed.pt.trace.json.gz."""
    ending = _ENDING.search(name, 1)
    assert ending
    return f"{name[: ending.start()]}.fixed{ending[1]}"


def ensure_writable(target: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    if os.path.isdir(target):
        raise TracemendError(f"{target} is a folder.")
    if not os.path.exists(target):
        return
    if any(os.path.exists(path) and target.samefile(path) for path in inputs):
        raise TracemendError(f"{target} is the input, which is never overwritten.")
    if not target.is_file():
        raise TracemendError(f"{target} is a device or a pipe, not a file.")
    if not overwrite:
        raise TracemendError(f"{target} already exists; --force replaces it.")


def write(
    target: Path, pieces: Iterable[bytes], last_check: Callable[[], None] | None = None
) -> None:
    """Compressed if the name ends in .gz. `last_check` can still call it off."""
    temporary = None
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = tempfiles.create(target.parent, ".tracemend-", 0o666)
        with open(temporary, "r+b") as out:
            for piece in _compressed(pieces) if target.name.lower().endswith(".gz") else pieces:
                out.write(piece)
            out.flush()
            os.fsync(out.fileno())
        if last_check:
            last_check()
        os.replace(temporary, target)
    except OSError as error:
        raise TracemendError(f"{target} cannot be written: {reason(error)}.") from error
    finally:
        if temporary:
            tempfiles.remove(temporary)


def _compressed(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """With no name or date in the header, and in fixed blocks: equal text gives equal bytes."""
    stream = zlib_ng.compressobj(5, wbits=31)
    waiting = bytearray()
    for piece in pieces:
        waiting += piece
        while len(waiting) >= _BLOCK:
            yield stream.compress(waiting[:_BLOCK])
            del waiting[:_BLOCK]
    yield stream.compress(waiting) + stream.flush()


def copied(file: File, start: int, progress: Callable[[str, float], None]) -> Iterator[bytes]:
    for at in range(start, file.size, _BLOCK):
        progress("Saving", at / file.size)
        yield file.read(at, at + _BLOCK)
