"""Recognises communication kernels, and the kind of each collective."""

import re
from enum import StrEnum
from functools import lru_cache
from typing import Final

from viewer.base import patterns

# "All" must begin a word, in snake case or camel case: `small_reduce_kernel` is compute.
_ALL: Final = r"(?:(?<![a-z])|(?-i:(?<=[a-z])(?=A)))all"
COLLECTIVE_KERNEL: Final = patterns.lazy(
    r"\b(?:nccl|rccl|msccl|hccl|hcom_|xccl|oneccl|nvshmem)|cross_device_reduce|quick_?reduce"
    r"|\b(?:(?:inter|intra)node(?:_ll)?|deep_ep::elastic)::|\bk?userbuffers_"
    rf"|{_ALL}_?(?:reduce|gather|(?:to|2)_?all)|reduce_?scatter",
    re.I,
)

_SEND: Final = patterns.lazy(r"(?:^|[:_])(?:i|push|pull)?send(?!_?recv)", re.I)
_RECEIVE: Final = patterns.lazy(r"(?<!send)(?:^|[:_])(?:i|push|pull)?recv", re.I)
# In `args`, the rank at the other end of a send or a receive.
PEER_KEYS: Final = ("Dst Rank", "Src Rank")
# Gloo's own events name no peer. The op that starts them has it among its inputs, at this index,
# as a rank within a group that it does not name.
PEER_OPS: Final = ("c10d::send", "c10d::recv_")
PEER_INPUT: Final = 2
MERGED_RANK_KEY: Final = "rank"  # TraceLens adds it to the `args` of each event that it merges


class CollectiveKind(StrEnum):
    """A communication operation, whichever library named it."""

    ALL_REDUCE = "allreduce"
    ALL_GATHER = "allgather"
    REDUCE_SCATTER = "reducescatter"
    ALL_TO_ALL = "alltoall"
    BARRIER = "barrier"
    BROADCAST = "broadcast"
    SEND_OR_RECEIVE = "sendrecv"
    REDUCE = "reduce"
    OTHER = "other"

    @property
    def synchronises(self) -> bool:
        """Whether no rank can finish before all have started, so that all end nearly together."""
        return self in _SYNCHRONISING

    @property
    def has_root(self) -> bool:
        """Whether data flows to or from one rank, so that one may finish before another begins."""
        return self in (self.BROADCAST, self.REDUCE)

    def bus_factor(self, ranks: int) -> float | None:
        """Return the factor from algorithm bandwidth to bus bandwidth, as in nccl-tests."""
        match self:
            case self.ALL_REDUCE:
                return 2 * (ranks - 1) / ranks
            case self.ALL_GATHER | self.REDUCE_SCATTER | self.ALL_TO_ALL:
                return (ranks - 1) / ranks
            case self.BROADCAST | self.REDUCE | self.SEND_OR_RECEIVE:
                return 1
        return None


_SYNCHRONISING: Final = {
    CollectiveKind.ALL_REDUCE,
    CollectiveKind.ALL_GATHER,
    CollectiveKind.REDUCE_SCATTER,
    CollectiveKind.ALL_TO_ALL,
    CollectiveKind.BARRIER,
}
# Tried in this order. Transformer Engine's kernels all "sum", and the ending tells what they do.
_USERBUFFERS: Final = r"userbuffers_\w*sum_inplace_gpu_(?:rr|rw|mc)"
_SPELLINGS: Final = {
    CollectiveKind.ALL_REDUCE: rf"all.?reduce|{_USERBUFFERS}(?!_rs|_ag)",
    CollectiveKind.ALL_GATHER: rf"all.?gather|{_USERBUFFERS}_ag",
    CollectiveKind.REDUCE_SCATTER: rf"reduce.?scatter|{_USERBUFFERS}_rs",
    CollectiveKind.ALL_TO_ALL: r"all.?(?:to|2).?all",
    CollectiveKind.BARRIER: r"barrier",
    CollectiveKind.BROADCAST: r"broadcast",
    CollectiveKind.SEND_OR_RECEIVE: r"(?:^|[:_])(?:i|push|pull)?(?:send|recv)",
    CollectiveKind.REDUCE: r"reduce",
}


@lru_cache(maxsize=1 << 12)
def collective_kind(name: str) -> CollectiveKind:
    """Classify a communication kernel, label or collective by its name."""
    kinds = (kind for kind, spelling in _SPELLINGS.items() if re.search(spelling, name, re.I))
    return next(kinds, CollectiveKind.OTHER)


def is_send_or_receive(name: str) -> bool:
    return collective_kind(name) is CollectiveKind.SEND_OR_RECEIVE


def is_send(name: str) -> bool:
    """Tell whether the name is that of a send, and not of a combined send and receive."""
    return bool(_SEND.search(name))


def is_receive(name: str) -> bool:
    """Tell whether the name is that of a receive, and not of a combined send and receive."""
    return bool(_RECEIVE.search(name))
