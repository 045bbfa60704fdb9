"""The bytes that ops move, the cards' limits, and which limit an op is up against."""

import pytest

from tests.support import RECORDED, launch, op, scope_of
from viewer.analysis.tables.registry import table_of
from viewer.model.producers.cards import card_of
from viewer.model.producers.flops import OpInputs
from viewer.model.producers.public_names import is_public_card
from viewer.model.producers.traffic import bytes_of
from viewer.verdicts.explain import explain
from viewer.verdicts.time.busy_gpu import LayerSample, busy_gpu

HALF, FLOAT8, GIB = "c10::Half", "c10::Float8_e4m3fn", 1 << 30
H100 = {"name": "NVIDIA H100 80GB HBM3", "numSms": 132}
STRIDED = ["", "", "", "[2, 2]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "1"]
TRANSPOSED = [*STRIDED[:6], "True", "[1, 1]", "1"]


@pytest.mark.parametrize(
    ("name", "inputs", "size"),
    [
        ("mm", OpInputs([[4, 5], [5, 6]], [HALF] * 2, []), 2 * (20 + 30 + 24)),
        ("addmm", OpInputs([[6], [4, 5], [5, 6], []], ["float"] * 3, []), 4 * (6 + 20 + 30 + 24)),
        ("bmm", OpInputs([[3, 4, 5], [3, 5, 6]], [HALF] * 2, []), 2 * 3 * (20 + 30 + 24)),
        ("convolution", OpInputs([[1, 3, 8, 8], [5, 3, 3, 3], []], [HALF] * 2, STRIDED), 814),
        ("convolution", OpInputs([[1, 5, 4, 4], [5, 3, 3, 3], []], [HALF] * 2, TRANSPOSED), 814),
        ("_scaled_dot_product_flash_attention", OpInputs([[2, 4, 8]] * 3, [HALF] * 3, []), 512),
        ("_softmax", OpInputs([[10], [], []], [HALF], ["", "-1", "False"]), 40),
        ("_softmax", OpInputs([[10], [], []], [HALF], ["", "-1", "True"]), 60),
        ("native_layer_norm", OpInputs([[4, 8], [], [8], [8]], ["float"] * 4, []), 4 * (64 + 16)),
        ("copy_", OpInputs([[10], [10], []], [HALF, "float"], []), 60),
        ("add", OpInputs([[4, 1], [5], []], [HALF, "float"], []), 8 + 20 + 80),
        ("add", OpInputs([[5], [5], [], [5]], ["float"] * 4, []), 60),  # with out=
        ("add_", OpInputs([[5], [5]], [HALF, "float"], []), 10 + 20 + 10),
        ("mul", OpInputs([[5], []], [HALF, "double"], []), 20),
        ("mul", OpInputs([[4, 5], [4, 5]], ["float"] * 2, [], [[0, 0], [5, 1]]), 4 * 41),
        ("gt", OpInputs([[5], []], ["float", "Scalar"], []), 25),
        ("mm", OpInputs([[4, 5], [5, 6]], [], []), None),  # no types, as from Nsight
        ("add", OpInputs(["[4, ...]", [5]], ["float"] * 2, []), None),
        ("addmm_", OpInputs([[4, 6], [4, 5], [5, 6]], [HALF] * 3, []), 2 * (24 + 20 + 30 + 24)),
        ("_scaled_mm_v2", OpInputs([[4, 5], [5, 6], [[1]]], [FLOAT8] * 2, []), 20 + 30 + 48),
        ("_grouped_mm", OpInputs([[4, 5], [3, 5, 6]], [HALF] * 2, []), None),
        ("index_select", OpInputs([[4, 5]], ["float"], []), None),
    ],
)
def test_bytes(name, inputs, size):
    assert bytes_of(f"aten::{name}", inputs) == size


@pytest.mark.parametrize(
    ("name", "multiprocessors", "gib", "title"),
    [
        ("Tesla T4", 40, 15, "T4"),
        ("NVIDIA A10", 72, 22, "A10"),
        ("NVIDIA A10G", 80, 22, "A10G"),
        ("NVIDIA H20", 60, 47, None),
        ("NVIDIA A100-PG509-200", 108, 39, "A100 40 GB"),
        ("NVIDIA A100-SXM4-80GB", 108, 79, "A100 80 GB"),
        ("NVIDIA GeForce RTX 4090", 128, 24, "RTX 4090"),
        ("NVIDIA GeForce RTX 3090 Ti", 84, 24, None),
        ("AMD Radeon Graphics", 104, 64, "MI250 die or MI210"),
        ("AMD Radeon Graphics", 6, 8, None),
        ("AMD Instinct MI300X VF", 304, 191, "MI300X"),
        ("", 304, 191, "MI300X"),
        ("", 304, 255, "MI325X"),
        ("", 132, 80, None),
    ],
)
def test_cards(write, name, multiprocessors, gib, title):
    properties = {"name": name, "numSms": multiprocessors, "totalGlobalMem": gib * GIB}
    sheet = card_of(scope_of(write([op("a", 0, 1)], deviceProperties=[properties])).trace).sheet
    assert (sheet and sheet.title) == title


@pytest.fixture
def row_of(write):
    def row_of(name, shapes, type_name, kernel="k", length=100, cards=(H100,), **more):
        inputs = {"Input Dims": shapes, "Input type": [type_name] * len(shapes)}
        events = [op(f"aten::{name}", 0, 9, **inputs), *launch(1, 1, 20, length, kernel, **more)]
        (row,) = table_of(scope_of(write(events, deviceProperties=cards)), "shapes").records()
        return row

    return row_of


def test_the_bound_follows_the_ridge(row_of):
    # An H100 does 295 FLOPs in the time of a byte, and n×n×n in 16 bits has n/3 for each.
    large, small = (row_of("mm", [[n, n]] * 2, HALF) for n in (900, 870))
    assert (large["bound"], small["bound"]) == ("compute", "memory")
    assert large["share_of_roof"] == pytest.approx(2 * 900**3 / 100e-6 / 989e12)
    assert small["share_of_roof"] == pytest.approx(6 * 870**2 / 100e-6 / 3350e9)
    assert row_of("relu", [[1000]], HALF)["bound"] == "memory"


@pytest.mark.parametrize(
    ("kernel", "length", "peak"),
    [
        ("sm80_xmma_gemm_f32f32_f32f32_f32", 100, 67e12),
        ("sm90_xmma_gemm_f32f32_tf32f32_f32", 100, 494e12),
        ("cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4", 100, 494e12),
        ("unheard_of", 25, 67e12),
        ("unheard_of", 20, 494e12),  # too fast for plain float32
    ],
)
def test_float32_has_the_peak_of_the_arithmetic_used(row_of, kernel, length, peak):
    row = row_of("mm", [[1000, 1000]] * 2, "float", kernel, length)
    assert row["peak_flops_per_second"] == peak


def test_without_a_roof_there_are_only_the_rates_achieved(row_of):
    square, t4 = [[1000, 1000]] * 2, {"name": "Tesla T4", "numSms": 40}
    for row in (
        row_of("mm", square, HALF, cards=[{"name": "Unheard of"}]),
        row_of("mm", square, HALF, cards=[H100, t4]),
        row_of("mm", square, "double"),
        row_of("mm", square, "c10::BFloat16", cards=[t4]),
        row_of("copy_", square, HALF, "Memcpy HtoD (Pinned -> Device)", cat="gpu_memcpy"),
    ):
        assert row["bytes_per_second"] > 0
        assert (row["bound"], row["share_of_roof"]) == (None, None)


def test_no_product_of_a_real_run_is_above_the_roof():
    rows = table_of(scope_of(RECORDED / "train.pt.trace.json.gz"), "shapes").records()
    shares = [row["share_of_roof"] for row in rows if row["flops"]]
    assert 0.5 < max(shares) < 1


def test_copies_from_two_types_are_one_row_with_the_bytes_of_both(write):
    events = []
    for n, source in enumerate([HALF, "float"], 1):
        inputs = {"Input Dims": [[10], [10]], "Input type": [HALF, source]}
        events += [op("aten::copy_", 20 * n, 9, **inputs), *launch(n, 20 * n + 1, 100 * n)]
    (row,) = table_of(scope_of(write(events)), "shapes").records()
    assert (row["count"], row["bytes"]) == (2, 40 + 60)


@pytest.fixture
def card(write):
    return lambda **it: card_of(scope_of(write([op("a", 0, 1)], deviceProperties=[it])).trace)


@pytest.mark.parametrize(
    ("name", "multiprocessors", "teraflops", "gigabytes"),
    [
        ("NVIDIA GB200", 152, 2500, 8000),
        ("NVIDIA GB300", 152, 2500, 8000),
        ("NVIDIA B300 SXM6 AC", 148, 2250, 8000),
        ("NVIDIA H100", 132, 989, None),
        ("NVIDIA H100 NVL", 132, 835, 3900),
        ("NVIDIA H200 NVL", 132, 835, 4800),
        ("NVIDIA GH200 480GB", 132, 989, None),
        ("NVIDIA H800", 132, 989, 3350),
        ("NVIDIA H20", 78, 148, 4022),
        ("NVIDIA H20-3e", 78, 148, 4800),
        ("NVIDIA A800-SXM4-80GB", 108, 312, 2039),
        ("NVIDIA A10G", 80, None, 600),
        ("NVIDIA RTX A6000", 84, 155, 768),
        ("NVIDIA GeForce RTX 5090", 170, 209.5, 1792),
        ("AMD Instinct MI300A", 228, 981, 5300),
        ("AMD Instinct MI325 OAM", 304, 1307, 6000),
        ("AMD Instinct MI350X", 256, 2310, 8000),
        ("AMD Instinct MI355X", 256, 2500, 8000),
    ],
)
def test_a_current_card_has_its_limits(card, name, multiprocessors, teraflops, gigabytes):
    found = card(name=name, numSms=multiprocessors)
    assert found.peak("c10::BFloat16") == (teraflops and teraflops * 1e12)
    assert found.bandwidth == (gigabytes and gigabytes * 1e9)
    assert is_public_card(name)  # or an anonymised copy would lose it


def test_an_unknown_rate_is_not_taken_from_another_type(card):
    assert card(name="NVIDIA GeForce RTX 5090", numSms=170).peak("float", is_tf32=True) is None
    assert card(name="Tesla T4", numSms=40).peak("float", is_tf32=True) == 8.1e12
    assert card(name="NVIDIA B200", numSms=148).peak("c10::Float4_e2m1fn_x2") == 9000e12
    assert card(**H100).peak("c10::Float4_e2m1fn_x2") is None


def test_the_python_exporter_has_the_multiprocessors_under_another_key(card):
    assert card(name=H100["name"], maxThreadsPerMultiprocessor=132).sheet.title == "H100 SXM"
    assert card(name=H100["name"], maxThreadsPerMultiprocessor=132, numSms=16).sheet is None


@pytest.mark.parametrize(
    ("name", "shapes", "length", "share", "reason"),
    [
        ("relu", [[8_375_000]], 11, 10 / 11, None),
        ("relu", [[8_375_000]], 8, 1.25, "cache"),
        ("mm", [[5000, 9890], [9890, 1000]], 101, 100 / 101, None),
        ("mm", [[5000, 9890], [9890, 1000]], 81, 100 / 81, "clock or algorithm"),
        ("mm", [[5000, 9890], [9890, 1000]], 79, None, None),  # no clock is that fast
    ],
)
def test_a_rate_over_the_limit_has_its_reason(write, name, shapes, length, share, reason):
    inputs = {"Input Dims": shapes, "Input type": [HALF] * len(shapes)}
    events = [op(f"aten::{name}", 0, 9, **inputs), *launch(1, 1, 20, length)]
    scope = scope_of(write(events, deviceProperties=[H100]))
    (row,), (kernel,) = (
        table_of(scope, "shapes").records(),
        busy_gpu(LayerSample(scope.steady)).kernels,
    )
    assert (row["share_of_roof"], row["over_limit"]) == (pytest.approx(share), reason)
    assert (kernel.share_of_roof, kernel.over_limit) == (pytest.approx(share), reason)
    assert kernel.text.endswith(f"(due to {reason})") == bool(reason)


def test_an_example_shape_is_the_costliest_and_not_that_of_the_longest_call(write):
    events = []
    for n, (size, length) in enumerate([(16, 60), (8, 40), (8, 50), (8, 40)]):
        inputs = {"Input Dims": [[size, size]] * 2, "Input type": ["float"] * 2}
        events += [
            op("aten::mm", 10 * n, 9, **inputs),
            *launch(n + 1, 10 * n + 1, 60 * n + 9, length),
        ]
    scope = scope_of(write(events))
    (found,) = (each for each in explain(scope).diagnoses if each.id == "float32-matmul")
    (culprit,) = found.culprits
    assert (culprit.name, scope.trace.ts[culprit.event] - scope.trace.ts[0]) == (
        "aten::mm, as in [8, 8] [8, 8]",
        20_000,
    )
