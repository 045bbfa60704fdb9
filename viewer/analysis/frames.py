"""Tells the user's own Python frames from those of libraries."""

import re
import sys

_FRAME = re.compile(r"\$?(.*\.py)[(:]\d+")
_LIBRARIES = {"torch", "torchvision", "triton", "numpy", "jax", *sys.stdlib_module_names}


def is_own_code(name: str) -> bool:
    found = _FRAME.match(name[:1000])
    if not found or re.search(r"-packages[/\\]|torchinductor_|[/\\]lib[/\\]python", found[1]):
        return False
    return re.split(r"[/\\.]", found[1])[0] not in _LIBRARIES
