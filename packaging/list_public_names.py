"""Prints resources/public-names.txt. Run it with a Python that has the newest PyTorch."""

import torch

NAMESPACES = ("aten::", "c10d::", "_c10d_functional::", "prims::", "profiler::", "inductor::")

ops = {name.partition(".")[0] for name in torch._C._dispatch_get_all_op_names()}
backward = {name for name in dir(torch._C._functions) if "Backward" in name}
optimizers = (name for name in dir(torch.optim) if name[0].isupper())
labels = {f"Optimizer.{m}#{name}.{m}" for name in optimizers for m in ("step", "zero_grad")}
print("\n".join(sorted({op for op in ops if op.startswith(NAMESPACES)} | backward | labels)))
