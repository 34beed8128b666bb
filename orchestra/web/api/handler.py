"""What every route shares: who may ask, the limit on a body, and errors as JSON."""

from __future__ import annotations

import asyncio
import hmac
import logging
import os
import re
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel
from tornado import web
from tornado.http1connection import HTTP1Connection
from tornado.iostream import StreamClosedError

from orchestra.cluster.client.exports import MAX_WORKBOOK_BYTES
from orchestra.cluster.client.review import Conflict
from orchestra.cluster.client.status import UnknownBatch
from orchestra.cluster.ledger.store import Store
from orchestra.errors import ClusterError, InputError
from orchestra.web.api.orders import MULTIPART, Received
from orchestra.web.api.problems import Problem, blaming
from orchestra.web.api.replies import Error, Fault
from orchestra.web.api.requests import Order, Query

log = logging.getLogger(__name__)

T = TypeVar("T")
TOKEN_VARIABLE = "ORCHESTRA_API_TOKEN"
JSON = "application/json"
MAX_ORDER_BYTES = MAX_WORKBOOK_BYTES  # so that every uploaded workbook can be stored
MAX_OTHER_BYTES = 1_000_000
DRAINED_BYTES = 65_536
BODY_TIMEOUT_S = 600


@dataclass(frozen=True)
class Route:
    """`serve` takes the handler and the path's parts. Its docstring describes the route."""

    method: str
    path: str
    serve: Callable[..., Awaitable[BaseModel | None]]
    reply: type[BaseModel] | tuple[str, ...] = ()  # a model, or the media types of what `serve` writes itself
    status: int = 200
    body: type[BaseModel] | None = None
    query: type[Query] = Query
    for_page: bool = False  # the New batch page may call it too, with the dashboard's login


