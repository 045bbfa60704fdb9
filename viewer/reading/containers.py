"""Unwraps one file: compression, UTF-16, a byte order mark, a fence, JSON Lines. A foreign
format is converted."""

import codecs
import json
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from viewer.base import compression
from viewer.base.compression import Compression
from viewer.base.errors import NotATrace, TracemendError, reason
from viewer.base.workers import Workers
from viewer.model.source import Content, File
from viewer.reading import archives, importers, refusals
from viewer.reading.chrome import json_lines, landmarks
from viewer.reading.damaged_gzip import Inflater
from viewer.reading.packed import Packed
from viewer.reading.spool import Watcher, ensure_within, spool

SAMPLE = 1 << 16  # bytes at a file's start, enough to tell what it is
_BLOCK = 1 << 18
_MAX_USUAL_COMPRESSION = 50
_SNAPSHOT_KEY = re.compile(rb'"(?:segments|device_traces|segment_type)"\s*:')
# Markdown code fences, which surround text copied from a chat or an issue.
_OPENING_FENCE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:`{3,}|~{3,})[^\n]*+\n")
_CLOSING_FENCE = re.compile(rb"(?:`{3,}|~{3,})\s*+\Z")


def is_pickle(start: bytes) -> bool:
    return len(start) > 1 and start[0] == 0x80 and 2 <= start[1] <= 5


def is_json_snapshot(start: bytes) -> bool:
    fence = _OPENING_FENCE.match(start)
    text = start[fence.end() :] if fence else start.removeprefix(codecs.BOM_UTF8)
    is_json = text.lstrip().startswith((b"{", b"["))
    return is_json and bool(_SNAPSHOT_KEY.search(text)) and not landmarks.OF_A_TRACE.search(text)


def decode(
    source: Path | Packed, workers: Workers, max_text: int, watch: Watcher | None = None
) -> Content:
    """The file's content as plain text, or as a plain pickle."""
    if isinstance(source, Path):
        return _decode_file(source, workers, max_text, watch)
    member, fault = archives.extract(source, max_text, workers)
    try:
        content = _decode_file(Path(member.path), workers, max_text, watch)
    except BaseException:
        member.remove()
        raise
    # The temporary file is another one each time, so it is the archive that must not change.
    scratch, fault = content.scratch or member, content.fault or fault
    return replace(content, original=source.archive, member=member, scratch=scratch, fault=fault)


def _decode_file(path: Path, workers: Workers, max_text: int, watch: Watcher | None) -> Content:
    original = plain = _regular_file(path)
    scratch = fault = None
    for _ in range(3):  # a browser or a script sometimes compresses a .gz again
        kind = compression.by_content(plain.read(0, 8))
        if kind is None:
            break
        is_gzip = kind is compression.GZIP
        unpacker = Inflater(plain, workers) if is_gzip else _Unpacker(kind, plain, workers)
        plain, scratch = spool(_refusing_early(unpacker.blocks()), max_text, watch=watch)
        if not plain.size and unpacker.fault:
            raise TracemendError(f"Its {kind.name} data is cut off or damaged before any text.")
        fault = fault or unpacker.fault
    start = plain.read(0, 512)
    if not start:
        raise NotATrace("The file is empty.")
    if importer := importers.by_content(start):
        try:
            ensure_within(plain.size, max_text)
            converted, made = spool(importer.to_chrome_json(plain, workers), max_text)
        finally:
            if scratch:
                scratch.remove()
        return Content(original, converted, 0, fault, made, converted_from=importer.name)
    refusals.refuse_other_formats(start)
    encoding = json.detect_encoding(start)
    if encoding.startswith("utf-16"):
        plain, scratch = spool(_as_utf8(plain, encoding, workers), max_text)
    ensure_within(plain.size, max_text)
    # The reader of traces mends a fence like any other text around a document.
    if (fence := _OPENING_FENCE.match(text := plain.read(0, SAMPLE))) and is_json_snapshot(text):
        plain, scratch = spool(_inside_fence(plain, fence.end()), max_text)
        return Content(original, plain, fault=fault, scratch=scratch)
    text_start = len(codecs.BOM_UTF8) if encoding == "utf-8-sig" else 0
    is_lines = not is_pickle(start) and json_lines.is_json_lines(plain, text_start)
    if is_lines:
        plain, scratch = spool(json_lines.with_commas(plain, workers), 2 * max_text)
    return Content(original, plain, text_start, fault, scratch, is_lines)


def unpacked_size(source: Path | Packed) -> int:
    """Guess a file's unpacked size, assuming that it is compressed."""
    if not isinstance(source, Path):
        return source.size * compression.USUAL_COMPRESSION
    try:
        file = _regular_file(source)
        # Gzip ends with the size, unless it is cut off or over 4 GB.
        stated = int.from_bytes(file.read(max(0, file.size - 4), file.size), "little")
    except TracemendError:
        return 0
    is_plausible = 2 * file.size < stated < _MAX_USUAL_COMPRESSION * file.size
    return stated if is_plausible else file.size * compression.USUAL_COMPRESSION


def _regular_file(path: Path) -> File:
    try:
        mode = path.stat().st_mode
        if stat.S_ISREG(mode):
            return File.at(path)
    except FileNotFoundError:
        raise TracemendError("There is no such file.") from None
    except OSError as error:
        raise TracemendError(f"It cannot be read: {reason(error)}.") from None
    if stat.S_ISDIR(mode):
        raise TracemendError("It is a folder, not a file.")
    raise TracemendError("It is a pipe or a device, not a file; pass - to read standard input.")


def _refusing_early(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Pass the blocks on, but refuse a foreign format at the first, before unpacking gigabytes."""
    first = next(filter(None, blocks), b"")
    refusals.refuse_other_formats(first)
    yield first
    yield from blocks


def _as_utf8(file: File, encoding: str, workers: Workers) -> Iterator[bytes]:
    with open(file.path, encoding=encoding, errors="replace", newline="") as text:
        for number, block in enumerate(iter(partial(text.read, _BLOCK), "")):
            workers.progress("Decoding", 2 * number * _BLOCK / file.size)
            yield block.encode()


def _inside_fence(file: File, start: int) -> Iterator[bytes]:
    last = max(start, file.size - SAMPLE)
    for at in range(start, last, _BLOCK):
        yield file.read(at, min(at + _BLOCK, last))
    yield _CLOSING_FENCE.sub(b"", file.read(last, file.size))


class _Unpacker:
    """Unpacks with a library up to the first error, and remembers what that was."""

    def __init__(self, kind: Compression, file: File, workers: Workers) -> None:
        self._kind, self._file, self._workers = kind, file, workers
        self.fault: str | None = None

    def blocks(self) -> Iterator[bytes]:
        try:
            with self._kind.open(self._file.path) as stream:
                while block := stream.read1(_BLOCK):
                    consumed = os.lseek(stream.fileno(), 0, os.SEEK_CUR)
                    self._workers.progress("Unpacking", consumed / self._file.size)
                    yield block
        except compression.ERRORS as error:
            compression.raise_if_out_of_memory(error)
            how = "cut off" if isinstance(error, EOFError) else "corrupt"
            self.fault = f"The {self._kind.name} data is {how}."
