"""A cached property that threads can share."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    computed_once = cached_property
else:

    class computed_once(cached_property):
        """From Python 3.12, `cached_property` lets each thread that asks meanwhile compute it."""

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            super().__init__(compute)
            self._computing = threading.RLock()

        def __get__(self, instance: object, owner: type | None = None) -> Any:
            with self._computing:
                return super().__get__(instance, owner)
