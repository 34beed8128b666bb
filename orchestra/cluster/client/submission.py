"""What is asked for, and how it becomes a batch in the ledger."""

from __future__ import annotations

import hashlib
import json
import math
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, TypeVar

import redis

from orchestra.answering.rows import Found
from orchestra.cluster.ledger.snapshots import pack_scenario
from orchestra.cluster.ledger.spec import NANO, BatchSpec, ProviderSpec, price_warnings
from orchestra.cluster.ledger.store import Store, key
from orchestra.cluster.ledger.transitions import pack_grade, pack_row
from orchestra.cluster.ledger.view import ClusterView
from orchestra.context.prompt import WORDING
from orchestra.errors import InputError
from orchestra.plugins.loading import Plugins, check_loaded, module_name
from orchestra.providers.config import ProviderConfig
from orchestra.schemas.questions import Question
from orchestra.schemas.results import Row
from orchestra.schemas.scenario import ONNX_PREFIX, Scenario
from orchestra.sheets.brief import Brief
from orchestra.sheets.questions import QuestionFile, Questions
from orchestra.sheets.result_table import needs_review
from orchestra.sheets.scoping import ScopedQuestions, Scoping

CHUNK = 500
LOADING_S = 3600  # what a submitter that died had loaded is gone after this
ONCE_S = 7 * 86_400
LONGEST_FILE_NAME = 255
LARGEST_CAP_USD = 1_000_000
DEFAULT_SETTINGS = {"priority": "0", "patience_s": "3600"}
T = TypeVar("T")


def batch_settings(
    providers: Iterable[ProviderSpec],
    max_cost: float | None,
    priority: int | None = None,
    patience_s: float | None = None,
) -> dict[str, str]:
    """The fields of a batch that may change when it is run again, less any None. Refuses a cap that cannot be kept."""
    cap = None
    if max_cost is not None:
        if not 0 <= max_cost <= LARGEST_CAP_USD:
            raise InputError(f"the cap must be between $0 and ${LARGEST_CAP_USD:,}, not {max_cost}")
        if unpriced := [f"{each.name} ({each.model})" for each in providers if not each.is_priced]:
            raise InputError(
                f"a cap needs prices, and none is known for {', '.join(unpriced)}: "
                "set input_usd_per_mtok and output_usd_per_mtok in the providers file"
            )
        cap = round(max_cost * NANO)
    if patience_s is not None and not 0 < patience_s < math.inf:
        raise InputError(f"patience must be a positive number of seconds, not {patience_s}")
    settings = {"cap": cap, "priority": priority, "patience_s": patience_s}
    return {name: str(value) for name, value in settings.items() if value is not None}


def in_chunks(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, CHUNK)):
        yield chunk


class AlreadyAwaited(Exception):
    """The same command or request, made at the same moment, started its batch first."""


class CannotDefer(InputError):
    """The batch APIs, or a deadline for them, cannot be used as asked."""


class Once(NamedTuple):
    """Lets a request be repeated and start one batch. Both are digests: of its sender's key, and of what it asks."""

    key: str
    asked: str

    def taken(self, store: Store) -> tuple[str, str] | None:
        """What was asked under this key, and the batch that it started."""
        asked, _, batch = (store.redis.get(key("once", self.key)) or b"").decode().partition(" ")
        return (asked, batch) if batch else None


class Earlier(NamedTuple):
    id: str
    is_awaited: bool
    can_go_on: bool
    spent_usd: float


