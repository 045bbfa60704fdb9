"""PyTorch programs that know nothing of the recorder: torch_programs.py NAME [STEPS]."""

import contextlib
import copy
import gc
import os
import sys
import time

import torch
from torch import nn

STEPS = int(sys.argv[2]) if sys.argv[2:] else 20


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(nn.Sequential(nn.Linear(8, 8), nn.ReLU()) for _ in range(2))
        self.head = nn.Linear(8, 8)

    def forward(self, x):
        for block in reversed(self.blocks):  # so that PyTorch's numbers are not the paths'
            x = block(x)
        return self.head(x)


def train(wrap=lambda model: model, each_step=lambda step: None):
    model = wrap(Net())
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for step in range(STEPS):
        each_step(step)
        loss = model(torch.randn(4, 8)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    print("loss", loss.item())


def two_models():
    """Three batches a step from a loader's worker, and two optimizers."""
    models = Net(), Net()
    optimizers = [torch.optim.SGD(model.parameters(), 0.1) for model in models]
    loader = torch.utils.data.DataLoader(torch.randn(3 * STEPS, 8), shuffle=True, num_workers=1)
    for number, batch in enumerate(loader, 1):
        loss = models[1](models[0](batch)).square().mean()
        loss.backward()
        for optimizer in optimizers if number % 3 == 0 else ():
            optimizer.step()
            optimizer.zero_grad()
    print("loss", loss.item())


def short_epochs():
    loader = torch.utils.data.DataLoader([0], num_workers=1, collate_fn=lambda _: sys.getprofile())
    tracers = set()
    with contextlib.redirect_stdout(None):
        train(each_step=lambda step: tracers.update(loader))
    print(tracers)


def infer(wrap=lambda model: model):
    """An encoder that runs once, then a model in a loop beside a module with no weights."""
    model, squash = wrap(Net()), nn.Tanh()
    with torch.no_grad():
        x = nn.Linear(8, 8)(torch.randn(4, 8))
        for _ in range(STEPS):
            x = model(squash(squash(x)))
    print("sum", x.sum().item())


def compiled(how):
    def backend(graph, _inputs):
        print("compiled", len(graph.graph.nodes))
        return graph

    infer(lambda model: torch.compile(how(model), backend=backend, fullgraph=True))


def compiled_module():
    compiled(lambda model: model)


def compiled_function():
    compiled(lambda model: lambda x: model(x))


def traced():
    infer(lambda model: torch.jit.trace(model, torch.ones(4, 8)))


def evaluate():
    torch.optim.SGD(Net().parameters(), 0.1)
    infer()


def infer_then_train():
    infer()
    train()


def ranks(each_step=lambda step: None):
    torch.distributed.init_process_group("gloo")
    train(nn.parallel.DistributedDataParallel, each_step)
    torch.distributed.destroy_process_group()


def one_rank_dies():
    ranks(lambda step: step == 15 and os.environ["RANK"] == "1" and os._exit(1))


def own_profiler():
    def profile(step):
        if step == 15:
            with torch.profiler.profile() as profiler:
                torch.ones(2).cumsum(0)
            print("profiled", "aten::cumsum" in {event.name for event in profiler.events()})

    train(each_step=profile)


def stalls():
    sys.modules["tracemend_recorder"].STALL_MARGIN_S = 1

    def wait_for_the_profiler_to_stop(step):
        while step == 15 and torch.autograd.profiler._is_profiler_enabled:
            time.sleep(0.05)

    train(each_step=wait_for_the_profiler_to_stop)


def long_steps():
    sys.modules["tracemend_recorder"].LONGEST_WITH_STACKS_S = 0.04
    train(each_step=lambda step: time.sleep(0.01))


def counts_profilers():
    gc.disable()
    train()
    print(sum(type(one) is torch.profiler.profile for one in gc.get_objects()), "profilers")


def fails_and_copies():
    """A model with a hook of its own, which copies itself in a call and sometimes raises."""

    class Odd(Net):
        def forward(self, x):
            self.__dict__["copy"] = None
            self.__dict__["copy"] = copy.deepcopy(self)
            return super().forward(x)

    model, seen = Odd(), []
    model.register_forward_hook(lambda *_: seen.append("hook"), always_call=True)
    for step in range(STEPS):
        try:
            model(torch.randn(4, 8 if step % 4 else 9))
        except RuntimeError as error:
            seen.append(str(error))
    print(seen, len(model._forward_hooks), len(nn.modules.module._global_forward_pre_hooks))


def broken_profiler():
    torch.profiler.profile.export_chrome_trace = None
    train()


def interrupted():
    def interrupt(step):
        if step == 15:
            raise KeyboardInterrupt

    try:
        train(each_step=interrupt)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    globals()[sys.argv[1]]()
