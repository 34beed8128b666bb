"""Uses a vendor's prompt cache only where it saves money: a write costs more than plain input, and a read far less."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from orchestra.providers.config import ProviderConfig
from orchestra.providers.failures import ProviderError
from orchestra.providers.prices import listed_entry
from orchestra.providers.responses import estimate_tokens
from orchestra.schemas.calls import Message

T = TypeVar("T")
KEPT_S = 270  # a little under the shortest time that a vendor keeps a prefix after its last use
_MOST_PREFIXES = 256
_USUAL_MINIMUM, _HIGHEST_MINIMUM = 1024, 4096  # tokens; the list has some minimums far above any vendor's


@dataclass
class _Prefix:
    sent_at: float
    is_cached: bool = False
    is_being_written: bool = False


class PromptCache:
    """Marks the system message, which rows share, once it has come twice. One call writes it, and the rest read it."""

    def __init__(self, config: ProviderConfig) -> None:
        entry, self._caching = listed_entry(config.listed_model), config.vendor.caching
        is_own_choice = {"cache_control", "prompt_cache_options"} & config.params.keys()
        if self._caching and (is_own_choice or not entry.get(self._caching.listed_as)):
            self._caching = None
        self._reads_are_cheap = all(rates.cache_read < rates.input for rates in config.tariff)
        self._minimum = min(entry.get("prompt_cache_min_tokens", _USUAL_MINIMUM), _HIGHEST_MINIMUM)
        self._prefixes: dict[int, _Prefix] = {}
        self._lock = threading.Lock()

    def send(self, send: Callable[..., T], messages: list[Message], options: dict[str, Any], *rest: Any) -> T:
        """Call `send` with these arguments, and whatever marks are worth making."""
        caching = self._caching
        # A turn with tools is read again by the next, so there the vendor's own writes pay.
        if caching is None or (caching.only_marks and "tools" in options):
            return send(messages, options, *rest)
        first, prefix = messages[0], self._to_mark(messages[0], options)
        if prefix:
            first = first | {"content": [{"type": "text", "text": first["content"], **caching.mark}]}
        try:
            reply = send([first, *messages[1:]], options | dict(caching.only_marks), *rest)
            if prefix:
                prefix.is_cached = True
            return reply
        except ProviderError as error:
            if error.maybe_billed or not any(name in error.detail for name in (*caching.mark, *caching.only_marks)):
                raise
        finally:
            if prefix:
                prefix.is_being_written = False
        self._caching = None  # a gateway that does not know them
        return send(messages, options, *rest)

    def _to_mark(self, first: Message, options: dict[str, Any]) -> _Prefix | None:
        if not (self._reads_are_cheap and first.get("role") == "system" and isinstance(first.get("content"), str)):
            return None
        # The schema and the tools come before the messages, so they are part of the prefix.
        shared = first["content"] + json.dumps([options.get("response_format"), options.get("tools")])
        if estimate_tokens(shared) < self._minimum:
            return None
        name, now = hash(shared), time.monotonic()
        with self._lock:
            prefix = self._prefixes.pop(name, None)
            if len(self._prefixes) >= _MOST_PREFIXES:
                del self._prefixes[next(iter(self._prefixes))]
            if prefix is None or now - prefix.sent_at > KEPT_S:
                self._prefixes[name] = _Prefix(now)
                return None
            self._prefixes[name], prefix.sent_at = prefix, now
            if prefix.is_being_written:  # this call could not read it yet, and would pay to write it too
                return None
            prefix.is_being_written = not prefix.is_cached
            return prefix
