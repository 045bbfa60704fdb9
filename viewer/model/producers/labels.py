"""The names of steps, annotations and ops that say what a program is doing."""

import re
from typing import Final

from viewer.base import patterns

PROFILER_STEP: Final = "ProfilerStep"
NUMBERED_STEP: Final = patterns.lazy(r"ProfilerStep#(\d{1,18})")
BACKWARD_OP: Final = "autograd::engine"  # how the op around each backward function begins
BACKWARD_FRAME: Final = "run_backward"  # part of the frame that waits for the autograd threads
# vLLM's and SGLang's steps.
SERVING_STEP: Final = patterns.lazy(r"execute_\w|step\[")
COLLECTIVE_LABEL: Final = patterns.lazy(r"(?:nccl|gloo|xccl|hccl|rccl|mpi|ucc):")
# What libraries write for each layer, region or collective, and so many times in a step.
LAYER_LABEL: Final = patterns.lazy(
    COLLECTIVE_LABEL.pattern + r"|FSDP::|FullyShardedDataParallel\.\w*_\w|Torch-Compiled Region"
    r"|## Call CompiledFxGraph|CompiledFunction|TorchDynamo Cache Lookup|Pregraph bytecode"
    r"|.*\(dynamo_timed\)$|NCCL|nccl[A-Z]|cu(?:BLAS|blas|DNN|dnn)"
)
# A user's label with one of these words is taken to mark one iteration of a loop.
LOOP_LABEL: Final = patterns.lazy(
    r"(?<![a-z])(?:step|iter(?:ation)?|batch|epoch)(?![a-z]|.?norm)", re.I
)
PREFILL: Final = "prefill"
DECODE: Final = "decode"
# Labels, ops and kernels that occur once per iteration.
OPTIMIZER_UPDATE: Final = patterns.lazy(
    r"^Optimizer\.step#|^aten::_(?:fused_(?:adam|sgd|adagrad)|foreach_addcdiv)|Fused(?:Adam|Sgd)"
)
EMBEDDING_LOOKUP: Final = patterns.lazy(r"^aten::embedding(?:_bag)?$|EmbeddingBag_updateOutput")
SAMPLING: Final = patterns.lazy(r"^aten::(?:argmax|multinomial)$|ArgMaxOps|SamplingFromProb")
COLLECTIVE_OP: Final = patterns.lazy(r"c10d::|record_param_comms|[nrh]ccl:")  # starts a collective
COMMUNICATION_CATEGORY: Final = "collective_comm"  # with or without a vendor before it
HOST_COLLECTIVE: Final = "gloo:"
DATA_LOADING: Final = "enumerate(DataLoader)"
# What TorchRec, Lightning and many training loops call the wait for a batch.
OTHER_LOADING: Final = patterns.lazy(
    r"(?:## )?(?:(?:next|get|load|fetch)[_ ]batch|data[_ ]?load(?:er|ing)?)"
    r"(?: ##|-[a-z]+(?:-\d+)?)?$"
    r"|\[pl\]\[profile\].*_(?:dataloader_)?next$",
    re.I,
)
WARM_UP_LABEL: Final = patterns.lazy(r"(?<![a-z])warm[-_ ]?up(?![a-z]|.?(?:sched|lr))", re.I)
READ_SCALAR: Final = "aten::_local_scalar_dense"  # the op inside .item()
EMBEDDING_OP: Final = "aten::embedding"
ATTENTION_FALLBACK: Final = "aten::_scaled_dot_product_attention_math"
# Ops that layers call, and that PyTorch's backward functions never do.
FORWARD_ONLY_OP: Final = patterns.lazy(
    r"aten::(?:linear|conv\dd|(?:layer|rms|batch|group)_norm|scaled_dot_product_attention|softmax"
    r"|gelu|silu|relu_?|dropout)"
)
FILLING_OP: Final = patterns.lazy(
    r"aten::(?:(?:rand|randn|randint|ones|zeros|full)(?:_like)?|randperm|arange|linspace|eye|tri[lu]"
    r"|normal_?|uniform_|bernoulli_?|masked_fill_?)"
)
HEAVY_OP: Final = patterns.lazy(r"aten::\w*(?:conv(?!ert)|mm$|attention|lstm|gru|rnn)")
DDP_LABEL: Final = "DistributedDataParallel"
FSDP_LABEL: Final = patterns.lazy(r"FSDP::|FullyShardedDataParallel")
# What PyTorch's own optimizers call, unlike another library's class of the same name.
OPTIMIZER_OP: Final = patterns.lazy(r"aten::(?:_foreach_\w+|addcdiv_|add_)$")
LOADER_WITHOUT_WORKERS: Final = "SingleProcessDataLoaderIter"  # also ends torchdata's name for it
MODULE_FRAME: Final = "nn.Module: "
ALLOCATING_OP: Final = patterns.lazy(r"aten::(?:(?:new_)?empty|resize_)")
TENSOR_OP: Final = "aten::"  # these compute; other ops wrap them, or wait
COMPILING: Final = patterns.lazy(
    r".*\(dynamo_timed\)$|Lazy Function Loading|Runtime Triggered Module Loading|JIT Cache"
    r"|(?:cu|hip)(?:Module|Library)Load|.*triton[/\\]compiler[/\\]compiler\.py\(\d+\): compile$"
)
# The profiler's records of its own work, on the row of its overhead.
PROFILER_OVERHEAD: Final = patterns.lazy(
    r"Activity Buffer Request|Buffer [Ff]lush|Resource$|Instrumentation|CUPTI"
    r"|(?:TLS|Chunk) [Aa]llocation|[\w ]{0,30}profiling "
)
# What shows that torch.compile is in use. A hash in such a name says nothing to a reader.
COMPILED_REGION: Final = patterns.lazy(
    r"Torch-Compiled Region|## Call CompiledFxGraph|CompiledFunction|TorchDynamo Cache Lookup"
)
OPTIMIZER_STEP: Final = "Optimizer.step#"
# PyTorch's optimizers that take `fused=True`, by their label; and the signs that one is fused.
FUSABLE_OPTIMIZER: Final = patterns.lazy(r"Optimizer\.step#(AdamW?|SGD|Adagrad)\.step")
FUSED_OPTIMIZER: Final = patterns.lazy(
    r"aten::_fused_(?:adam|sgd|adagrad)|Fused(?:Adam|Sgd|Adagrad)"
)
BATCHED_PRODUCT: Final = patterns.lazy(r"aten::b(?:addb)?mm_?$")
CONVOLUTION_OR_PRODUCT: Final = patterns.lazy(r"aten::\w*(?:conv(?!ert)|mm(?:_|_v2)?$)")
GARBAGE_COLLECTION: Final = patterns.lazy(r"Python GC$")


