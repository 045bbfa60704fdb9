"""Tells the user's own code from that of libraries, in traces and snapshots alike."""

import sys

from viewer.base import patterns
from viewer.model.producers import libraries

_FRAME = patterns.lazy(r"\$?(.*?\.py|<[^>]*>)[(:]\d+")
_SEPARATOR = patterns.lazy(r"[/\\]+")
_INSTALLED = patterns.lazy(r"-packages[/\\]|[/\\]lib[/\\]python|\\Python\d+\\Lib\\")
_TYPED_IN = ("<ipython-input", "<stdin>", "<python-input")
_STANDARD_PACKAGES = {
    *("asyncio", "collections", "concurrent", "ctypes", "email", "encodings", "http", "importlib"),
    *("json", "logging", "multiprocessing", "pathlib", "re", "sqlite3", "unittest", "urllib"),
    *("xml", "zipfile"),
}
# Users often give scripts these names, and the standard modules are rarely on a stack.
_STANDARD_MODULES = sys.stdlib_module_names - {"code", "profile", "test", "trace"}


def is_own_frame(name: str) -> bool:
    """Tell whether a Python frame, such as "train.py(19): step", is in the user's code."""
    found = _FRAME.match(name[:1000])
    return found is not None and is_own_file(found[1])


def is_own_file(path: str) -> bool:
    """Tell whether a file is the user's. PyTorch writes a library's path from its package down."""
    if path.startswith("<"):
        return path.startswith(_TYPED_IN)
    if not path.endswith(".py") or _INSTALLED.search(path) or libraries.GENERATED_CODE.search(path):
        return False
    *folders, file = _SEPARATOR.split(path)
    if not folders:
        module = file.removesuffix(".py")
        return module not in _STANDARD_MODULES and module not in libraries.LIBRARY_MODULES
    if folders[0] in _STANDARD_PACKAGES or folders[0] in libraries.LIBRARIES:
        return False
    return not libraries.LIBRARY_CHECKOUT.search("/".join([*folders, file]))
