"""A cache for what is worked out from a text. Texts may be of any length, so counting them bounds nothing."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import TypeVar

T = TypeVar("T")


def cache_by_text(kilobytes: int) -> Callable[[Callable[[str], T]], Callable[[str], T]]:
    """Keep a function's results, and start afresh whenever the texts that it was given pass this size."""

    def decorate(work: Callable[[str], T]) -> Callable[[str], T]:
        held = 0

        @cache
        @wraps(work)
        def cached(text: str) -> T:
            nonlocal held
            held += sys.getsizeof(text)
            if held > kilobytes * 1024:
                cached.cache_clear()
                held = sys.getsizeof(text)
            return work(text)

        return cached

    return decorate
