"""Finds the threads that run backward, and the thread that waits for each of them."""

import numpy as np

from viewer.base.arrays import EventIds, Mask, distinct, group_by
from viewer.model.categories import Role
from viewer.model.producers.labels import BACKWARD_FRAME, BACKWARD_OP
from viewer.model.producers.rows import AUTOGRAD_THREAD
from viewer.model.trace import Trace


class AutogradThreads:
    """The autograd threads of a trace. Each takes turns with the thread that called backward."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.is_backward: Mask = trace.named(lambda name: name.startswith(BACKWARD_OP))
        self.caller_of = self._callers(trace.valid_indexes(trace.is_host_slice()))

    def threads_with(self, thread: int) -> list[int]:
        """Return the threads that alternate with this one: backward's caller, then autograd's."""
        caller = self.caller_of.get(thread, thread)
        return [caller, *(worker for worker, own in self.caller_of.items() if own == caller)]

    def _callers(self, slices: EventIds) -> dict[int, int]:
        trace, thread_of = self._trace, self._trace.thread_of(slices)
        threads, role = np.flatnonzero(np.bincount(thread_of)).tolist(), trace.role[slices]
        workers = {thread for thread in threads if AUTOGRAD_THREAD in trace.tracks[thread].name}
        unnamed = set(distinct(thread_of[self.is_backward[slices]]).tolist()) - workers
        if unnamed:
            is_op = role == Role.OP
            by_thread = group_by(thread_of[is_op], slices[is_op])
            workers |= {
                t for t, ops in by_thread if t in unnamed and self._begins_with_backward(ops)
            }
        if not workers:
            return {}
        # The caller's id need not be the process's: it is not on Windows, on macOS or under Ray.
        waiting = set(thread_of[trace.named(lambda name: BACKWARD_FRAME in name)[slices]].tolist())
        calls = np.bincount(thread_of[role != Role.PYTHON], minlength=len(trace.tracks))
        others = sorted(
            set(threads) - workers, key=lambda thread: (thread in waiting, calls[thread])
        )
        callers = {trace.tracks[thread].pid: thread for thread in others}  # the best comes last
        pids = {worker: trace.tracks[worker].pid for worker in workers}
        return {worker: callers[pid] for worker, pid in pids.items() if pid in callers}

    def _begins_with_backward(self, ops: EventIds) -> bool:
        """Whether a thread's first op is a backward op, which makes it an autograd worker."""
        starts = self._trace.ts[ops]
        first = ops[starts == starts.min()]
        return bool(self.is_backward[first[self._trace.dur[first].argmax()]])
