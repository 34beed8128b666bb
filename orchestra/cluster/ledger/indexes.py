"""One search index for each set of records and embedder: one process builds it, and Redis shares it."""

from __future__ import annotations

import hashlib
import json
import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from redis.exceptions import RedisError

from orchestra.cluster.ledger.faults import TRIES, is_redis_outage
from orchestra.cluster.ledger.store import Store, key
from orchestra.errors import ClusterError, reason_for
from orchestra.retrieval.base import Aside
from orchestra.retrieval.builder import Items, build_apart, build_here, is_quick
from orchestra.retrieval.index import FORMAT_VERSION, Index

log = logging.getLogger(__name__)

LEASE_MS = 10_000
RENEW_EVERY_S = 0.5
POLL_S = 0.2
_builds = threading.Semaphore(2)  # each takes a core; with two, one long build does not hold up every other


class _NotNeeded(ClusterError):
    pass


class StoredIndex:
    """This process's copy of an index, which its batches share."""

    def __init__(self, store: Store, aside: Aside, items: Items, records_hash: str, embedder: str | None) -> None:
        self.progress: tuple[str, int, int] | None = None  # of the build, in whichever process it runs
        self._store = store
        self._aside = aside
        self._items = items
        self._embedder = embedder
        self._name = hashlib.sha256(json.dumps([records_hash, embedder, FORMAT_VERSION]).encode()).hexdigest()[:32]
        self._token = secrets.token_hex(8)
        self._lock = threading.Lock()
        self._index: Index | None = None
        self._is_needed = True

    def get(self, batch: str, scenario: str) -> Index:
        """Wait for the index, building it if nobody else is. Raises ClusterError once too many builds have failed."""
        with self._lock:
            try:
                while True:
                    verdict, *detail = self._run("claim", batch=batch, scenario=scenario, tries=TRIES)
                    if verdict == b"failed":
                        raise ClusterError(f"indexing failed {TRIES} times: {detail[0].decode()}")
                    if verdict == b"yours":
                        self._build()
                    elif index := self._index or (self._fetch() if verdict == b"built" else None):
                        return index
                    else:
                        self.progress = tuple(json.loads(detail[0]) or ()) or None if any(detail) else None
                        time.sleep(POLL_S)
            finally:
                self.progress = None

    def give_up(self) -> None:
        """Leave a build to another process, without counting it as a try."""
        self._run("release")

    def _run(self, action: str, *payloads: bytes, **args: Any) -> Any:
        names = {"index": self._name, "token": self._token, "lease_ms": LEASE_MS}
        return self._store.run("indexing", *payloads, action=action, **names, **args)

    def _fetch(self) -> Index | None:
        if stored := self._store.redis.get(key("index", self._name)):
            try:
                self._index = self._aside(partial(Index.from_bytes, stored))
            except MemoryError:
                raise
            except Exception:
                log.warning("a stored index is damaged, and will be built again")
                self._store.redis.unlink(key("index", self._name))
        return self._index

    def _build(self) -> None:
        try:
            with self._renewing():
                built = self._aside(self._index.to_bytes) if self._index else self._make()
                self._index = self._index or self._aside(partial(Index.from_bytes, built))
                self._run("store", built)
        except Exception as error:
            if isinstance(error, _NotNeeded) or is_redis_outage(error):
                self.give_up()
                raise
            log.warning("indexing failed: %s", error)
            self._run("release", reason=reason_for(error))

    def _make(self) -> bytes:
        self._report("reading", 0, len(self._items))
        if is_quick(self._items, self._embedder):
            return bytes(self._aside(partial(build_here, self._items, self._embedder, self._report)))
        with _builds:
            return build_apart(self._items, self._embedder, self._report)

    def _report(self, stage: str, done: int, total: int) -> None:
        if not self._is_needed:
            raise _NotNeeded("indexing was stopped, as no batch needed it")
        self.progress = (stage, done, total)

    @contextmanager
    def _renewing(self) -> Iterator[None]:
        """Keep the build's lease. Losing it costs only a second build."""
        finished, self._is_needed = threading.Event(), True

        def renew() -> None:
            while not finished.wait(RENEW_EVERY_S):
                with suppress(RedisError):
                    self._is_needed = bool(self._run("renew", progress=json.dumps(self.progress)))

        threading.Thread(target=renew, name="indexing", daemon=True).start()
        try:
            yield
        finally:
            finished.set()


def drop_unused_indexes(store: Store) -> None:
    store.run("indexing", action="tidy")
