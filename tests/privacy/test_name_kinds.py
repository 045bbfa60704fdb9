"""A pseudonym is taken for what its name was taken for, so an anonymised copy keeps its answers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import OUTSIDE, RECORDED, SNAPSHOT, launch, needs_outside, strict
from viewer.model.categories import Role
from viewer.model.memory import Frame
from viewer.model.producers import calls, kernels, labels
from viewer.model.producers.collectives import collective_kind, is_receive, is_send
from viewer.model.producers.kernel_names import kernel_class
from viewer.model.producers.name_kinds import (
    NAME_KINDS,
    event_form,
    file_form,
    function_form,
    row_form,
)
from viewer.model.producers.own_code import is_own_file
from viewer.model.producers.stack_names import use_of
from viewer.privacy.anonymize import Space, _letters, _pseudonyms

# The patterns that need no record in NAME_KINDS.
ONLY_FOR_PUBLIC_NAMES = {
    "NUMBERED_STEP",
    "GARBAGE_COLLECTION",
    "FUSABLE_OPTIMIZER",
    "BATCHED_PRODUCT",
    "FORWARD_ONLY_OP",
    "FILLING_OP",
    "OPTIMIZER_OP",
}
ONLY_FOR_ADVICE = {"NVIDIA_CALL", "CALL_OF_RUNTIME_WITH_GRAPHS", "PYTORCH_KERNEL"}
ONLY_FOR_ADVICE |= {"HEAVY_OP", "FSDP_LABEL", "BATCH_NORM_KERNEL", "BITSANDBYTES_OPTIMIZER"}
DIRECTIONS = {"COPY_TO_DEVICE", "COPY_TO_HOST"}  # HOST_DEVICE_COPY keeps these words
NOT_FOR_WHOLE_NAMES = {"GENERIC_WORD", "PLAIN_NAMESPACE"}
NEED_SHAPES = {"unaligned-matmul"}  # diagnoses that a copy may lack

EXAMPLES = {
    Role.KERNEL: """gemm fmha a_conv rms_norm gelu scan permute x ncclSendRecv nhwcToNchwKernel
        nchwToNhwcKernel volta_sgemm_nn volta_scudnn_128 xmma_gemm_tf32f32 triton_poi_fused_conv
        triton_red_fused_sum triton_tem_fused_mm FusedAdamKernel ArgMaxOps
        EmbeddingBag_updateOutput fp8_gemm ampere_fp16_sgemm softmax_backward conv_wgrad
        triton_spl_fused_cumsum triton_red_fused_convolution_native_group_norm bwd_kernel_dq
        triton_per_fused__to_copy_mean _fwd_grouped_kernel_stage1 nvjet_qrtst_64x8 nvjet_tss_64x8
        Custom_Cijk_Alik_Bljk_BBS Cijk_Alik_Bljk_S_MX_B kuserbuffers_pushsend""",
    Role.COPY: "Memset Pageable DtoD PtoP",
    Role.SYNC: "EVENT_WAIT NOTIFY_RECORD PROFILING_ENABLE PLACE_HOLDER",
    Role.LAUNCH: """hipLaunchKernel hipGraphLaunch hipGraphAddNode npuStreamBeginCapture
        npuStreamEndCapture npuCtxSynchronize synchronizeStream npuStreamWaitEvent npuMemcpy npuFree
        npuEventSynchronize npuMalloc npuMemUnmap npuSynchronize cuModuleLoad npuGraphLaunch
        npuHostAlloc npuFreeHost npuMemFree urEnqueueKernelLaunch hipExtModuleLaunchKernel""",
    Role.PYTHON: "run_backward $a.py:1",
    Role.ANNOTATION: """step[DECODE execute_context_1_generation_0 nccl:all_reduce gloo:send
        enumerate(DataLoader)#_SingleProcessDataLoaderIter Optimizer.step#Lion metrics:
        Optimizer.zero_grad#Lion FSDP::all_gather FullyShardedDataParallel._pre_forward my_batch
        Optimizer.step#FusedAdam.step CompiledFunction next_batch my_warmup
        enumerate(DataLoader)#_StatefulSingleProcessDataLoaderIter""",
    Role.OP: "aten::mine aten::empty_mine autograd::engine aten::my_conv aten::my_mm aten::mm_",
    Role.PROFILER: "Instrumentation",
}
NAMES = [
    *((name, role) for role, names in EXAMPLES.items() for name in names.split()),
    ("Memcpy DtoH (Device -> Pageable)", Role.COPY),
    ("Memcpy HtoD (Host -> Device)", Role.COPY),
    ("nn.Module: Net", Role.PYTHON),
    ("autograd::engine::evaluate_function: Mine", Role.OP),
]


