"""The part of `tracemend record` that runs inside the recorded program.

Python imports this file at start-up, from a folder that the command puts on PYTHONPATH. It needs
only the standard library and PyTorch, and must run on Python 3.8, as PyTorch 2.4 does.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import gzip
import importlib.machinery
import importlib.util
import itertools
import json
import mmap
import os
import re
import sys
import threading
import time
import types
import warnings
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

# The command reads the files that are left here, to say why there is no trace.
HERE = Path(__file__).parent
MOST_TIMED_STEPS = 100
# Every Python call is kept in memory, so a longer recording goes without stacks.
LONGEST_WITH_STACKS_S = 30
# The profiler is stopped if a step takes this many times the longest timed one, plus this time:
# the program has turned to something else, such as an evaluation.
STALL_FACTOR, STALL_MARGIN_S = 5, 10
LONGEST_WAIT_FOR_RANKS_S = 60
EVENT_NAME = re.compile(rb'(?<="name":)( ?")((?:nn\.Module: |ProfilerStep#)[^"]*)(?=")')
OP_OR_LABEL = re.compile(
    rb'"cat": ?"(?:user_annotation|cpu_op)",\s*"name": ?"(?P<name>[^"]*)",\s*"pid": ?\d+,\s*'
    rb'"tid": ?(?P<tid>\d+),\s*"ts": ?(?P<ts>[\d.]+),\s*"dur": ?(?P<dur>[\d.]+)'
)
# The attributes under which PyTorch's wrappers keep the module that the user wrote.
WRAPPED = {"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}

torch: Any = None  # until the program imports it


def say(message: str) -> None:
    with contextlib.suppress(OSError):
        os.write(2, f"tracemend: {message}\n".encode(errors="replace"))


def harmless(method: Callable[..., None]) -> Callable[..., None]:
    """Turn a fault of the recorder into one message, and let the program go on."""

    @functools.wraps(method)
    def guarded(*arguments: Any) -> None:
        try:
            method(*arguments)
        except Exception as error:
            say(f"The recording failed, and the program goes on: {error!r}")
            for tidy in (RECORDER.retire, RECORDER.stop_profiler, (HERE / "explained").touch):
                with contextlib.suppress(Exception):
                    tidy()

    return guarded


class ModelCalls:
    """Reports the end of each outermost call of a model, or of a compiled function.

    The global hook is off during such a call, so inner modules run at full speed, and
    torch.compile never sees it.
    """

    def __init__(self, report: Callable[[Any], None]) -> None:
        self.report, self.is_watching = report, True
        # Hooks go straight into PyTorch's tables, as a handle for each would slow a short step.
        handle = torch.nn.modules.module.register_module_forward_pre_hook(self.entered)
        self.global_hooks, self.hook_id = handle.hooks_dict_ref(), handle.id
        self.latest_model: Callable[[], Any] = lambda: None  # finding its tensors takes a while

        def left(module: Any, _inputs: Any, _result: Any) -> None:
            module._forward_hooks.pop(self.hook_id, None)
            module._forward_hooks_always_called.pop(self.hook_id, None)
            self.resume()
            report(module)

        self.left = left  # a function, unlike a method, is left alone if the model is copied
        self.compile = torch.compile
        torch.compile = functools.wraps(self.compile)(lambda *a, **k: self.watched(*a, **k))
        warnings.filterwarnings("ignore", r"Using `torch.compile\(module\)` when there are global")

    def resume(self) -> None:
        if self.is_watching:
            self.global_hooks[self.hook_id] = self.entered

    def pause(self) -> None:
        self.global_hooks.pop(self.hook_id, None)

    def close(self) -> None:
        self.is_watching = False
        self.pause()

    @harmless
    def entered(self, module: Any, _inputs: Any) -> None:
        if torch.compiler.is_compiling() or torch._C._is_tracing():
            return
        if self.latest_model() is not module:
            if first_tensor(module) is None:  # losses and transforms are modules too
                return
            self.latest_model = weakref.ref(module)
        self.global_hooks.pop(self.hook_id, None)
        module._forward_hooks[self.hook_id] = self.left
        module._forward_hooks_always_called[self.hook_id] = True

    def watched(self, *arguments: Any, **options: Any) -> Any:
        """Stand in for torch.compile."""
        compiled = self.compile(*arguments, **options)
        is_decorator = not arguments and options.get("model") is None
        if is_decorator or not self.is_watching or not isinstance(compiled, types.FunctionType):
            return compiled

        @functools.wraps(compiled)
        def call(*arguments: Any, **options: Any) -> Any:
            if torch.compiler.is_compiling() or self.hook_id not in self.global_hooks:
                return compiled(*arguments, **options)
            self.pause()
            try:
                return compiled(*arguments, **options)
            finally:
                self.resume()
                self.report(compiled)

        return call


class Recorder:
    """Counts steps, times some, and then profiles the next."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.after = settings["after"]
        self.warm_up = max(self.after // 3, self.after - MOST_TIMED_STEPS)
        self.counts: dict[int, int] = {}  # of each optimizer or model, by its id
        self.step = 0  # how many steps have ended
        self.leader = 0  # the id of what ends a step
        self.marks: list[Any] = []  # when each timed step ended
        self.calls = self.optimizer_hook = self.profiler = None
        self.label = None  # the record_function of the step that is being recorded
        self.gpu: int | None = None
        self.unprofiled_ns: list[int] = []
        self.is_done = self.is_switching = self.may_tear_down = self.has_advised = False

    @harmless
    def install(self) -> None:
        (HERE / "torch").touch()
        if torch.__version__ < "2.4":
            self.cut_short(f"PyTorch {torch.__version__} is older than 2.4")
            return
        if self.settings["mode"] != "training":
            self.calls = ModelCalls(self.step_ended)
        if self.settings["mode"] != "inference":
            call_before(torch.optim.Optimizer, "__init__", self.optimizer_made)
        for name in ("_prepare_profiler", "_enable_profiler"):
            call_before(torch.autograd.profiler, name, self.stand_back)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.forked)

    @harmless
    def optimizer_made(self) -> None:
        """Count an optimizer's steps from now on, and no longer a model's calls."""
        if self.optimizer_hook:
            return
        if self.step >= self.after and not self.has_advised:
            self.announce("Only now is there an optimizer. For its steps, add --mode training.")
            self.has_advised = True
        if self.profiler or self.is_done:
            return
        from torch.optim.optimizer import register_optimizer_step_post_hook

        (HERE / "optimizer").touch()
        if self.calls:
            self.calls.close()
        self.counts.clear()
        self.step = 0
        hook = torch.compiler.disable(lambda optimizer, *_: self.step_ended(optimizer))
        self.optimizer_hook = register_optimizer_step_post_hook(hook)

    @harmless
    def step_ended(self, source: Any) -> None:
        # A loader's worker takes no step. One that is forked later is done from the start.
        if self.is_done or (not self.step and torch.utils.data.get_worker_info()):
            return
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            return
        # Of several optimizers or models, the one that is called most often ends a step.
        is_leader = id(source) == self.leader
        count = self.counts[id(source)] = self.counts.get(id(source), 0) + 1
        if count <= self.step or (self.profiler and not is_leader):
            return
        if not is_leader:
            self.leader, self.marks, self.gpu = id(source), [], gpu_of(source)
        self.step += 1
        if self.step == 1:
            self.begin(source)
        if self.step <= self.after:
            self.time_step()
        elif self.step <= self.after + self.settings["steps"]:
            self.record_step()
        else:
            self.finish("stop" if self.settings["stop"] else "go on")
            release_memory()

    def begin(self, source: Any) -> None:
        import multiprocessing.util

        # The profiler would import this later, and loader workers would get ahead meanwhile.
        importlib.import_module("torch._inductor.config")
        (HERE / "stepped").touch()
        # Unlike atexit, this also runs in a process that multiprocessing has forked.
        multiprocessing.util.Finalize(None, self.exiting, exitpriority=100)
        source = getattr(source, "_orig_mod", source)
        name = getattr(source, "__qualname__", type(source).__name__)
        method = ".step" if self.optimizer_hook else ""
        self.announce(f"Warming up. A step ends with {name}{method}().")

    def time_step(self) -> None:
        if self.step == self.warm_up:
            self.announce(f"Timing {self.after - self.step} steps without the profiler.")
        if self.step >= self.warm_up:
            self.marks.append(mark(self.gpu))
        if self.step == self.after:
            self.prepare_profiler()

    def prepare_profiler(self) -> None:
        steps = self.settings["steps"]
        self.unprofiled_ns = times_between(self.marks, self.gpu)
        with_stack = steps * min(self.unprofiled_ns, default=0) / 1e9 <= LONGEST_WITH_STACKS_S
        self.announce(
            f"Recording {steps} step{'s' * (steps > 1)}"
            + ("." if with_stack else ", too long for Python stacks. Fewer --steps may have them.")
        )
        activities = set(torch.profiler.supported_activities())
        if not torch.cuda.is_initialized():  # or the profiler would take memory on a card
            activities.discard(torch.profiler.ProfilerActivity.CUDA)
        # CUPTI slows every later launch unless it is torn down, which can crash CUDA graphs.
        self.may_tear_down = torch.cuda.is_initialized() and not instances_of(torch.cuda.CUDAGraph)
        config = torch.profiler._ExperimentalConfig
        options = {"enable_cuda_sync_events": True}
        if "profile_all_threads" in config.__init__.__doc__:  # the first versions lack it
            options["profile_all_threads"] = True
        self.profiler = torch.profiler.profile(
            activities=activities,
            record_shapes=True,
            with_stack=with_stack,
            experimental_config=config(**options),
        )
        with torch.profiler.record_function("tracemend"):  # its first use imports modules
            pass
        (HERE / f"busy-{os.getpid()}").touch()
        self.switch(self.profiler.prepare_trace)

    def record_step(self) -> None:
        if self.label:
            self.label.__exit__(None, None, None)
        else:
            self.switch(self.profiler.start_trace)
            # Started after the profiler, this thread stays out of the trace.
            threading.Thread(target=self.watch_for_stall, daemon=True).start()
        self.label = torch.profiler.record_function(f"ProfilerStep#{self.step}")
        self.label.__enter__()

    def switch(self, action: Callable[[], None]) -> None:
        """Prepare, start or stop our own profiler, on the program's card and with no warnings."""
        self.is_switching = True
        with warnings.catch_warnings(), torch.cuda.device(-1 if self.gpu is None else self.gpu):
            warnings.simplefilter("ignore")
            action()
        self.is_switching = False

    def watch_for_stall(self) -> None:
        seen = None
        while seen != self.step and not self.is_done:
            seen = self.step
            time.sleep(STALL_FACTOR * max(self.unprofiled_ns, default=0) / 1e9 + STALL_MARGIN_S)
        if not self.is_done:
            import ctypes

            # Only the thread that started the profiler can stop it, which is nearly always main.
            self.pending_call = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(self.stalled)
            ctypes.pythonapi.Py_AddPendingCall(self.pending_call, None)

    def stalled(self, _: object) -> int:
        self.cut_short("The program has stopped taking steps")
        return 0

    def stand_back(self) -> None:
        if not self.is_switching:
            self.cut_short("The program runs its own profiler")

    @harmless
    def exiting(self) -> None:
        ended = f"The program ended after {self.step} step{'s' * (self.step != 1)}"
        if self.is_done or self.step > self.after + 1:
            self.cut_short(ended)
            return
        # The command says this only if no other process has saved a trace.
        advice = f"Recording needs {self.after + 2} steps, or a lower --after."
        (HERE / "too-short").write_text(f"{ended}. {advice}")
        self.retire()
        self.stop_profiler()

    @harmless
    def cut_short(self, why: str) -> None:
        if self.is_done:
            return
        recorded = self.step - self.after - 1
        if recorded > 0:
            self.announce(f"{why}. Recorded {recorded} of {self.settings['steps']} steps.")
            self.finish("cut short")
        else:
            self.announce(f"{why}, so the recorder stands back.")
            (HERE / "explained").touch()
            self.retire()
            self.stop_profiler()

    def retire(self) -> None:
        self.is_done = True
        if self.calls:
            self.calls.close()

    def stop_profiler(self) -> None:
        profiler, self.profiler = self.profiler, None
        if profiler:
            if self.label:
                self.label.__exit__(None, None, None)
            else:
                self.switch(profiler.start_trace)  # a prepared profiler cannot be stopped
            self.switch(profiler.stop_trace)
            (HERE / f"busy-{os.getpid()}").unlink()

    def forked(self) -> None:
        """Keep a loader's worker from inheriting a profiler that nobody would stop."""
        if self.step:
            self.retire()
        if self.profiler and self.label:
            sys.setprofile(None)
            torch.autograd._enable_record_function(False)

    def finish(self, then: Literal["go on", "stop", "cut short"]) -> None:
        self.retire()
        profiler, label = self.profiler, self.label
        label.__exit__(None, None, None)
        self.profiler = None
        tears_down = then == "go on" and self.may_tear_down and "TEARDOWN_CUPTI" not in os.environ
        if tears_down:
            os.environ["TEARDOWN_CUPTI"] = "1"
        self.switch(profiler.stop_trace)
        try:
            self.save(profiler, {label.name: "(unfinished)"} if then == "cut short" else {})
        finally:
            (HERE / f"busy-{os.getpid()}").unlink()
            if tears_down:
                del os.environ["TEARDOWN_CUPTI"]
                torch.cuda.synchronize(self.gpu)  # the teardown waits for a call to CUDA
        if then == "stop":
            end_program()

    def save(self, profiler: Any, new_names: dict[str, str]) -> None:
        paths = module_paths(profiler)
        for label, path in paths.items():
            new_names[f"nn.Module: {label}"] = f"nn.Module: {path} ({label.rpartition('_')[0]})"
        header = {"version": 1, "unprofiled_step_ns": self.unprofiled_ns, "modules": paths}
        stem = "trace" if rank() is None else f"rank{rank()}"
        name = f"{stem}.{self.settings['run']}-{os.getpid()}.pt.trace.json"
        plain, packed = HERE / name, HERE / f"{name}.gz"
        profiler.export_chrome_trace(str(plain))
        end_open_labels(plain, self.label.name)
        pack(plain, packed, header, new_names)
        plain.unlink()
        self.announce(f"Saved {packed.rename(HERE.parent / packed.name)}")

    def announce(self, message: str) -> None:
        if os.environ.get("LOCAL_RANK", str(rank() or 0)) == "0":
            say(message)


