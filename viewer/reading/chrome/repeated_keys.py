"""Notices a key that occurs twice in one object, which a parser hides."""

import contextlib
from itertools import repeat
from typing import Any

import numpy as np
import orjson

from viewer.base import jsontext
from viewer.reading.chrome.interning import get, parsers_own


def has_repeated_keys(text: bytes, entries: list[Any]) -> bool:
    """`entries` is `text`, parsed. This runs on every chunk, so the cheap counts come first."""
    written = _key_endings(text)
    with contextlib.suppress(TypeError):  # an entry or its args may be no object
        args = map(get, entries, repeat(*parsers_own("args")), repeat(()))
        if written == sum(map(len, entries)) + sum(map(len, args)):
            return False
    with contextlib.suppress(orjson.JSONEncodeError):  # it writes only 255 levels
        if written == _key_endings(orjson.dumps(entries)):
            return False
    return bool(jsontext.repeated_members(text))


def _key_endings(text: bytes) -> int:
    """How often a colon follows a quote or a space: at each key, and in the odd string."""
    letters = np.frombuffer(text, np.uint8)
    return int(np.count_nonzero((letters[1:] == ord(":")) & (letters[:-1] <= ord('"'))))
