"""`tracemend record`. The tests that take `torch_python` run real PyTorch."""

import gzip
import json
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support import RECORDED

PROGRAMS = Path(__file__).with_name("torch_programs.py")
RECORDING = RECORDED / "recording.pt.trace.json.gz"  # of the program `train`
TORCHRUN = "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
RECORD = sys.executable, "-m", "viewer", "record"
PATHS = {"blocks.0", "blocks.0.0", "blocks.0.1", "blocks.1", "blocks.1.0", "blocks.1.1", "head"}
FIVE_STEPS = [13, 14, 15, 16, 17]


def called(*command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=240, **options
    )


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def record(out):
    def record(*arguments, **options):
        done = called(*RECORD, "-o", out, *arguments, **options)
        assert "Traceback" not in done.stderr or "one_rank_dies" in arguments
        return done

    return record


def traces_in(folder):
    return [json.loads(gzip.decompress(path.read_bytes())) for path in sorted(folder.iterdir())]


def names_in(trace):
    return Counter(event["name"] for event in trace["traceEvents"])


def steps_of(trace):
    labels = (name for name in names_in(trace) if name.startswith("ProfilerStep#"))
    return sorted(int(label.partition("#")[2]) for label in labels)


# With no PyTorch


@pytest.mark.parametrize(("status", "expected"), [(0, 2), (7, 7)])
def test_a_program_without_torch_runs_as_it_is(record, out, status, expected):
    code = f"import sys; print(input(), sys.argv[1:]); sys.exit({status})"
    done = record("--", sys.executable, "-c", code, "--stop", "--", "$HOME", input="hello")
    assert (done.returncode, done.stdout) == (expected, "hello ['--stop', '--', '$HOME']\n")
    assert done.stderr == "tracemend: No step was seen: the program never imported torch.\n"
    assert not out.exists()


def test_a_python_that_ignores_the_path_is_named_as_the_cause(record):
    assert "python -I" in record("--", sys.executable, "-I", "-c", "").stderr


