"""Finding and patching parts of valid JSON text without rewriting the rest."""

import contextlib
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal, InvalidOperation
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import orjson

from viewer.base import formatting, patterns
from viewer.base.arrays import Array
from viewer.base.errors import TracemendError

MAX_DEPTH = 1024
TOO_DEEP = f"Its JSON is nested more than {MAX_DEPTH:,} levels deep."
SPACE = b" \t\r\n"

STRING = rb'"(?:[^"\\]++|\\.)*+"'
_SCALAR = patterns.lazy(STRING + rb"|[^\s,\]}]++", re.S)
_TO_BRACKET = patterns.lazy(rb'(?:[^"\[\]{}]++|' + STRING + rb")*+([\[\]{}])", re.S)
_KEY = patterns.lazy(rb"[\s,]*+(" + STRING + rb")\s*+:\s*+", re.S)
_KEY_OR_BRACE = patterns.lazy(b"(" + STRING + rb")(\s*+:)?|[{}]", re.S)
_GAP = patterns.lazy(rb"[\s,]*+")
_INFINITY = patterns.lazy(b"(" + STRING + b")|Infinity", re.S)
_AS_ASCII = bytes(range(128)) + b"x" * 128
_IS_SEPARATOR = np.isin(np.arange(256), list(SPACE + b","))


class ObjectMember(NamedTuple):
    key: str
    start: int
    value_start: int
    end: int


def loads(text: bytes) -> Any:
    """Parse with orjson, or else with `json`, which accepts "\\ud800" and 1e400."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return loads_slowly(text, float)


def is_valid(text: bytes) -> bool:
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True


def can_go_on(text: bytes) -> bool:
    """Tell whether the text is valid JSON so far, but incomplete."""
    try:
        orjson.loads(text.translate(_AS_ASCII))
    except orjson.JSONDecodeError as error:
        return error.pos >= len(text.rstrip(SPACE)) or "unexpected end" in error.msg
    return False


def allow_deep_nesting() -> None:
    """Raise Python's recursion limit, so that json, pickle and repr can reach MAX_DEPTH."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 4 * MAX_DEPTH))


def valid_length(text: bytes) -> int | None:
    """Return the length of the first JSON value: 0 if it may be incomplete, None if damaged."""
    try:
        # As ASCII, so that an error's position counts bytes.
        orjson.loads(text if text.isascii() else text.translate(_AS_ASCII))
        length = len(text)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg:
            raise TracemendError(TOO_DEEP) from None
        length = error.pos
    value = text[:length].rstrip(SPACE)
    closed = value.endswith(b"}") if value.startswith(b"{") else len(value) < len(text)
    if closed and is_valid(value):
        return len(value)
    return 0 if length >= len(text) - 16 else None


def loads_slowly(text: bytes, parse_float: Any) -> Any:
    try:
        return json.loads(text.decode(), parse_float=parse_float, parse_int=_integer)
    except RecursionError:
        raise TracemendError(TOO_DEEP) from None


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) < 100 else float(digits)


def as_decimal(value: Any) -> Decimal | None:
    """Convert a finite number, or a number in quotes. Return None for anything else."""
    if type(value) in (int, float, str, Decimal):
        with contextlib.suppress(InvalidOperation):
            number = Decimal(repr(value) if type(value) is float else value)
            if number.is_finite() and abs(number.adjusted()) < 309:
                return number
    return None


def number_text(value: Any) -> bytes | None:
    """Return a number, or a number in quotes, as JSON text with the same digits."""
    number = as_decimal(value)
    return None if number is None else str(number).encode()


def dumps(value: Any) -> bytes:
    text = json.dumps(value).encode()
    if b"Infinity" in text:  # from a number such as 1e400
        return _INFINITY.sub(lambda found: found[1] or b"1e400", text)
    return text


def as_text(value: Any) -> str:
    """Convert any JSON value to a string that can serve as a name."""
    if type(value) is str:
        return formatting.well_formed(value)
    return "" if value is None else dumps(value).decode()


def value_end(text: bytes, start: int) -> int:
    if text[start] not in b"[{":
        scalar = _SCALAR.match(text, start)
        assert scalar
        return scalar.end()
    depth = 0
    for found in _TO_BRACKET.finditer(text, start):
        depth += 1 if found[1] in b"[{" else -1
        if not depth:
            return found.end()
    raise AssertionError("the text was checked when it was read")


