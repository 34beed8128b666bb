"""What a batch was submitted with: its spec, and its scenario as a snapshot."""

from __future__ import annotations

import hashlib
import zlib

from orchestra.cluster.ledger.faults import reading
from orchestra.cluster.ledger.spec import BatchSpec
from orchestra.cluster.ledger.store import Store, key
from orchestra.errors import ClusterError
from orchestra.schemas.scenario import Scenario


def pack_scenario(scenario: Scenario) -> tuple[str, bytes]:
    """A scenario's content hash and snapshot."""
    # A stray file in the folder changes what was skipped, and must not make it another scenario.
    text = scenario.model_dump_json(exclude_defaults=True, exclude={"skipped"}).encode()
    return hashlib.sha256(text).hexdigest()[:32], zlib.compress(text, 1)


def read_scenario(store: Store, batch: str) -> Scenario:
    """A batch's scenario, as it was submitted."""
    snapshot = read_snapshot(store, read_spec(store, batch).scenario)
    with reading("scenario"):
        return Scenario.model_validate_json(zlib.decompress(snapshot))


def read_spec(store: Store, batch: str) -> BatchSpec:
    if (stored := store.redis.hget(key("batch", batch), "spec")) is None:
        raise ClusterError(f"no batch {batch}")
    return BatchSpec.from_json(stored)


def read_snapshot(store: Store, digest: str) -> bytes:
    if (snapshot := store.redis.get(key("scenario", digest))) is None:
        raise ClusterError("the batch's scenario is gone from Redis; is it evicting keys?")
    return bytes(snapshot)
