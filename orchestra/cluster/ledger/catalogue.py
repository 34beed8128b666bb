"""Loads each batch's scenario from Redis, once a process, and shares its search index."""

from __future__ import annotations

import hashlib
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial

from redis.exceptions import RedisError
from redis.lock import Lock

from orchestra.answering.pipeline import Pipeline
from orchestra.cluster.ledger.spec import BatchSpec, ProviderSpec
from orchestra.cluster.ledger.store import RETENTION_S, Store, key
from orchestra.errors import ClusterError
from orchestra.plugins.loading import Plugins
from orchestra.providers.routing import route
from orchestra.retrieval.base import Aside, directly
from orchestra.retrieval.index import FORMAT_VERSION
from orchestra.schemas.scenario import CapabilityProfile, Scenario

SCENARIOS_KEPT = 8
BATCHES_KEPT = 32
BUILD_LEASE_S = 10.0
BUILD_POLL_S = 0.1


def pack_scenario(scenario: Scenario) -> tuple[str, bytes]:
    """A scenario's content hash and snapshot."""
    text = scenario.model_dump_json(exclude_defaults=True).encode()
    return hashlib.sha256(text).hexdigest()[:32], zlib.compress(text, 1)


def read_scenario(store: Store, batch: str) -> Scenario:
    """A batch's scenario, as it was submitted."""
    return _unpack_scenario(store, directly, _read_spec(store, batch).scenario)


def _read_spec(store: Store, batch: str) -> BatchSpec:
    if (stored := store.redis.hget(key("batch", batch), "spec")) is None:
        raise ClusterError(f"no batch {batch}")
    return BatchSpec.from_json(stored)


def _unpack_scenario(store: Store, aside: Aside, digest: str) -> Scenario:
    if (snapshot := store.redis.get(key("scenario", digest))) is None:
        raise ClusterError("the batch's scenario is gone from Redis; is it evicting keys?")
    scenario: Scenario = aside(lambda: Scenario.model_validate_json(zlib.decompress(snapshot)))
    return scenario


@dataclass(frozen=True)
class Job:
    """What a process needs to work on one batch."""

    spec: BatchSpec
    pipeline: Pipeline
    profiles: dict[str, CapabilityProfile]

    def route(self, profile: str, cooling: dict[str, float], load: dict[str, float]) -> list[ProviderSpec]:
        """The batch's providers that may serve a profile, best first."""
        providers = {provider.name: provider for provider in self.spec.providers}
        return [providers[name] for name in route(self.profiles[profile], list(providers), cooling, load)]


class Catalogue:
    """`aside` runs long computations; a gevent worker passes a real thread, so that its heartbeat goes on."""

    def __init__(self, store: Store, aside: Aside = directly, plugins: Plugins | None = None) -> None:
        self._plugins = plugins
        self._store = store
        self._aside = aside
        self._lock = threading.Lock()
        self._job = lru_cache(BATCHES_KEPT)(self._load_job)
        self._scenario = lru_cache(SCENARIOS_KEPT)(partial(_unpack_scenario, store, aside))

    def job(self, batch: str) -> Job:
        # Hundreds of slots ask for a new batch at once, and one load is enough.
        with self._lock:
            return self._job(batch)

    def _load_job(self, batch: str) -> Job:
        spec = _read_spec(self._store, batch)
        scenario = self._scenario(spec.scenario)
        shared_index = partial(self._shared_index, spec.scenario)
        pipeline = self._aside(
            lambda: Pipeline(
                scenario, datetime.fromisoformat(spec.clock), shared_index=shared_index, plugins=self._plugins
            )
        )
        pipeline.knowledge.aside = self._aside
        return Job(spec, pipeline, {profile.name: profile for profile in scenario.profiles})

    def _shared_index(self, digest: str, build: Callable[[], bytes]) -> bytes:
        name = key("index", digest)
        redis = self._store.redis
        # Embedding can take minutes, so one process builds and the others wait, until it is done or dead.
        lease = redis.lock(key("indexing", digest), timeout=BUILD_LEASE_S, thread_local=False)
        while (index := redis.hget(name, FORMAT_VERSION)) is None:
            if not lease.acquire(blocking=False):
                time.sleep(BUILD_POLL_S)
                continue
            with _renewed(lease):
                if not redis.hexists(name, FORMAT_VERSION):
                    built = self._aside(build)
                    redis.pipeline().hset(name, FORMAT_VERSION, built).expire(name, RETENTION_S).execute()
        return bytes(index)


@contextmanager
def _renewed(lease: Lock) -> Iterator[None]:
    """Keep a lease, then release it. Losing it costs only a second build."""
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(BUILD_LEASE_S / 4):
            with suppress(RedisError):
                lease.reacquire()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
        with suppress(RedisError):
            lease.release()