@dataclass
class Submission:
    """What `Client.submit` or a command asks for. Making one needs no cluster. Then `prepare` it, and `submit` it."""

    scenario: Scenario
    questions: Questions
    configs: list[ProviderConfig] = field(default_factory=list)
    brief: Brief = field(default_factory=Brief)
    plugins: Sequence[str] = ()
    use_cache: bool = True
    max_cost: float | None = None
    priority: int | None = None
    patience_s: float | None = None
    scoping: Scoping = field(default_factory=Scoping)
    library: Path | None = None
    max_age_days: int | None = None  # of a library's entry that has no quotes
    questions_file: str | None = None  # only its base name is kept; a QuestionFile gives its own
    batch_api: bool = False
    deadline_s: float | None = None  # from submission; what the batch APIs have not answered by then is asked live

    def __post_init__(self) -> None:
        if isinstance(self.questions, QuestionFile):
            self.questions_file = self.questions_file or self.questions.path
        # A worker that lacks one of them, which might be what redacts, then refuses this batch's steps.
        if extra := [name for name in map(module_name, self.plugins) if name not in self.scenario.plugins]:
            self.scenario = self.scenario.model_copy(update={"plugins": [*self.scenario.plugins, *extra]})
        self.questions = ScopedQuestions(self.questions, self.scenario, self.scoping)
        self.brief = self.brief.for_columns(self.questions.layout)
        self._look_up: Callable[[Question], Found] = Found
        if self.library:
            from orchestra.answering.reuse import Reuse
            from orchestra.library.lookup import Library

            self._look_up = Reuse(Library.load(self.library), self.scenario, self.max_age_days).look_up

    def prepare(self, store: Store | None, warn: Callable[[str], None]) -> None:
        """Choose the providers, and set `spec` and `settings`. Refuses what they or the workers could not do."""
        for warning in store.warnings() if store else ():
            warn(warning)
        workers = ClusterView.read(store).workers if store else []
        for worker in workers:
            check_loaded(self.scenario, worker.loaded, worker.name)
        if not workers:
            check_loaded(self.scenario, Plugins.with_installed(self.plugins).names)
        advertised = [provider for worker in workers for provider in worker.providers]
        providers = self._choose_providers(advertised)
        self.settings = batch_settings(providers, self.max_cost, self.priority, self.patience_s)
        self.settings |= self._deferral_settings(providers, store)
        for warning in price_warnings(providers):
            warn(warning)
        for each in providers:
            if each.max_tokens and any(own.key == each.key and own.max_tokens != each.max_tokens for own in advertised):
                warn(
                    f"max_tokens of {each.name} differs from a worker's, which applies: restart it with these providers"
                )
        if self.scenario.policy.embedder or self.scenario.policy.reranker:
            from orchestra.retrieval.neural import check_available

            check_available(self.scenario.policy)
        digest, self._snapshot = pack_scenario(self.scenario)
        clock = datetime.now(UTC).isoformat()
        self.spec = BatchSpec(
            digest, self.scenario.name, clock, providers, self.questions.layout, self.use_cache, WORDING, self.batch_api
        )

    def _deferral_settings(self, providers: Sequence[ProviderSpec], store: Store | None) -> dict[str, str]:
        if self.batch_api and (live := [f"{each.name} ({each.model})" for each in providers if not each.batch_api]):
            raise CannotDefer(
                f"no batch API is known for {', '.join(live)}: use OpenAI or Anthropic, "
                "or set batch_api: true in the providers file for an endpoint that has one"
            )
        if self.batch_api and store and store.is_stand_in:
            raise CannotDefer(
                "--batch-api needs a Redis that keeps its data, or a stop would lose replies that are paid for: "
                "install redis-server or valkey-server, or name a cluster with --redis URL"
            )
        if self.deadline_s is None:
            return {}
        if not self.batch_api:
            raise CannotDefer("a deadline ends the wait for a batch API, so it needs --batch-api")
        if not 0 < self.deadline_s < math.inf:
            raise InputError(f"the deadline must be a positive number of seconds, not {self.deadline_s}")
        return {"deadline_s": str(self.deadline_s)}

    def _choose_providers(self, advertised: list[ProviderSpec]) -> tuple[ProviderSpec, ...]:
        """The submitter's; else those that workers advertise; else a mock for each that the scenario names."""
        if self.configs:
            return tuple(map(ProviderSpec.of, self.configs))
        by_key = {provider.key: provider for provider in advertised}
        for name, models in Counter(provider.name for provider in by_key.values()).items():
            if models > 1:
                raise InputError(
                    f"workers serve different models as {name}, or different params: choose with --providers"
                )
        return tuple(by_key[name] for name in sorted(by_key)) or tuple(map(ProviderSpec, self.scenario.provider_names))

    def briefed_questions(self) -> Iterator[Question]:
        return (self.brief.give(question, self.questions.layout) for question in self.questions)

    def looked_up(self) -> Iterator[Found]:
        """Each briefed question, with whatever the library has for it."""
        return map(self._look_up, self.briefed_questions())

    @cached_property
    def fingerprint(self) -> str:
        """The same for a command that is run again. Journals are named by it, so it must never change."""
        keys = [provider.key for provider in self.spec.providers]
        scenario = self.spec.scenario
        # Ingesting names such a model only on a run that can get it.
        if (self.scenario.policy.embedder or "").startswith(ONNX_PREFIX):
            by_words = self.scenario.policy.model_copy(update={"embedder": None})
            scenario, _ = pack_scenario(self.scenario.model_copy(update={"policy": by_words}))
        digest = hashlib.sha256(json.dumps([scenario, self.spec.use_cache, keys]).encode())
        if self.library:  # which file, and not what it holds: answers may be added while a batch is under way
            digest.update(bytes(self.library.resolve()))
        for question in self.briefed_questions():
            digest.update(question.model_dump_json().encode())
        return digest.hexdigest()[:32]

    def earlier_batches(self, store: Store) -> list[Earlier]:
        """Those that asked the same, the latest first."""
        ids = [batch.decode() for batch in store.redis.zrevrange(key("batches"), 0, -1)]
        reads = store.redis.pipeline(transaction=False)
        for batch in ids:
            reads.hmget(key("batch", batch), "fingerprint", "state", "awaited", "spent")
        return [
            Earlier(batch, bool(awaited), state in (b"running", b"paused"), int(spent or 0) / NANO)
            for batch, (fingerprint, state, awaited, spent) in zip(ids, reads.execute(), strict=True)
            if fingerprint == self.fingerprint.encode()
        ]

    def submit(
        self,
        store: Store,
        finished: Iterable[tuple[int, Row]] = (),
        spent_usd: float = 0,
        *,
        awaited: bool = False,
        once: Once | None = None,
    ) -> str:
        """Load the batch, then start it atomically. `finished` and `spent_usd` carry an earlier run on.

        An `awaited` batch is a command's own until its rows are delivered. Raises AlreadyAwaited if there is one,
        or if `once` is taken.
        """
        batch = secrets.token_hex(6)
        settings = DEFAULT_SETTINGS | self.settings | ({"awaited": "1"} if awaited else {})
        claim = once._asdict() | {"keep_ms": ONCE_S * 1000} if once else None
        try:
            self._load(store, batch, finished, spent_usd)
            if (
                store.run("control", self._snapshot, batch=batch, action="start", settings=settings, once=claim)
                == b"twin"
            ):
                raise AlreadyAwaited
        except (redis.ResponseError, InputError, AlreadyAwaited):
            store.run("control", batch=batch, action="delete")
            raise
        return batch

    def _load(self, store: Store, batch: str, finished: Iterable[tuple[int, Row]], spent_usd: float) -> None:
        header = {
            "state": "loading",
            "spec": self.spec.to_json(),
            "scenario": self.spec.scenario,
            "providers": " ".join(each.key for each in self.spec.providers),
            "fingerprint": self.fingerprint,
            "total": str(len(self.questions)),
            "spent": str(round(spent_usd * NANO)),
            "marked": "1",
            "questions_file": _base_name(self.questions_file or ""),
        }
        if self.batch_api:
            header["deferred"] = "0"
        store.run("control", batch=batch, action="create", settings=header, keep_ms=LOADING_S * 1000)
        restored: set[int] = set()
        for rows in in_chunks(finished):
            _store_rows(store, batch, rows)
            restored.update(index for index, _ in rows)
        loaded = 0
        for chunk in in_chunks(enumerate(self.looked_up())):
            # A row from the library is finished from the start, so it waits for no provider and no money.
            if reused := [(index, found.row) for index, found in chunk if found.row and index not in restored]:
                _store_rows(store, batch, reused)
            texts = (found.question.model_dump_json(exclude_defaults=True) for _, found in chunk)
            todo = [str(index) for index, found in chunk if not (found.row or index in restored)]
            store.run("control", *texts, batch=batch, action="load", first=loaded, todo=todo, keep_ms=LOADING_S * 1000)
            loaded += len(chunk)
        if loaded != len(self.questions):
            raise InputError("the questions changed while they were being submitted")


def _base_name(path: str) -> str:
    """An upload may give a Windows path, or any characters. Standard input has no name."""
    name = "" if path == "-" else PureWindowsPath(path).name[:LONGEST_FILE_NAME]
    return "".join(char if char.isprintable() else "?" for char in name)


def _store_rows(store: Store, batch: str, rows: Sequence[tuple[int, Row]]) -> None:
    statuses = [(str(index), row.status, pack_grade(row), needs_review(row)) for index, row in rows]
    store.run("control", *(pack_row(row) for _, row in rows), batch=batch, action="restore", rows=statuses)
