"""The cluster's state as plain data, for `status`, the Python client and the dashboard."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from orchestra.analysis.score import COUNTERS, score
from orchestra.cluster.client.deferral import Waiting, find_waiting, waiting_at
from orchestra.cluster.client.diagnosis import find_bottleneck, find_delay, find_parked
from orchestra.cluster.client.pace import find_pace
from orchestra.cluster.client.recount import recount
from orchestra.cluster.ledger.spec import MOCK, NANO, ProviderSpec
from orchestra.cluster.ledger.store import Store, key
from orchestra.cluster.ledger.view import BatchView, ClusterView
from orchestra.errors import InputError
from orchestra.providers.room import room_for
from orchestra.schemas.endings import ending_of

STATUSES = ("answered", "not_found", "partial", "failed", "over_budget", "cancelled")
GOOD_STATUSES = STATUSES[:2]
BATCHES_LISTED = 100
CALL_WINDOW_MS = 10_000  # as in settle.lua


def _time(ms: float) -> str | None:
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="seconds") if ms else None


class UnknownBatch(InputError):
    pass


def unknown_batch(store: Store, batch_id: str) -> UnknownBatch:
    return UnknownBatch(f"no batch {batch_id!r} at {store.address}; `orchestra status` lists the batches")


def read_view(store: Store, batch_ids: Iterable[str] = ()) -> ClusterView:
    """The view that `batch_status` needs, in which these batches have all their counts."""
    wanted = list(batch_ids)
    view = ClusterView.read(store, wanted)
    named = filter(None, map(view.batches.get, wanted))
    unmarked = [batch.id for batch in named if "marked" not in batch.stored and not batch.unreadable]
    for batch_id in unmarked:
        recount(store, batch_id)
    return ClusterView.read(store, wanted) if unmarked else view


def read_batch(store: Store, batch_id: str) -> tuple[ClusterView, BatchView]:
    view = read_view(store, [batch_id] if batch_id.isalnum() else [])
    if batch_id not in view.batches:
        raise unknown_batch(store, batch_id)
    return view, view.batches[batch_id]


def stored_decisions(store: Store, batch_id: str) -> dict[str, int] | None:
    """As in `batch_status`, for a batch of which nothing else need be readable."""
    counts = store.redis.hmget(key("batch", batch_id), "decisions", "unexported") if batch_id.isalnum() else (0, 0)
    total, unexported = (int(count or 0) for count in counts)
    return {"total": total, "unexported": unexported} if total else None


def batch_status(view: ClusterView, batch: BatchView) -> dict[str, Any]:
    total, done = batch.count("total"), batch.count("done")
    is_priced = all(provider.is_priced for provider in batch.spec.providers)
    bottleneck = find_bottleneck(view, batch)
    indexing = find_delay(view, batch) if bottleneck and bottleneck.name == "indexing" else None
    grade = score({name: batch.count(f"grade:{name}") for name in COUNTERS})
    decisions = {"total": batch.count("decisions"), "unexported": batch.count("unexported")}
    rows = {status: batch.count(f"rows:{status}") for status in STATUSES}
    for_review = {status: batch.count(f"doubts:{status}") for status in STATUSES}
    return {
        "id": batch.id,
        "scenario": batch.spec.title,
        "questions_file": batch.stored.get("questions_file") or None,
        "state": batch.state,
        **({"ending": ending_of(rows)} if batch.state == "finished" else {}),
        "priority": batch.count("priority"),
        "total": total,
        "done": done,
        "rows": rows,
        "for_review": sum(for_review.values()),
        "for_review_by_status": for_review,
        **find_pace(view, batch)._asdict(),
        "calls": batch.count("calls"),
        "cached_calls": batch.count("cached"),
        "tokens": batch.count("tokens"),
        "cost_usd": batch.count("spent") / NANO if is_priced else None,
        "held_usd": batch.count("held") / NANO,
        "max_cost_usd": batch.count("cap") / NANO if "cap" in batch.stored else None,
        "providers": [provider.name for provider in batch.spec.providers],
        "models": {provider.name: provider.model for provider in batch.spec.providers},
        "mock": any(provider.model == MOCK for provider in batch.spec.providers),
        "bottleneck": asdict(bottleneck) if bottleneck else None,
        "submitted_at": _time(batch.number("submitted_at")),
        "finished_at": _time(batch.number("finished_at")),
        **(
            {"indexing": {"stage": indexing.detail, "done": indexing.done, "total": indexing.total}} if indexing else {}
        ),
        **({"batch_api": _deferral_status(view, batch)} if batch.spec.batch_api else {}),
        **({"parked": parked} if (parked := find_parked(view, batch)) else {}),
        **({"decisions": decisions} if decisions["total"] else {}),
        **({"grade": grade} if grade else {}),
    }


def _deferral_status(view: ClusterView, batch: BatchView) -> dict[str, Any]:
    return {
        "deadline_at": _time(batch.deadline_at or 0),
        "is_past_deadline": not view.defers(batch),
        "waiting": [_waiting_status(each) for each in find_waiting(view, batch)],
        "questions_held_by_cap": batch.count("unfunded"),
    }


def _waiting_status(waiting: Waiting) -> dict[str, Any]:
    return waiting._asdict() | {
        "since": _time(waiting.since),
        "trouble": waiting.trouble or None,
        "summary": str(waiting),
    }


def provider_status(view: ClusterView, provider: ProviderSpec) -> dict[str, Any]:
    health = view.health(provider)
    window, into_window = divmod(view.now, CALL_WINDOW_MS)
    counted = {
        health.number("window"): health.count("in_window"),
        health.number("window") - 1: health.count("in_last_window"),
    }
    recent_calls = counted.get(window, 0) + counted.get(window - 1, 0) * (1 - into_window / CALL_WINDOW_MS)
    declared_rpm, paced_rpm = view.limit(provider, "rpm"), health.number("rpm")
    waiting = waiting_at(view, provider, view.batches.values())
    return {
        "name": provider.name,
        "model": provider.model,
        "state": health.state if view.is_served(provider) else "no_worker",
        "reason": health.reason or None,
        "remedy": f"{health.advice}." if health.reason and health.advice else None,
        "until": _time(health.number("until")),
        "in_flight": health.count("flying"),
        **({"waiting": _waiting_status(waiting)} if waiting else {}),
        "calls_per_minute": round(recent_calls * 60_000 / CALL_WINDOW_MS),
        "rpm": declared_rpm,
        "learned_rpm": round(paced_rpm, 1) if paced_rpm and paced_rpm != declared_rpm else None,
        "tpm": view.limit(provider, "tpm") or health.number("tpm") or None,
        **{
            limit: value
            for limit in ("input_tpm", "output_tpm")
            if (value := view.limit(provider, limit) or health.number(limit))
        },
        "max_concurrency": view.limit(provider, "max_concurrency"),
        "max_tokens": room_for(provider, learned=health.count("room")),
        "calls": health.count("calls"),
        "errors": health.count("errors"),
        "cooldowns": health.count("cooldowns"),
        "tokens": health.count("tokens"),
        "mean_latency_s": round(health.mean_latency_ms / 1000, 3) if health.count("calls") else None,
        "cost_usd": health.count("spent") / NANO if provider.is_priced else None,
        "workers": [worker.name for worker in view.serving(view.queue_for(provider))],
    }


def known_providers(view: ClusterView) -> list[ProviderSpec]:
    """The providers that a worker serves or an unfinished batch needs."""
    served = [member.providers for member in view.members]
    needed = [batch.spec.providers for batch in view.batches.values() if batch.state != "finished"]
    by_key = {provider.key: provider for providers in (*served, *needed) for provider in providers}
    return [by_key[name] for name in sorted(by_key)]


def cluster_status(store: Store) -> dict[str, Any]:
    latest = store.redis.zrevrange(key("batches"), 0, BATCHES_LISTED - 1)
    view = read_view(store, map(bytes.decode, latest))
    batches = sorted(view.batches.values(), key=lambda batch: -batch.number("submitted_at"))
    return {
        "batches": [batch_status(view, batch) for batch in batches],
        "providers": [provider_status(view, provider) for provider in known_providers(view)],
        "controllers": [{"name": controller.name} for controller in view.controllers],
        "workers": [
            {"name": worker.name, "slots": worker.slots, "providers": [provider.name for provider in worker.providers]}
            for worker in view.workers
        ],
        "warnings": store.warnings(),
    }
