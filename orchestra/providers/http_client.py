"""POSTs to one address, and follows its redirects. httpx takes five times the CPU for the same call."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import lru_cache, partial

import httpcore2
import httpx2

from orchestra.providers.connections import Connections
from orchestra.providers.http_reply import HttpReply
from orchestra.providers.wire import ENCODINGS, guard, limited_body, redirected_headers, trust_store

HTTP_ERRORS = (
    httpcore2.NetworkError,
    httpcore2.ProtocolError,
    httpcore2.ProxyError,
    httpcore2.TimeoutException,
    httpcore2.UnsupportedProtocol,
    httpx2.HTTPError,
)
_USUAL_HEADERS = {"Accept-Encoding": ENCODINGS, "Connection": "keep-alive", "User-Agent": "orchestra-batch"}
_METHOD_AFTER = {301: "GET", 302: "GET", 303: "GET", 307: None, 308: None}  # None keeps it
_MOST_REDIRECTS = 20
_CHARSET = re.compile(r'charset="?([\w-]+)', re.IGNORECASE)


class HttpClient:
    """For use within `wire.limited`, by any number of calls at once. Raises HTTP_ERRORS."""

    def __init__(self, url: httpx2.URL, headers: dict[str, str]) -> None:
        guard("httpx2", "httpcore2")
        self._url = url
        self._headers = _USUAL_HEADERS | {name.title(): value for name, value in headers.items()}
        self._connections = Connections(url, trust_store())
        self._connections_to = lru_cache(maxsize=8)(partial(Connections, tls=trust_store()))

    def post(self, headers: dict[str, str], body: bytes) -> HttpReply:
        """The caller closes the reply. Names are in title case, so that a header replaces the client's own."""
        method, url, headers = "POST", self._url, self._headers | headers
        reply = self._connections.send(method, headers, body)
        redirects = 0
        while reply.status in _METHOD_AFTER and "location" in reply.headers:
            with closing(reply):
                text_of(reply)  # which frees its connection
            if (redirects := redirects + 1) > _MOST_REDIRECTS:
                raise httpx2.TooManyRedirects(f"more than {_MOST_REDIRECTS} redirects")
            former, url = url, _located(url, reply.headers["location"])
            method, headers = _METHOD_AFTER[reply.status] or method, redirected_headers(headers, former, url)
            reply = self._connections_to(url).send(method, headers, body if method == "POST" else b"")
        return reply


def body_of(reply: HttpReply) -> Iterator[bytes]:
    return limited_body(reply.raw_body(), reply.headers.get("content-encoding", ""), is_reply=reply.is_success)


def text_of(reply: HttpReply) -> str:
    body = b"".join(body_of(reply))
    if charset := _CHARSET.search(reply.headers.get("content-type", "")):
        with suppress(LookupError, ValueError):
            return body.decode(charset[1], errors="replace")
    return body.decode(errors="replace")


def events_of(reply: HttpReply) -> Iterator[str]:
    """The data of each server-sent event, whatever the type of the content: some servers call it plain text."""
    labelled = httpx2.Response(
        200, headers={"content-type": "text/event-stream"}, content=body_of(reply), request=httpx2.Request("POST", "")
    )
    return (event.data for event in httpx2.EventSource(labelled, max_event_size=None))


def _located(former: httpx2.URL, location: str) -> httpx2.URL:
    try:
        url = former.join(location)
    except (httpx2.InvalidURL, ValueError):
        raise httpcore2.RemoteProtocolError("a redirect names no address") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise httpcore2.UnsupportedProtocol("a redirect leads away from HTTP")
    return url