@web.stream_request_body
class Handler(web.RequestHandler):
    """`prepare` runs once the headers have come, so a refusal does not wait for the body."""

    application: Any
    query: Any
    body: Any

    def initialize(self, routes: dict[str, Route]) -> None:
        self._routes = routes
        self._refusal: Problem | None = None
        self._bytes = 0
        self._is_received = False
        self._cleanup = ExitStack()
        self._serving: asyncio.Future[BaseModel | None] | None = None

    def set_default_headers(self) -> None:
        self.set_header("Cache-Control", "no-store")
        self.set_header("X-Content-Type-Options", "nosniff")

    def compute_etag(self) -> None:
        """Nothing here may be cached."""

    def check_xsrf_cookie(self) -> None:
        """A browser never adds a bearer token by itself."""

    def authenticate(self) -> None:
        if not (token := self.application.api_token):
            raise Problem(404, None, f"the API is off, as the server was started without {TOKEN_VARIABLE}")
        scheme, _, given = self.request.headers.get("Authorization", "").partition(" ")
        if not (scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode())):
            raise Problem(401, "Authorization", "send the server's token, as `Authorization: Bearer TOKEN`")

    def prepare(self) -> None:
        connection, headers = self.request.connection, self.request.headers
        assert isinstance(connection, HTTP1Connection)
        connection.set_max_body_size(sys.maxsize)  # Tornado's own refusal is a bare 400; `data_received` counts
        connection.set_body_timeout(BODY_TIMEOUT_S)
        length = headers.get("Content-Length", "0")
        declared = int(length) if length.isdecimal() and len(length) < 19 else sys.maxsize
        try:
            self.authenticate()
            self._admit(declared)
        except Problem as problem:
            # A client that is still sending may miss the reply, so a small body is let pass first.
            if declared > DRAINED_BYTES or "Transfer-Encoding" in headers or "Expect" in headers:
                self._fail(problem)
            self._refusal = problem

    def _admit(self, declared: int) -> None:
        if not self._routes:
            raise Problem(404, None, "there is no such route; /api/v1/openapi.json lists them")
        if self.request.method not in self._routes:
            raise Problem(405, None, f"this route takes {' or '.join(self._routes)}")
        self._route = self._routes[self.request.method]
        self._check_size(declared)
        given = {name: values[-1].decode(errors="replace") for name, values in self.request.query_arguments.items()}
        with blaming(None):
            self.query = self._route.query.model_validate(given)

    def _check_size(self, size: int) -> None:
        limit = MAX_ORDER_BYTES if self._route.body is Order else MAX_OTHER_BYTES
        if size > limit:
            raise Problem(413, None, f"the body is larger than {limit:,} bytes, the most that this route takes")

    def data_received(self, chunk: bytes) -> None:
        if self._refusal:
            return
        self._bytes += len(chunk)
        try:
            self._check_size(self._bytes)
            with self._body_path.open("ab") as file:
                file.write(chunk)
        except (Problem, OSError) as error:
            self._refusal = self._problem(error)
            self._fail(self._refusal)

    @cached_property
    def folder(self) -> Path:
        """This request's own."""
        made = tempfile.TemporaryDirectory(dir=self.application.apart.folder, ignore_cleanup_errors=True)
        return Path(self._cleanup.enter_context(made))

    @property
    def _body_path(self) -> Path:
        return self.folder / ".body"

    async def get(self, *parts: str) -> None:
        if self._finished:
            return
        self._is_received = True
        try:
            if self._refusal:
                raise self._refusal
            self._read_body()
            self.set_status(self._route.status)
            self._serving = asyncio.ensure_future(self._route.serve(self, *parts))
            if reply := await self._serving:
                self._send(reply)
        except (asyncio.CancelledError, StreamClosedError):
            pass  # the client has gone
        except (Problem, InputError, ClusterError, OSError) as error:
            self._fail(self._problem(error))

    post = put = delete = patch = head = options = get

    def _read_body(self) -> None:
        model, content_type = self._route.body, self.request.headers.get("Content-Type", "")
        if model is Order:
            if not self._bytes:
                raise Problem(400, None, f"the body is empty; send {JSON}, or a file as {MULTIPART}")
            self.body = Received(self._body_path, content_type)
        elif model:
            with blaming(None):
                self.body = model.model_validate_json(self._body_path.read_bytes() if self._bytes else "{}")

    async def read(self, work: Callable[[Store], T]) -> T:
        """For work that is quick at any size of batch."""
        result: T = await self.application.reader.run(work)
        return result

    async def apart(self, work: Callable[..., T], *arguments: Any) -> T:
        result: T = await self.application.apart.run(work, *arguments)
        return result

    def json(self, reply: BaseModel) -> str:
        text = reply.model_dump_json()
        return text.replace(f"{self.folder}{os.sep}", "") if self._bytes and "folder" in vars(self) else text

    def _send(self, reply: BaseModel) -> None:
        self.set_header("Content-Type", JSON)
        self.finish(self.json(reply))

    def _problem(self, error: BaseException | None) -> Problem:
        if isinstance(error, Problem):
            return error
        if isinstance(error, UnknownBatch):
            return Problem(404, "id", "there is no such batch; it may have expired or been deleted")
        if isinstance(error, Conflict):
            return Problem(409, "revision", f"{error}; its revision is now {error.revision}")
        if isinstance(error, InputError):
            return Problem(422, None, str(error))
        if isinstance(error, ClusterError):
            return Problem(503, None, re.sub(r"Redis at \S+?(?=:? )", "Redis", str(error)))
        if isinstance(error, web.HTTPError):
            return Problem(error.status_code, None, str(error))
        log.error("%s %s failed: %r", self.request.method, self.request.path, error)
        return Problem(500, None, "the server failed; its log says why")

    def error_for(self, error: BaseException) -> Error:
        problem = self._problem(error)
        return Error(error=Fault(field=problem.field, cause=problem.cause.encode(errors="replace").decode()))

    def _fail(self, problem: Problem) -> None:
        self.clear()
        self.set_status(problem.status)
        if not self._is_received:
            self.set_header("Connection", "close")  # Tornado will close it, so the client must not use it again
        if problem.status == 401:
            self.set_header("WWW-Authenticate", "Bearer")
        elif problem.status == 405:
            self.set_header("Allow", ", ".join(self._routes))
        self._send(self.error_for(problem))

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        self._fail(self._problem(kwargs["exc_info"][1] if "exc_info" in kwargs else None))

    def on_connection_close(self) -> None:
        super().on_connection_close()
        if not self._serving:
            self._cleanup.close()
        elif self._route.status != 201:  # a batch that has been ordered is started, and a repeat finds it
            self._serving.cancel()

    def on_finish(self) -> None:
        self._cleanup.close()


class PageHandler(Handler):
    """The same routes for the browser. The dashboard's guard has seen the request already."""

    def check_xsrf_cookie(self) -> None:
        web.RequestHandler.check_xsrf_cookie(self)

    def authenticate(self) -> None:
        pass
