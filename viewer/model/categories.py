"""Phases, and the one table that gives every vendor's categories a role."""

import re
from typing import Final

from viewer.base.arrays import Codes, Mask


class Phase:
    """Codes of the `phase` column. Plain integers, because numpy compares enums slowly."""

    COMPLETE: Final = 0
    BEGIN: Final = 1
    END: Final = 2
    INSTANT: Final = 3
    COUNTER: Final = 4
    ASYNC_BEGIN: Final = 5
    ASYNC_END: Final = 6
    ASYNC_INSTANT: Final = 7
    FLOW_START: Final = 8
    FLOW_STEP: Final = 9
    FLOW_END: Final = 10
    OTHER: Final = 11
    # From here on, events have no place in time.
    METADATA: Final = 12
    UNUSABLE: Final = 13
    REMOVED: Final = 14


PHASES: Final = dict(zip("XBEiCbenstf", range(Phase.OTHER), strict=True)) | {
    "I": Phase.INSTANT,
    "M": Phase.METADATA,
}


class Role:
    """Codes of the `role` column: what an event is, whoever wrote it."""

    UNKNOWN: Final = 0
    OP: Final = 1
    PYTHON: Final = 2
    ANNOTATION: Final = 3
    LAUNCH: Final = 4
    KERNEL: Final = 5
    COPY: Final = 6
    SYNC: Final = 7
    DEVICE_ANNOTATION: Final = 8
    PROFILER: Final = 9
    MEMORY: Final = 10
    LAUNCH_FLOW: Final = 11
    ALLOCATION: Final = 12
    OUT_OF_MEMORY: Final = 13


ROLE_NAMES: Final = (
    "event",
    "op",
    "Python frame",
    "annotation",
    "runtime call",
    "kernel",
    "copy",
    "sync",
    "device annotation",
    "profiler",
    "memory",
    "flow",
    "allocation",
    "out of memory",
)

_CATEGORIES: Final = {
    Role.OP: "cpu_op Operator hpu_op",
    Role.PYTHON: "python_function",
    Role.ANNOTATION: "user_annotation",
    Role.LAUNCH: """cuda_runtime cuda_driver Runtime xpu_runtime xpu_driver mtia_runtime
        privateuse1_runtime privateuse1_driver glow_runtime""",
    Role.KERNEL: "kernel Kernel mtia_ccp_events mtia_workloadd",
    Role.COPY: "gpu_memcpy gpu_memset Memcpy Memset",
    Role.SYNC: "cuda_sync xpu_sync cuda_event",
    Role.DEVICE_ANNOTATION: """gpu_user_annotation gpu_user_Annotation User cuda_profiler_range
        mtia_insight""",
    Role.PROFILER: "Trace Net overhead external_correlation",
    Role.LAUNCH_FLOW: "ac2g async_cpu_to_gpu async_gpu async",
}
ROLES: Final = {name: role for role, names in _CATEGORIES.items() for name in names.split()}

# The label or name of an accelerator's process: "GPU 0", "MTIA 9", "/device:TPU:0".
DEVICE_LABEL: Final = re.compile(r"/device:(\w+):(\d+).*|(?!CPU)(\w*PU|MTIA|[Dd]evice) ?(\d+)")


def role_of(category: str, name: str) -> int:
    if name == "[memory]":
        return Role.MEMORY
    if name == "[OutOfMemory]":
        return Role.OUT_OF_MEMORY
    if not category and name.startswith(("Record Window End", "Iteration Start:")):
        return Role.PROFILER
    if category == "mtia_ccp_events":  # one category for kernels, copies and waits
        if name in ("event_record", "event_wait"):
            return Role.SYNC
        if name == "dma_request":
            return Role.COPY
    return ROLES.get(category, Role.UNKNOWN)


def is_work(roles: Codes) -> Mask:
    work: Mask = (roles == Role.KERNEL) | (roles == Role.COPY)
    return work


def is_host(roles: Codes) -> Mask:
    return (roles >= Role.OP) & (roles <= Role.LAUNCH)


def is_device(roles: Codes) -> Mask:
    return (roles >= Role.KERNEL) & (roles <= Role.DEVICE_ANNOTATION)


class IdKind:
    """Codes of the `id_kind` column: what the number in the `link_id` column is."""

    NONE: Final = 0
    OWN_ID: Final = 1  # External id, Ev Idx or Python id
    EVENT_ID: Final = 2  # `id` of a flow or async event
    CORRELATION: Final = 3
    XLA_CORRELATION: Final = 4  # JAX writes no flow events, and that is no defect
