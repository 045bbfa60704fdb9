"""The names that PyTorch gives to Python frames, such as "train.py(19): train_step"."""

from viewer.base import patterns
from viewer.model.memory import Frame

_FRAME = patterns.lazy(r"(.{1,4096}?\.py)\((\d{1,9})\): (.{1,1000})")
_MODULE_CALL = patterns.lazy(
    r"torch[/\\]nn[/\\]modules[/\\]module\.py\(\d+\): (?:_wrapped)?_call_impl$"
)


def parse_frame(name: str) -> Frame | None:
    """Return the file, line and function in a frame's name; None if it names no .py file."""
    found = _FRAME.fullmatch(name)
    return Frame(found[1], int(found[2]), found[3]) if found else None


def is_module_plumbing(name: str) -> bool:
    """Tell whether a frame is one that PyTorch puts between a module and its `forward`."""
    return bool(_MODULE_CALL.search(name))
