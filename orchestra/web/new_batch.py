"""The New batch page, and Retry. The scripts in static/new_batch/ send the file to the API's handlers."""

from __future__ import annotations

from orchestra.cluster.ledger.spec import MOCK
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.view import ClusterView
from orchestra.errors import ClusterError, InputError
from orchestra.sheets.formats import SUFFIXES
from orchestra.web.api.batches import retry_under_ceiling
from orchestra.web.api.problems import Problem, blaming
from orchestra.web.api.requests import Retry
from orchestra.web.pages import Action, Page, Values


class NewBatchPage(Page):
    tab = "new"

    async def get(self) -> None:
        def read(store: Store) -> Values:
            view = ClusterView.read(store)
            by_key = {provider.key: provider for worker in view.workers for provider in worker.providers}
            providers = [by_key[name] for name in sorted(by_key)]
            return {
                "view": view,
                "providers": providers,
                "mocks": any(each.model == MOCK for each in providers) or bool(view.workers and not providers),
                "unpriced": [each.model for each in providers if not each.is_priced],
                "can_defer": bool(providers) and all(each.batch_api for each in providers) and not store.is_stand_in,
                "offer": self.application.offer,
                "suffixes": SUFFIXES,
            }

        await self.show("new_batch.html", read)


class RetryBatch(Action):
    async def post(self, batch_id: str) -> None:
        cap = self.get_body_argument("max_cost", "")
        try:
            with blaming("max_cost"):
                asked = Retry.model_validate_strings({"max_cost": cap} if cap else {})
            await retry_under_ceiling(self.application, batch_id, asked.max_cost)
        except Problem as problem:
            self.set_status(problem.status)
            self.render("problem.html", problem=problem.cause)
        except (ClusterError, InputError) as error:
            self.show_problem(error)
        else:
            self.redirect(f"/batches/{batch_id}", status=303)


ROUTES = [(r"/batches/new", NewBatchPage), (r"/batches/(\w+)/retry", RetryBatch)]
