"""A chunk's entries, field by field. orjson reads any; msgspec reads usual ones much faster.

Both give the same columns. What could make them differ is refused, here or by `reads_alike`.
"""

import contextlib
import math
from collections.abc import Mapping, Sequence
from itertools import compress, count, repeat
from operator import attrgetter, contains, itemgetter
from typing import Annotated, Any, Literal, Protocol

import msgspec
import numpy as np
import orjson

from viewer.base import jsontext
from viewer.base.jsontext import as_text
from viewer.model.trace import NO_TIME
from viewer.reading.chrome.repeated_keys import has_repeated_keys, key_endings

_KEYS = ("ph", "cat", "name", "pid", "tid")
_Whole = Annotated[int, msgspec.Meta(ge=-(1 << 62), le=1 << 62)]  # orjson rounds longer ones


class Entries(Protocol):
    def __len__(self) -> int: ...

    def numbered(self, numbers: Mapping[tuple[Any, ...], int]) -> list[int]:
        """By phase, category, name, pid and tid."""

    def times(self, key: str) -> list[Any]:
        """NaN where there is none."""

    def in_args(self, keys: list[str]) -> list[Any]:
        """Each event's value for its key; NO_TIME where there is none."""

    def values(self, key: str, indexes: list[int]) -> list[Any]:
        """Of those events; None where there is none."""

    def arg_columns(self, keys: Sequence[str], indexes: list[int]) -> list[list[Any]]:
        """Of those events; None where there is none."""

    def with_bind_id(self) -> list[int]: ...
    def objects(self, indexes: list[int]) -> list[dict[str, Any]]:
        """For the few events that need a closer look."""


class ParsedEntries:
    """Anything that is valid JSON."""

    def __init__(self, entries: list[Any]) -> None:
        self._events = entries
        self.non_objects: list[int] = []

    def __len__(self) -> int:
        return len(self._events)

    def numbered(self, numbers: Mapping[tuple[Any, ...], int]) -> list[int]:
        with contextlib.suppress(KeyError, TypeError):
            return list(map(numbers.__getitem__, map(itemgetter(*_KEYS), self._events)))
        with contextlib.suppress(TypeError):  # no object, or a list where a name should be
            return self._numbered_with_gaps(numbers)
        self.non_objects = [at for at, event in enumerate(self._events) if type(event) is not dict]
        self._events = list(map(_hashable, self._events))
        return self._numbered_with_gaps(numbers)

    def _numbered_with_gaps(self, numbers: Mapping[tuple[Any, ...], int]) -> list[int]:
        fields = (map(dict.get, self._events, repeat(key)) for key in _KEYS)
        return list(map(numbers.__getitem__, zip(*fields, strict=False)))

    def times(self, key: str) -> list[Any]:
        return list(map(dict.get, self._events, repeat(key), repeat(math.nan)))

    def in_args(self, keys: list[str]) -> list[Any]:
        args: list[Any] = list(map(dict.get, self._events, repeat("args"), repeat({})))
        try:
            return list(map(dict.get, args, keys, repeat(NO_TIME)))
        except TypeError:
            args = [own if type(own) is dict else {} for own in args]
            return list(map(dict.get, args, keys, repeat(NO_TIME)))

    def values(self, key: str, indexes: list[int]) -> list[Any]:
        return [self._events[at].get(key) for at in indexes]

    def arg_columns(self, keys: Sequence[str], indexes: list[int]) -> list[list[Any]]:
        args = [own if type(own) is dict else {} for own in self.values("args", indexes)]
        return [list(map(dict.get, args, repeat(key))) for key in keys]

    def with_bind_id(self) -> list[int]:
        return list(compress(count(), map(contains, self._events, repeat("bind_id"))))

    def objects(self, indexes: list[int]) -> list[dict[str, Any]]:
        return [self._events[at] for at in indexes]


