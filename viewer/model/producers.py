"""What is known of the programs that write traces: their categories, names and keys.

To support another vendor or framework, add its words here. No other module should name one.
"""

import re
from typing import Final

from viewer.model.categories import IdKind, Role

# Roles

_CATEGORIES: Final = {
    Role.OP: "cpu_op Operator hpu_op",
    Role.PYTHON: "python_function",
    Role.ANNOTATION: "user_annotation",
    Role.LAUNCH: """cuda_runtime cuda_driver Runtime xpu_runtime xpu_driver mtia_runtime
        privateuse1_runtime privateuse1_driver glow_runtime""",
    Role.KERNEL: "kernel Kernel mtia_ccp_events mtia_workloadd",
    Role.COPY: "gpu_memcpy gpu_memset Memcpy Memset",
    Role.SYNC: "cuda_sync xpu_sync cuda_event graph_host_node graph_event_node",
    Role.DEVICE_ANNOTATION: """gpu_user_annotation gpu_user_Annotation User cuda_profiler_range
        mtia_insight""",
    Role.PROFILER: "Trace Net overhead external_correlation",
    Role.LAUNCH_FLOW: "ac2g async_cpu_to_gpu async_gpu async async_npu",
}
ROLES: Final = {name: role for role, names in _CATEGORIES.items() for name in names.split()}

# MTIA writes the waits of this host category on the device's rows.
CALLS_ON_DEVICE_ROWS: Final = "mtia_runtime"
# JAX and TensorFlow repeat a device's work in summary rows with these names.
SUMMARY_ROWS: Final = (
    "XLA Modules",
    "XLA TraceMe",
    "Steps",
    "Framework",
    "Source code",
    "TensorFlow",
)
XLA_OPS_ROW: Final = "XLA Ops"  # a summary too, where the device also has streams
XLA_STREAM_ROW: Final = "Stream"
XLA_FRAME_PREFIX: Final = "$"

# Ascend's processes that repeat the device's work. Only their collectives are found nowhere else.
SUMMARY_PROCESSES: Final = ("Overlap Analysis", "Communication", "HCCL", "Step Trace")
# What lies on a device's row without being work: Ascend's tasks, and the nodes of a graph.
DEVICE_WAIT: Final = re.compile(
    r"(?:EVENT|NOTIFY|CAPTURE|MEM)_(?:WAIT|RECORD|RESET)\w*"
    r"|PROFILING_\w+|PROFILER_TRACE\w*|PLACE_HOLDER\w*"
)
WAIT_CATEGORY: Final = re.compile(r"sync|(?:host|event)_(?:node|record|wait)|graph_event", re.I)
KERNEL_RANGE: Final = "cuda_profiler_range"  # the category that the range profiler gives kernels

