import pytest

from viewer.base import formatting
from viewer.model.kernel_names import short_name


@pytest.mark.parametrize(
    ("name", "short"),
    [
        (
            "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float>, "
            "std::array<char*, 1ul> >(int, at::native::FillFunctor<float>)",
            "FillFunctor · vectorized_elementwise_kernel",
        ),
        (
            "void at::native::(anonymous namespace)::softmax_warp<float>(float*)",
            "softmax_warp<float>",
        ),
        ("ncclDevKernel_AllReduce_Sum_f32(ncclArgs<4096ul>)", "ncclDevKernel_AllReduce_Sum_f32"),
        ("aten::addmm", "aten::addmm"),
        ("Memcpy HtoD (Pageable -> Device)", "Memcpy HtoD (Pageable -> Device)"),
        ("train.py(3): <module>", "train.py(3): <module>"),
        ("PjitFunction(<lambda>)", "PjitFunction(<lambda>)"),
    ],
)
def test_short_names(name, short):
    assert short_name(name) == short


def test_units():
    assert [formatting.duration(n) for n in (7, 1500, 999_999, 2_500_000_000)] == [
        "7 ns",
        "1.5 µs",
        "1,000 µs",
        "2.5 s",
    ]
    assert formatting.parse_duration("1.5ms") == 1_500_000
    assert formatting.microseconds(-5) == "-0.005"