def test_the_environment_gains_only_the_path_and_other_customising_runs(record, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("WHO = 'theirs'")
    code = "import os, sitecustomize as s; del os.environ['PYTHONPATH']; print(s.WHO, os.environ)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    environment.pop("OPENBLAS_NUM_THREADS", None)
    plain = called(sys.executable, "-c", code, env=environment).stdout
    assert plain.startswith("theirs")
    assert record("--", sys.executable, "-c", code, env=environment).stdout == plain


def test_an_installer_keeps_its_libraries_to_itself(run, out, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "_MEIPASS", "/bundle", raising=False)
    monkeypatch.setenv("LD_LIBRARY_PATH", "/bundle:/cuda")
    monkeypatch.setenv("QT_PLUGIN_PATH", "/bundle/plugins")
    script = 'echo "$LD_LIBRARY_PATH ${QT_PLUGIN_PATH-unset}" >"$0"'
    run("record", "-o", out, "--", "sh", "-c", script, tmp_path / "seen")
    assert (tmp_path / "seen").read_text() == "/cuda unset\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_reaches_the_program(out, number):
    code = (
        f"import signal, time; signal.signal({number}, signal.SIG_DFL); time.sleep(0.2); "
        "print(flush=True); time.sleep(200)"
    )
    command = [*RECORD, "-o", out, "--", sys.executable, "-c", code]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(60) == 128 + number
    assert not out.exists()


def test_ctrl_c_reaches_the_program_once(out):
    code = (
        "import signal, sys, time; seen = []; signal.signal(2, lambda *_: seen.append(1)); "
        "time.sleep(0.2); print('ready', flush=True)\n"
        "while not seen: time.sleep(0.01)\n"
        "time.sleep(0.5); sys.exit(40 + len(seen))"
    )
    keyboard, terminal = os.openpty()
    command = [*RECORD, "-o", out, "--", sys.executable, "-c", code]
    with subprocess.Popen(command, preexec_fn=lambda: os.login_tty(terminal)) as process:
        assert os.read(keyboard, 5) == b"ready"
        os.write(keyboard, b"\x03")
        assert process.wait(60) == 41
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--"], "Give the command"),
        (["--", "no-such-program"], "Cannot run no-such-program: no such file"),
        (["--steps", "0", "--", "true"], "a whole number of at least 1"),
        (["-o", __file__, "--", "true"], "Cannot save in"),
        (["-o", f"a{os.pathsep}b", "--", "true"], "PYTHONPATH cannot hold"),
    ],
)
def test_a_wrong_call_is_refused(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = run("record", *arguments)
    assert (result.status, message in result.err) == (2, True)
    assert list(tmp_path.iterdir()) == []


# A stored recording


def test_a_recording_of_version_1_gives_its_modules_paths(run):
    header = json.loads(gzip.decompress(RECORDING.read_bytes()))["tracemend_recording"]
    assert (header["version"], len(header["unprofiled_step_ns"])) == (1, 8)
    assert header["modules"]["Linear_0"] == "blocks.1.0"
    rows = run("summary", RECORDING, "--table", "modules", "--json").files[0]["rows"]
    paths = {row["name"]: row["path"] for row in rows}
    assert set(paths.values()) == PATHS | {""}
    assert (paths["blocks.1.0 (Linear)"], paths["Net_0"]) == ("blocks.1.0", "")


def test_numbered_paths_are_folded(run):
    rows = run("summary", RECORDING, "--table", "module-groups", "--json").files[0]["rows"]
    assert {row["name"] for row in rows} == {
        *("Net_0", "head (Linear)", "blocks.* (Sequential) × 2"),
        *("blocks.*.* (Linear) × 2", "blocks.*.* (ReLU) × 2"),
    }


def test_anonymizing_hides_the_paths(fix):
    assert b"blocks.1" in fix(RECORDING).read_bytes()
    hidden = fix(RECORDING, "--anonymize", twice=False).read_bytes()
    assert b"nn.Module: " in hidden
    assert [word for word in (b"blocks", b'"head', b": head", b"Net") if word in hidden] == []


# With PyTorch


def test_training_is_recorded_and_explained(record, out, torch_python):
    out.mkdir()
    (out / "earlier.json").write_text("kept")
    done = record("--", "sh", "-c", '"$0" "$1" train; exit 3', torch_python, PROGRAMS)
    assert (done.returncode, done.stdout) == (3, called(torch_python, PROGRAMS, "train").stdout)
    assert (out / "earlier.json").read_text() == "kept"
    (out / "earlier.json").unlink()
    (path,), (trace,) = out.iterdir(), traces_in(out)
    assert steps_of(trace) == FIVE_STEPS
    assert (trace["with_stack"], trace["record_shapes"]) == (1, 1)
    ends = {e["name"]: e["ts"] + e["dur"] for e in trace["traceEvents"] if e["ph"] == "X"}
    assert ends["Optimizer.step#SGD.step"] <= ends["ProfilerStep#17"] + 0.01
    header = trace["tracemend_recording"]
    assert header.keys() == {"version", "unprofiled_step_ns", "modules"}
    assert len(header["unprofiled_step_ns"]) == 8
    assert (set(header["modules"].values()), header["modules"]["Linear_0"]) == (PATHS, "blocks.1.0")
    for said in ("Warming up", "SGD.step()", "Timing 8 steps", "Recording 5 steps", "Training"):
        assert said in done.stderr
    assert done.stderr.endswith(f"To open the window: tracemend {path}\n")


def test_a_step_holds_all_its_batches_and_optimizers(record, out, torch_python):
    done = record("--steps", 3, "--after", 6, "--stop", "--", torch_python, PROGRAMS, "two_models")
    assert (done.returncode, done.stdout) == (0, "")
    (trace,) = traces_in(out)
    names = names_in(trace)
    assert steps_of(trace) == [7, 8, 9]
    assert (names["aten::square"], names["Optimizer.step#SGD.step"]) == (9, 6)
    paths = trace["tracemend_recording"]["modules"].values()
    assert len(set(paths)) == len(paths) == 2 * len(PATHS)


@pytest.mark.parametrize("program", ["infer", "compiled_module", "compiled_function", "traced"])
def test_inference_steps_with_its_model_and_compiles_the_same(record, out, torch_python, program):
    done = record("--", torch_python, PROGRAMS, program)
    assert (done.returncode, done.stdout) == (0, called(torch_python, PROGRAMS, program).stdout)
    assert "global hooks" not in done.stderr
    (trace,) = traces_in(out)
    assert steps_of(trace) == FIVE_STEPS
    assert (names_in(trace)["aten::tanh"], names_in(trace)["aten::addmm"]) == (10, 15)


def test_a_model_keeps_its_errors_and_its_own_hooks(record, out, torch_python):
    done = record("--", torch_python, PROGRAMS, "fails_and_copies")
    assert done.stdout == called(torch_python, PROGRAMS, "fails_and_copies").stdout
    assert done.stdout.endswith("] 1 0\n")
    assert list(map(steps_of, traces_in(out))) == [FIVE_STEPS]


def test_the_profilers_events_are_freed_once_they_are_saved(record, out, torch_python):
    done = record("--", torch_python, PROGRAMS, "counts_profilers")
    assert (done.stdout.splitlines()[-1], len(traces_in(out))) == ("0 profilers", 1)


def test_a_worker_that_is_forked_meanwhile_is_not_profiled(record, out, torch_python):
    assert record("--", torch_python, PROGRAMS, "short_epochs").stdout == "{None}\n"
    assert list(map(steps_of, traces_in(out))) == [FIVE_STEPS]


def test_an_unused_optimizer_is_named_and_can_be_ignored(record, out, torch_python):
    done = record("--", torch_python, PROGRAMS, "evaluate")
    assert (done.returncode, "--mode inference" in done.stderr) == (2, True)
    assert record("--mode", "inference", "--", torch_python, PROGRAMS, "evaluate").returncode == 0
    assert list(map(steps_of, traces_in(out))) == [FIVE_STEPS]


@pytest.mark.parametrize("options", [[], ["--mode", "training"]])
def test_training_after_inference_is_pointed_out(record, out, torch_python, options):
    done = record(*options, "--", torch_python, PROGRAMS, "infer_then_train")
    (trace,) = traces_in(out)
    assert ("add --mode training" in done.stderr) == (not options)
    assert ("Optimizer.step#SGD.step" in names_in(trace)) == bool(options)


def test_all_ranks_record_the_same_steps_and_stop(record, out, torch_python):
    done = record("--stop", "--", torch_python, *TORCHRUN, PROGRAMS, "ranks", 10**9)
    assert (done.returncode, done.stderr.count("Recording 5 steps")) == (0, 1)
    traces = traces_in(out)
    assert [trace["distributedInfo"]["rank"] for trace in traces] == [0, 1]
    assert list(map(steps_of, traces)) == [FIVE_STEPS, FIVE_STEPS]
    assert set(traces[1]["tracemend_recording"]["modules"].values()) == PATHS


def test_a_dead_rank_ends_the_job(record, torch_python):
    assert (
        record("--stop", "--", torch_python, *TORCHRUN, PROGRAMS, "one_rank_dies").returncode == 1
    )


@pytest.mark.parametrize(
    ("program", "status", "said", "printed"),
    [
        (["train", 15], 0, "ended after 15 steps", "loss"),
        (["interrupted"], 130, "ended after 15 steps", ""),
        (["own_profiler"], 0, "runs its own profiler", "profiled True"),
        (["stalls"], 0, "stopped taking steps", "loss"),
    ],
)
def test_a_recording_that_is_cut_short_has_its_whole_steps(
    record, out, torch_python, program, status, said, printed
):
    done = record("--", torch_python, PROGRAMS, *program)
    assert (done.returncode, said in done.stderr, printed in done.stdout) == (status, True, True)
    assert list(map(steps_of, traces_in(out))) == [[13, 14]]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([PROGRAMS, "train", 12], "Recording needs 14 steps, or a lower --after."),
        ([PROGRAMS, "broken_profiler"], "The recording failed, and the program goes on: TypeError"),
    ],
)
def test_the_program_goes_on_where_nothing_is_recorded(record, out, torch_python, arguments, said):
    done = record("--", torch_python, *arguments)
    assert (done.returncode, done.stdout[:4], done.stderr.count(said)) == (2, "loss", 1)
    assert not out.exists()


def test_long_steps_are_recorded_without_stacks(record, out, torch_python):
    assert "too long for Python stacks" in record(torch_python, PROGRAMS, "long_steps").stderr
    (trace,) = traces_in(out)
    assert (steps_of(trace), "with_stack" in trace) == (FIVE_STEPS, False)
    assert min(trace["tracemend_recording"]["unprofiled_step_ns"]) >= 10_000_000
