"""Takes the wrapping off a file: gzip, UTF-16, a byte order mark."""

import codecs
import json
import stat
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from zlib_ng import zlib_ng

from viewer.base import formatting
from viewer.base.errors import NotATrace, TracemendError, reason
from viewer.base.workers import Workers
from viewer.model.source import Content, File, Scratch
from viewer.reading.chrome.landmarks import NUL_RUN

MAX_TEXT = 32 * 10**9

_InflateError: Any = zlib_ng.error
_GZIP = b"\x1f\x8b\x08"
_BLOCK = 1 << 18
_OTHER_FORMATS = {
    b"PK\x03\x04": "It is a zip archive, such as a model checkpoint, not a trace or a snapshot.",
    b"SQLite format": "It is an SQLite database, such as an Nsight export, not a trace.",
    b"\x28\xb5\x2f\xfd": "It is compressed with zstd; unpack it first.",
    b"\xfd7zXZ": "It is compressed with xz; unpack it first.",
    b"BZh": "It is compressed with bzip2; unpack it first.",
    b"version https://git-lfs": "It is a Git LFS pointer; fetch the real file with git lfs pull.",
}


def is_pickle(start: bytes) -> bool:
    return len(start) > 1 and start[0] == 0x80 and 2 <= start[1] <= 5


def decode(path: Path, workers: Workers, max_text: int) -> Content:
    original = plain = _regular_file(path)
    scratch = fault = None
    for _ in range(3):  # a browser or a script sometimes compresses a .gz again
        if plain.read(0, 2) != _GZIP[:2]:
            break
        inflater = _Inflater(plain, workers)
        plain, scratch = _spool(inflater.blocks(), max_text)
        fault = fault or inflater.fault
    start = plain.read(0, 512)
    if not start:
        raise (
            TracemendError("Its gzip data is damaged from the start.")
            if fault
            else NotATrace("The file is empty.")
        )
    _refuse_other_formats(start)
    encoding = json.detect_encoding(start)
    if encoding.startswith("utf-16"):
        plain, scratch = _spool(_as_utf8(plain, encoding, workers), max_text)
    _ensure_within(plain.size, max_text)
    text_start = len(codecs.BOM_UTF8) if encoding == "utf-8-sig" else 0
    return Content(original, plain, text_start, fault, scratch)


def _regular_file(path: Path) -> File:
    try:
        mode = path.stat().st_mode
        if stat.S_ISREG(mode):
            return File.at(path)
    except FileNotFoundError:
        raise TracemendError("There is no such file.") from None
    except OSError as error:
        raise TracemendError(f"It cannot be read: {reason(error)}.") from None
    kind = "a folder" if stat.S_ISDIR(mode) else "a pipe or a device"
    raise TracemendError(f"It is {kind}, not a file.")


def _refuse_other_formats(start: bytes) -> None:
    if start[257:262] == b"ustar":
        raise NotATrace("It is a tar archive; unpack it first.")
    for magic, message in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise NotATrace(message)


def _ensure_within(size: int, max_text: int) -> None:
    if size > max_text:
        limit = f"{max_text / 1e9:g} GB"
        raise TracemendError(f"Its text is over the limit of {limit}; --max-size raises that.")


def _as_utf8(file: File, encoding: str, workers: Workers) -> Iterator[bytes]:
    with open(file.path, encoding=encoding, errors="replace", newline="") as text:
        for number, block in enumerate(iter(partial(text.read, _BLOCK), "")):
            workers.progress("Decoding", 2 * number * _BLOCK / file.size)
            yield block.encode()


def _spool(blocks: Iterator[bytes], max_text: int) -> tuple[File, Scratch]:
    size = 0
    try:
        scratch = Scratch()
        try:
            with open(scratch.path, "r+b") as out, ThreadPoolExecutor(1) as writer:
                pending: deque[Future[int]] = deque()  # writing takes as long as unpacking
                for block in blocks:
                    if not size:
                        _refuse_other_formats(block)
                    size += len(block)
                    _ensure_within(size, max_text)
                    pending.append(writer.submit(out.write, block))
                    if len(pending) > 4:
                        pending.popleft().result()
                for write in pending:
                    write.result()
        except BaseException:
            scratch.remove()
            raise
    except OSError as error:
        raise TracemendError(
            f"It cannot be unpacked into the temporary folder ({reason(error)}, after "
            f"{formatting.size(size)}); set TMPDIR to a folder with room."
        ) from None
    return File.at(scratch.path), scratch


class _Inflater:
    """Unpacks all that can be unpacked, and remembers what was wrong."""

    def __init__(self, file: File, workers: Workers) -> None:
        self._file = file
        self._workers = workers
        self.fault: str | None = None

    def blocks(self) -> Iterator[bytes]:
        position: int | None = 0
        while position is not None:
            end = yield from self._member(position)
            position = self._next_member(position + 1 if end is None else end)
            if end is None and position is not None:
                yield NUL_RUN  # tells the parser that text is missing here

    def _member(self, position: int) -> Generator[bytes, None, int | None]:
        """Returns where the member ends, or None if it is damaged."""
        stream: Any = zlib_ng.decompressobj(31)
        data = b""
        while not stream.eof:
            if not data:
                self._workers.progress("Unpacking", position / self._file.size)
                data = self._file.read(position, position + _BLOCK)
                position += len(data)
            before = stream.copy()
            try:
                block = stream.decompress(data, _BLOCK * 4)
            except _InflateError:
                yield _before_error(before, data)
                self.fault = self.fault or "The gzip data is corrupt."
                return None
            if not block and not data and not stream.eof:
                self.fault = self.fault or "The gzip data is cut off."
                return None
            yield block
            data = stream.unconsumed_tail
        return position - len(stream.unused_data)

    def _next_member(self, position: int) -> int | None:
        if self._file.read(position, position + len(_GZIP)) == _GZIP:
            return position
        for at in range(position, self._file.size, _BLOCK):
            self._workers.check_cancelled()
            data = self._file.read(at, at + 2 * _BLOCK)
            found = data.find(_GZIP, 0, _BLOCK + len(_GZIP) - 1)
            if data[: _BLOCK if found < 0 else found].strip(b"\0"):  # zeros are padding
                self.fault = self.fault or "Other bytes follow the end of the gzip data."
            while found >= 0:
                if _inflates(data[found : found + 4096]):
                    return at + found
                found = data.find(_GZIP, found + 1, _BLOCK + len(_GZIP) - 1)
        return None


def _inflates(data: bytes) -> bool:
    try:
        return bool(zlib_ng.decompressobj(31).decompress(data, _BLOCK))
    except _InflateError:
        return False


def _before_error(stream: Any, data: bytes) -> bytes:
    """An error discards the output of its call, so go over the block again byte by byte."""
    parts = []
    try:
        for at in range(len(data)):
            parts.append(stream.decompress(data[at : at + 1]))
    except _InflateError:
        pass
    return b"".join(parts)