def call_before(owner: Any, name: str, first: Callable[[], None]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def both(*arguments: Any, **options: Any) -> Any:
        first()
        return original(*arguments, **options)

    setattr(owner, name, both)


def rank() -> int | None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank()
    given = os.environ.get("RANK", "")
    return int(given) if given.isdigit() else None


def first_tensor(module: Any) -> Any:
    return next(itertools.chain(module.parameters(), module.buffers()), None)


def gpu_of(source: Any) -> int | None:
    """Return the index of the card that an optimizer, model or compiled function works on."""
    if isinstance(source, torch.optim.Optimizer):
        tensor = next((one for group in source.param_groups for one in group["params"]), None)
    else:
        tensor = first_tensor(source) if isinstance(source, torch.nn.Module) else None
    if tensor is None:
        return torch.cuda.current_device() if torch.cuda.is_initialized() else None
    return tensor.device.index if tensor.is_cuda else None


def mark(gpu: int | None) -> Any:
    """Note when a step ends. The CPU may run steps ahead, so a GPU notes that itself."""
    if gpu is None:
        return time.perf_counter_ns()
    event = torch.cuda.Event(enable_timing=True)
    event.record(torch.cuda.current_stream(gpu))
    return event


def times_between(marks: list[Any], gpu: int | None) -> list[int]:
    pairs = [(marks[index - 1], marks[index]) for index in range(1, len(marks))]
    if gpu is None:
        return [end - start for start, end in pairs]
    torch.cuda.synchronize(gpu)
    return [round(start.elapsed_time(end) * 1e6) for start, end in pairs]


def instances_of(kind: type) -> list[Any]:
    # isinstance would wake lazy objects, by asking for their __class__.
    return [one for one in gc.get_objects() if issubclass(type(one), kind)]


def module_paths(profiler: Any) -> dict[str, str]:
    """Map the profiler's label of each module, such as Linear_3, to its path in the model."""
    labels = {}
    events = profiler.profiler.kineto_results.experimental_event_tree()
    while events:
        event = events.pop()
        events += event.children
        # Ask no other event for its name: PyTorch reads freed memory for some.
        if module := getattr(event.extra_fields, "module", None):
            labels[module.self_ptr] = event.name.partition(": ")[2]

    modules = [one for one in instances_of(torch.nn.Module) if "_modules" in vars(one)]
    children = {id(child) for module in modules for child in module._modules.values()}
    models = []
    for root in (module for module in modules if id(module) not in children):
        while isinstance(root, (torch.nn.parallel.DistributedDataParallel, torch.nn.DataParallel)):
            root = root.module
        paths = {
            labels[id(module)]: ".".join(part for part in path.split(".") if part not in WRAPPED)
            for path, module in root.named_modules()
            if id(module) in labels
        }
        if any(paths.values()):
            models.append((labels.get(id(root), type(root).__name__), paths))
    # Two models may both have a `head`, so then each path starts with its model.
    found: dict[str, str] = {}
    for model, paths in sorted(models, key=lambda entry: -len(entry[1])):
        clashes = not set(found.values()).isdisjoint(paths.values())
        for label, path in paths.items():
            if path:
                found.setdefault(label, f"{model}.{path}" if clashes else path)
    return found


def end_open_labels(plain: Path, last_step: str) -> None:
    """End with the last step what was still open then, such as the optimizer's label.

    PyTorch ends such an event only when it has processed the trace, long after.
    """
    from decimal import Decimal

    def start_and_end(event: re.Match[bytes]) -> tuple[Decimal, Decimal]:
        start = Decimal(event["ts"].decode())
        return start, start + Decimal(event["dur"].decode())

    with plain.open("r+b") as file, mmap.mmap(file.fileno(), 0) as text:
        events = list(OP_OR_LABEL.finditer(text))
        for step in (event for event in events if event["name"] == last_step.encode()):
            _, stop = start_and_end(step)
            for event in (event for event in events if event["tid"] == step["tid"]):
                start, end = start_and_end(event)
                if start < stop < end:
                    shorter = str(stop - start).encode().ljust(len(event["dur"]))
                    text[event.start("dur") : event.end("dur")] = shorter


def pack(plain: Path, packed: Path, header: dict[str, Any], new_names: dict[str, str]) -> None:
    """Compress a trace, adding our header and renaming events."""
    names = {old.encode(): json.dumps(new)[1:-1].encode() for old, new in new_names.items()}
    opening = b'{\n  "tracemend_recording": %b,' % json.dumps(header).encode()
    with plain.open("rb") as source, gzip.open(packed, "wb", compresslevel=3) as target:
        target.write(source.read(16).replace(b"{", opening, 1))
        while text := source.read(1 << 20) + source.readline():
            target.write(EVENT_NAME.sub(lambda name: name[1] + names.get(name[2], name[2]), text))


def release_memory() -> None:
    """Free the profiler's events, which would hold hundreds of megabytes and slow later steps."""
    import ctypes

    gc.collect()  # they are in a cycle
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def end_program() -> None:
    """Exit at once. The program's own clean-up might save a barely trained model."""
    import multiprocessing

    # A launcher may end the other ranks with this one, so let them save first.
    deadline = time.monotonic() + LONGEST_WAIT_FOR_RANKS_S
    while any(HERE.glob("busy-*")) and time.monotonic() < deadline:
        time.sleep(0.05)
    try:
        sys.stdout.flush()
        sys.stderr.flush()
        for worker in multiprocessing.active_children():
            worker.terminate()
    finally:
        os._exit(0)


class TorchFinder:
    """An import hook that installs the recorder once the program has imported torch."""

    def find_spec(self, name: str, *arguments: Any) -> Any:
        if name != "torch":
            return None
        others = [one for one in sys.meta_path if not isinstance(one, TorchFinder)]
        spec = next(filter(None, (one.find_spec(name, *arguments) for one in others)), None)
        if spec is None or spec.origin is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_install(module: types.ModuleType) -> None:
            global torch
            execute(module)
            if module.__name__ == "torch" and torch is None:
                torch = module
                RECORDER.install()

        spec.loader.exec_module = execute_and_install
        return spec


def run_other_sitecustomize() -> None:
    """Run the one that Python would have found without us."""
    later = sys.path[sys.path.index(str(HERE)) + 1 :]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


if __name__ == "sitecustomize":
    # torch.compile finds a function's globals by its module's name, which the other file takes.
    __name__ = "tracemend_recorder"
    sys.modules[__name__] = sys.modules["sitecustomize"]
    RECORDER = Recorder(json.loads((HERE / "settings.json").read_text()))
    (HERE / "python").touch()
    sys.meta_path.insert(0, TorchFinder())
    run_other_sitecustomize()
