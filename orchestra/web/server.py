"""Assembles and runs Flower. It is not started by its own command, which would read `flowerconfig.py` and FLOWER_*."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
from pathlib import Path
from typing import Any, NoReturn

from celery import Celery
from flower.app import Flower
from flower.inspector import Inspector
from flower.options import options
from flower.urls import settings as flower_settings
from tornado import web
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest
from tornado.ioloop import IOLoop

from orchestra.cluster.ledger.address import without_secrets
from orchestra.cluster.transport.app import check_broker_access
from orchestra.errors import InputError
from orchestra.local.launch import ProcessSettings
from orchestra.local.offer import Offer
from orchestra.logs import announcements
from orchestra.web import new_batch, pages, review
from orchestra.web.api import routes as api
from orchestra.web.api.apart import Apart
from orchestra.web.api.batches import MAX_STREAMS
from orchestra.web.api.handler import TOKEN_VARIABLE
from orchestra.web.events import BoundedEvents
from orchestra.web.flower_tabs import BrokerPage, QueuesApi, Templates
from orchestra.web.guard import Guard, Refuse, SameOriginOnly
from orchestra.web.metrics import MetricsPage
from orchestra.web.reader import Reader

HERE = Path(__file__).parent
MAX_BODY_BYTES = 1_048_576  # the longest answer, note and fields that a reviewer may save fit in it


ROUTES = [
    *api.HANDLERS,
    (r"/", web.RedirectHandler, {"url": "/batches", "permanent": False}),
    (r"/batches", pages.BatchesPage),
    *new_batch.ROUTES,
    (r"/batches/(\w+)", pages.BatchPage),
    (r"/batches/(\w+)/rows/([0-9]{1,9})", pages.RowPage),
    (r"/batches/(\w+)/(pause|resume|cancel)", pages.SteerBatch),
    *review.ROUTES,
    (r"/providers", pages.ProvidersPage),
    (r"/providers/probe", pages.ProbeProvider),
    (r"/broker", BrokerPage),
    (r"/api/queues/length", QueuesApi),
    (r"/metrics", MetricsPage),
    (r"/assets/(.*)", web.StaticFileHandler, {"path": str(HERE / "static")}),
]


class DiscreetInspector(Inspector):  # type: ignore[misc]
    """Keeps credentials out of the workers' settings, which Flower shows."""

    def _on_update(self, workername: str, method: str, response: Any) -> None:
        if method == "conf":
            response = {
                name: without_secrets(value) if isinstance(value, str) and "://" in value else value
                for name, value in response.items()
            }
        super()._on_update(workername, method, response)


class Dashboard(Flower):  # type: ignore[misc]
    def __init__(self, app: Celery, process: ProcessSettings, guard: Guard) -> None:
        # The guard stands in for Flower's login, which leaves /metrics open.
        os.environ["FLOWER_UNAUTHENTICATED_API"] = "true"
        options.read_only = True  # Celery's remote controls would go round the ledger
        options.tasks_columns = "name,uuid,state,args,result,received,runtime,worker"
        loop = IOLoop.current()
        super().__init__(
            options=options,
            capp=app,
            events=BoundedEvents(app, loop),
            io_loop=loop,
            template_loader=Templates(flower_settings["template_path"]),
            log_function=lambda handler: None,
            **flower_settings,
        )
        self.reader = Reader(process.redis_url)
        self.process = process
        self.offer = Offer.model_validate(process.offer)
        self.apart = Apart(process)
        self.streams = asyncio.Semaphore(MAX_STREAMS)
        self.api_token = os.environ.get(TOKEN_VARIABLE, "").strip()
        self.guard = guard
        self.broker_uri = self.reader.store.address
        self.inspector = DiscreetInspector(loop, app, options.inspect_timeout / 1000)
        self.events.forget_departed_workers(self.inspector.workers)
        self.add_handlers(".*", ROUTES)
        self.add_transform(SameOriginOnly)

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
        if not api.is_api(request.path) and (refusal := self.guard.refusal(request)):
            return self.get_handler_delegate(request, Refuse, {"refusal": refusal})
        return super().find_handler(request, **kwargs)

    def end(self, *_: object) -> NoReturn:
        """There is nothing to save, and a tidy exit would wait for threads that wait for Redis."""
        self.apart.close()
        os._exit(0)


def serve(app: Celery, process: ProcessSettings, address: str, port: int) -> None:
    guard = Guard.for_address(address)
    check_broker_access(process.redis_url)
    logging.getLogger("flower.inspector").setLevel(logging.ERROR)  # it warns when no worker has started yet
    dashboard = Dashboard(app, process, guard)
    try:
        HTTPServer(dashboard, max_body_size=MAX_BODY_BYTES).listen(port, address)
    except OSError as error:
        raise InputError(
            f"Flower cannot listen on {address}, port {port}: {error.strerror}; choose another --port or --address"
        ) from None
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, dashboard.end)
    host = f"[{address}]" if ":" in address else address
    announcements.info("Flower is ready at http://%s:%d, on %s", host, port, dashboard.broker_uri)
    dashboard.start()
