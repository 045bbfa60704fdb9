"""Unpacks gzip as far as it can be unpacked, which no library does past an error."""

import contextlib
from collections.abc import Generator, Iterator
from typing import Any

from zlib_ng import zlib_ng

from viewer.base.workers import Workers
from viewer.model.source import File
from viewer.reading.chrome.landmarks import NUL_RUN

_InflateError: Any = zlib_ng.error
_GZIP = b"\x1f\x8b\x08"
_BLOCK = 1 << 16
_MAX_OUTPUT = 1 << 20  # of one call


class Inflater:
    def __init__(self, file: File, workers: Workers) -> None:
        self._file, self._workers = file, workers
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
                block = stream.decompress(data, _MAX_OUTPUT)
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
    """Recover the output before an error, which zlib discards, by feeding it byte by byte."""
    parts = []
    with contextlib.suppress(_InflateError):
        for at in range(len(data)):
            parts.append(stream.decompress(data[at : at + 1]))
    return b"".join(parts)
