"""What holds for the HTTP traffic of one call: a deadline, a largest size, whom to trust, and what a redirect takes.

httpx times each read alone, which a trickle never trips, and reads a body of any size. LiteLLM builds its own clients
for most vendors, so the limits cannot be given to a client. `guard` puts them in the library's classes, where they act
only inside `limited`.
"""

from __future__ import annotations

import math
import os
import ssl
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from typing import Any

from orchestra.errors import InputError
from orchestra.providers.failures import ProviderError, too_large
from orchestra.providers.holding import Holding

ENCODINGS = "gzip, deflate"
ERROR_BYTES = 64 * 1024  # that are read of an error's body
_TAIL_BYTES = 256 * 1024  # that are kept of a reply
_WRITE_BYTES = 64 * 1024  # a longer write could outlast the deadline, as each send within it is timed anew
_NO_SECRET = ("host", "accept", "content-", "user-agent", "anthropic-version", "x-stainless-")  # how their names start


@dataclass
class _Limits:
    deadline: float
    most_bytes: float
    breach: ProviderError | None = None
    tail: bytearray = field(default_factory=bytearray)

    def left_s(self, timeout: float | None) -> float:
        """What is left for one operation whose own timeout is `timeout`."""
        left_s = self.deadline - time.monotonic()
        if left_s <= 0:
            self.breach = ProviderError("timeout", maybe_billed=True)
            raise self.breach
        return left_s if timeout is None else min(left_s, timeout)

    def body(self, raw: Iterable[bytes], codings: str, is_reply: bool) -> Iterator[bytes]:
        pieces = self._measured(raw, is_reply)
        # Only the outer coding is undone: a second could keep a worker busy without yielding a byte.
        coding = codings.rpartition(",")[2]
        return self._measured(_decompressed(pieces, coding), is_reply) if coding else pieces

    def _measured(self, pieces: Iterable[bytes], is_reply: bool) -> Iterator[bytes]:
        size = 0
        for piece in pieces:
            size += len(piece)
            if size > ERROR_BYTES and not is_reply:
                yield piece[: ERROR_BYTES - size]
                return
            if size > self.most_bytes:
                self.breach = too_large(self.most_bytes)
                raise self.breach
            yield piece


_current: ContextVar[_Limits] = ContextVar("limits")
_store: ContextVar[ssl.SSLContext | None] = ContextVar("store", default=None)
_answer: ContextVar[Callable[[Any], tuple[int, str]] | None] = ContextVar("answer", default=None)


@contextmanager
def limited(deadline: float, most_bytes: int) -> Iterator[None]:
    """Raises ProviderError if the traffic within passes a limit, whatever a library has made of that error."""
    limits = _Limits(deadline, most_bytes)
    token = _current.set(limits)
    try:
        yield
    except Exception:
        if limits.breach is None:
            raise
    finally:
        _current.reset(token)
        limits.deadline = limits.most_bytes = math.inf  # LiteLLM's callbacks run later, in copies of this context
    if limits.breach:
        raise limits.breach from None


def limited_body(raw: Iterable[bytes], codings: str, *, is_reply: bool) -> Iterator[bytes]:
    """A body that is read within `limited`, decompressed. That of an error is cut short: its status says enough."""
    return _current.get().body(raw, codings, is_reply)


def redirected_headers(headers: Mapping[str, str], former: Any, url: Any) -> dict[str, str]:
    """Those that may follow a redirect. A key may be in any header, so another server gets only the harmless."""
    is_same_server = (url.host, url.port) == (former.host, former.port) and url.scheme in (former.scheme, "https")
    return {name: value for name, value in headers.items() if is_same_server or name.lower().startswith(_NO_SECRET)}


