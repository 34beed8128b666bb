"""Looks after what all batches share: the cluster's settings, the cache and the providers' cooldowns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from orchestra.cluster.client.history import batch_ids
from orchestra.cluster.client.status import BATCHES_LISTED
from orchestra.cluster.client.submission import in_chunks
from orchestra.cluster.ledger.store import Store, key
from orchestra.cluster.ledger.view import ClusterView
from orchestra.errors import InputError

DAY_MS = 24 * 3600 * 1000
MEGABYTE = 1_000_000
ENTRY_BYTES = 350  # as in settle.lua
KEEP_DAYS = (0.01, 3650)
CACHE_LIMIT_MB = (0, 1_000_000)


def settings(store: Store, keep_days: float | None = None, cache_limit_mb: float | None = None) -> dict[str, float]:
    """Change those that are given, for what is already stored too. Returns them all."""
    changes = {}
    if keep_days is not None:
        changes["keep_ms"] = str(round(DAY_MS * _within("--keep-days", keep_days, *KEEP_DAYS)))
    if cache_limit_mb is not None:
        changes["cache_bytes"] = str(round(MEGABYTE * _within("--cache-limit-mb", cache_limit_mb, *CACHE_LIMIT_MB)))
    keep_ms, cache_bytes = store.run("upkeep", action="settings", changes=changes)
    if cache_limit_mb is not None:
        _trim_cache(store, cache_bytes)
    return {"keep_days": keep_ms / DAY_MS, "cache_limit_mb": cache_bytes / MEGABYTE}


def _within(name: str, value: float, least: float, most: float) -> float:
    if not least <= value <= most:
        raise InputError(f"{name} must be between {least:,} and {most:,}, not {value:g}")
    return value


def _trim_cache(store: Store, size: int) -> None:
    while store.run("upkeep", action="trim", bytes=size):
        pass


def _cached_keys(store: Store) -> Iterator[list[bytes]]:
    """Found by their names, since an earlier release kept no list of them."""
    return in_chunks(store.redis.scan_iter(key("cache", "*"), count=1000))


def cache_status(store: Store) -> dict[str, Any]:
    replies = size = 0
    for names in _cached_keys(store):
        reads = store.redis.pipeline(transaction=False)
        for name in names:
            reads.strlen(name)
        replies += len(names)
        size += sum(reads.execute()) + ENTRY_BYTES * len(names)
    return {"replies": replies, "bytes": size, "limit_bytes": round(settings(store)["cache_limit_mb"] * MEGABYTE)}


def clear_cache(store: Store) -> None:
    _trim_cache(store, 0)
    for names in _cached_keys(store):
        store.redis.unlink(*names)


def probe(store: Store, name: str | None = None) -> list[str]:
    """End the cooldown of one provider, or of all, so that the next call tries it. Returns those that had one."""
    view = ClusterView.read(store, batch_ids(store)[:BATCHES_LISTED])
    users = [member.providers for member in view.members] + [batch.spec.providers for batch in view.batches.values()]
    names = {provider.key: provider.name for providers in users for provider in providers}
    if name is not None and name not in names.values():
        raise InputError(
            f"no provider is named {name!r}; there are: {', '.join(sorted(set(names.values()))) or 'none'}"
        )
    wanted = [provider for provider in names if name in (None, names[provider])]
    return sorted({names[provider.decode()] for provider in store.run("upkeep", action="probe", providers=wanted)})
