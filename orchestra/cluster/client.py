"""The cluster, from Python."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestra.cluster.batch import Batch
from orchestra.cluster.status import cluster_status, read_batch
from orchestra.cluster.store import Store, plain_errors
from orchestra.cluster.view import ClusterView

if TYPE_CHECKING:
    from orchestra.cluster.submission import Submission, Terms
    from orchestra.providers.config import ProviderConfig
    from orchestra.scenario.model import Scenario
    from orchestra.sheets.formats import Choices
    from orchestra.sheets.questions import QuestionSource

log = logging.getLogger(__name__)


class Order:
    """What `Client.submit` and the commands ask for, read and checked before a cluster is needed."""

    def __init__(
        self,
        scenario: Scenario | str | Path,
        questions: QuestionSource,
        choices: Choices,
        providers: str | Path | Sequence[ProviderConfig] | None,
        terms: Terms,
        use_cache: bool,
        plugins: Sequence[str] = (),
    ) -> None:
        from orchestra.plugins.loading import module_name
        from orchestra.providers.config import load_providers
        from orchestra.scenario.loading import load_scenario
        from orchestra.sheets.questions import as_questions

        self.providers = load_providers(providers) if isinstance(providers, str | Path) else list(providers or ())
        self.scenario = load_scenario(scenario) if isinstance(scenario, str | Path) else scenario
        # A worker that lacks one of them, which might be what redacts, then refuses this batch's steps.
        if extra := [name for name in map(module_name, plugins) if name not in self.scenario.plugins]:
            self.scenario = self.scenario.model_copy(update={"plugins": [*self.scenario.plugins, *extra]})
        self._plugins = plugins
        self.questions = as_questions(questions, choices)
        self.terms = terms
        self._use_cache = use_cache

    def submission(self, store: Store | None, warn: Callable[[str], None]) -> Submission:
        """The order, with its providers pinned. Refuses what they or the workers could not do."""
        from orchestra.cluster.submission import Submission, pin_providers
        from orchestra.plugins.loading import Plugins, check_loaded

        for warning in store.warnings() if store else ():
            warn(warning)
        view = ClusterView.read(store) if store else None
        workers = view.workers if view else []
        for worker in workers:
            check_loaded(self.scenario, worker.loaded, worker.name)
        if not workers:
            check_loaded(self.scenario, Plugins.with_installed(self._plugins).names)
        pins = pin_providers(self.scenario, self.providers, view)
        self.terms.settings(pins)
        return Submission(self.scenario, self.questions, pins, use_cache=self._use_cache)


class Client:
    """A connection to the cluster whose Redis is at `url`. Raises ClusterError if it cannot be reached."""

    def __init__(self, url: str) -> None:
        self._store = Store(url)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    def submit(
        self,
        scenario: Scenario | str | Path,
        questions: str | Path | Iterable[str | Mapping[str, Any]],
        *,
        providers: str | Path | Sequence[ProviderConfig] | None = None,
        max_cost: float | None = None,
        priority: int = 0,
        cache: bool = True,
        patience_s: float | None = None,
        column: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Batch:
        """Start a batch.

        `scenario` may be a bundled name or a file. `questions` is a file, or holds strings or rows with a `question`.
        `providers` is a providers file; without one, the batch uses those that the workers advertise.
        `column`, `sheet` and `encoding` settle what is ambiguous in the question file.
        """
        from orchestra.cluster.submission import Terms
        from orchestra.sheets.formats import Choices

        terms = Terms(max_cost, priority, patience_s)
        order = Order(scenario, questions, Choices(column, sheet, encoding), providers, terms, cache)
        with plain_errors():
            return Batch(self._store, order.submission(self._store, warn=log.warning).submit(self._store, terms))

    def batch(self, batch_id: str) -> Batch:
        """An earlier batch. Raises InputError if there is none with this id."""
        read_batch(self._store, batch_id)
        return Batch(self._store, batch_id)

    def status(self) -> dict[str, Any]:
        """What `orchestra status --json` prints."""
        with plain_errors():
            return cluster_status(self._store)
