"""Who may reach the dashboard. Every request passes here first, Flower's own included."""

from __future__ import annotations

import base64
import hmac
import ipaddress
import os
from dataclasses import dataclass, field

from tornado import web
from tornado.httputil import HTTPHeaders, HTTPServerRequest

from orchestra.errors import InputError

LOGIN_VARIABLE = "ORCHESTRA_FLOWER_LOGIN"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Refusal:
    status: int
    reason: str


@dataclass(frozen=True)
class Guard:
    login: str = field(repr=False)

    @classmethod
    def for_address(cls, address: str) -> Guard:
        login = os.environ.get(LOGIN_VARIABLE, "")
        user, _, password = login.partition(":")
        if login and not (user and password):
            raise InputError(f"{LOGIN_VARIABLE} must look like user:password")
        if not login and not is_loopback(address):
            raise InputError(
                f"other machines could reach {address!r}, so it needs a login: set {LOGIN_VARIABLE}=user:password"
            )
        return cls(login)

    @property
    def user(self) -> str:
        return self.login.partition(":")[0]

    def refusal(self, request: HTTPServerRequest) -> Refusal | None:
        if request.path == "/healthcheck":
            return None
        if self.login and not self._is_logged_in(request):
            return Refusal(401, "This dashboard needs a login.")
        # Another site can point its own name at 127.0.0.1, and then read whatever answers to that name.
        if not self.login and not is_loopback(request.host_name):
            return Refusal(403, f"Without {LOGIN_VARIABLE}, this dashboard answers only as localhost.")
        if request.method not in ("GET", "HEAD") and _is_cross_site(request):
            return Refusal(403, "Requests from other sites are refused.")
        return None

    def _is_logged_in(self, request: HTTPServerRequest) -> bool:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        expected = base64.b64encode(os.fsencode(self.login))
        return scheme.lower() == "basic" and hmac.compare_digest(given.strip().encode(), expected)


def _is_cross_site(request: HTTPServerRequest) -> bool:
    if site := request.headers.get("Sec-Fetch-Site"):
        return site != "same-origin"
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.host


class Refuse(web.RequestHandler):
    def initialize(self, refusal: Refusal) -> None:
        self._refusal = refusal

    def check_xsrf_cookie(self) -> None:
        """The refusal has its own reason."""

    def prepare(self) -> None:
        self.set_status(self._refusal.status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        if self._refusal.status == 401:
            self.set_header("WWW-Authenticate", 'Basic realm="Orchestra", charset="UTF-8"')
        self.finish(self._refusal.reason)


class SameOriginOnly(web.OutputTransform):
    """No other site may read a reply or frame a page, and a page runs only this server's scripts."""

    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        for name in [name for name in headers if name.startswith("Access-Control-")]:
            del headers[name]
        headers["Content-Security-Policy"] = "script-src 'self'; frame-ancestors 'none'; form-action 'self'"
        return status_code, headers, chunk
