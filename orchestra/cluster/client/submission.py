"""Puts a batch into the ledger."""

from __future__ import annotations

import hashlib
import json
import math
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from typing import TypeVar

import redis

from orchestra.cluster.ledger.catalogue import pack_scenario
from orchestra.cluster.ledger.spec import NANO, UNPRICED, BatchSpec, ProviderSpec
from orchestra.cluster.ledger.store import Store, key
from orchestra.cluster.ledger.transitions import pack_grade, pack_row
from orchestra.cluster.ledger.view import ClusterView
from orchestra.errors import InputError
from orchestra.providers.config import ProviderConfig
from orchestra.retrieval.neural import check_available
from orchestra.schemas.questions import Question
from orchestra.schemas.results import Row
from orchestra.schemas.scenario import Scenario
from orchestra.sheets.brief import Brief
from orchestra.sheets.questions import Questions

CHUNK = 500
LOADING_S = 3600  # what a submitter that died had loaded is gone after this
LARGEST_CAP_USD = 1_000_000
T = TypeVar("T")


@dataclass(frozen=True)
class Terms:
    """What may change about a batch when it is run again. None leaves a term as it is."""

    max_cost: float | None = None
    priority: int | None = None
    patience_s: float | None = None

    def settings(self, providers: Iterable[ProviderSpec]) -> dict[str, str]:
        """As fields of the batch. Refuses a cap that could not be kept."""
        cap = None
        if self.max_cost is not None:
            if not 0 <= self.max_cost <= LARGEST_CAP_USD:
                raise InputError(f"the cap must be between $0 and ${LARGEST_CAP_USD:,}, not {self.max_cost}")
            if unpriced := [
                f"{provider.name} ({provider.model})" for provider in providers if provider.cost(1, 1) == UNPRICED
            ]:
                raise InputError(
                    f"a cap needs prices, and none is known for {', '.join(unpriced)}: "
                    "set input_usd_per_mtok and output_usd_per_mtok in the providers file"
                )
            cap = round(self.max_cost * NANO)
        if self.patience_s is not None and not 0 < self.patience_s < math.inf:
            raise InputError(f"patience must be a positive number of seconds, not {self.patience_s}")
        terms = {"cap": cap, "priority": self.priority, "patience_s": self.patience_s}
        return {name: str(value) for name, value in terms.items() if value is not None}


DEFAULT_TERMS = Terms(priority=0, patience_s=3600)


def in_chunks(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, CHUNK)):
        yield chunk


def choose_providers(
    scenario: Scenario, configs: Sequence[ProviderConfig], view: ClusterView | None
) -> tuple[ProviderSpec, ...]:
    """The submitter's providers; else those that workers advertise; else a mock for each that the scenario names."""
    if configs:
        return tuple(map(ProviderSpec.of, configs))
    advertised = {provider.key: provider for worker in (view.workers if view else ()) for provider in worker.providers}
    for name, models in Counter(provider.name for provider in advertised.values()).items():
        if models > 1:
            raise InputError(f"workers serve different models as {name}: choose one with --providers or --model")
    return tuple(provider for _, provider in sorted(advertised.items())) or tuple(
        map(ProviderSpec, scenario.provider_names)
    )


class Submission:
    def __init__(
        self,
        scenario: Scenario,
        questions: Questions,
        providers: tuple[ProviderSpec, ...],
        *,
        use_cache: bool,
        brief: Brief | None = None,
    ) -> None:
        check_available(scenario.policy)
        digest, self._snapshot = pack_scenario(scenario)
        self._questions, self._brief = questions, brief or Brief()
        clock = datetime.now(UTC).isoformat()
        self.spec = BatchSpec(digest, scenario.name, clock, providers, questions.layout, use_cache)

    def questions(self) -> Iterator[Question]:
        return (self._brief.give(question, self.spec.layout) for question in self._questions)

    @cached_property
    def fingerprint(self) -> str:
        """The same for a command that is run again."""
        digest = hashlib.sha256(
            json.dumps(
                [self.spec.scenario, self.spec.use_cache, [provider.key for provider in self.spec.providers]]
            ).encode()
        )
        for question in self.questions():
            digest.update(question.model_dump_json().encode())
        return digest.hexdigest()[:32]

    def find_unfinished(self, view: ClusterView) -> str | None:
        resumable = (batch for batch in view.batches.values() if batch.state in ("running", "paused"))
        return next((batch.id for batch in resumable if batch.stored.get("fingerprint") == self.fingerprint), None)

    def submit(self, store: Store, terms: Terms, finished: Iterable[tuple[int, Row]] = (), spent_usd: float = 0) -> str:
        """Load the batch, then start it in one step. `finished` and `spent_usd` carry an earlier run on."""
        settings = DEFAULT_TERMS.settings(()) | terms.settings(self.spec.providers)
        batch = secrets.token_hex(6)
        try:
            self._load(store, batch, finished, spent_usd)
            store.run("control", self._snapshot, batch=batch, action="start", settings=settings)
        except (redis.ResponseError, InputError):
            store.run("control", batch=batch, action="delete", settings={})
            raise
        return batch

    def _load(self, store: Store, batch: str, finished: Iterable[tuple[int, Row]], spent_usd: float) -> None:
        header = {
            "state": "loading",
            "spec": self.spec.to_json(),
            "scenario": self.spec.scenario,
            "providers": " ".join(provider.key for provider in self.spec.providers),
            "fingerprint": self.fingerprint,
            "total": len(self._questions),
            "spent": round(spent_usd * NANO),
        }
        store.redis.pipeline().hset(key("batch", batch), mapping=header).expire(
            key("batch", batch), LOADING_S
        ).execute()
        restored: set[int] = set()
        for rows in in_chunks(finished):
            statuses = [(str(index), row.status, pack_grade(row)) for index, row in rows]
            store.run(
                "control",
                *(pack_row(row) for _, row in rows),
                batch=batch,
                action="restore",
                rows=statuses,
                settings={},
            )
            restored.update(index for index, _ in rows)
        loaded = 0
        for chunk in in_chunks(enumerate(self.questions())):
            texts = (question.model_dump_json(exclude_defaults=True) for _, question in chunk)
            todo = [str(index) for index, _ in chunk if index not in restored]
            store.run(
                "control",
                *texts,
                batch=batch,
                action="load",
                first=loaded,
                todo=todo,
                keep_ms=LOADING_S * 1000,
                settings={},
            )
            loaded += len(chunk)
        if loaded != len(self._questions):
            raise InputError("the questions changed while they were being submitted")
