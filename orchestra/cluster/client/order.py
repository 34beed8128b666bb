"""A request for a batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from orchestra.cluster.client.submission import Submission, Terms, choose_providers
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.view import ClusterView
from orchestra.ingest.loading import load_scenario
from orchestra.plugins.loading import Plugins, check_loaded, module_name
from orchestra.providers.config import ProviderConfig, load_providers
from orchestra.schemas.scenario import Scenario
from orchestra.sheets.brief import Brief
from orchestra.sheets.questions import Questions


class Order:
    """What `Client.submit` and the commands ask for, read and checked before a cluster is needed."""

    def __init__(
        self,
        scenario: Scenario | str | Path,
        questions: Questions,
        providers: str | Path | Sequence[ProviderConfig] | None,
        terms: Terms,
        use_cache: bool,
        brief: Brief,
        plugins: Sequence[str] = (),
    ) -> None:
        self.configs = load_providers(providers) if isinstance(providers, str | Path) else list(providers or ())
        self.scenario = load_scenario(scenario) if isinstance(scenario, str | Path) else scenario
        # A worker that lacks one of them, which might be what redacts, then refuses this batch's steps.
        if extra := [name for name in map(module_name, plugins) if name not in self.scenario.plugins]:
            self.scenario = self.scenario.model_copy(update={"plugins": [*self.scenario.plugins, *extra]})
        self._plugins = plugins
        self.questions = questions
        self._brief = brief.for_columns(self.questions.layout)
        self.terms = terms
        self._use_cache = use_cache

    def submission(self, store: Store | None, warn: Callable[[str], None]) -> Submission:
        """The order, with its providers chosen. Refuses what they or the workers could not do."""
        for warning in store.warnings() if store else ():
            warn(warning)
        view = ClusterView.read(store) if store else None
        workers = view.workers if view else []
        for worker in workers:
            check_loaded(self.scenario, worker.loaded, worker.name)
        if not workers:
            check_loaded(self.scenario, Plugins.with_installed(self._plugins).names)
        providers = choose_providers(self.scenario, self.configs, view)
        self.terms.settings(providers)
        for provider in providers:
            held = (own for worker in workers for own in worker.providers if own.key == provider.key)
            if provider.max_tokens and any(own.max_tokens != provider.max_tokens for own in held):
                warn(
                    f"max_tokens of {provider.name} differs from a worker's, which applies: "
                    "restart it with these providers"
                )
        return Submission(self.scenario, self.questions, providers, use_cache=self._use_cache, brief=self._brief)
