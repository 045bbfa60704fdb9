"""How a run is set up, so that no advice suggests what it already does."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any

import numpy as np

from viewer.analysis.index.trace_index import TraceIndex
from viewer.analysis.steps.finding import warm_up_time
from viewer.base.arrays import sums
from viewer.base.intervals import overlapping
from viewer.model.categories import Role
from viewer.model.producers import calls, kernels, labels
from viewer.model.producers.cards import TF32_ARITHMETIC, Card, card_of
from viewer.model.producers.kernel_names import kernel_class
from viewer.model.producers.roles import OLD_CATEGORIES
from viewer.model.producers.rows import AUTOGRAD_THREAD

PRODUCT_CLASSES = ("matrix product", "convolution")
_FIRST_WITH_TF32, _FIRST_WITH_TENSOR_CORES = 8, 7  # NVIDIA's compute capability


class Mode(StrEnum):
    TRAINING = "training"
    INFERENCE = "inference"
    CAPTURE = "capture"  # its launches went into a graph, and did not run


@dataclass(frozen=True)
class RunSetup:
    """What a run uses already, and what its card and its PyTorch allow."""

    mode: Mode | None = Mode.INFERENCE  # None where the trace is not PyTorch's, or shows no model
    is_compiled: bool = False
    replays_graphs: bool = False
    precision: str | None = None  # of most matrix products and convolutions, by their kernels
    card: str | None = None
    has_tf32: bool = False  # whether the card does
    can_have_graphs: bool = False  # whether the device's runtime has them
    has_bfloat16: bool = True  # whether the card computes it fast
    has_tensor_cores: bool = True
    unfused_optimizer: str | None = None  # the class of one that could be fused, and is not
    data_parallelism: str | None = None  # "DDP" or "FSDP"
    is_pytorch: bool = True
    is_before_pytorch_2: bool = False  # and so has no torch.compile and no fused optimizer
    is_serving: bool = False

    def __str__(self) -> str:
        facts = [
            "graph capture" if self.mode is Mode.CAPTURE else self.mode,
            "uses torch.compile" if self.is_compiled else "not compiled" if self.is_pytorch else "",
            "replays graphs" if self.replays_graphs else "",
            self.precision,
            self.card,
        ]
        text = ", ".join(filter(None, facts))
        return text[:1].upper() + text[1:]

    def as_json(self) -> dict[str, Any]:
        return {
            "mode": self.mode and self.mode.value,
            "compiled": self.is_compiled,
            "graphs": self.replays_graphs,
            "precision": self.precision,
            "card": self.card,
        }


def read_setup(index: TraceIndex) -> RunSetup:
    trace = index.trace
    is_slice = trace.is_slice()
    used = [trace.strings[name] for name in np.flatnonzero(np.bincount(trace.name[is_slice]))]

    def has(test: Callable[[str], object]) -> bool:
        return any(map(test, used))

    has_ops = has(lambda name: name.startswith(labels.TENSOR_OP))
    # A trace of the CPU alone still lists the machine's cards.
    card = card_of(trace) if len(index.work) or (trace.role == Role.LAUNCH).any() else None
    is_recent = bool(card and card.capability and card.capability[0] >= _FIRST_WITH_TF32)
    is_pytorch = has_ops or has(kernels.PYTORCH_KERNEL.search) or has(kernels.FUSED.match)
    is_pytorch |= (
        index.coverage.has_ops
        or has(labels.NUMBERED_STEP.match)
        or has(lambda name: name.startswith(labels.DATA_LOADING))
    )
    has_ddp = has(lambda name: name.startswith((labels.DDP_LABEL, "torch::distributed::reducer")))
    categories = np.flatnonzero(np.bincount(trace.category[is_slice])).tolist()
    is_before_2 = any(trace.strings[category] in OLD_CATEGORIES for category in categories)
    mode = _mode(index, has) if not index.coverage.is_empty else None

    def is_older_than(major: int) -> bool:
        return bool(card and card.is_nvidia and card.capability and card.capability[0] < major)

    return RunSetup(
        mode=mode if is_pytorch or mode is Mode.CAPTURE else None,
        is_compiled=has(labels.COMPILED_REGION.match) or has(kernels.FUSED.match),
        replays_graphs=has(calls.GRAPH_REPLAY.match),
        precision=_precision(index),
        card=_name_of(card) if card else None,
        has_tf32=is_recent and has(calls.NVIDIA_CALL.match),  # AMD states a capability too
        can_have_graphs=has(calls.CALL_OF_RUNTIME_WITH_GRAPHS.match),
        has_bfloat16=not is_older_than(_FIRST_WITH_TF32),
        has_tensor_cores=not is_older_than(_FIRST_WITH_TENSOR_CORES),
        unfused_optimizer=None if is_before_2 else _unfused_optimizer(index, used),
        data_parallelism="FSDP" if has(labels.FSDP_LABEL.match) else "DDP" if has_ddp else None,
        is_pytorch=is_pytorch,
        is_before_pytorch_2=is_before_2,
        is_serving=has(labels.SERVING_STEP.match),
    )


def _unfused_optimizer(index: TraceIndex, used: list[str]) -> str | None:
    found = next(filter(None, map(labels.FUSABLE_OPTIMIZER.match, used)), None)
    others = labels.FUSED_OPTIMIZER, kernels.BITSANDBYTES_OPTIMIZER
    if not found or any(sign.search(name) for name in used for sign in others):
        return None
    trace = index.trace
    stepping = trace.time_of(trace.slices_named(labels.FUSABLE_OPTIMIZER.match))
    starts = trace.ts[trace.slices_named(labels.OPTIMIZER_OP.match)]
    return found[1] if overlapping(starts, starts, stepping).any() else None


def _name_of(card: Card) -> str | None:
    return card.name or (card.sheet.title if card.sheet else None)


def _mode(index: TraceIndex, has: Callable[[Callable[[str], object]], bool]) -> Mode:
    trace = index.trace
    if has(calls.CAPTURE_EDGE.fullmatch):
        launches = trace.named(calls.KERNEL_LAUNCH.fullmatch) & (trace.role == Role.LAUNCH)
        # A launch that has no work, and is not known to have lost it, was captured.
        launches[index.links.launched_work(trace)[1]] = False
        captured = launches.sum() - len(index.missing_work.launches)
        if captured > len(index.work):
            return Mode.CAPTURE
    # In a graph's replay, and without ops, only the kernels and their thread show it.
    autograd = np.array([AUTOGRAD_THREAD in track.name for track in trace.tracks], bool)
    launches = index.links.launched_work(trace)[1]
    signs = np.r_[
        trace.slices_named(lambda name: name.startswith(labels.BACKWARD_OP)),
        launches[autograd[trace.track[launches]]],
        index.work[trace.named(kernels.BACKWARD_KERNEL.search, index.work)],
    ]
    # A benchmark may train to warm up, and then time the forward pass alone.
    warm_up, judged = warm_up_time(trace), index.steady_steps.judged[-1]
    if not overlapping(np.array([judged.end - 1]), np.array([judged.end]), warm_up)[0]:
        launch = index.links.launch_of[signs]
        when = trace.ts[np.where(launch >= 0, launch, signs)]
        signs = signs[~overlapping(when, when, warm_up)]
    if len(signs):
        return Mode.TRAINING
    return Mode.INFERENCE


_PRECISIONS: dict[str, re.Pattern[str]] = {  # tried in this order
    "8-bit or less": kernels.NARROW_KERNEL,
    "16-bit": kernels.HALF_KERNEL,
    "TF32": TF32_ARITHMETIC,
    "float32": kernels.FLOAT32_KERNEL,
}


@lru_cache(maxsize=1 << 14)
def precision_of(kernel: str) -> str | None:
    """The type in which a matrix product or convolution computes, if its kernel's name says."""
    return next((label for label, sign in _PRECISIONS.items() if sign.search(kernel)), None)


def _precision(index: TraceIndex) -> str | None:
    trace, work = index.trace, index.work
    by_name = sums(trace.name[work], trace.dur[work].clip(min=0), len(trace.strings))
    time: Counter[str | None] = Counter()
    for name in np.flatnonzero(by_name).tolist():
        if kernel_class(trace.strings[name]) in PRODUCT_CLASSES:
            time[precision_of(trace.strings[name])] += int(by_name[name])
    return time.most_common(1)[0][0] if time else None