def is_loading(label: str) -> bool:
    return label.startswith(DATA_LOADING) or bool(OTHER_LOADING.match(label))


def is_loader_with_workers(label: str) -> bool:
    return label.startswith(DATA_LOADING) and LOADER_WITHOUT_WORKERS not in label


def is_tensor_op(name: str) -> bool:
    return name.startswith(TENSOR_OP)


def serving_tokens(label: str) -> int | None:
    """Return how many tokens a serving step processes, if its label says so."""
    if found := re.match(r"step\[(?:DECODE bs=|(?:EXTEND|PREFILL|MIXED).* toks=)(\d{1,9})", label):
        return int(found[1])
    both = re.search(r"context_\d+\((?:sq)?(\d{1,9}).*generation_\d+\((?:sq)?(\d{1,9})", label)
    if both:
        return int(both[1]) + int(both[2])
    decoding = re.search(r"new_0_cached_(\d{1,9})", label)
    return int(decoding[1]) if decoding else None


def serving_phase(label: str) -> str:
    """Prefill or decode, if the label says which. A mixed step counts as prefill."""
    if mode := re.match(r"step\[(\w+)", label):
        if re.search("DRAFT|VERIFY", mode[1]):  # speculative decoding
            return DECODE
        if re.search("EXTEND|PREFILL|MIXED", mode[1]):
            return PREFILL
        return DECODE if "DECODE" in mode[1] else ""
    counts = re.search(r"(?:context|new)_(\d+).*(?:generation|cached)_(\d+)", label)
    if not counts or not (int(counts[1]) or int(counts[2])):
        return ""
    return PREFILL if int(counts[1]) else DECODE
