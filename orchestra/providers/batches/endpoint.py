"""HTTP to a vendor's batch API, with the provider's key, headers, token and certificates."""

from __future__ import annotations

import json
import time
from collections.abc import Container, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from email.utils import mktime_tz, parsedate_tz
from typing import Any
from urllib.parse import quote

import httpx2

from orchestra.providers.access import Access
from orchestra.providers.batches.base import ResultsGone
from orchestra.providers.chat import credential_of
from orchestra.providers.config import ProviderConfig
from orchestra.providers.failures import ProviderError, client_error
from orchestra.providers.secrecy import hiding, masked
from orchestra.providers.wire import guard, limited, trust_store

LONGEST_LINE = 16_000_000  # bytes; the rest of a result is dropped, as it is too large anyway
_TAIL_BYTES = 1000  # that are kept of such a line, where its id may be
_MOST_BYTES = 32_000_000  # of any reply but a download
_CALL_S, _SILENCE_S, _CONNECT_S, _DOWNLOAD_S = 120.0, 120.0, 10.0, 3 * 3600.0
_SLOW_BYTES_PER_S = 100_000


def sending_s(size: int) -> float:
    """The longest that a request of this many bytes may take."""
    return _CALL_S + size / _SLOW_BYTES_PER_S


class Endpoint:
    """The paths beneath one URL. `token_header` is where a token goes besides Authorization."""

    def __init__(
        self, config: ProviderConfig, url: httpx2.URL, headers: Mapping[str, str], key: str, token_header: str = ""
    ) -> None:
        guard("httpx2", "httpcore2")
        self._url, self._key, self._token_header = url, key, token_header
        self._access, self._credential = Access(config), credential_of(config)
        self._client = httpx2.Client(headers=headers, verify=trust_store(), follow_redirects=True)
        self.clock_ahead_s = 0.0  # the vendor's, at its last reply

    def url(self, *parts: str) -> httpx2.URL:
        path, mark, query = self._url.raw_path.decode().partition("?")
        below = "".join(f"/{quote(part, safe='')}" for part in parts)
        return self._url.copy_with(raw_path=f"{path.rstrip('/')}{below}{mark}{query}".encode())

    def masked(self, text: str) -> str:
        with hiding([self._key, *self._access.secrets]):
            return masked(text)

    def call(
        self, method: str, url: httpx2.URL, *, unless: Container[int] = (), size: int = 0, **content: Any
    ) -> dict[str, Any]:
        """The object in the reply; an empty one if its status is among `unless`. `size` is that of an upload."""
        reply = self._send(method, url, unless, size, content, stream=False)
        if not reply.is_success or method == "DELETE":
            return {}
        try:
            value = json.loads(reply.content)
        except (ValueError, RecursionError):
            value = None
        if not (value and isinstance(value, dict)):
            raise not_understood()
        return value

    def lines(self, url: httpx2.URL, at_least: int = 0) -> Generator[bytes, None, None]:
        """A file's lines. Where HTTP cannot tell that the file is whole, it must have `at_least` so many."""
        with closing(self._send("GET", url, (404, 410), 0, {}, stream=True)) as reply, self._errors():
            if not reply.is_success:
                raise ResultsGone
            is_framed = "content-length" in reply.headers or "transfer-encoding" in reply.headers
            deadline, line, count = time.monotonic() + _DOWNLOAD_S, bytearray(), 0
            for piece in reply.iter_bytes():
                if time.monotonic() > deadline:
                    raise ProviderError("timeout")
                *ends, rest = piece.split(b"\n")
                for end in ends:
                    if whole := (bytes(line) + end).strip():
                        count += 1
                        yield whole
                    line.clear()
                line += rest
                del line[LONGEST_LINE:-_TAIL_BYTES]
            last = bytes(line).strip()
            if (0 < len(last) < LONGEST_LINE and not _is_json(last)) or (
                not is_framed and count + bool(last) < at_least
            ):
                raise ProviderError("unavailable", "the results were cut short")
            if last:
                yield last

    def _send(
        self, method: str, url: httpx2.URL, unless: Container[int], size: int, content: dict[str, Any], *, stream: bool
    ) -> httpx2.Response:
        def send(headers: dict[str, str], token: str | None) -> httpx2.Response:
            sent = httpx2.Headers(content.get("headers"))
            for name, value in headers.items():  # the user's betas add to those that the lines need
                sent[name] = f"{sent[name]},{value}" if name == "Anthropic-Beta" and name in sent else value
            if token and self._token_header:
                sent[self._token_header] = token
            timeout = httpx2.Timeout(sending_s(size) if size else _SILENCE_S, connect=_CONNECT_S)
            options: dict[str, Any] = {**content, "headers": sent, "timeout": timeout}
            request = self._client.build_request(method, url, **options)
            with self._errors(), limited(time.monotonic() + sending_s(size), _MOST_BYTES):
                reply = self._client.send(request, stream=True)
                if not (stream and reply.is_success):
                    with closing(reply):
                        reply.read()
                return reply if reply.status_code in unless else reply.raise_for_status()

        reply = self._access.call(send)
        if date := parsedate_tz(reply.headers.get("date", "")):
            self.clock_ahead_s = mktime_tz(date) - time.time()
        return reply

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except httpx2.HTTPError as error:
            failure = client_error(error, self._key)
            failure.credential = self._credential or failure.credential
            raise failure from None


def not_understood() -> ProviderError:
    return ProviderError("unavailable", "the reply is not that of a batch API", maybe_billed=True)


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True
