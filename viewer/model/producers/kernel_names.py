"""Short names for C++ kernels, and the class of each kernel."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from viewer.base import patterns
from viewer.model.producers import kernels
from viewer.model.producers.collectives import COLLECTIVE_KERNEL
from viewer.model.producers.spellings import common_spelling, usual_spelling

_MAX_NAME_LENGTH = 4000
_ANONYMOUS = patterns.lazy(r"\(anonymous namespace\)::|\s*\[clone [^\]]*\]|\.kd$")
_BRACKET_OR_SPACE = patterns.lazy(r"[<>() ]")
_LOOKS_LIKE_CPP = patterns.lazy(
    r"void |std::enable_if|(?!aten::)[\w:]+(?:<.*|\(.*(?:[*&]|\w<|::).*)\)$"
)
_QUALIFIED = patterns.lazy(r"\b(?:([A-Za-z_]\w*)::)?([A-Za-z_]\w*)\b(?!::[A-Za-z_])")
_NAMESPACE = patterns.lazy(r"\b\w+::(?=[\w(])")
_WORD = patterns.lazy(r"\w+")
_FOLDERS_OF_FRAME = patterns.lazy(
    r"(?:.*-packages[/\\]|(?:[/\\~]|[A-Za-z]:[/\\]).*[/\\])(?=.*\.py\(\d+\): )"
)
_VISIBLE_CHARS = 56  # about as much of a name as a table's column shows


@functools.lru_cache(maxsize=1 << 14)
def demangled(name: str) -> str:
    if not name.startswith("_Z") or len(name) > _MAX_NAME_LENGTH:
        return name
    import pycxxfilt  # few traces need it

    try:
        return pycxxfilt.demangle(name.removesuffix(".kd")) or name
    except ValueError:
        return name


def kernel_identity(name: str) -> str:
    """A key that is the same for a kernel whichever profiler spelled its name."""
    return common_spelling(demangled(name))


@functools.lru_cache(maxsize=1 << 14)
def _signature(name: str) -> tuple[str, str] | None:
    """Split a C++ name into its qualified function and template arguments. None if not C++."""
    plain = demangled(name)
    text = _ANONYMOUS.sub("", usual_spelling(plain[:_MAX_NAME_LENGTH]))
    if plain == name and not _LOOKS_LIKE_CPP.match(text):
        return None
    angles = parentheses = start = 0
    end = len(text)
    for found in _BRACKET_OR_SPACE.finditer(text):
        letter, is_outside = found[0], not angles and not parentheses
        if letter == "(" and is_outside:
            end = found.start()
            break
        if letter in "()":
            parentheses += 1 if letter == "(" else -1
        elif letter in "<>" and not parentheses:  # inside parentheses they compare
            angles += 1 if letter == "<" else -1
        elif is_outside:
            start = found.end()  # what came before was the return type
    function, bracket, arguments = text[start:end].partition("<")
    return (function, bracket + arguments) if function else None


@functools.lru_cache(maxsize=1 << 14)
def short_name(name: str) -> str:
    """Shorten a C++ kernel name to its distinctive part, or drop a frame's absolute folders."""
    if folders := _FOLDERS_OF_FRAME.match(name[:1000]):
        return name[folders.end() : _MAX_NAME_LENGTH]
    signature = _signature(name)
    if signature is None:
        return name[:_MAX_NAME_LENGTH]
    qualified, arguments = signature
    *namespaces, function = qualified.split("::")
    if not kernels.GENERIC_WORD.fullmatch(function):
        arguments = _NAMESPACE.sub("", arguments)
        return function + arguments if re.fullmatch(r"<[^()]{1,80}>", arguments) else function
    if namespaces and not kernels.PLAIN_NAMESPACE.fullmatch(namespaces[-1]):
        return f"{namespaces[-1]}::{function}"
    # A generic kernel: what it computes is among its template arguments.
    for namespace, word in _QUALIFIED.findall(arguments):
        if not kernels.GENERIC_WORD.fullmatch(word):
            is_telling = namespace and not kernels.PLAIN_NAMESPACE.fullmatch(namespace)
            return f"{namespace}::{word} · {function}" if is_telling else f"{word} · {function}"
    return function


def distinct_short_names(names: Sequence[str]) -> list[str]:
    """Short names for a list of different names, lengthened where two would be alike."""
    result = list(map(short_name, names))
    beginnings = Counter(short[:_VISIBLE_CHARS] for short in result if len(short) > _VISIBLE_CHARS)
    for index, short in enumerate(result):
        if beginnings[start := short[:_VISIBLE_CHARS]] > 1:
            result[index] = f"{start}…"
    for attempt in range(4):
        alike: defaultdict[str, list[int]] = defaultdict(list)
        for index, short in enumerate(result):
            alike[short].append(index)
        for indexes in (indexes for indexes in alike.values() if len(indexes) > 1):
            words = [_words(names[index]) for index in indexes]
            shared = set.intersection(*map(set, words))
            for number, (index, its_words) in enumerate(zip(indexes, words, strict=True), 1):
                telling = [word for word in its_words if word not in shared]
                named = [word for word in telling if not word[0].isdigit()]
                hint = f"#{number}" if attempt == 3 else next(iter(named or telling), "")
                result[index] += f" · {hint}" if hint else ""
    return result


def _words(name: str) -> list[str]:
    """Split a name into words. Generated kernels, such as Tensile's, join theirs with "_"."""
    words = _WORD.findall(usual_spelling(demangled(name)[:_MAX_NAME_LENGTH]))
    parts = (word.split("_") if len(word) > _VISIBLE_CHARS else [word] for word in words)
    return [part for split in parts for part in split if part]


@functools.lru_cache(maxsize=1 << 14)
def is_collective(name: str) -> bool:
    """Tell whether a kernel communicates. Ignore template arguments: a softmax has `Allreduce`."""
    signature = _signature(name)
    function = signature[0] if signature else name
    return bool(COLLECTIVE_KERNEL.search(function)) and not kernels.FUSED.match(name)


@functools.lru_cache(maxsize=1 << 14)
def kernel_class(name: str) -> str:
    if is_collective(name):
        return "communication"
    if fused := kernels.FUSED.match(name):
        if fused[1] in kernels.FUSED_ELEMENTWISE:
            return "elementwise"
        if fused[1] in kernels.FUSED_REDUCTIONS:
            is_norm = kernels.KERNEL_CLASSES["normalisation"].search(name.lower())
            return "normalisation" if is_norm else "reduction"
    signature = _signature(name)
    # The function's own name says the most, so try it before the template arguments.
    for text in map(str.lower, (short_name(name), "".join(signature)) if signature else (name,)):
        for label, pattern in kernels.KERNEL_CLASSES.items():
            if pattern.search(text):
                return label
    return "other"
