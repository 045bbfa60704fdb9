"""Unpickling that runs no code and trusts no size that the file declares."""

import contextlib
import gc
import pickle
import pickletools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from viewer.base import formatting
from viewer.base.errors import NotATrace, TracemendError, reason
from viewer.base.jsontext import MAX_DEPTH
from viewer.model.source import File

_INSPECTED_OPCODES = 50_000
_CUT_OFF = "The pickle is cut off, or declares more data than it holds."
_HUGE = "The pickle declares sizes far beyond its own length."


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise NotATrace(
            f"The pickle asks for {formatting.printable(f'{module}.{name}', 80)}, so it is a "
            "checkpoint or a program, not a memory snapshot; nothing in it was run."
        )


def load(file: File) -> Any:
    try:
        with open(file.path, "rb") as stream, _memory_limit(file.size):
            _inspect(file)
            value = _PlainUnpickler(stream).load()
    except TracemendError:
        raise
    except OSError as error:
        raise TracemendError(f"It cannot be read: {reason(error)}.") from None
    except (MemoryError, OverflowError):
        raise TracemendError(_HUGE) from None
    except Exception as error:  # pickle documents no closed list
        cut_off = isinstance(error, EOFError) or "truncated" in str(error)
        raise TracemendError(_CUT_OFF if cut_off else "The pickle is damaged.") from None
    file.ensure_unchanged()
    return value


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """The collector would search millions of new objects, again and again, for nothing."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _inspect(file: File) -> None:
    """Five bytes can make the unpickler clear gigabytes for its memo; look for those."""
    with contextlib.suppress(ValueError):  # the unpickler will say what is wrong
        opcodes = pickletools.genops(file.read(0, 1 << 20))
        for _, (opcode, argument, _) in zip(range(_INSPECTED_OPCODES), opcodes, strict=False):
            if opcode.name.endswith("PUT") and isinstance(argument, int) and argument > file.size:
                raise TracemendError(_HUGE)


@contextlib.contextmanager
def _memory_limit(file_size: int) -> Iterator[None]:
    """Covers what `_inspect` is too slow for. Only in a worker: the limit binds every thread."""
    from multiprocessing import parent_process

    if sys.platform != "linux" or parent_process() is None:
        yield
        return
    import resource

    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    if soft == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 100 * file_size + (256 << 20), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))


def ensure_acyclic(root: Any) -> None:
    """Shared objects are visited once, so frames are never expanded."""
    done: set[int] = set()
    path = {0: iter([root])}
    while path:
        for child in next(reversed(path.values())):
            if type(child) in (dict, list, tuple) and id(child) not in done:
                if id(child) in path:
                    raise TracemendError("The pickle contains itself, which no snapshot does.")
                if len(path) > MAX_DEPTH:
                    raise TracemendError(f"The pickle is nested more than {MAX_DEPTH:,} deep.")
                path[id(child)] = iter(child.values() if type(child) is dict else child)
                break
        else:
            done.add(path.popitem()[0])