def kinds_of(name, role):
    kinds = [place for place, kind in enumerate(NAME_KINDS) if kind.found_in(name, role)]
    if labels.SERVING_STEP.match(name):  # then nothing else is asked of it
        kinds = kinds[:1]
    return kinds, kernel_class(name) if role == Role.KERNEL else labels.serving_phase(name)


@pytest.mark.parametrize("module", [calls, kernels, labels])
def test_each_pattern_has_a_record(module):
    """Or an anonymised copy would silently get another answer than its original."""
    recorded = {getattr(kind.test.__self__, "pattern", None) for kind in NAME_KINDS}
    patterns = {name: it.pattern for name, it in vars(module).items() if hasattr(it, "pattern")}
    lacking = {name for name, pattern in patterns.items() if pattern not in recorded}
    assert len(lacking) < len(patterns)
    assert lacking <= ONLY_FOR_PUBLIC_NAMES | ONLY_FOR_ADVICE | DIRECTIONS | NOT_FOR_WHOLE_NAMES, (
        "add it to name_kinds.py"
    )


def test_each_record_has_an_example():
    tried = {place for name, role in NAMES for place in kinds_of(name, role)[0]}
    assert [kind for place, kind in enumerate(NAME_KINDS) if place not in tried] == []


@pytest.mark.parametrize(("name", "role"), NAMES)
def test_a_pseudonym_is_of_the_kinds_of_its_name(name, role):
    twins = {(Space.EVENT, f"{number}"): event_form(name, role) for number in range(2)}
    for pseudonym in (*_pseudonyms(twins).values(), event_form(name, role).format(_letters(9999))):
        assert kinds_of(pseudonym, role) == kinds_of(name, role)


@given(st.integers(0, 10**6), st.sampled_from(EXAMPLES[Role.KERNEL].split()))
def test_no_letters_change_a_kernels_class(number, name):
    pseudonym = event_form(name, Role.KERNEL).format(_letters(number))
    assert kernel_class(pseudonym) == kernel_class(name)


@pytest.mark.parametrize(("name", "role"), NAMES)
def test_a_form_repeats_nothing_of_the_users(name, role):
    for at in range(len(name) + 1):
        for secret in ("zq", "ZQ", "{zq}"):
            form = event_form(name[:at] + secret + name[at:], role)
            assert "zq" not in form.format("a").lower()


@pytest.mark.parametrize(
    ("name", "role", "said", "opposite"),
    [
        ("nhwcToNchwKernel", Role.KERNEL, "nhwcToNchw", "nchwToNhwc"),
        ("nchwToNhwcKernel", Role.KERNEL, "nchwToNhwc", "nhwcToNchw"),
        ("EVENT_RECORD_7", Role.SYNC, "RECORD", "WAIT"),
        ("Memset of mine", Role.COPY, "memset", "memcpy"),
        ("npuFree", Role.LAUNCH, "Free", "Malloc"),
        ("npuMemcpy", Role.LAUNCH, "Memcpy", "Synchronize"),
        ("npuStreamEndCapture", Role.LAUNCH, "End", "Begin"),
    ],
)
def test_a_pseudonym_never_says_the_opposite(name, role, said, opposite):
    assert said in event_form(name, role)
    assert opposite not in event_form(name, role)


