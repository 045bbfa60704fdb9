"""Unpacks zip and tar archives. Members go to temporary files, never to their own names."""

import contextlib
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from viewer.base import compression
from viewer.base.errors import NotATrace, TracemendError
from viewer.base.workers import Workers
from viewer.model.source import Scratch
from viewer.reading import refusals
from viewer.reading.spool import ensure_within, spool

_BLOCK = 1 << 16  # small, because an error loses the block that it is in
_MOST_MEMBERS = 100_000
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
# RuntimeError is for a member that is encrypted, or compressed by an unknown method.
_ERRORS = (*compression.ERRORS, zlib.error, zipfile.BadZipFile, tarfile.TarError, RuntimeError)
_UNSAFE = re.compile(r'[\x00-\x1f<>:"|?*\ud800-\udfff]')


@dataclass
class Unpacked:
    """An archive's files, by harmless relative names, and what is wrong with it if anything."""

    files: dict[PurePosixPath, Scratch] = field(default_factory=dict)
    text_size: int = 0  # of all together, with compressed ones at their full size
    fault: str | None = None


def peek(path: Path, length: int) -> bytes:
    """The first bytes of a file, through any compression; as many as can be had."""
    parts: list[bytes] = []
    with contextlib.suppress(*compression.ERRORS), compression.open_unpacked(str(path)) as stream:
        while length > 0 and (part := stream.read(min(length, 4096))):
            parts.append(part)
            length -= len(part)
    return b"".join(parts)


def is_archive(path: Path) -> bool:
    start = peek(path, 512)
    return start.startswith(_ZIP) or refusals.is_tar(start)


def unpack(path: Path, max_text: int, workers: Workers, already: int = 0) -> Unpacked:
    """All members count towards `max_text`, of which others have used `already`."""
    result = Unpacked()
    is_zip = peek(path, 4).startswith(_ZIP)
    members = _zip_members(path, max_text, workers) if is_zip else _tar_members(path, workers)
    try:
        for name, opened in members:
            if relative := _harmless(name):
                _take(result, relative, opened, max_text, already, workers)
    except _ERRORS as error:
        result.fault = result.fault or _fault(error)
    return result


def _take(
    result: Unpacked,
    name: PurePosixPath,
    opened: Callable[[], IO[bytes] | None],
    max_text: int,
    already: int,
    workers: Workers,
) -> None:
    def blocks() -> Iterator[bytes]:
        try:
            with opened() or contextlib.nullcontext() as stream:
                while stream and (block := stream.read(_BLOCK)):
                    workers.check_cancelled()
                    yield block
        except _ERRORS as error:  # what was read of it is kept
            result.fault = result.fault or _fault(error)

    if len(result.files) >= _MOST_MEMBERS:
        raise TracemendError(f"The archive holds more than {_MOST_MEMBERS:,} files.")
    used = already + result.text_size
    file, scratch = spool(blocks(), max_text, used)
    if name in result.files:
        name = PurePosixPath(f"duplicate {len(result.files)}", name.name)
    result.files[name] = scratch
    is_packed = compression.by_content(file.read(0, 8))
    result.text_size += _full_size(file.path, max_text, used, workers) if is_packed else file.size


def _full_size(path: str, max_text: int, already: int, workers: Workers) -> int:
    size = 0
    with contextlib.suppress(*compression.ERRORS), compression.open_unpacked(path) as stream:
        while block := stream.read(1 << 20):
            workers.check_cancelled()
            size += len(block)
            ensure_within(already + size, max_text)
    return size


def _fault(error: BaseException) -> str:
    if isinstance(error, RuntimeError):
        is_locked = "encrypted" in str(error)
        how = "needs a password" if is_locked else "uses a rare kind of compression"
        return f"The archive {how}; unpack it first."
    return "The archive is cut off or damaged, so files may be missing from it."


_Members = Iterator[tuple[str, Callable[[], IO[bytes] | None]]]


def _zip_members(path: Path, max_text: int, workers: Workers) -> _Members:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, ValueError):
        why = "It is a zip archive or a checkpoint that is cut off or damaged."
        raise NotATrace(why) from None
    with archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if {"data.pkl", "version"} <= {PurePosixPath(member.filename).name for member in members}:
            raise NotATrace(refusals.CHECKPOINT)
        ensure_within(sum(member.file_size for member in members), max_text)
        for number, member in enumerate(members):
            workers.progress("Unpacking", number / len(members))
            yield member.filename, partial(archive.open, member)


def _tar_members(path: Path, workers: Workers) -> _Members:
    with (
        compression.open_unpacked(str(path)) as stream,
        tarfile.open(fileobj=stream, mode="r:") as archive,
    ):
        for number, member in enumerate(archive):
            workers.progress("Unpacking", number / (number + 4))  # a tar does not say how many
            if member.isfile():
                yield member.name, partial(archive.extractfile, member)
        # tarfile takes a damaged header for the end. The true end has zeros after it.
        rest = stream.read(1 << 20)
        if not rest or rest.strip(b"\0"):
            raise EOFError


def _harmless(name: str) -> PurePosixPath | None:
    """A member's name, unable to lead out of any folder. None for what macOS and others hide."""
    parts = [part for part in re.split(r"[/\\]", name) if part.strip(". ")]
    if not parts or parts[-1].startswith(".") or "__MACOSX" in parts:
        return None
    return PurePosixPath(*(_UNSAFE.sub("_", part)[-200:] for part in parts[-32:]))
