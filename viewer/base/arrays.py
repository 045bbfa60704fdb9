"""Joins and groups on numpy columns."""

import struct
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Mask = npt.NDArray[np.bool_]
EventIds = npt.NDArray[np.signedinteger[Any]]  # rows of a trace's columns; -1 stands for none
Times = npt.NDArray[np.int64]  # moments or durations, in nanoseconds
Codes = npt.NDArray[np.uint8]  # members of a small set, such as roles

Item = TypeVar("Item")
Result = TypeVar("Result")

_MIN_THREADED_ROWS = 500_000
_THREADS = 3  # one may only wait for what another computes; more would raise the peak of memory
_FEW_KEYS = 1 << 13
_SPREAD = np.int64(-0x61C8864680B583EB)  # 2^64 over the golden ratio: its multiples lie far apart


def no_events() -> EventIds:
    return np.empty(0, np.int64)


def compound_key(first: Array, *others: Array) -> Array:
    """Hash several columns into one key per row. Keys follow `first`, so sorting stays cheap."""
    rest: Array = others[0] * _SPREAD
    for column in others[1:]:
        rest ^= rest >> 29
        rest += column
        rest *= _SPREAD
    rest += first
    return rest


def in_order(values: Array) -> Array:
    """Sort stably, which is ten times faster on times and ids, as they are nearly sorted."""
    return np.sort(values, kind="stable")


def stable_order(keys: Array) -> Array:
    """Return the indexes that sort integer keys. numpy sorts small ones by radix, in one pass."""
    if len(keys) and keys.min() >= 0 and (largest := int(keys.max())) < 1 << 16:
        keys = keys.astype(np.min_scalar_type(largest))
    return np.argsort(keys, kind="stable")


def distinct(*columns: Array) -> Array:
    """Return the columns' values in order, each once. np.unique is slower, and imports np.ma."""
    ordered = np.sort(np.concatenate(columns))
    found: Array = ordered[_is_first(ordered)]
    return found


def _is_first(ordered: Array) -> Mask:
    """Mark the first of each run of equal values."""
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return is_first


def lookup(keys: Array, values: Array, wanted: Array) -> Array:
    """Return the value at each wanted key's first occurrence in `keys`, or -1."""
    if not len(keys) or not len(wanted):
        return np.full(len(wanted), -1, np.int64)
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    at = np.searchsorted(ordered, wanted).clip(max=len(keys) - 1)
    return np.where(ordered[at] == wanted, values[order[at]], -1)


def among(wanted: Array, keys: Array) -> Mask:
    """Do what np.isin does, but sort only the keys, which is faster on 64-bit ids."""
    if not len(keys):
        return np.zeros(len(wanted), bool)
    ordered = in_order(keys)
    found = np.zeros(len(wanted), bool)
    suspects: Array | slice = slice(None)
    if len(keys) < _FEW_KEYS < len(wanted):  # the lowest 16 bits rule out most values sooner
        has_bits = np.zeros(1 << 16, bool)
        has_bits[keys.astype(np.uint16)] = True
        suspects = np.flatnonzero(has_bits[wanted.astype(np.uint16)])
    wanted = wanted[suspects]
    found[suspects] = ordered.take(np.searchsorted(ordered, wanted), mode="clip") == wanted
    return found


def repeated(keys: Array) -> Mask:
    """Mark the keys that occur more than once."""
    ordered = in_order(keys)
    return among(keys, ordered[1:][ordered[1:] == ordered[:-1]])


def group_by(keys: Array, items: Array) -> Iterator[tuple[int, Array]]:
    """Yield each key with its items, in their given order."""
    if not len(keys):
        return
    order = stable_order(keys)
    keys, items = keys[order], items[order]
    del order
    edges = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
    for first, stop in pairwise(edges):
        yield int(keys[first]), items[first:stop]


def in_threads(
    function: Callable[[Item], Result], items: list[Item], size: int
) -> Iterator[Result]:
    """Map numpy work over threads, in order. Closing the iterator drops tasks not yet started."""
    if size < _MIN_THREADED_ROWS:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_THREADS) as pool:
        yield from pool.map(function, items)


def beside(other: Callable[[], Result], own: Callable[[], object], size: int) -> Result:
    """Call both, `other` in a thread if the rows are many, and return the result of `other`.

    `own` should be the larger. It can reuse freed memory, where a new thread takes fresh pages.
    """
    if size < _MIN_THREADED_ROWS:
        result = other()
        own()
        return result
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(other)
        own()
        return future.result()


def numbered(keys: Array) -> tuple[Array, Array]:
    """Return each distinct key's first index and each element's group number, like `np.unique`."""
    order = stable_order(keys)
    is_first = _is_first(keys[order])
    numbers = np.empty(len(keys), np.int32)
    numbers[order] = np.cumsum(is_first) - 1
    return order[is_first], numbers


def sums(groups: Array, values: Array, count: int) -> Times:
    """Sum the values of each of `count` groups exactly. np.bincount would round to floats."""
    result = np.zeros(count, np.int64)
    # An array that came from a worker has an unpickled dtype, which makes add.at 30 times slower.
    np.add.at(result, groups, np.asarray(values, np.int64))
    return result


def packed(code: str, values: Sequence[Any]) -> Array:
    """Build an array twice as fast as np.array does. A quoted number raises struct.error."""
    return np.frombuffer(struct.pack(f"{len(values)}{code}", *values), code)
