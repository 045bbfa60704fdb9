"""Short names for C++ kernels."""

import functools
import re

_NOISE = re.compile(r"^void |\(anonymous namespace\)::|\b\w+::(?=[\w(])")
_WRAPPER = re.compile(
    r"\w*(?:elementwise_kernel\w*|gpu_kernel_impl\w*|multi_tensor_apply_kernel|Metadata|"
    r"OffsetCalculator|func_wrapper_t)|reduce_kernel|ReduceOp|Kernel2?|device_kernel|enable_if|"
    r"(?:A|B|)UnaryFunctor|BinaryFunctor|\w+Op(?:Scalar|List|ScalarList|ListAlpha|)Functor|"
    r"TensorIterator\w*|lambda|operator|array|const|unsigned|signed|char|short|int|long|float|"
    r"double|bool|void|true|false|Half|BFloat16|Tensor|[A-Za-z]"
)
_IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*")


@functools.lru_cache(maxsize=1 << 14)
def short_name(name: str) -> str:
    """A C++ kernel name cut to the part that tells it from others. Other names stay."""
    name = name[:2000]
    if not (
        name.startswith("void ") or re.match(r"(?!aten::)[\w:]+(?:<.*|\(.*(?:[*&]|\w<).*)\)$", name)
    ):
        return name
    bare = _NOISE.sub("", name)
    function = re.match(r"[^<(]*", bare)[0].strip()  # type: ignore[index]
    if not _WRAPPER.fullmatch(function):
        arguments = re.match(r"<[^()]{1,80}>(?=\(|$)", bare[len(function) :])
        return (function + arguments[0] if arguments else function) or name
    # A generic kernel: what it computes is among its template arguments.
    telling = (word for word in _IDENTIFIER.findall(bare) if not _WRAPPER.fullmatch(word))
    inner = next(telling, None)
    return f"{inner} · {function}" if inner else function
