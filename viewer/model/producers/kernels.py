"""Patterns that classify kernels by name."""

import re
from typing import Final

from viewer.base import patterns

# Inductor names a kernel after the ops around it, collectives included.
FUSED: Final = patterns.lazy(r"triton_(poi|red|per|spl|tem|for|unk)_")
# So its kind decides the class: a bias brings `convolution` into a name, and a cast `_to_copy`.
FUSED_ELEMENTWISE: Final = ("poi", "for")
FUSED_REDUCTIONS: Final = ("red", "per", "spl")
LAYOUT_KERNEL: Final = patterns.lazy(r"nchwToNhwc|nhwcToNchw")
FLOAT32_KERNEL: Final = patterns.lazy(
    r"(?<![a-z])(?:sgemm|scudnn)|tf32|(?:gemm|fprop|grad)\w*?_f32f32_|Cijk\w{10}_S"
    r"|_engine(?:_NHWC)?<float\b|s16[18]\d+(?:gemm|fprop|[dw]grad)_(?:optimized_)?\d"
)
HALF_KERNEL: Final = patterns.lazy(
    r"bf16|(?<![a-z])fp?16|bfloat16|half|hgemm|h884|h168|nvjet_(?:sm\d+_)?[ht]s[hst]|Cijk\w{10}_[BH]",
    re.I,
)
NARROW_KERNEL: Final = patterns.lazy(
    r"fp[48]|e[45]m[23]|e2m1|int[48]|i8i|marlin|_F8|nvjet_(?:sm\d{2,3}_)?[qr]{2}", re.I
)
BACKWARD_KERNEL: Final = patterns.lazy(r"[Bb]ackward|wgrad|_bwd|^bwd_|bprop")
PYTORCH_KERNEL: Final = patterns.lazy(r"at::native|at6native")
BATCH_NORM_KERNEL: Final = patterns.lazy(r"bn_[fb]w|batch_?norm", re.I)
BITSANDBYTES_OPTIMIZER: Final = patterns.lazy(r"kOptimizer")
SOFTMAX_KERNEL: Final = patterns.lazy(r"soft_?max", re.I)
# Tried in this order, on a name in lower case, which is three times as fast as ignoring case.
KERNEL_CLASSES: Final = {
    label: patterns.lazy(pattern)
    for label, pattern in {
        "attention": r"attention|attn|fmha|sdpa"
        r"|flash_(?:fwd|bwd)|flashinfer.*(?:decode|prefill)|\bmla"
        r"|^bwd_kernel_d[kq]|^_fwd_(?:grouped_)?kernel(?:_stage\d)?\b",
        "convolution": r"conv(?!ert)|fprop|[dw]grad|winograd|scudnn|implicit_?gemm|im2col|col2im",
        "matrix product": r"gemm|gemv|matmul|nvjet|^(?:custom_)?cijk_|xmma"
        r"|splitk|\bb?mm_|^fc\b|triton_tem_|marlin|fused_moe_kernel",
        "normalisation": r"(?:layer|batch|group|instance|rms)_?norm|\bbn_[fb]w"
        r"|rowwisemoments|gammabeta|norm_kernel",
        "copy": r"copy|memcpy|memset|nchwtonhwc|nhwctonchw|transpose|permute|dma_request",
        "reduction": r"reduc|softmax|scan|cumsum|argmax|topk|pool",
        "elementwise": r"elementwise|multi_tensor_apply"
        r"|dropout|act_and_mul|gelu|silu|relu",
    }.items()
}
# Words of a C++ name that say nothing of what the kernel computes.
GENERIC_WORD: Final = patterns.lazy(
    r"\w*(?:elementwise_kernel\w*|gpu_kernel_impl\w*|multi_tensor_apply_kernel|Metadata|"
    r"OffsetCalculator|func_wrapper_t)|reduce_kernel|ReduceOp|[Kk]ernel2?|device_kernel|kentry|"
    r"gpu_index_kernel|(?:A|B|)UnaryFunctor|BinaryFunctor|"
    r"\w+Op(?:Scalar|List|ScalarList|ListAlpha|)Functor|"
    r"TensorIterator\w*|lambda|operator|array|const|unsigned|signed|char|short|int|long|float|"
    r"double|bool|void|true|false|Half|BFloat16|Tensor|[A-Za-z]"
)
PLAIN_NAMESPACE: Final = patterns.lazy(
    r"at|c10|std|native|cuda|cub|thrust|ck|ck_tile|cutlass\w*|kernel|device|\w*(?:detail|internal)s?"
)
