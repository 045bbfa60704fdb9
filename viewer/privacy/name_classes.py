"""What a pseudonym must look like, so that Tracemend takes it for the same kind of thing."""

import re

from viewer.model import producers
from viewer.model.categories import Role
from viewer.model.kernel_names import is_collective, kernel_class, short_name
from viewer.model.own_code import is_own_file, is_own_frame
from viewer.model.trace import Process

# In a form, {} stands for the pseudonym's own letters.
_KERNELS = {
    "matrix product": "matmul-{}",
    "convolution": "conv-{}",
    "attention": "attention-{}",
    "normalisation": "norm_kernel-{}",
    "elementwise": "elementwise-{}",
    "reduction": "reduction-{}",
    "copy": "copy-{}",
    "other": "kernel-{}",
}
_COLLECTIVES = {
    r"all.?reduce": "nccl-allreduce-{}",
    r"all.?gather": "nccl-allgather-{}",
    r"reduce.?scatter": "nccl-reducescatter-{}",
    r"all.?(?:to|2).?all": "nccl-alltoall-{}",
    r"broadcast": "nccl-broadcast-{}",
    producers.POINT_TO_POINT.pattern: "nccl_sendrecv-{}",
    "": "nccl-{}",
}
# Tried in this order.
_CALLS = (
    (re.compile(r".*GraphLaunch"), "cudaGraphLaunch_{}"),
    (producers.KERNEL_LAUNCH, "cudaLaunchKernel_{}"),
    (producers.DEVICE_SYNCHRONIZE, "cudaDeviceSynchronize_{}"),
    (producers.STREAM_SYNCHRONIZE, "cudaStreamSynchronize_{}"),
    (producers.BLOCKING_CALL, "cudaEventSynchronize_{}"),
    (producers.STREAM_WAIT, "cudaStreamWaitEvent_{}"),
)
_PREFIXES = (
    f"{producers.BACKWARD_OP}::evaluate_function: ",
    f"{producers.DATA_LOADING}#",
    "Optimizer.step#",
    "Optimizer.zero_grad#",
    producers.TENSOR_OP,
    "metrics:",
)
_NOUNS = {
    Role.OP: "op",
    Role.LAUNCH: "call",
    Role.ANNOTATION: "label",
    Role.DEVICE_ANNOTATION: "label",
}


def event_form(name: str, role: int) -> str:
    if role == Role.KERNEL:
        return _kernel_form(name)
    if role == Role.COPY:
        to_pageable, pageable = (
            producers.COPY_TO_PAGEABLE.search(name),
            producers.PAGEABLE_COPY.search(name),
        )
        return "memcpy-{}" + (" -> Pageable" if to_pageable else " Pageable" if pageable else "")
    if role == Role.SYNC:
        return "EVENT_WAIT_{}" if producers.DEVICE_WAIT.fullmatch(name) else "sync-{}"
    if producers.COMPILING.match(name):
        return "compiling-{} (dynamo_timed)"
    if role == Role.PYTHON:
        return _frame_form(name)
    if role == Role.LAUNCH:
        return next((form for pattern, form in _CALLS if pattern.search(name)), "call-{}")
    if producers.SERVING_STEP.match(name):
        mode = {"prefill": "PREFILL ", "decode": "DECODE ", "": ""}[producers.serving_phase(name)]
        return f"step[{mode}label-{{}}]"
    backend = producers.COLLECTIVE_LABEL.match(name)
    prefix = backend[0] if backend else next(filter(name.startswith, _PREFIXES), "")
    return f"{prefix}{_NOUNS.get(role, 'name')}-{{}}"


def _kernel_form(name: str) -> str:
    if is_collective(name):
        return next(
            form for kind, form in _COLLECTIVES.items() if re.search(kind, short_name(name), re.I)
        )
    return "nchwToNhwc-{}" if producers.LAYOUT_KERNEL.search(name) else _KERNELS[kernel_class(name)]


def _frame_form(name: str) -> str:
    if name.startswith(producers.MODULE_FRAME):
        return producers.MODULE_FRAME + "module-{}"
    if producers.BACKWARD_FRAME in name:
        return f"<{producers.BACKWARD_FRAME}-{{}}>"
    prefix = producers.XLA_FRAME_PREFIX if name.startswith(producers.XLA_FRAME_PREFIX) else ""
    return prefix + ("code-{}.py(0): function" if is_own_frame(name) else "<library-{}>")


def category_form(category: str) -> str:
    if category.endswith(producers.COMMUNICATION_CATEGORY):
        return "category-{}_" + producers.COMMUNICATION_CATEGORY
    if producers.WAIT_CATEGORY.search(category):
        return "sync-category-{}"
    hints = (word for word in ("annotation", "memcpy", "memset") if word in category.lower())
    return "-".join([*hints, "category", "{}"])


def row_form(name: str) -> str:
    if device := Process.parsed(name, "").device:
        return f"/device:GPU:{''.join(filter(str.isdigit, device)) or 0} row-{{}}"
    kinds = *producers.SUMMARY_ROWS, producers.XLA_STREAM_ROW
    if producers.AUTOGRAD_THREAD in name:
        return f"{producers.AUTOGRAD_THREAD} row-{{}}"
    return " ".join([*filter(name.startswith, kinds), "row-{}"])


def file_form(path: str) -> str:
    """Of a frame in a snapshot."""
    if is_own_file(path):
        return "code-{}.py"
    if not path.endswith((".py", ">")):
        return "native-{}"
    folder = re.search(r"torch/(?:optim|nn/modules)/", path.replace("\\", "/"))
    return (folder[0] if folder else "torch/") + "library-{}.py"
