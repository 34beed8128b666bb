"""The cluster, from Python."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestra.cluster.batch import Batch
from orchestra.cluster.status import cluster_status, read_batch
from orchestra.cluster.store import Store, plain_errors
from orchestra.cluster.view import ClusterView

if TYPE_CHECKING:
    from orchestra.providers.config import ProviderConfig
    from orchestra.scenario.model import Scenario

log = logging.getLogger(__name__)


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
    ) -> Batch:
        """Start a batch.

        `scenario` may be a bundled name or a file. `questions` is a file, or holds strings or rows with a `question`.
        `providers` is a providers file; without one, the batch uses those that the workers advertise.
        """
        from orchestra.cluster.submission import Submission, Terms, pin_providers
        from orchestra.providers.config import load_providers
        from orchestra.scenario.loading import load_scenario
        from orchestra.sheets.questions import as_questions

        if isinstance(scenario, str | Path):
            scenario = load_scenario(scenario)
        configs = load_providers(providers) if isinstance(providers, str | Path) else providers or ()
        checked = as_questions(questions)
        with plain_errors():
            for warning in self._store.warnings():
                log.warning("%s", warning)
            pins = pin_providers(scenario, configs, ClusterView.read(self._store))
            submission = Submission(scenario, checked, pins, use_cache=cache)
            return Batch(self._store, submission.submit(self._store, Terms(max_cost, priority, patience_s)))

    def batch(self, batch_id: str) -> Batch:
        """An earlier batch. Raises InputError if there is none with this id."""
        read_batch(self._store, batch_id)
        return Batch(self._store, batch_id)

    def status(self) -> dict[str, Any]:
        """What `orchestra status --json` prints."""
        with plain_errors():
            return cluster_status(self._store)
