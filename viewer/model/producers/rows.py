"""The names that producers give to processes and threads."""

from typing import Final

from viewer.base import patterns

XLA_HOST: Final = "/host:CPU"
# What to call a device with no label, by how its vendor's categories begin.
DEVICE_KINDS: Final = {"mtia_": "MTIA"}
# c10::DeviceType, as `[memory]` events give it.
DEVICE_TYPES: Final = {0: "CPU", 1: "GPU", 6: "GPU", 12: "XPU", 13: "MPS", 15: "HPU", 19: "MTIA"}
# The pids of the profiler's own rows.
PROFILER_ROWS: Final[dict[object, str]] = {-1: "overhead", "Spans": "recording"}
AUTOGRAD_THREAD: Final = "pt_autograd"
# The names that producers give, which say nothing about the user.
PLAIN_PROCESS: Final = patterns.lazy(
    r"(?:python[\d.]*|pt_\w+|process(?: ?\d+)?|profiler|"
    r"(?:GPU|MTIA|XPU|Device) \d+|/device:\S+|/host:CPU|Spans|"
    r"Python|CANN|NPU(?: \d+)?|Ascend Hardware|Overlap Analysis|Communication|HCCL|Step Trace|)"
)
PLAIN_LABEL: Final = patterns.lazy(r"CPU|(?:[GXNT]PU|MTIA|HPU|[Dd]evice) ?\d*|CUPTI Overhead|")
PLAIN_ID: Final = patterns.lazy(
    r"(?:Trace )?(?:PyTorch Profiler|MTIA Activity Trace|__cupti_profiler__|__MTIA_CCP_events__)"
    r"|Spans|Traces|C(?:PU|UDA) functions|0x[0-9a-fA-F]{1,16}"
    r"|(?:[Ss]tream |(?:NVTX (?:Kernel )?|CUDA API )?[Tt]hread |GPU |Device |Process )?-?\d*"
)
PLAIN_THREAD: Final = patterns.lazy(
    r"(?:(?:[Ss]tream|[Tt]hread) -?\d+ ?|Stream #\d+\S*|XLA \w+|Host Threads/\d+|python[\d.]*"
    r"|no stream|Steps|Source code|Framework (?:Name Scope|Ops)|TensorFlow (?:Name Scope|Ops)|)"
    r"(?: ?\((?:python[\d.]*|pt_\w+|PyTorch Profiler|sync|was tid -?\d+|overlap \d+)\))*"
)
