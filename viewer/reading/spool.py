"""Puts unpacked bytes into a temporary file, within the size limit."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from viewer.base import formatting
from viewer.base.errors import TracemendError, reason
from viewer.model.source import File, Scratch

MAX_TEXT = 32 * 10**9


class OverLimit(TracemendError):
    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self.limit = limit

    def __str__(self) -> str:
        return f"Its text is over the limit of {self.limit / 1e9:g} GB; --max-size raises that."


def ensure_within(size: int, max_text: int) -> None:
    if size > max_text:
        raise OverLimit(max_text)


def spool(blocks: Iterable[bytes], max_text: int, already: int = 0) -> tuple[File, Scratch]:
    """`already` is how much of the limit other files have used."""
    size = 0
    try:
        scratch = Scratch()
        try:
            with open(scratch.path, "r+b") as out, ThreadPoolExecutor(1) as writer:
                pending: deque[Future[int]] = deque()  # writing takes as long as unpacking
                for block in blocks:
                    size += len(block)
                    ensure_within(already + size, max_text)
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
