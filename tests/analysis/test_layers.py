"""Layers, folded modules, and what is said of a busy GPU."""

import itertools

import numpy as np
import pytest

from tests.support import TRAIN, launch, op, scope_of
from viewer.analysis.layers.finding import find_layers
from viewer.analysis.tables.call_flames import call_flame, tree_paths
from viewer.analysis.tables.folding import folded
from viewer.analysis.tables.paths import device_charges
from viewer.analysis.tables.registry import table_of
from viewer.verdicts.time.busy_gpu import LayerSample, busy_gpu

LAYER = ["layer_norm_kernel", "gemm", "flash_fwd", "gemm", "gelu_kernel"]
MICROSECONDS = {"layer_norm_kernel": 2, "gemm": 10, "flash_fwd": 6}


def steps_with(kernels, steps=3, as_graph=False, slow=()):
    """Steps that each launch these kernels. `slow` has the indexes of those that take long."""
    events, ids, length = [], itertools.count(1), 200 * len(kernels) + 100
    for step in range(steps):
        start, graph = step * length, next(ids)
        events.append(op(f"ProfilerStep#{step}", start, length, "user_annotation"))
        events += [
            op("cudaGraphLaunch", start + 1, 4, "cuda_runtime", correlation=graph)
        ] * as_graph
        for place, name in enumerate(kernels):
            at, time = start + 200 * place, 150 if place in slow else MICROSECONDS.get(name, 4)
            call, _, work, _ = launch(graph if as_graph else next(ids), at + 1, at + 9, time, name)
            events += [work] if as_graph else [call, work]
    return events


@pytest.fixture
def layers_in(write):
    def layers_in(kernels, **options):
        rows = table_of(scope_of(write(steps_with(kernels, **options))), "layers").records()
        return [(row["count"], row["kernels"]) for row in rows]

    return layers_in


@pytest.mark.parametrize("as_graph", [False, True])
def test_a_layer_has_its_kernels_in_order_at_their_medians(write, as_graph):
    events = steps_with(["embed", *LAYER * 6, "head"], as_graph=as_graph, slow=[7])
    scope = scope_of(write(events))
    (layer,) = table_of(scope, "layers").records()
    assert (layer["name"], layer["count"], layer["median_ns"]) == ("block", 6, 32_000)
    kernels = table_of(scope, "layer-kernels").records()
    assert [(row["position"], row["name"]) for row in kernels] == list(enumerate(LAYER, 1))
    assert [row["median_ns"] for row in kernels] == [2000, 10_000, 6000, 10_000, 4000]
    assert [len(alike) for alike in find_layers(scope)[0].at_position] == [18] * 5


@pytest.mark.parametrize(
    ("kernels", "found"),
    [
        (LAYER, []),  # it repeats only from step to step
        (["embed", *["add"] * 30, "head"], []),
        (["embed", *LAYER * 2, "head"], [(2, 5)]),
        (["embed", *LAYER * 4, "loss", *list("abcdefgh") * 4, "update"], [(4, 5), (4, 8)]),
        (["embed", *(LAYER + list("abcde") + LAYER + list("abcdX")) * 6, "head"], [(12, 10)]),
        (
            [*["embed", *LAYER * 12, "loss", *list("abcdefgh") * 20] * 3, "update"],
            [(60, 8), (36, 5)],
        ),
        ([*["embed", *LAYER * 2, *list("abcdefgh")] * 3, "update"], [(3, 19)]),
        ([*map(str, range(100)), "a", "b", "a", "b", "z"], []),  # too little
    ],
)
def test_what_counts_as_a_layer(layers_in, kernels, found):
    assert sorted(layers_in(kernels)) == sorted(found)


def distinct(count, prefix="u"):
    return [f"{prefix}{n}" for n in range(count)]


@pytest.mark.parametrize(("others", "found"), [(96, [(2, 2)]), (97, [])])
def test_a_block_must_cover_enough_kernels_to_be_seen(layers_in, others, found):
    assert layers_in([*distinct(others), *"abab"], steps=1, slow=range(others, others + 4)) == found


@pytest.mark.parametrize(
    ("others", "slow", "found"),
    [
        (36, 36, [(2, 2)]),  # a tenth of the kernels
        (37, 37, []),
        (59, 1, [(2, 2)]),  # 16 of 398 µs is just enough, and of 402 µs too little
        (60, 1, []),
    ],
)
def test_a_layer_needs_enough_kernels_or_enough_time(layers_in, others, slow, found):
    assert layers_in([*distinct(others), *"abab"], steps=1, slow=range(slow)) == found


@pytest.mark.parametrize(
    ("inner", "others", "found"),
    [
        (20, 100, (3, 200)),
        (20, 101, (60, 5)),  # too long for a layer, so it is a micro-batch
        (12, 180, (36, 5)),
        (12, 181, (3, 241)),  # too little of it repeats
    ],
)
def test_a_micro_batch_gives_way_to_its_layers(layers_in, inner, others, found):
    batch = ["embed", *LAYER * inner, *distinct(others - 1)]
    assert layers_in([*batch * 3, "update"], steps=1)[0] == found


@pytest.mark.parametrize(("others", "found"), [(6, (30, 5)), (7, (3, 57))])
def test_a_block_gives_way_to_a_part_that_is_nearly_all_of_it(layers_in, others, found):
    assert layers_in([*[*distinct(others), *LAYER * 10] * 3, "update"], steps=1) == [found]