def members(text: bytes) -> Iterator[ObjectMember]:
    """The members of the object that `text` holds."""
    position = text.index(b"{") + 1
    while found := _KEY.match(text, position):
        position = value_end(text, found.end())
        yield ObjectMember(_key_of(found[1]), found.start(1), found.end(), position)


def member_text(text: bytes, key: str) -> bytes | None:
    values = {m.key: text[m.value_start : m.end] for m in members(text)}
    return values.get(key)


def with_members(text: bytes, changes: Mapping[str, bytes | None]) -> bytes:
    """Set an object's members to new JSON text, or remove them for None. New ones come last."""
    found = list(members(text))
    position = found[0].start if found else text.index(b"{") + 1
    parts, separator = [text[:position]], b""
    for member in found:
        value = changes.get(member.key, text[member.value_start : member.end])
        if value is not None:
            gap = text[position : member.start] if separator else b""
            parts += gap, text[member.start : member.value_start], value
            separator = b", "
        position = member.end
    present = {member.key for member in found}
    for key, value in changes.items():
        if key not in present and value is not None:
            parts += separator, dumps(key), b": ", value
            separator = b", "
    return b"".join([*parts, text[position:]])


def repeated_members(text: bytes) -> list[tuple[int, int]]:
    """The spans, each with its comma, of members whose key comes again later in their object."""
    spans = []
    open_objects: list[list[tuple[str, int]]] = []
    for token in _KEY_OR_BRACE.finditer(text):
        if token[2]:
            open_objects[-1].append((_key_of(token[1]), token.start()))
        elif token[0] == b"{":
            open_objects.append([])
        elif token[0] == b"}":
            found = open_objects.pop()
            last = dict(found)
            spans += [(at, then) for (key, at), (_, then) in pairwise(found) if last[key] != at]
    outermost: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if not outermost or start >= outermost[-1][1]:
            outermost.append((start, end))
    return outermost


def without(text: bytes, spans: Iterable[tuple[int, int]]) -> bytes:
    return spliced(text, ((start, end, b"") for start, end in spans))


def _key_of(quoted: bytes) -> str:
    return str(loads(quoted)) if b"\\" in quoted else quoted[1:-1].decode()


def entry_spans(text: bytes, count: int, all_objects: bool) -> Array:
    """Return the start and end of each of `count` comma-separated values, one row for each."""
    if all_objects and count:
        # Every true boundary is among them, so with the right number none is a decoy.
        gaps = _gaps_between_objects(text)
        if len(gaps) >= count:
            gaps = gaps[[text[start:end].strip(SPACE) == b"," for start, end in gaps.tolist()]]
        if len(gaps) == count - 1:
            first, last = [text.index(b"{")], [text.rindex(b"}") + 1]
            return np.concatenate([first, gaps.ravel(), last]).reshape(-1, 2)
    spans, end = [], 0
    for _ in range(count):
        gap = _GAP.match(text, end)
        assert gap
        end = value_end(text, gap.end())
        spans.append((gap.end(), end))
    return np.array(spans, np.int64).reshape(-1, 2)


def _gaps_between_objects(text: bytes) -> Array:
    """Return the ranges from a } to the next { that may be just a comma and white space."""
    data = np.frombuffer(text, np.uint8)
    braces = np.flatnonzero((data == ord("{")) | (data == ord("}")))
    is_opening = data[braces] == ord("{")
    closing = np.flatnonzero(~is_opening[:-1] & is_opening[1:])
    starts, ends = braces[closing] + 1, braces[closing + 1]
    may_separate = _IS_SEPARATOR[data[starts]] & _IS_SEPARATOR[data[ends - 1]]
    may_separate &= data[ends - 2] != ord(":")
    return np.stack([starts[may_separate], ends[may_separate]], axis=1)


def spliced(text: bytes, patches: Iterable[tuple[int, int, bytes]], origin: int = 0) -> bytes:
    """Apply sorted (start, end, replacement) patches to text that starts at offset `origin`."""
    parts: list[bytes] = []
    position = 0
    for start, end, replacement in patches:
        parts += text[position : start - origin], replacement
        position = end - origin
    return b"".join([*parts, text[position:]])
