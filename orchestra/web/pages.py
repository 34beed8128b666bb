"""The Batches and Providers tabs. Pages are whole HTML; static/live.js fetches them again to keep them current."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from flower.views import BaseHandler
from tornado import web

from orchestra.cluster.client import history, upkeep
from orchestra.cluster.client.batch import control
from orchestra.cluster.client.status import batch_status, known_providers, provider_status, read_batch, read_view
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.view import BatchView, ClusterView
from orchestra.errors import ClusterError, InputError
from orchestra.web import figures
from orchestra.web.paging import FILTERS, rows_shown
from orchestra.web.passages import passages, record_texts

BATCHES_A_PAGE = 10
AROUND_A_QUOTE_CHARS = 250
Values = dict[str, Any]


class Page(BaseHandler):  # type: ignore[misc]
    tab = "batches"

    async def show(self, template: str, read: Callable[[Store], Values]) -> None:
        try:
            values = await self.application.reader.run(read)
        except (ClusterError, InputError) as error:
            self.show_problem(error)
        else:
            self.set_header("Cache-Control", "no-store")
            self.render(template, figures=figures, **values)

    def show_problem(self, error: ClusterError | InputError) -> None:
        self.set_status(404 if isinstance(error, InputError) else 503)
        self.render("problem.html", problem=str(error))

    def first_shown(self) -> int:
        """The index that the page starts at. People count from 1."""
        given = self.get_query_argument("from", "") or "1"
        if not (given.isdecimal() and len(given) < 10):
            raise web.HTTPError(400, "`from` must be a whole number of at most nine digits")
        return max(int(given) - 1, 0)


def _card(store: Store, view: ClusterView, batch: BatchView) -> Values:
    return batch_status(view, batch) | {
        "throughput": history.throughput(store, batch, view.now),
    }


class BatchesPage(Page):
    async def get(self) -> None:
        first = self.first_shown()

        def read(store: Store) -> Values:
            ids = history.batch_ids(store)
            shown = ids[first : first + BATCHES_A_PAGE]
            view = read_view(store, shown)
            return {
                "view": view,
                "warnings": store.warnings(),
                "batches": [_card(store, view, view.batches[name]) for name in shown if name in view.batches],
                "earlier": max(first - BATCHES_A_PAGE, 0) + 1 if first else None,
                "later": first + BATCHES_A_PAGE + 1 if len(ids) > first + BATCHES_A_PAGE else None,
                "status": "",
            }

        await self.show("batches.html", read)


class BatchPage(Page):
    async def get(self, batch_id: str) -> None:
        first, status = self.first_shown(), self.get_query_argument("status", "")
        if status not in ("", *FILTERS):
            raise web.HTTPError(400, f"`status` must be one of {', '.join(FILTERS)}")

        def read(store: Store) -> Values:
            view, batch = read_batch(store, batch_id)
            shown = rows_shown(store, batch, first, status)
            return {
                "view": view,
                "batch": _card(store, view, batch),
                "entries": history.read_entries(store, batch_id, shown.indexes),
                "earlier": shown.earlier,
                "later": shown.later,
                "status": status,
            }

        await self.show("batch.html", read)


class RowPage(Page):
    async def get(self, batch_id: str, number: str) -> None:
        def read(store: Store) -> Values:
            read_batch(store, batch_id)
            entries = history.read_entries(store, batch_id, [int(number) - 1])
            if not entries:
                raise InputError(f"batch {batch_id} has no row {number}")
            row = entries[0].row
            claims = row.run.synthesis.claims if row else []
            texts: Mapping[str, str] = {}
            with suppress(ClusterError):  # without the scenario, the quotes stand alone
                texts = record_texts(store, batch_id) if claims else {}
            sources = [(claim, passages([claim], texts, AROUND_A_QUOTE_CHARS)) for claim in claims]
            return {"batch_id": batch_id, "entry": entries[0], "row": row, "sources": sources}

        await self.show("row.html", read)


class ProvidersPage(Page):
    tab = "providers"

    async def get(self) -> None:
        def read(store: Store) -> Values:
            view = ClusterView.read(store)
            providers = [(provider_status(view, provider), view.health(provider)) for provider in known_providers(view)]
            return {"view": view, "providers": providers}

        await self.show("providers.html", read)


class Action(Page):
    def check_xsrf_cookie(self) -> None:
        """Flower waives the token unless its own OAuth login is on."""
        web.RequestHandler.check_xsrf_cookie(self)

    async def act(self, change: Callable[[Store], object], then_show: str) -> None:
        try:
            await self.application.reader.run(change)
        except (ClusterError, InputError) as error:
            self.show_problem(error)
        else:
            self.redirect(then_show, status=303)


class SteerBatch(Action):
    async def post(self, batch_id: str, action: str) -> None:
        await self.act(lambda store: control(store, batch_id, action), f"/batches/{batch_id}")


class ProbeProvider(Action):
    async def post(self) -> None:
        name = self.get_body_argument("name")
        await self.act(lambda store: upkeep.probe(store, name), "/providers")