# The label or name of an accelerator's process: "GPU 0", "MTIA 9", "/device:TPU:0".
DEVICE_LABEL: Final = re.compile(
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
    return ROLES.get(category, Role.UNKNOWN)


# Processes and threads

XLA_HOST: Final = "/host:CPU"
# What to call a device with no label, by how its vendor's categories begin.
DEVICE_KINDS: Final = {"mtia_": "MTIA"}
# c10::DeviceType, as `[memory]` events give it.
DEVICE_TYPES: Final = {0: "CPU", 1: "GPU", 6: "GPU", 12: "XPU", 13: "MPS", 15: "HPU", 19: "MTIA"}
# The pids of the profiler's own rows.
PROFILER_ROWS: Final[dict[object, str]] = {-1: "overhead", "Spans": "recording"}
AUTOGRAD_THREAD: Final = "pt_autograd"
# The names that producers give, which say nothing about the user.
PLAIN_PROCESS: Final = re.compile(
    r"(?:rank [\d.]+: )?(?:python[\d.]*|pt_\w+|process\d*|"
    r"(?:GPU|MTIA|XPU) \d+|/device:\S+|/host:CPU|Spans|"
    r"Python|CANN|NPU(?: \d+)?|Ascend Hardware|Overlap Analysis|Communication|HCCL|Step Trace|)"
)
PLAIN_LABEL: Final = re.compile(r"CPU|(?:[GXNT]PU|MTIA|HPU|[Dd]evice) ?\d*|CUPTI Overhead|")
PLAIN_ID: Final = re.compile(
    r"(?:Trace )?(?:PyTorch Profiler|MTIA Activity Trace|__cupti_profiler__|__MTIA_CCP_events__)"
    r"|Spans|Traces|C(?:PU|UDA) functions|(?:[Ss]tream |[Tt]hread |GPU )?-?\d*|0x[0-9a-fA-F]{1,16}"
)
PLAIN_THREAD: Final = re.compile(
    r"(?:(?:[Ss]tream|[Tt]hread) -?\d+ ?|Stream #\d+\S*|XLA \w+|Host Threads/\d+|python[\d.]*|)"
    r"(?: ?\((?:python[\d.]*|pt_\w+|PyTorch Profiler|sync|was tid -?\d+|overlap \d+)\))*"
)

# Names of events

PROFILER_STEP: Final = "ProfilerStep"
NUMBERED_STEP: Final = re.compile(r"ProfilerStep#(\d{1,18})")
BACKWARD_OP: Final = "autograd::engine"  # how the op around each backward function begins
BACKWARD_FRAME: Final = "run_backward"  # part of the frame that waits for the autograd threads
# vLLM's and SGLang's steps.
SERVING_STEP: Final = re.compile(r"execute_\w|step\[")
COLLECTIVE_LABEL: Final = re.compile(r"(?:nccl|gloo|xccl|hccl|rccl|mpi|ucc):")
COMMUNICATION_CATEGORY: Final = "collective_comm"  # with or without a vendor before it
HOST_COLLECTIVE: Final = "gloo:"
POINT_TO_POINT: Final = re.compile(r"(?:^|[:_])i?(?:send|recv)", re.I)
DATA_LOADING: Final = "enumerate(DataLoader)"
LOADER_WITHOUT_WORKERS: Final = "_SingleProcessDataLoaderIter"
MODULE_FRAME: Final = "nn.Module: "
ALLOCATING_OP: Final = re.compile(r"aten::(?:(?:new_)?empty|resize_)")
TENSOR_OP: Final = "aten::"  # these compute; other ops wrap them, or wait
COMPILING: Final = re.compile(
    r".*\(dynamo_timed\)$|Lazy Function Loading|Runtime Triggered Module Loading|JIT Cache"
    r"|(?:cu|hip)(?:Module|Library)Load|.*triton[/\\]compiler[/\\]compiler\.py\(\d+\): compile$"
)
GARBAGE_COLLECTION: Final = re.compile(r"Python GC$")


def serving_phase(label: str) -> str:
    """Prefill or decode, if the label says which. A mixed step counts as prefill."""
    if mode := re.match(r"step\[(\w+)", label):
        if re.search("EXTEND|PREFILL|MIXED", mode[1]):
            return "prefill"
        return "decode" if "DECODE" in mode[1] else ""
    counts = re.search(r"(?:context|new)_(\d+).*(?:generation|cached)_(\d+)", label)
    if not counts or not (int(counts[1]) or int(counts[2])):
        return ""
    return "prefill" if int(counts[1]) else "decode"


# Runtime calls

KERNEL_LAUNCH: Final = re.compile(
    r"(?:cuda|cu|hip|musa)(?:Ext)?(?:Module)?(?:Launch(?:Cooperative)?Kernel|GraphLaunch)\w*"
    r"|(?:ur|pi)EnqueueKernelLaunch\w*"
)
GRAPH_LAUNCH: Final = re.compile(r"Graph")
CAPTURE_EDGE: Final = re.compile(r"\w+Stream(?:Begin|End)Capture\w*")
DEVICE_SYNCHRONIZE: Final = re.compile(r"(?:Device|Ctx|Thread)Synchronize")
STREAM_SYNCHRONIZE: Final = re.compile(r"StreamSynchronize|synchronizeStream")
SYNCHRONIZE: Final = re.compile(r"[Ss]ynchronize")
STREAM_WAIT: Final = re.compile(r"StreamWaitEvent")
# The host waits in these until the device has caught up.
BLOCKING_CALL: Final = re.compile(
    r"(?:Stream|Device|Ctx|Thread|Event|EventHost)Synchronize|synchronize(?:Stream|Device|Event)"
    r"|(?:ur|pi)(?:QueueFinish|Events?Wait)"
    r"|^[a-z]+(?:Memcpy(?:[23]D|Peer|[DH]to[DH]|WithStream)?|(?:Mem)?Free)(?:_v\d+|_pt[ds][sz])*$"
)
ALLOCATOR_CALL: Final = re.compile(
    r"[a-z]+(?:Malloc|Free|HostAlloc|Host(?:Malloc|Free|Register)|(?:Malloc|Free)Host"
    r"|Mem(?:Alloc|Free|Create|Release|Map|Unmap|SetAccess))(?:_v\d+)?$"
)
PAGEABLE_COPY: Final = re.compile(r"Pageable")
COPY_TO_PAGEABLE: Final = re.compile(r"-> Pageable")

# Kernels

COLLECTIVE_KERNEL: Final = re.compile(
    r"\b(?:nccl|rccl|msccl|hccl|hcom_|xccl|oneccl|nvshmem)|cross_device_reduce|quick_?reduce"
    r"|\b(?:inter|intra)node(?:_ll)?::|all_?reduce|all_?gather|reduce_?scatter|all_?(?:to|2)_?all",
    re.I,
)
# Inductor names a kernel after the ops around it, collectives included.
FUSED: Final = re.compile(r"triton_(?:poi|red|per|tem|for|unk)_")
LAYOUT_KERNEL: Final = re.compile(r"nchwToNhwc|nhwcToNchw")
FLOAT32_KERNEL: Final = re.compile(
    r"(?<![a-z])(?:sgemm|scudnn)|tf32|gemm\w*?_f32f32_|^Cijk\w{10}_S"
)
# Tried in this order.
KERNEL_CLASSES: Final = {
    label: re.compile(pattern, re.I)
    for label, pattern in {
        "attention": r"attention|attn|fmha|sdpa"
        r"|flash_(?:fwd|bwd)|flashinfer.*(?:decode|prefill)|\bmla",
        "convolution": r"conv(?!ert)|fprop|[dw]grad|winograd|scudnn|implicit_?gemm|im2col|col2im",
        "matrix product": r"gemm|gemv|matmul|nvjet|^Cijk_|xmma"
        r"|splitk|\bb?mm_|^fc\b|triton_tem_|marlin",
        "normalisation": r"(?:layer|batch|group|instance|rms)_?norm|\bbn_[fb]w"
        r"|RowwiseMoments|GammaBeta|norm_kernel",
        "copy": r"copy|memcpy|memset|nchwToNhwc|nhwcToNchw|transpose|permute|dma_request",
        "reduction": r"reduc|softmax|triton_(?:red|per)_|scan|cumsum|argmax|topk|pool",
        "elementwise": r"elementwise|triton_poi_|multi_tensor_apply"
        r"|dropout|act_and_mul|gelu|silu|relu",
    }.items()
}
# Words of a C++ name that say nothing of what the kernel computes.
GENERIC_WORD: Final = re.compile(
    r"\w*(?:elementwise_kernel\w*|gpu_kernel_impl\w*|multi_tensor_apply_kernel|Metadata|"
    r"OffsetCalculator|func_wrapper_t)|reduce_kernel|ReduceOp|[Kk]ernel2?|device_kernel|kentry|"
    r"gpu_index_kernel|(?:A|B|)UnaryFunctor|BinaryFunctor|"
    r"\w+Op(?:Scalar|List|ScalarList|ListAlpha|)Functor|"
    r"TensorIterator\w*|lambda|operator|array|const|unsigned|signed|char|short|int|long|float|"
    r"double|bool|void|true|false|Half|BFloat16|Tensor|[A-Za-z]"
)
PLAIN_NAMESPACE: Final = re.compile(
    r"at|c10|std|native|cuda|cub|thrust|ck|ck_tile|cutlass\w*|kernel|device|\w*(?:detail|internal)s?"
)

# Libraries, whose frames are not the user's own code

LIBRARIES: Final = {
    *("torch", "torchvision", "torchaudio", "torchtext", "torchdata", "torchrec", "torchao"),
    *("torchmetrics", "torchtitan", "torchtune", "functorch", "torch_npu", "torch_xla"),
    *("torch_geometric", "tensordict", "fbgemm_gpu", "intel_extension_for_pytorch"),
    *("transformers", "accelerate", "diffusers", "datasets", "peft", "trl", "tokenizers", "timm"),
    *("safetensors", "huggingface_hub", "sentence_transformers", "bitsandbytes", "unsloth"),
    *("deepspeed", "megatron", "fairscale", "colossalai", "horovod", "apex", "nemo", "composer"),
    *("lightning", "pytorch_lightning", "lightning_fabric", "lightning_utilities", "ignite"),
    *("fastai", "mmengine", "mmcv", "detectron2", "ultralytics", "monai", "dgl", "fairseq"),
    *("vllm", "sglang", "sgl_kernel", "tensorrt_llm", "flashinfer", "flash_attn", "xformers"),
    *("transformer_engine", "triton", "triton_kernels", "aiter", "deep_ep", "deep_gemm"),
    *("liger_kernel", "einops", "opt_einsum", "cupy", "numba", "cutlass", "nvidia"),
    *("jax", "jaxlib", "flax", "optax", "tensorflow", "keras", "tensorboard", "wandb", "mlflow"),
    *("numpy", "scipy", "pandas", "sklearn", "sympy", "pyarrow", "PIL", "cv2", "albumentations"),
    *("ray", "hydra", "omegaconf", "absl", "click", "typer", "fire", "tqdm", "rich", "pydantic"),
    *("packaging", "psutil", "zmq", "msgspec", "cloudpickle", "webdataset", "fsspec", "yaml"),
    *("IPython", "ipykernel", "tornado", "traitlets", "debugpy", "_pytest", "pluggy"),
}
LIBRARY_MODULES: Final = {"typing_extensions", "six", "ipykernel_launcher"}
# Installed from a checkout, a library keeps its absolute path, which repeats its name.
LIBRARY_CHECKOUT: Final = re.compile(
    rf"/({'|'.join(sorted(LIBRARIES))})[\w.-]*/(?:src/|python/)?\1/"
    r"|/pytorch[\w.-]*/torch/|/torch/(?:nn|autograd|optim|utils|_\w+)/"
)
GENERATED_CODE: Final = re.compile(r"torchinductor_|torch_compile_cache")

# Frames of a snapshot's stacks

BACKWARD_NODE: Final = re.compile(
    r"::(\w+Backward\d*|AccumulateGrad|CopyBackwards|CopySlices)(?:::|_apply|$)"
)
OP_CALL: Final = re.compile(r"at::_ops::(\w+)::call")
ALLOCATOR_FRAME: Final = re.compile(
    r"unwind|CapturedTraceback|gather_with_cpp|Allocator|^\?\?$|empty_"
)
# What "file: function" says the memory is for.
USE_SIGNS: Final = {
    "OPTIMIZER": re.compile(r"[/\\]optim(?:izers?)?[/\\]|^optim[/\\]|optimizer\.py: step$"),
    "GRADIENTS": re.compile(
        r"torch::autograd::Engine|Backward\d*::apply|AccumulateGrad|: _?(?:engine_run_)?backward$"
    ),
    "ACTIVATIONS": re.compile(r": (?:forward|_call_impl)$"),
    "WEIGHTS": re.compile(
        r"nn[/\\]modules[/\\].*: (?:__init__|_apply)$|: (?:load_state_dict|from_pretrained)$"
    ),
}

# Keys
# The ids in `args` that tie events together, the most telling first.
ID_KEYS: Final = {
    "correlation": IdKind.CORRELATION,
    "correlation_id": IdKind.XLA_CORRELATION,
    "External id": IdKind.OWN_ID,
    "external id": IdKind.OWN_ID,
    "Python id": IdKind.OWN_ID,
    "Ev Idx": IdKind.OWN_ID,
}
# The one that a role usually has. The rest have "External id".
USUAL_ID_KEYS: Final = {
    **dict.fromkeys([Role.UNKNOWN, Role.LAUNCH, Role.KERNEL, Role.COPY, Role.SYNC], "correlation"),
    Role.PYTHON: "Python id",
    Role.MEMORY: "Ev Idx",
}
# The ids that each process counts from 1, so that a merge must keep them apart.
COUNTED_ID_KEYS: Final = (
    *("correlation", "correlation_id", "External id", "external id"),
    "wait_on_cuda_event_record_corr_id",
)
MEMORY_KEYS: Final = ("Device Type", "Device Id", "Total Allocated", "Total Reserved")
PARENT_FRAME_KEY: Final = "Python parent id"
LAUNCHED_KERNEL_KEY: Final = "kernel"  # ROCm's launch calls name what they launch
# What a sync record's `args` say, each under our name for it.
WAIT_KEYS: Final = {
    "stream": "stream",
    "other_stream": "wait_on_stream",
    "event": "wait_on_cuda_event_record_corr_id",
}
PROFILER_OPTIONS: Final = (
    "with_stack",
    "record_shapes",
    "profile_memory",
    "with_flops",
    "with_modules",
)
LOG_KEYS: Final = ("ERROR", "WARNING")
SHAPE_KEYS: Final = ("Input Dims", "Input dims")
TYPE_KEY: Final = "Input type"
VALUES_KEY: Final = "Concrete Inputs"
BYTES_KEY: Final = "Bytes"
ADDRESS_KEY: Final = "Addr"
SEQUENCE_KEY: Final = "Sequence number"
# What a collective's `args` say, each under our name for it.
COLLECTIVE_KEYS: Final = {
    "name": "Collective name",
    "group": "Process Group Name",
    "ranks": "Process Group Ranks",
    "sequence": "Seq",
    "elements_in": "In msg nelems",
    "elements_out": "Out msg nelems",
    "dtype": "dtype",
    "group_size": "Group size",
    "shapes": SHAPE_KEYS[0],
    "types": TYPE_KEY,
}
# By the names that collectives use, and those of `Input type`.
_ELEMENT_BYTES: Final = {
    16: r"ComplexDouble|complex<double>",
    8: r"Double|Long|U?Int64|ComplexFloat|complex<float>|long(?: long)?(?: unsigned)? int",
    4: r"Float|Q?U?Int32|Int|ComplexHalf|complex<c10::Half>|unsigned int",
    2: r"Half|BFloat16|Short|(?:U?Int|Bits)16|short(?: unsigned)? int",
    1: r"Byte|Char|Bool|(?:Q?U?Int|Bits)8|Float8_\w+|Float4_\w+_x2|(?:un)?signed char",
}
FLOAT32_TYPE: Final = "float"
SIXTEEN_BIT_TYPES: Final = ("c10::Half", "c10::BFloat16")


def element_bytes(type_name: str) -> int | None:
    name = type_name.removeprefix("c10::")
    sizes = (size for size, names in _ELEMENT_BYTES.items() if re.fullmatch(names, name, re.I))
    return next(sizes, None)


# The top-level keys that analysis tools need. The set of others is open, so redaction drops them.
FORMAT_KEYS: Final = {
    *("schemaVersion", "deviceProperties", "distributedInfo", "baseTimeNanoseconds"),
    *("displayTimeUnit", "record_shapes", "with_stack", "with_flops", "with_modules"),
    *("profile_memory", "cupti_version", "cuda_runtime_version", "cuda_driver_version"),
    *("hip_runtime_version", "hip_driver_version", "roctracer_version"),
    *("rocprofiler-sdk_version", "xpupti_version", "sycl_compiler_version"),
    *("traceEvents", "traceName", "tracemend"),
    *("segments", "device_traces", "external_annotations", "allocator_settings"),
    *("host_segments", "host_traces"),
}

# A snapshot's keys that hold numbers, and the words that its other keys and values can be.
SNAPSHOT_NUMBERS: Final = {
    *("device", "address", "addr", "size", "total_size", "allocated_size", "active_size"),
    *("requested_size", "real_size", "stream", "time_us", "device_free", "line", "is_expandable"),
    *("segment_pool_id", "pool_id", "expandable_segments", "max_split_size"),
    "garbage_collection_threshold",
}
SNAPSHOT_WORDS: Final = {
    *FORMAT_KEYS,
    *SNAPSHOT_NUMBERS,
    *(
        "action",
        "state",
        "stage",
        "segment_type",
        "blocks",
        "frames",
        "history",
        "name",
        "filename",
    ),
    *("alloc", "free", "free_requested", "free_completed", "segment_alloc", "segment_free"),
    *("segment_map", "segment_unmap", "oom", "snapshot", "user_defined", "annotate"),
    *("active_allocated", "inactive", "active_pending_free", "active_awaiting_free"),
    *("small", "large", "START", "END"),
}