@pytest.mark.parametrize(
    "word", ["send", "recv", "SendRecv", "all_reduce", "barrier", "mine", "pushsend", "pullrecv"]
)
@pytest.mark.parametrize(("start", "role"), [("gloo:", Role.ANNOTATION), ("nccl_", Role.KERNEL)])
def test_communication_keeps_its_kind_and_direction(word, start, role):
    pseudonym = event_form(start + word, role).format("a")
    for test in (collective_kind, is_send, is_receive):
        assert test(pseudonym) == test(start + word)


@pytest.mark.parametrize(
    ("file", "function"),
    [
        ("torch/optim/adam.py", "_init_group"),
        ("/srv/acme/optimizers/lion.py", "update"),
        ("torch/nn/modules/linear.py", "reset_parameters"),
        ("vllm/model_executor/models/llama.py", "load_weights"),
        ("/srv/acme/model.py", "attend"),
    ],
)
def test_a_frame_still_says_what_its_memory_is_for(file, function):
    hidden = Frame(file_form(file).format("a"), 1, function_form(function).format("a"))
    assert use_of("", [hidden]) == use_of("", [Frame(file, 1, function)])
    assert is_own_file(hidden.filename) == is_own_file(file)


def test_a_device_keeps_its_kind_unless_that_is_a_word_of_the_users():
    assert row_form("/device:TPU:3 mine").startswith("/device:TPU:3 ")
    assert row_form("/device:box417:3").startswith("/device:Device:3 ")


def test_the_direction_of_a_layout_kernel_is_saved(write, fix):
    path = write(launch(1, 0, 9, name="void nhwcToNchwKernel<float, Mine>(int*)"))
    names = {
        event["name"] for event in strict(fix(path, "--anonymize", twice=False))["traceEvents"]
    }
    assert "nhwcToNchw-copy-a" in names


def test_a_moved_clock_still_says_how_far(write, fix):
    path = write(launch(1, 100, 60))
    saved = strict(fix(path, "--anonymize", "--also", "out-of-order", twice=False))
    (kernel,) = (event for event in saved["traceEvents"] if event["cat"] == "kernel")
    assert kernel["args"]["tracemend"] == "moved 40.000 us"


def outside(pattern):
    found = (
        path for path in OUTSIDE.glob(pattern) if not path.name.startswith("no-cuda")
    )  # refused
    paths = sorted(found) or [OUTSIDE / pattern]
    return [pytest.param(path, marks=needs_outside, id=path.name) for path in paths]


@pytest.mark.parametrize(
    "path",
    [
        *(pytest.param(p, id=p.name) for p in (*sorted(RECORDED.glob("*.gz")), RECORDED / "ddp")),
        pytest.param(SNAPSHOT, id="snapshot"),
        *outside("recorded/cpu/*.gz"),
        *outside("recorded/cpu/gloo-*"),
        *outside("public/*.gz"),
        *outside("public/*/*.gz"),
        *outside("public/field/dlrm"),
    ],
)
@pytest.mark.parametrize("level", ["--anonymize", "--redact"])
def test_a_recording_keeps_its_verdict_steps_and_diagnoses(level, path, run, tmp_path):
    def answers(path):
        explained = run("explain", path, "--json").json
        tables = run("summary", path, "--table", "steps", "--json").files
        found = {
            "verdicts": [(file["verdict"], file["devices"]) for file in explained["files"]],
            # The estimate of the profiler's cost goes by whether shapes were recorded.
            "steady": [(f["steady"] or {}) | {"unprofiled_ns": 0} for f in explained["files"]],
            "diagnoses": [
                sorted({diagnosis["id"] for diagnosis in file["diagnoses"]} - NEED_SHAPES)
                for file in explained["files"]
            ],
            "steps": [
                [(step["number"], step["phase"], step["duration_ns"]) for step in table["rows"]]
                for table in tables
            ],
        }
        # The headline names a batch size, which a copy without shapes lacks.
        job = (explained["job"] or {}) | {"diagnoses": None, "headline": None}
        return {what: sorted(map(str, each)) for what, each in found.items()} | job

    assert run("fix", path, level, "-o", f"{tmp_path}/out/").status == 0
    copy = tmp_path / "out" if path.is_dir() else next((tmp_path / "out").iterdir())
    assert answers(copy) == answers(path)
