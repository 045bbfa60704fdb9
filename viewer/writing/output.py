"""Puts a file in place whole, or not at all."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Target:
    """A place to write. There is no way to write without saying which files are the inputs."""

    path: Path
    inputs: Sequence[Path]
    overwrite: bool

    def ensure_writable(self) -> None:
        path = self.path
        if os.path.isdir(path):
            raise TracemendError(f"{path} is a folder.")
        if not os.path.exists(path):
            return
        if any(os.path.exists(source) and path.samefile(source) for source in self.inputs):
            raise TracemendError(f"{path} is the input, which is never overwritten.")
        if not path.is_file():
            raise TracemendError(f"{path} is a device or a pipe, not a file.")
        if not self.overwrite:
            raise TracemendError(f"{path} already exists; --force replaces it.")


def write(
    target: Target, pieces: Iterable[bytes], last_check: Callable[[], None] | None = None
) -> None:
    """Compressed if the name ends in .gz. `last_check` can still call it off."""
    target.ensure_writable()
    path, temporary = target.path, None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = tempfiles.create(path.parent, ".tracemend-", 0o666)
        with open(temporary, "r+b") as out:
            for piece in _compressed(pieces) if path.name.lower().endswith(".gz") else pieces:
                out.write(piece)
            out.flush()
            os.fsync(out.fileno())
        if last_check:
            last_check()
        os.replace(temporary, path)
    except OSError as error:
        raise TracemendError(f"{path} cannot be written: {reason(error)}.") from error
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
