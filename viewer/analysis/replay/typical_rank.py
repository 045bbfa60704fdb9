"""Gives one rank the costs of the others, to see what it holds the job back by."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from viewer.analysis.replay.rank_model import Factors, RankModel
from viewer.base.arrays import Array, Mask, group_by


def like_the_others(
    rank: int, numbers: Sequence[int], models: Sequence[RankModel], factors: Sequence[Factors]
) -> bool:
    """Scale a rank's kernel, loading and CPU times to the other ranks' median.

    Return whether the job has that rank and at least one other.
    """
    others = [model for number, model in zip(numbers, models, strict=True) if number != rank]
    if rank not in numbers or not others:
        return False
    others_by_name = list(map(_work_by_name, others))
    for number, model, own in zip(numbers, models, factors, strict=True):
        if number != rank:
            continue
        mine = _work_by_name(model)
        # A larger batch may run other kernels, which then share what the others' rest takes.
        shared = {name for name in mine if all(name in theirs for theirs in others_by_name)}
        unshared = [
            sum(time for name, time in by_name.items() if name not in shared)
            for by_name in (mine, *others_by_name)
        ]
        rest = _ratio(unshared[1:], unshared[0])
        runs = np.flatnonzero(_is_own_work(model))
        for code, indexes in group_by(model.trace.name[model.events[runs]], runs):
            name = model.trace.strings[code]
            like = (theirs[name] for theirs in others_by_name)
            own.scale[indexes] *= _ratio(list(like), mine[name]) if name in shared else rest
        own.scale[model.is_host] *= _ratio(list(map(_host_ns, others)), _host_ns(model))
        own.loading_scale *= _ratio(list(map(_loading_ns, others)), _loading_ns(model))
    return True


def _ratio(theirs: list[float], mine: float) -> float:
    return median(theirs) / mine if mine else 1


def _is_own_work(model: RankModel) -> Mask:
    mask: Mask = model.is_run & ~model.is_transfer
    return mask


def _per_step(model: RankModel) -> Array:
    weights: Array = model.graph.edges.weight / len(model.scope.steps)
    return weights


def _work_by_name(model: RankModel) -> dict[str, float]:
    runs = _is_own_work(model)
    totals = np.bincount(model.trace.name[model.events[runs]], _per_step(model)[runs])
    names = np.unique(model.trace.name[model.events[runs]]).tolist()
    return {model.trace.strings[name]: float(totals[name]) for name in names}


def _host_ns(model: RankModel) -> float:
    return float((_per_step(model) * (1 - model.loading))[model.is_host].sum())


def _loading_ns(model: RankModel) -> float:
    """Return a rank's time per step in the data loader, including waits for workers."""
    time = sum(int((ends - starts).sum()) for starts, ends in model.graph.loading.values())
    return time / len(model.scope.steps)
