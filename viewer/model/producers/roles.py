"""The roles of each producer's categories, and the rows that only repeat others."""

import re
from typing import Final

from viewer.base import patterns
from viewer.model.categories import Role

_CATEGORIES: Final = {
    Role.OP: "cpu_op Operator hpu_op",
    Role.PYTHON: "python_function",
    Role.ANNOTATION: "user_annotation nvtx",
    Role.LAUNCH: """cuda_runtime cuda_driver Runtime xpu_runtime xpu_driver mtia_runtime
        privateuse1_runtime privateuse1_driver glow_runtime cuda_api""",
    Role.KERNEL: "kernel Kernel gpu_graph mtia_ccp_events mtia_workloadd",
    Role.COPY: "gpu_memcpy gpu_memset Memcpy Memset",
    Role.SYNC: "cuda_sync xpu_sync cuda_event graph_host_node graph_event_node",
    Role.DEVICE_ANNOTATION: """gpu_user_annotation gpu_user_Annotation User cuda_profiler_range
        mtia_insight nvtx-kernel""",
    Role.PROFILER: "Trace Net overhead external_correlation",
    Role.LAUNCH_FLOW: "ac2g async_cpu_to_gpu async_gpu async async_npu cuda_flow",
}
ROLES: Final = {name: role for role, names in _CATEGORIES.items() for name in names.split()}

OLD_CATEGORIES: Final = ("Operator", "Kernel", "Runtime")  # as PyTorch spelled them up to 1.12
LEGACY_CPU_PROCESS: Final = "CPU functions"  # the pid of torch.autograd.profiler's ops
# MTIA writes the waits of this host category on the device's rows.
CALLS_ON_DEVICE_ROWS: Final = "mtia_runtime"
# JAX and TensorFlow repeat a device's work in summary rows with these names.
SUMMARY_ROWS = "XLA Modules", "XLA TraceMe", "Steps", "Framework", "Source code", "TensorFlow"
XLA_OPS_ROW: Final = "XLA Ops"  # a summary too, where the device also has streams
XLA_STREAM_ROW: Final = "Stream"
XLA_FRAME_PREFIX: Final = "$"

# Ascend's processes that repeat the device's work. Only their collectives are found nowhere else.
SUMMARY_PROCESSES: Final = ("Overlap Analysis", "Communication", "HCCL", "Step Trace")
# What lies on a device's row without being work: Ascend's tasks, and the nodes of a graph.
DEVICE_WAIT: Final = patterns.lazy(
    r"(?:EVENT|NOTIFY|CAPTURE|MEM)_(?:WAIT|RECORD|RESET)\w*"
    r"|PROFILING_\w+|PROFILER_TRACE\w*|PLACE_HOLDER\w*"
)
WAIT_CATEGORY: Final = patterns.lazy(r"sync|(?:host|event)_(?:node|record|wait)|graph_event", re.I)
KERNEL_RANGE: Final = "cuda_profiler_range"  # the category that the range profiler gives kernels

# The label or name of an accelerator's process: "GPU 0", "MTIA 9", "/device:TPU:0".
DEVICE_LABEL: Final = patterns.lazy(
    r"/device:(\w+):(\d+).*|(?!CPU)(\w*PU|MTIA|[Dd]evice) ?(\d+)|(NPU)"
)


def role_of(category: str, name: str) -> int:
    if name == "[memory]":
        return Role.MEMORY
    if name == "[OutOfMemory]":
        return Role.OUT_OF_MEMORY
    if not category and name.startswith(("Record Window End", "Iteration Start:")):
        return Role.PROFILER
    if name.startswith("metrics:") and ROLES.get(category) == Role.KERNEL:
        return Role.DEVICE_ANNOTATION  # Intel's scope profiler draws these around its kernels
    if category == "mtia_ccp_events":  # one category for kernels, copies and waits
        if name in ("event_record", "event_wait"):
            return Role.SYNC
        if name == "dma_request":
            return Role.COPY
    # Traces that were converted from Nsight Systems have such labels under the device's pid.
    return ROLES.get(category, Role.ANNOTATION if category.startswith("nvtx") else Role.UNKNOWN)
