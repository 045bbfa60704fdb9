"""Replays one device's allocator history: which allocations lived when."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from viewer.base.arrays import Array, Codes, among

OTHER, ALLOC, FREE, FREE_REQUESTED, RESERVE, RELEASE, OUT_OF_MEMORY, ANNOTATION, MARKER = range(9)
_get: Callable[..., Any] = dict.get
_ACTIONS: dict[Any, int] = {
    "alloc": ALLOC,
    "free_completed": FREE,
    "free": FREE,
    "free_requested": FREE_REQUESTED,
    "segment_alloc": RESERVE,
    "segment_map": RESERVE,
    "segment_free": RELEASE,
    "segment_unmap": RELEASE,
    "oom": OUT_OF_MEMORY,
    "user_defined": ANNOTATION,
    "snapshot": MARKER,
    "annotate": MARKER,
}


@dataclass
class History:
    """Step 0 is the state before the first entry; entry i makes step i + 1."""

    actions: Codes
    times_us: Array  # of the entries; 0 where there is none
    sizes: Array  # of the allocations, oldest first, as are the next three
    born: Array
    freed: Array  # one past the last step, if it never is
    frames: list[Any]
    allocated: Array
    reserved: Array


def replay(entries: list[Any], segments: list[Any]) -> History:
    def column(key: str, of: list[Any]) -> Array:
        return np.fromiter(map(_get, of, repeat(key), repeat(0)), np.int64, len(of))

    count = len(entries)
    names = map(_get, entries, repeat("action"))
    actions = np.fromiter(map(_get, repeat(_ACTIONS), names, repeat(OTHER)), np.uint8, count)
    size = column("size", entries)

    # By address, an allocation is followed by its free.
    changes = np.flatnonzero((actions == ALLOC) | (actions == FREE))
    address = column("addr", entries)[changes]
    order = np.argsort(address, kind="stable")
    changes, address = changes[order], address[order]
    is_alloc = actions[changes] == ALLOC
    has_next = np.r_[address[1:] == address[:-1], False][: len(changes)]
    until = np.where(has_next, np.roll(changes, -1) + 1, count + 1)
    made = np.argsort(changes[is_alloc])
    allocs, allocs_until = changes[is_alloc][made], until[is_alloc][made]

    # The history is a ring buffer. What it frees, or leaves alive, without making is older.
    older = np.sort(changes[~is_alloc & ~np.roll(has_next, 1)])[::-1]
    live = list(_live_blocks(segments))
    explained = among(np.array([block[0] for block in live], np.int64), address)
    live = [block for block, known in zip(live, explained.tolist(), strict=True) if not known]

    from_entries = np.concatenate([older, allocs])
    sizes = np.r_[np.array([block[1] for block in live], np.int64), size[from_entries]]
    born = np.r_[np.zeros(len(live) + len(older), np.int64), allocs + 1]
    freed = np.r_[np.full(len(live), count + 1), older + 1, allocs_until]
    frames = [block[2] for block in live]
    frames += map(_get, map(entries.__getitem__, from_entries.tolist()), repeat("frames"))
    steps = np.zeros(count + 2, np.int64)
    np.add.at(steps, born, sizes)
    np.subtract.at(steps, freed, sizes)

    growth = np.cumsum(np.r_[0, size * (actions == RESERVE) - size * (actions == RELEASE)])
    at_start = max(int(column("total_size", segments).sum() - growth[-1]), -int(growth.min()))
    times = column("time_us", entries)
    return History(
        actions, times, sizes, born, freed, frames, steps[:-1].cumsum(), at_start + growth
    )


def _live_blocks(segments: list[Any]) -> Iterator[tuple[int, int, Any]]:
    """Address, requested size and frames of each block in use when the snapshot was taken."""
    for segment in segments:
        address = segment.get("address", 0)
        for block in segment.get("blocks", ()):
            address = block.get("address", address)
            if block.get("state", "").startswith("active"):
                past = (block.get("history") or [{}])[0]
                size = block.get("requested_size", past.get("real_size", block["size"]))
                yield address, size, block.get("frames") or past.get("frames")
            address += block["size"]
