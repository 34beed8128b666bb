"""Connections to one server, directly or through the proxy that the environment names, kept open between calls.

They are httpcore's streams, so they raise its errors, and the deadline of `wire.limited` holds for them.
"""

from __future__ import annotations

import ssl
import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress

import httpcore2
import httpx2
from httpx2._utils import URLPattern, get_environment_proxies

from orchestra.providers.failures import ProviderError
from orchestra.providers.http_reply import HttpReply

_CONNECT_S = 10.0
_IDLE_S = 5.0  # many servers hang up soon after, and a request that crosses that may have been billed
_USUAL_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


class Connection:
    """Serves one call at a time, and goes to `keep` when it is fit for another."""

    def __init__(self, stream: httpcore2.NetworkStream, keep: Callable[[Connection], None]) -> None:
        self._stream, self._keep = stream, keep
        self._socket = stream.get_extra_info("socket")
        self._idle_since = 0.0
        self._cookies: dict[str, str] = {}  # by which a load balancer knows it

    def send(self, request_line: str, headers: dict[str, str], body: bytes) -> HttpReply:
        """Returns once the reply's headers are in."""
        if self._cookies:
            headers = {"Cookie": "; ".join(self._cookies.values())} | headers
        try:
            with suppress(httpcore2.WriteError):  # a server that refuses a request half-way has often said why
                self._stream.write(_head(request_line, headers) + body)
            return HttpReply(self._stream, self._release)
        except BaseException:
            self.close()
            raise

    def is_stale(self) -> bool:
        if time.monotonic() - self._idle_since > _IDLE_S:
            return True
        try:
            self._socket.settimeout(0)
            self._socket.recv(1)
        except OSError as error:
            return not isinstance(error, (BlockingIOError, ssl.SSLWantReadError))
        return True  # the server has hung up, or has spoken unasked

    def close(self) -> None:
        self._stream.close()

    def _release(self, reply: HttpReply) -> None:
        if not reply.leaves_connection_usable:
            self.close()
            return
        for cookie in reply.cookies:
            if cookie.isascii() and cookie.isprintable():
                self._cookies[cookie.partition("=")[0]] = cookie
        self._idle_since = time.monotonic()
        self._keep(self)


class Connections:
    """As many to `url` as there are calls in flight."""

    def __init__(self, url: httpx2.URL, tls: ssl.SSLContext) -> None:
        self._url, self._tls, self._proxy = url, tls, _proxy_for(url)
        self._idle: list[Connection] = []
        self._target = url.raw_path.decode()
        host = httpx2.Request("POST", url).headers["host"]
        self._headers = {"Host": host} | _login("Authorization", url)
        if self._proxy and self._proxy.scheme in ("http", "https") and url.scheme == "http":
            self._target = f"http://{host}{self._target}"
            self._headers |= _login("Proxy-Authorization", self._proxy)

    def send(self, method: str, headers: dict[str, str], body: bytes) -> HttpReply:
        headers = headers | self._headers | {"Content-Length": str(len(body))}
        return self._take().send(f"{method} {self._target}", headers, body)

    def _take(self) -> Connection:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                break
            if not connection.is_stale():
                return connection
            connection.close()
        return Connection(self._open(), self._idle.append)

    def _open(self) -> httpcore2.NetworkStream:
        first = self._proxy or self._url
        stream = self._secured(httpcore2.SyncBackend().connect_tcp(*_address(first), timeout=_CONNECT_S), first)
        if not self._proxy:
            return stream
        try:
            if self._proxy.scheme.startswith("socks"):
                _ask_socks_proxy(stream, self._proxy, self._url)
            elif self._url.scheme == "https":
                _ask_for_tunnel(stream, self._proxy, self._url)
        except BaseException:
            stream.close()
            raise
        return self._secured(stream, self._url)

    def _secured(self, stream: httpcore2.NetworkStream, url: httpx2.URL) -> httpcore2.NetworkStream:
        if url.scheme != "https":
            return stream
        self._tls.set_alpn_protocols(["http/1.1"])
        return stream.start_tls(self._tls, url.raw_host.decode(), timeout=_CONNECT_S)


def _proxy_for(url: httpx2.URL) -> httpx2.URL | None:
    """By httpx's rules, so that every client reads NO_PROXY alike."""
    proxies = {URLPattern(pattern): proxy for pattern, proxy in get_environment_proxies().items()}
    proxy = next((proxies[pattern] for pattern in sorted(proxies) if pattern.matches(url)), None)
    return httpx2.URL(proxy) if proxy else None


def _address(url: httpx2.URL) -> tuple[str, int]:
    if url.scheme not in _USUAL_PORTS:
        raise ProviderError("blocked", f"a proxy's address must start with http:// or https://, not {url.scheme}://")
    return url.raw_host.decode(), url.port or _USUAL_PORTS[url.scheme]


def _ask_for_tunnel(stream: httpcore2.NetworkStream, proxy: httpx2.URL, url: httpx2.URL) -> None:
    authority = url.netloc.decode() + ("" if url.port else ":443")
    stream.write(_head(f"CONNECT {authority}", {"Host": authority} | _login("Proxy-Authorization", proxy)))
    reply = HttpReply(stream, lambda _: None)
    if not reply.is_success:
        raise httpcore2.ProxyError(str(reply.status))


def _ask_socks_proxy(stream: httpcore2.NetworkStream, proxy: httpx2.URL, url: httpx2.URL) -> None:
    try:
        from httpcore2._sync.socks_proxy import _init_socks5_connection
    except ImportError:
        raise ProviderError("blocked", "a SOCKS proxy needs a package: pip install socksio") from None
    login = (proxy.username.encode(), proxy.password.encode()) if proxy.userinfo else None
    _init_socks5_connection(stream, host=url.raw_host, port=_address(url)[1], auth=login)


def _login(header: str, url: httpx2.URL) -> dict[str, str]:
    return {header: f"Basic {b64encode(f'{url.username}:{url.password}'.encode()).decode()}"} if url.userinfo else {}


def _head(request_line: str, headers: Mapping[str, str]) -> bytes:
    if not "".join(headers.values()).isprintable():
        raise ProviderError("bad_settings", "a header holds a line break, or another character that cannot be sent")
    return "\r\n".join([f"{request_line} HTTP/1.1", *map(": ".join, headers.items()), "\r\n"]).encode()
