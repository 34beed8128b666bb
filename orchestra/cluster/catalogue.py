"""Loads each batch's scenario from Redis, once a process, and shares its search index."""

from __future__ import annotations

import hashlib
import threading
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

from orchestra.cluster.spec import BatchSpec, Pin
from orchestra.cluster.store import RETENTION_S, Store, key
from orchestra.errors import ClusterError
from orchestra.knowledge.index import FORMAT_VERSION
from orchestra.providers.routing import route
from orchestra.scenario.model import CapabilityProfile, Scenario
from orchestra.steps import Pipeline

SCENARIOS_KEPT = 8
BATCHES_KEPT = 32


def pack_scenario(scenario: Scenario) -> tuple[str, bytes]:
    """A scenario's content hash and snapshot."""
    text = scenario.model_dump_json(exclude_defaults=True).encode()
    return hashlib.sha256(text).hexdigest()[:32], zlib.compress(text, 1)


@dataclass(frozen=True)
class Job:
    """What a process needs to work on one batch."""

    spec: BatchSpec
    pipeline: Pipeline
    profiles: dict[str, CapabilityProfile]

    def route(self, profile: str, cooling: dict[str, float], load: dict[str, float]) -> list[Pin]:
        """The pinned providers that may serve a profile, best first."""
        pins = {pin.name: pin for pin in self.spec.pins}
        return [pins[name] for name in route(self.profiles[profile], list(pins), cooling, load)]


def _directly(work: Callable[[], Any]) -> Any:
    return work()


class Catalogue:
    """`aside` runs long computations; a gevent worker passes a real thread, so that its heartbeat goes on."""

    def __init__(self, store: Store, aside: Callable[[Callable[[], Any]], Any] = _directly) -> None:
        self._store = store
        self._aside = aside
        self._lock = threading.Lock()
        self._job = lru_cache(BATCHES_KEPT)(self._load_job)
        self._scenario = lru_cache(SCENARIOS_KEPT)(self._load_scenario)

    def job(self, batch: str) -> Job:
        # Hundreds of slots ask for a new batch at once, and one load is enough.
        with self._lock:
            return self._job(batch)

    def _load_job(self, batch: str) -> Job:
        stored = self._store.redis.hget(key("batch", batch), "spec")
        if stored is None:
            raise ClusterError(f"no batch {batch}")
        spec = BatchSpec.from_json(stored)
        scenario = self._scenario(spec.scenario)
        shared_index = partial(self._shared_index, spec.scenario)
        pipeline = self._aside(
            lambda: Pipeline(scenario, datetime.fromisoformat(spec.clock), shared_index=shared_index)
        )
        return Job(spec, pipeline, {profile.name: profile for profile in scenario.profiles})

    def _load_scenario(self, digest: str) -> Scenario:
        snapshot = self._store.redis.get(key("scenario", digest))
        if snapshot is None:
            raise ClusterError("the batch's scenario is gone from Redis; is it evicting keys?")
        scenario: Scenario = self._aside(lambda: Scenario.model_validate_json(zlib.decompress(snapshot)))
        return scenario

    def _shared_index(self, digest: str, build: Callable[[], bytes]) -> bytes:
        name = key("index", digest)
        index: bytes | None = self._store.redis.hget(name, FORMAT_VERSION)
        if index is None:
            index = bytes(self._aside(build))
            self._store.redis.pipeline().hset(name, FORMAT_VERSION, index).expire(name, RETENTION_S).execute()
        return index