@pytest.mark.parametrize(("inside", "name"), [(3, "Block"), (2, "block")])
def test_a_layer_is_named_after_the_module_with_most_of_its_kernels(write, inside, name):
    events = steps_with(list("abcd") * 3, steps=1)
    for n in range(3):
        events.append(op(f"nn.Module: Block_{n}", 800 * n, 200 * inside - 9, "python_function"))
    assert table_of(scope_of(write(events)), "layers").data["name"] == (name,)


@pytest.mark.parametrize(("wider", "is_found"), [(3, True), (4, False)])
def test_the_verdict_tries_only_the_widest_blocks(write, wider, is_found):
    kernels = [name for n in range(wider) for name in distinct(5 + n, f"k{n}_") * 3]
    slow = range(len(kernels), len(kernels) + 6)
    scope = scope_of(write(steps_with([*kernels, *"abc" * 2], steps=1, slow=slow)))
    assert bool(busy_gpu(LayerSample(scope.steady)).layer) is is_found
    assert len(find_layers(scope)[0].typical) == 3


def test_a_kernel_that_only_some_repeats_have_says_so(write):
    layers = [kernel for kind in "xxyxxy" for kernel in (*LAYER, *"abcd", kind)]
    rows = table_of(scope_of(write(steps_with(["embed", *layers, "head"]))), "layer-kernels")
    shares = {row["name"]: row["share_of_repeats"] for row in rows.records()}
    assert (shares["gemm"], shares["x"], "y" in shares) == (1, pytest.approx(2 / 3), False)


@pytest.mark.parametrize("seed", range(12))
def test_no_repeat_is_lost_at_the_ends_of_a_run(layers_in, seed):
    random = np.random.default_rng(seed)
    count, length, before, after = random.integers([3, 20, 1, 1], [12, 45, 9, 9]).tolist()
    layer = [f"k{n}" for n in random.integers(0, length, length)]
    assert layers_in([*"abcdefghi"[:before], *layer * count, *"jklmnopqr"[:after]]) == [
        (count, length)
    ]


def test_a_real_model_has_its_layers_by_name_in_both_passes():
    rows = table_of(scope_of(TRAIN), "layers").records()
    assert [(row["name"], row["count"]) for row in rows] == [
        ("TransformerEncoderLayer (backward)", 4),
        ("TransformerEncoderLayer", 4),
    ]


def test_folding_keeps_all_time_and_adds_up_the_siblings():
    scope = scope_of(TRAIN)
    each, groups = (
        {row["name"]: row["device_ns"] for row in table_of(scope, name).records()}
        for name in ("modules", "module-groups")
    )
    assert groups["Linear × 8"] == sum(each[f"Linear_{n}"] for n in range(8))
    assert groups["TransformerEncoder_0"] == each["TransformerEncoder_0"]
    paths, work = tree_paths(scope), device_charges(scope)
    root = call_flame(folded(paths), work)
    assert root.total == call_flame(paths, work).total
    assert "TransformerEncoderLayer × 4" in {node.name for _, node in root.descendants()}


def test_only_siblings_fold_and_a_list_says_whose_they_are(write):
    def module(name, at, length):
        return op(f"nn.Module: {name}", at, length, "python_function")

    events = [module("Head_0", 900, 50), module("Norm_4", 910, 5)]
    for n in range(2):
        events += [module(f"Layer_{n}", 100 * n, 90)]
        events += [module(f"Norm_{2 * n + k}", 100 * n + 10 * k + 5, 5) for k in range(2)]
    names = table_of(scope_of(write(events)), "module-groups").data["name"]
    assert set(names) == {"Layer × 2", "Norm × 4 in Layer", "Head_0", "Norm_4"}


H100 = {"name": "NVIDIA H100 80GB HBM3", "numSms": 132}
SHAPES = {"Input Dims": [[1000, 1000]] * 2, "Input type": ["c10::Half"] * 2}


def busy(write, inputs=SHAPES, card=H100, beside=1):
    product = [
        op("aten::mm", 0, 20, **inputs),
        *launch(1, 1, 30, 10),
        *launch(2, 9, 40, beside, "k"),
    ]
    exchange = launch(3, 25, 60, 900, "ncclDevKernel_AllReduce")
    return busy_gpu(
        LayerSample(scope_of(write([*product, *exchange], deviceProperties=[card])).steady)
    )


def test_a_costly_kernel_has_its_distance_from_the_cards_limit(write):
    found = busy(write)
    gemm, other = found.as_json()["kernels"]
    assert (gemm["name"], gemm["op"], gemm["bound"]) == ("gemm", "aten::mm", "compute")
    assert gemm["share_of_roof"] == pytest.approx(2e9 / 11e-6 / 989e12)
    assert other["share_of_roof"] is None  # the shapes are the whole op's
    assert found.lines[1][0] == " 91%  gemm in mm: 181.8 TFLOP/s, 18% of peak"


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"inputs": {}}, "record_shapes=True"),
        ({"card": {"name": "Unheard of"}}, "peak rates for them are unknown"),
        ({"beside": 10}, "from op shapes"),
    ],
)
def test_what_is_not_known_of_a_kernel_is_said(write, change, why):
    found = busy(write, **change)
    assert why in found.note
    assert [kernel.share_of_roof for kernel in found.kernels] == [None, None]


def test_without_kernels_there_is_nothing_to_say(write):
    assert busy_gpu(LayerSample(scope_of(write([op("aten::mm", 0, 9)])).steady)) is None


@pytest.mark.parametrize(("others", "is_typical"), [(2, True), (3, False)])
def test_only_a_layer_with_much_of_the_work_is_typical(write, others, is_typical):
    events = steps_with([*"xyz"[:others], *LAYER * 2], slow=range(others))
    assert bool(busy_gpu(LayerSample(scope_of(write(events)).steady)).layer) is is_typical
