"""The cluster, from Python."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestra.cluster.client.batch import Batch
from orchestra.cluster.client.status import cluster_status, read_batch
from orchestra.cluster.ledger.store import Store, plain_errors

if TYPE_CHECKING:
    from orchestra.providers.config import ProviderConfig
    from orchestra.schemas.declarations import Declarations
    from orchestra.schemas.questions import Question
    from orchestra.schemas.scenario import Scenario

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
        questions: str | Path | Iterable[str | Mapping[str, Any] | Question],
        *,
        providers: str | Path | Sequence[ProviderConfig] | None = None,
        max_cost: float | None = None,
        priority: int = 0,
        cache: bool = True,
        patience_s: float | None = None,
        column: str | None = None,
        sheet: str | Sequence[str] | None = None,
        encoding: str | None = None,
        fields: Declarations = (),
        instruction: str = "",
        context_columns: str | Sequence[str] = (),
        scope_column: str | None = None,
        each_document: bool = False,
        library: str | Path | None = None,
        batch_api: bool = False,
        deadline_s: float | None = None,
    ) -> Batch:
        """Start a batch.

        `scenario` is whatever `load_scenario` takes. `questions` is a file, or holds strings, rows with a `question`,
        or `Question`s, each of which may have fields of its own. `fields` is a pydantic model, or declarations such as
        `"Renews: boolean"`. The model sees `instruction` and each row's `context_columns` too.
        A row sees only the files or folders in its `scope_column`. `each_document` asks each question of each document.
        `library` is a file of approved answers, which are reused with no call for as long as their quotes stand.
        `batch_api` sends the calls to the providers' batch APIs. What is left after `deadline_s` is asked live.
        `providers` is a providers file; without one, the batch uses those that the workers advertise.
        `column`, `sheet` and `encoding` settle what is ambiguous in the question file.
        """
        from orchestra.cluster.client.submission import Submission
        from orchestra.ingest.loading import open_scenario
        from orchestra.providers.config import load_providers
        from orchestra.schemas.declarations import declared_fields
        from orchestra.sheets.brief import Brief
        from orchestra.sheets.formats import Choices
        from orchestra.sheets.questions import as_questions
        from orchestra.sheets.scoping import Scoping

        columns = [context_columns] if isinstance(context_columns, str) else context_columns
        brief = Brief(declared_fields(fields), instruction, columns)
        checked = as_questions(questions, Choices(column, sheet, encoding))
        for note in checked.notes:
            log.warning("%s", note)
        configs = load_providers(providers) if isinstance(providers, str | Path) else list(providers or ())
        approved = None if library is None else Path(library)
        if isinstance(scenario, str | Path):
            scenario = open_scenario(scenario, leave_out=[approved] if approved else [])
        settings = (max_cost, priority, patience_s, Scoping(scope_column, each_document))
        submission = Submission(
            scenario,
            checked,
            configs,
            brief,
            (),
            cache,
            *settings,
            approved,
            batch_api=batch_api,
            deadline_s=deadline_s,
        )
        for note in submission.questions.notes:
            log.warning("%s", note)
        with plain_errors():
            submission.prepare(self._store, log.warning)
            return Batch(self._store, submission.submit(self._store))

    def batch(self, batch_id: str) -> Batch:
        """An earlier batch. Raises InputError if there is none with this id."""
        read_batch(self._store, batch_id)
        return Batch(self._store, batch_id)

    def status(self) -> dict[str, Any]:
        """What `orchestra status --json` prints."""
        with plain_errors():
            return cluster_status(self._store)