def trust_store() -> ssl.SSLContext:
    """The certificates in SSL_CERT_FILE, else those in SSL_CERT_DIR, else the system's."""
    return _loaded_store(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _loaded_store(file: str | None, folder: str | None) -> ssl.SSLContext:
    import httpx2

    try:
        return httpx2.create_ssl_context()
    except OSError:
        raise InputError(f"SSL_CERT_FILE must name a file of PEM certificates, and {file or folder} is none") from None


def trusting(store: ssl.SSLContext | None) -> AbstractContextManager[None]:
    """Connections opened within are checked against `store`. LiteLLM would pick its own, and not the same for all."""
    return Holding(_store, store)


def answering(answer: Callable[[Any], tuple[int, str]]) -> AbstractContextManager[None]:
    """Within this and `limited`, no request is sent: `answer` is given it, and returns a status and JSON."""
    return Holding(_answer, answer)


def reply_tail() -> bytes:
    """The end of the last successful body within `limited`, as it was before a library read it."""
    return bytes(limits.tail) if (limits := _limits()) else b""


@cache
def guard(client_package: str, core_package: str) -> None:
    """Make `limited` hold for one edition of httpx and its httpcore."""
    httpx, sockets = import_module(client_package), import_module(f"{core_package}._backends.sync")
    sockets.SyncBackend.connect_tcp = _timed_connecting(sockets.SyncBackend.connect_tcp)
    sockets.SyncStream.start_tls = _timed_with_our_store(sockets.SyncStream.start_tls)
    for stream in (sockets.SyncStream, sockets.TLSinTLSStream):
        _time_transfers(stream)
    _measure_bodies(httpx)
    _strip_redirects(httpx)


def _limits() -> _Limits | None:
    limits = _current.get(None)
    return limits if limits and limits.deadline < math.inf else None


def _within_deadline(timeout: float | None) -> float | None:
    return limits.left_s(timeout) if (limits := _limits()) else timeout


def _timed_connecting(connect: Callable[..., Any]) -> Callable[..., Any]:
    def timed(self: Any, host: str, port: int, timeout: float | None = None, *args: Any, **options: Any) -> Any:
        return connect(self, host, port, _within_deadline(timeout), *args, **options)

    return timed


def _timed_with_our_store(start_tls: Callable[..., Any]) -> Callable[..., Any]:
    def start(
        self: Any, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> Any:
        return start_tls(self, _store.get() or ssl_context, server_hostname, _within_deadline(timeout))

    return start


def _strip_redirects(httpx: Any) -> None:
    """httpx keeps only Authorization from another server."""
    headers_for = httpx.Client._redirect_headers

    def stripped(self: Any, request: Any, url: Any, method: str) -> Any:
        headers = headers_for(self, request, url, method)
        return httpx.Headers(redirected_headers(headers, request.url, url)) if _limits() else headers

    httpx.Client._redirect_headers = stripped


def _time_transfers(stream: Any) -> None:
    read, write = stream.read, stream.write

    def timed_read(self: Any, max_bytes: int, timeout: float | None = None) -> Any:
        if not (limits := _limits()):
            return read(self, max_bytes, timeout)
        try:
            return read(self, max_bytes, limits.left_s(timeout))
        except Exception:
            limits.left_s(None)  # LiteLLM would report a stream's timeout as some other failure
            raise

    def timed_write(self: Any, buffer: bytes, timeout: float | None = None) -> None:
        if not (limits := _limits()):
            write(self, buffer, timeout)
            return
        for start in range(0, len(buffer), _WRITE_BYTES):
            write(self, buffer[start : start + _WRITE_BYTES], limits.left_s(timeout))

    stream.read, stream.write = timed_read, timed_write


def _measure_bodies(httpx: Any) -> None:
    handle = httpx.HTTPTransport.handle_request

    class Body(httpx.SyncByteStream):  # type: ignore[misc]
        """A response's body within the limits, whose tail is kept."""

        def __init__(self, response: Any, limits: _Limits) -> None:
            self._raw, self._limits, self._is_reply = response.stream, limits, response.is_success
            self._codings = response.headers.pop("content-encoding", "")
            self._context = copy_context()  # LiteLLM reads some bodies on another thread

        def __iter__(self) -> Iterator[bytes]:
            raw = iter(partial(self._context.run, next, iter(self._raw), None), None)
            for piece in self._limits.body(raw, self._codings, self._is_reply):
                if self._is_reply:
                    self._limits.tail += piece
                    del self._limits.tail[:-_TAIL_BYTES]
                yield piece

        def close(self) -> None:
            self._raw.close()

    def measured_request(self: Any, request: Any) -> Any:
        if not (limits := _limits()):
            return handle(self, request)
        request.headers["accept-encoding"] = ENCODINGS
        limits.tail.clear()
        if answer := _answer.get():
            status, body = answer(request)
            stream = httpx.ByteStream(body.encode())
            response = httpx.Response(status, headers={"content-type": "application/json"}, stream=stream)
        else:
            response = handle(self, request)
        response.stream = Body(response, limits)
        return response

    httpx.HTTPTransport.handle_request = measured_request


def _decompressed(pieces: Iterator[bytes], coding: str) -> Iterator[bytes]:
    """httpx2 inflates a megabyte at a time; httpx, which LiteLLM uses, inflates all that it has read at once."""
    import httpx2

    return httpx2.Response(200, headers={"content-encoding": coding}, content=pieces).iter_bytes()
