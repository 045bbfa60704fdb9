"""What `tracemend record` costs the steps before and after those that it records.

python -m tests.benchmarks.recording PYTHON_WITH_TORCH [ROUNDS]

It uses a GPU if there is one. The steps are all overhead, which is the worst case. A machine's
speed drifts by more than the cost, so the runs take turns on one core, a step at a time, and each
step is compared with its unrecorded twin. A second unrecorded run shows what noise remains.
"""

import contextlib
import os
import random
import subprocess
import sys
import tempfile
from statistics import fmean, median, stdev

PROGRAM = """
import os, sys, time, torch
torch.set_num_threads(1)
device, is_training = "cuda" if torch.cuda.is_available() else "cpu", sys.argv[1] == "training"
if device == "cpu" and hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
layer = torch.nn.TransformerEncoderLayer(16, 2, 32)
model = torch.nn.Sequential(torch.nn.TransformerEncoder(layer, 12)).to(device)
batch = torch.randn(4, 1, 16, device=device)
optimizer = torch.optim.AdamW(model.parameters()) if is_training else None
for _ in sys.stdin:
    began = time.perf_counter()
    with torch.set_grad_enabled(is_training):
        loss = model(batch).sum()
    if is_training:
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    loss.item()
    print(time.perf_counter() - began, flush=True)
"""
STEPS, AFTER = 200, 60
PHASES = {"before": slice(10, AFTER - 1), "after": slice(AFTER + 10, None)}
PLAIN = "unrecorded"


@contextlib.contextmanager
def started(python, mode, environment):
    """Start the program, which takes a step for each line. With no environment it is unrecorded."""
    command = [python, "-c", PROGRAM, mode]
    with tempfile.TemporaryDirectory() as folder:
        if environment is not None:
            record = ["record", "-o", folder, "--after", str(AFTER), "--"]
            command = [sys.executable, "-m", "viewer", *record, *command]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=os.environ | (environment or {}), **pipes) as program:
            yield program
            program.communicate()
        if program.returncode or (environment is not None and not os.listdir(folder)):
            sys.exit(f"The {mode} program failed, or nothing was recorded.")


def step_times(python, mode, ways):
    times = {way: [] for way in ways}
    with contextlib.ExitStack() as stack:
        programs = [(way, stack.enter_context(started(python, mode, ways[way]))) for way in ways]
        for _ in range(STEPS):
            for way, program in random.sample(programs, len(programs)):
                program.stdin.write(b"\n")
                program.stdin.flush()
                times[way].append(float(program.stdout.readline()))
    return times


def slowdown(times, way, steps):
    pairs = zip(times[way][steps], times[PLAIN][steps], strict=True)
    return median(own / plain for own, plain in pairs) - 1


def main(python, rounds="12"):
    ways = {PLAIN: None, "unrecorded again": None, "recorded": {}}
    if os.path.exists("/dev/nvidiactl"):
        ways["CUPTI left on"] = {"TEARDOWN_CUPTI": "0"}
    print("| Mode | Steps | Run | Slower by | ± two standard errors |\n|---|---|---|---|---|")
    for mode in ("training", "inference"):
        runs = [step_times(python, mode, ways) for _ in range(int(rounds))]
        for phase, steps in PHASES.items():
            for way in list(ways)[1:]:
                found = [slowdown(times, way, steps) for times in runs]
                error = 2 * stdev(found) / len(found) ** 0.5
                print(
                    f"| {mode} | {phase} | {way} | {fmean(found):+.1%} | {error:.1%} |", flush=True
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
