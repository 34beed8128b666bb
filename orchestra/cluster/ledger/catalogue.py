"""Loads what a process needs for each batch, in the background. Batches share records and indexes where they can."""

from __future__ import annotations

import hashlib
import logging
import math
import threading
import time
import zlib
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from typing import Any
from weakref import WeakValueDictionary

from pydantic_core import from_json, to_json

from orchestra.answering.pipeline import Pipeline
from orchestra.cluster.ledger.faults import LacksModel, Unreadable, is_redis_outage, reading
from orchestra.cluster.ledger.indexes import StoredIndex
from orchestra.cluster.ledger.snapshots import read_snapshot, read_spec
from orchestra.cluster.ledger.spec import BatchSpec, ProviderSpec
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.view import Delay
from orchestra.errors import OrchestraError
from orchestra.plugins.loading import Plugins
from orchestra.providers.routing import prompt_window, route
from orchestra.retrieval import neural, onnx_embedder
from orchestra.retrieval.base import Aside, SharedIndex, directly
from orchestra.schemas.scenario import CapabilityProfile, KnowledgeItem, Scenario

log = logging.getLogger(__name__)

IDLE_KEPT = 8  # batches that stay loaded though nobody has asked for them in IDLE_S
IDLE_S = 60
LARGE_SNAPSHOT = 500_000  # bytes
RELOAD_AFTER_S = 1  # a failure
REREAD_AFTER_S = 10  # being set aside
REREAD_LAG_S = 5


@dataclass(frozen=True)
class Job:
    """What a process needs to work on one batch."""

    spec: BatchSpec
    pipeline: Pipeline
    profiles: dict[str, CapabilityProfile]

    def route(
        self, profile: str, cooling: dict[str, float], load: dict[str, float], avoid: Collection[str] = ()
    ) -> list[ProviderSpec]:
        """The batch's providers that may serve a profile, best first."""
        providers = self._providers
        return [providers[name] for name in route(self.profiles[profile], list(providers), cooling, load, avoid)]

    @cached_property
    def windows(self) -> dict[str, int | None]:
        """The tokens that a prompt of each profile may take, where that is known."""
        return {name: prompt_window(self.route(name, {}, {})) for name in self.profiles}

    @cached_property
    def _providers(self) -> dict[str, ProviderSpec]:
        return {provider.name: provider for provider in self.spec.providers}


@dataclass
class _Records:
    """What scenarios that differ only in policy, roles and the like have in common."""

    digest: str
    items: dict[str, KnowledgeItem]
    indexes: dict[str | None, StoredIndex] = field(default_factory=dict)  # by embedder


class _Unpacked:
    """One stored scenario, which the first batch to need it unpacks."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.parts: tuple[Scenario, _Records] | None = None


class _Load:
    """One attempt to make a batch's job. It keeps alive the parts that other batches may share."""

    def __init__(self, unreadable: str = "") -> None:
        self.started = self.asked = time.monotonic()
        self.ended = threading.Event()
        self.job: Job | None = None
        self.error: BaseException | None = None
        self.again_at = math.inf
        self.unreadable = unreadable  # the reason, which stands until an attempt finds otherwise
        self.unpacked: _Unpacked | None = None
        self.index: StoredIndex | None = None

    def fail(self, error: BaseException) -> None:
        self.error, self.unreadable = error, str(error) if isinstance(error, Unreadable) else ""
        self.again_at = time.monotonic() + (REREAD_AFTER_S if self.unreadable else RELOAD_AFTER_S)
        self.ended.set()