def _hashable(entry: Any) -> dict[str, Any]:
    if type(entry) is not dict:
        return {}
    odd = {key: as_text(entry[key]) for key in _KEYS if type(entry.get(key)) in (list, dict)}
    return entry | odd | ({"ph": None} if "ph" in odd else {}) if odd else entry


class _NoArgs(dict[str, msgspec.Raw]):
    """msgspec would copy a plain dict for each event."""


_NO_ARGS = _NoArgs()
_NO_LINK = msgspec.Raw(b"%d" % NO_TIME)


class _Event(
    msgspec.Struct, gc=False, forbid_unknown_fields=True, omit_defaults=True, kw_only=True
):
    """As Kineto writes one, in its order. The values of `args` stay text."""

    ph: Literal["X", "s", "f", "i", "M", "C"]
    cat: str | None = None
    name: str
    pid: _Whole | str
    tid: _Whole | str
    ts: _Whole | float
    dur: _Whole | float = math.nan
    args: dict[str, msgspec.Raw] = _NO_ARGS
    id: _Whole | None = None
    bp: str | None = None
    s: str | None = None


REQUIRED_KEYS = 5
_decode = msgspec.json.Decoder(list[_Event]).decode


class TypedEntries:
    """Objects with the usual keys and types."""

    def __init__(self, events: list[_Event]) -> None:
        self._events = events
        self._args = [event.args for event in events]

    def __len__(self) -> int:
        return len(self._events)

    def keys_of_args(self) -> int:
        """With the key `args` itself, unless they are empty."""
        lengths = list(map(len, self._args))
        return sum(lengths) + len(lengths) - lengths.count(0)

    def numbered(self, numbers: Mapping[tuple[Any, ...], int]) -> list[int]:
        return [numbers[e.ph, e.cat, e.name, e.pid, e.tid] for e in self._events]

    def times(self, key: str) -> list[Any]:
        return [e.ts for e in self._events] if key == "ts" else [e.dur for e in self._events]

    def in_args(self, keys: list[str]) -> list[Any]:
        return _parsed(list(map(dict.get, self._args, keys, repeat(_NO_LINK))))

    def values(self, key: str, indexes: list[int]) -> list[Any]:
        return list(map(attrgetter(key), map(self._events.__getitem__, indexes)))

    def arg_columns(self, keys: Sequence[str], indexes: list[int]) -> list[list[Any]]:
        args = self.values("args", indexes)
        return _parsed([list(map(dict.get, args, repeat(key))) for key in keys])

    def with_bind_id(self) -> list[int]:
        return []

    def objects(self, indexes: list[int]) -> list[dict[str, Any]]:
        return _parsed([self._events[at] for at in indexes])


def _parsed(values: list[Any]) -> list[Any]:
    parsed: list[Any] = jsontext.loads(msgspec.json.encode(values))
    return parsed


def typed_entries(array: bytes) -> TypedEntries | None:
    """None unless it is valid JSON with only usual events."""
    # msgspec checks neither UTF-8 nor surrogates in the values that it leaves as text.
    if b"\\" in array and b"\\u" in array:
        return None
    try:
        if not array.isascii():
            array.decode()
        return TypedEntries(_decode(array))
    except (UnicodeDecodeError, msgspec.DecodeError, RecursionError):
        return None


def reads_alike(array: bytes, known_keys: int) -> bool:
    """Whether text that msgspec took has no key twice, and is not nested too deeply.

    If `known_keys` accounts for every key, none is repeated and only lists can nest. A deep list
    has many brackets, far from any key. Where that does not settle it, orjson does.
    """
    endings, depth = key_endings(array), jsontext.MAX_DEPTH - 24
    blocks = endings[: len(endings) // depth * depth].reshape(-1, depth)
    if np.count_nonzero(endings) == known_keys and (
        blocks.any(axis=1).all()
        or np.count_nonzero(np.frombuffer(array, np.uint8) == ord("[")) < depth
    ):
        return True
    try:
        return not has_repeated_keys(array, orjson.loads(array))
    except orjson.JSONDecodeError:
        return False
