"""Counts the FLOPs of matrix products, convolutions and attention.

Only the ops listed here are counted, and never their wrappers, so nothing counts twice.
A bias is left out. docs/tables.md has the formulas.
"""

import json
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

from viewer.model.producers.keys import PACKED_FLOAT4_TYPE, SIXTEEN_BIT_TYPES, plain_type

Shape = list[int]
_ALIGNMENT = 8  # elements of 16 bits, which tensor cores load at once


class OpInputs(NamedTuple):
    """An op's inputs from `record_shapes`: their shapes, types, scalar values and strides."""

    shapes: list[Any]
    types: list[Any]
    values: list[Any]
    strides: Sequence[Any] = ()

    @classmethod
    def of(cls, *written: object) -> "OpInputs":
        shapes, types, *rest = [part if isinstance(part, list) else [] for part in written]
        return cls(shapes, list(map(plain_type, types)), *rest)

    @property
    def tensors(self) -> str:
        return " ".join(str(shape) for shape in self.shapes if shape)

    def shape(self, index: int) -> Shape:
        shape = self.shapes[index]
        if not isinstance(shape, list) or any(type(size) is not int for size in shape):
            raise ValueError("not a shape")
        return shape

    def value(self, index: int) -> Any:
        """Parse a scalar input, which is written as text such as "[2, 2]" or "False"."""
        return json.loads(str(self.values[index]).lower())


def _product(inputs: OpInputs, first: int) -> int:
    left, right = inputs.shape(first), inputs.shape(first + 1)
    packed = 2 if PACKED_FLOAT4_TYPE in inputs.types[first : first + 1] else 1
    # A grouped product can have a batch on one side alone. The offsets then split the other side.
    rows = left[-2:] if len(left) > len(right) > 1 else left
    return 2 * packed * prod(rows) * (right[-1] if len(right) > 1 else 1)


def convolution_output(inputs: OpInputs, first: int) -> int:
    """The number of elements in a convolution's result."""
    data, weight = inputs.shape(first), inputs.shape(first + 1)
    *settings, is_transposed = map(inputs.value, range(first + 3, first + 7))
    output = data[0] * (weight[1] * int(inputs.value(first + 8)) if is_transposed else weight[0])
    for axis, (size, kernel) in enumerate(zip(data[2:], weight[2:], strict=True)):
        stride, padding, dilation = (int(setting[axis % len(setting)]) for setting in settings)
        reach = dilation * (kernel - 1) + 1
        if is_transposed:
            extra = inputs.value(first + 7)
            output *= (size - 1) * stride - 2 * padding + reach + int(extra[axis % len(extra)])
        else:
            output *= (size + 2 * padding - reach) // stride + 1
    return output


def _convolution(inputs: OpInputs, first: int) -> int:
    is_transposed = inputs.value(first + 6)
    positions = prod(inputs.shape(first)) if is_transposed else convolution_output(inputs, first)
    return 2 * positions * prod(inputs.shape(first + 1)[1:])


def _convolution_backward(inputs: OpInputs, first: int) -> int:
    wants_data, wants_weight, _ = inputs.value(10)
    return _convolution(inputs, first) * (bool(wants_data) + bool(wants_weight))


def _attention(causal_flag: int, inputs: OpInputs, first: int) -> int:
    (*heads, length, width), key, value = map(inputs.shape, range(first, first + 3))
    is_backward = first > 0  # which computes the scores again
    per_score = 3 * width + 2 * value[-1] if is_backward else width + value[-1]
    flops = 2 * prod(heads) * length * key[-2] * per_score
    if not inputs.value(causal_flag):
        return flops
    if length != key[-2]:
        raise ValueError("backends differ in where they put the diagonal")
    return flops // 2


class _Formula(NamedTuple):
    flops: Callable[[OpInputs, int], int]
    first: int  # the index of its first operand


# Their FLOPs are an upper bound, as the offsets may leave rows unused.
_GROUPED = ("_grouped_mm", "_scaled_grouped_mm", "_scaled_grouped_mm_v2")
_WITHOUT_BIAS = ("mm", "bmm", "mv", "_scaled_mm", "_scaled_mm_v2", "_int_mm", *_GROUPED)
_BIAS_FIRST = ("addmm", "addmm_", "baddbmm", "baddbmm_", "addmv", "addmv_", "_addmm_activation")
_PRODUCTS = {
    **dict.fromkeys(_WITHOUT_BIAS, _Formula(_product, 0)),
    **dict.fromkeys(_BIAS_FIRST, _Formula(_product, 1)),
}
_CONVOLUTIONS = {
    "convolution": _Formula(_convolution, 0),
    "convolution_backward": _Formula(_convolution_backward, 1),
}
# Where each backend has `is_causal`, forward and backward.
_CAUSAL_FLAGS = {
    "flash_attention": (4, 11),
    "flash_attention_for_cpu": (4, 7),
    "efficient_attention": (6, 11),
    "cudnn_attention": (6, 14),
}
_ATTENTION = {
    f"_scaled_dot_product_{backend}{ending}": _Formula(partial(_attention, flags[first]), first)
    for backend, flags in _CAUSAL_FLAGS.items()
    for first, ending in enumerate(["", "_backward"])
}
_FORMULAS = {
    f"aten::{name}": formula for name, formula in (_PRODUCTS | _CONVOLUTIONS | _ATTENTION).items()
}

COUNTED_OPS = frozenset(_FORMULAS)
MATRIX_PRODUCTS = frozenset(f"aten::{name}" for name in _PRODUCTS)
GROUPED_PRODUCTS = frozenset(f"aten::{name}" for name in _GROUPED)
CONVOLUTIONS = frozenset(f"aten::{name}" for name in _CONVOLUTIONS)
ATTENTION_OPS = frozenset(f"aten::{name}" for name in _ATTENTION)


def flops_of(op: str, inputs: OpInputs) -> int | None:
    """One call's FLOPs; None where the op is of another kind, or its inputs do not say enough."""
    try:
        formula = _FORMULAS[op]
        return formula.flops(inputs, formula.first)
    except (LookupError, ValueError, TypeError, ArithmeticError):
        return None


def first_operand(op: str) -> int:
    """Return the index of an op's first operand. A bias or a gradient may precede it."""
    return _FORMULAS[op].first if op in _FORMULAS else 0


def operand_type(op: str, inputs: OpInputs) -> str:
    """Return the type of an op's first tensor operand."""
    first = first_operand(op)
    return next((str(name) for name in inputs.types[first:] if name and name != "Scalar"), "")


def is_unaligned(op: str, inputs: OpInputs) -> bool:
    """Whether a 16-bit matrix product has sizes that keep it from the fastest kernels."""
    if op not in MATRIX_PRODUCTS or operand_type(op, inputs) not in SIXTEEN_BIT_TYPES:
        return False
    first = first_operand(op)
    try:
        _, columns = inputs.shape(first + 1)[-2:]  # of the result too, which is stored by rows
        sizes = [columns, *_stored_sizes(inputs, first), *_stored_sizes(inputs, first + 1)]
        return any(size > 1 and size % _ALIGNMENT for size in sizes)
    except (LookupError, ValueError, TypeError):
        return False


def _stored_sizes(inputs: OpInputs, index: int) -> list[int]:
    """Return what must be aligned in a matrix: its contiguous size and its leading dimension.

    Without strides neither is known, as the matrix may be transposed.
    """
    if index >= len(inputs.strides):
        return []
    axes = zip(inputs.shape(index)[-2:], inputs.strides[index][-2:], strict=False)
    return [size if stride == 1 else stride for size, stride in axes if size > 1]