class Catalogue:
    """`aside` runs long computations; a gevent worker passes a real thread, so that its heartbeat goes on.

    A process that `plans` searches for every question, so its jobs are ready only once the search's models are.
    """

    def __init__(
        self, store: Store, aside: Aside = directly, plugins: Plugins | None = None, *, plans: bool = False
    ) -> None:
        self._plugins = plugins
        self._store = store
        self._aside = aside
        self._plans = plans
        self._lock = threading.Lock()  # never held for long
        self._large_turn = threading.Lock()  # unpacking takes several times a scenario's memory, and the GIL
        self._loads: dict[str, _Load] = {}
        self._unpacked = WeakValueDictionary[str, _Unpacked]()
        self._records = WeakValueDictionary[str, _Records]()

    def job(self, batch: str) -> Job:
        """Wait for a batch's job, however long it takes."""
        while not (job := self.ready(batch, wait_s=IDLE_S)):
            time.sleep(RELOAD_AFTER_S)
        return job

    def ready(self, batch: str, wait_s: float = 0) -> Job | None:
        """A batch's job, or None while it loads. Only the first `wait_s` of a load are waited for.

        Raises Unreadable for a batch that is set aside, or whatever else the load failed with.
        """
        now = time.monotonic()
        if (load := self._loads.get(batch)) and load.job:
            load.asked = now
            return load.job
        with self._lock:
            load = self._loads.get(batch)
            if load is None or now > load.again_at:
                earlier, load = load, _Load(load.unreadable if load else "")
                load.unpacked = earlier.unpacked if earlier else None
                self._drop_idle(now)
                self._loads[batch] = load
                is_new = True
            else:
                load.asked, is_new = now, False
        if is_new:
            threading.Thread(target=self._load, args=(batch, load), name="load", daemon=True).start()
        load.ended.wait(max(load.started + wait_s - now, 0))
        if load.error and not is_redis_outage(load.error):
            raise load.error.with_traceback(None)
        return load.job

    def set_aside(self, batch: str, error: Unreadable) -> bool:
        """Leave a batch to other processes for a while. Returns whether the reason is a new one."""
        load = _Load()
        load.fail(error)
        with self._lock:
            if earlier := self._loads.get(batch):
                if earlier.unreadable == str(error):
                    return False
                load.unpacked = earlier.unpacked
            self._loads[batch] = load
        log.warning("batch %s is set aside: %s", batch, error)
        return True

    def forget(self, batch: str) -> None:
        with self._lock:
            self._loads.pop(batch, None)

    def delays(self) -> list[Delay]:
        """The batches that this process cannot work on now."""
        now, found = time.monotonic(), []
        for batch, load in list(self._loads.items()):
            if load.unreadable and now < load.again_at + REREAD_LAG_S:
                found.append(Delay(batch, "unreadable", load.unreadable))
            elif not load.ended.is_set():
                found.append(Delay(batch, "indexing", *(load.index and load.index.progress) or ("loading", 0, 0)))
        return found

    def close(self) -> None:
        """Hand any unfinished build over."""
        for load in list(self._loads.values()):
            if load.index and not load.ended.is_set():
                load.index.give_up()

    def _drop_idle(self, now: float) -> None:
        idle = [(load.asked, batch) for batch, load in self._loads.items() if load.ended.is_set()]
        for _, batch in sorted(each for each in idle if now - each[0] > IDLE_S)[:-IDLE_KEPT]:
            del self._loads[batch]

    def _load(self, batch: str, load: _Load) -> None:
        try:
            load.job = self._make_job(batch, load)
        except BaseException as error:
            is_known = isinstance(error, OrchestraError) or is_redis_outage(error)
            log.warning("batch %s is not loaded: %s", batch, error, exc_info=not is_known)
            load.fail(error)
        else:
            load.unreadable = ""
            load.ended.set()

    def _make_job(self, batch: str, load: _Load) -> Job:
        spec = read_spec(self._store, batch)
        with self._lock:
            unpacked = load.unpacked = self._unpacked.setdefault(spec.scenario, _Unpacked())
        with unpacked.lock:
            scenario, records = unpacked.parts = unpacked.parts or self._unpack(spec.scenario)
        policy = scenario.policy
        if policy.evidence == "records":
            self._require_embedder(policy.embedder)
        load.unreadable = ""
        load.index = records.indexes.setdefault(
            policy.embedder, StoredIndex(self._store, self._aside, records.items, records.digest, policy.embedder)
        )
        shared = SharedIndex(records.items, partial(load.index.get, batch, spec.scenario))
        now = datetime.fromisoformat(spec.clock)
        pipeline = Pipeline(scenario, now, shared_index=shared, plugins=self._plugins, wording=spec.wording)
        pipeline.knowledge.aside = self._aside
        if policy.evidence == "records":
            pipeline.knowledge.prepare()
            if self._plans:
                neural.load_models(policy)
        return Job(spec, pipeline, {profile.name: profile for profile in scenario.profiles})

    def _require_embedder(self, embedder: str | None) -> None:
        """Before any work is taken, since a worker searches too, and a search without the model would fail its row."""
        if embedder and onnx_embedder.is_onnx(embedder):
            try:
                onnx_embedder.load(embedder, self._aside)
            except onnx_embedder.ModelUnavailable as error:
                raise LacksModel(str(error)) from error

    def _unpack(self, digest: str) -> tuple[Scenario, _Records]:
        snapshot = read_snapshot(self._store, digest)
        with self._large_turn if len(snapshot) > LARGE_SNAPSHOT else nullcontext():
            parsed: tuple[Scenario, _Records] | Unreadable = self._aside(partial(self._parse, snapshot))
            if isinstance(parsed, Unreadable):
                raise parsed
            scenario, records = parsed
            with self._lock:
                return scenario, self._records.setdefault(records.digest, records)

    def _parse(self, snapshot: bytes) -> tuple[Scenario, _Records] | Unreadable:
        """The error is returned, since gevent prints the traceback of one that is raised on its threads."""
        try:
            with reading("scenario"):
                stored: dict[str, Any] = from_json(zlib.decompress(snapshot), cache_strings="keys")
                content = hashlib.sha256()
                for item in stored["knowledge"]:
                    content.update(to_json(item))
                if records := self._records.get(content.hexdigest()):
                    stored["knowledge"] = list(records.items.values())
                scenario = Scenario.model_validate(stored)
        except Unreadable as error:
            return error
        return scenario, records or _Records(content.hexdigest(), {item.id: item for item in scenario.knowledge})
