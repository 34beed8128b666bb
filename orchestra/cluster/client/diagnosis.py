"""Says what holds a batch back."""

from __future__ import annotations

from dataclasses import dataclass

from orchestra.cluster.ledger.faults import LacksModel
from orchestra.cluster.ledger.spec import ProviderSpec, price_warnings
from orchestra.cluster.ledger.view import LIMIT_CLOCKS, BatchView, ClusterView, Delay

PILE = 100  # shelved questions
BACKLOG_MS = 100  # a provider whose start times are booked this far ahead is at its limit


@dataclass(frozen=True)
class Bottleneck:
    """What limits a batch now. docs/operations.md says what to do for each name."""

    name: str
    detail: str
    remedy: str = ""  # a sentence


def find_bottleneck(view: ClusterView, batch: BatchView) -> Bottleneck | None:
    """None for a batch that is not waiting for anything."""
    if batch.unreadable and batch.state != "finished":
        return _set_aside(str(batch.unreadable))
    if batch.state == "paused" and (reason := batch.stored.get("stopped")):
        return Bottleneck("misconfigured", f"the first replies were all empty: {reason}")
    if batch.state in ("finished", "paused"):
        return None
    if not view.controllers:
        return Bottleneck("no_controller", "no controller is running: start `orchestra controller`")
    if batch.state != "running":
        return None
    if view.is_full:
        remedy = "run `orchestra cache clear`, delete finished batches, or raise its maxmemory"
        return Bottleneck("redis_full", f"Redis is full: {remedy}")
    if delay := find_delay(view, batch):
        return _set_aside(delay.detail) if delay.kind == "unreadable" else _indexing(delay)
    # Once questions pile up for certain providers, or nothing else is left, only those providers matter.
    todo, providers = batch.count("todo"), list(batch.spec.providers)
    if (lane := max(batch.lanes, key=lambda lane: lane.size, default=None)) and lane.size > min(todo, PILE):
        providers = batch.providers_of(lane)
    if not (up := [provider for provider in providers if view.is_up(provider)]):
        return _outage(view, providers)
    if _is_at_cap(view, batch):
        if warnings := price_warnings(batch.spec.providers):
            return Bottleneck("cap", f"the cap leaves room for few or no calls, and {warnings[0]}")
        return Bottleneck("cap", "the cap leaves room for few or no more calls: `orchestra retry --max-cost` raises it")
    found = _slowest_part(view, up, has_more=bool(todo or any(lane.due for lane in batch.lanes)))
    if found and (troubles := view.troubles(providers)):
        return Bottleneck(found.name, f"{found.detail}; also, {troubles}")
    return found


def find_delay(view: ClusterView, batch: BatchView) -> Delay | None:
    """What keeps every controller, or else every worker, from a batch. Of several, the one nearest to its end."""
    delays = view.delays(batch, view.controllers) or view.delays(batch, view.workers_of(batch))
    return max(delays, key=lambda delay: (delay.kind == "indexing", delay.total, delay.done), default=None)


def find_parked(view: ClusterView, batch: BatchView) -> dict[str, str]:
    """Why each provider that was parked during the batch's run is, if it has not answered since."""
    start, end = batch.number("started_at"), batch.number("finished_at") or view.now
    return {
        provider.name: health.stored["parked_for"]
        for provider in batch.spec.providers
        if "parked_for" in (health := view.health(provider)).stored
        and start <= health.number("parked_at")
        and health.number("down_since") <= end
    }


def _set_aside(reason: str) -> Bottleneck:
    remedy = "a process of the release that stored it can take it up; or cancel or delete it"
    if reason.startswith(LacksModel.OPENING):
        remedy = "it goes on once that host has the model's files or reaches the hub; or delete it"
    return Bottleneck("unreadable", f"it is set aside, as {reason}: {remedy}")


def _indexing(delay: Delay) -> Bottleneck:
    progress = f"records, {delay.done:,} of {delay.total:,} done" if delay.total else "the knowledge base"
    return Bottleneck("indexing", f"indexing: {delay.detail} {progress}")


def _is_at_cap(view: ClusterView, batch: BatchView) -> bool:
    if "cap" not in batch.stored:
        return False
    held, flying = batch.number("held"), sum(view.health(provider).count("flying") for provider in batch.spec.providers)
    two_more = 2 * held / max(flying, 1)
    return bool(batch.count("rows:over_budget")) or batch.number("spent") + held + two_more > batch.number("cap")


def _slowest_part(view: ClusterView, providers: list[ProviderSpec], *, has_more: bool) -> Bottleneck | None:
    limits = {provider: _limit_reached(view, provider) for provider in providers}
    if all(limits.values()):
        reached = "; ".join(f"{provider.name} is at its limit of {limit}" for provider, limit in limits.items())
        return Bottleneck("provider_limit", f"{reached}: more workers will not help")
    workers = {worker for each in providers if not limits[each] for worker in view.serving(view.queue_for(each))}
    slots = sum(worker.slots for worker in workers)
    if sum(view.queue(queue).load for queue in {queue for worker in workers for queue in worker.queues}) >= slots:
        return Bottleneck("worker_slots", f"all {slots} worker slots are taken: add a worker, or raise --concurrency")
    if has_more:
        return Bottleneck("controller", "slots are free, and planning does not keep up: add a controller")
    return None


def _limit_reached(view: ClusterView, provider: ProviderSpec) -> str:
    health = view.health(provider)
    concurrency = view.limit(provider, "max_concurrency")
    if concurrency and health.count("flying") >= 0.75 * concurrency:
        return f"{concurrency:g} calls at once"
    limit = max(LIMIT_CLOCKS, key=lambda limit: health.number(LIMIT_CLOCKS[limit]))
    if health.number(LIMIT_CLOCKS[limit]) - view.now < BACKLOG_MS:
        return ""
    if limit != "rpm":
        return f"{health.number(limit):,.0f} {limit.replace('_', ' ').replace('tpm', 'tokens')} a minute"
    learned = "" if health.number("rpm") == view.limit(provider, "rpm") else " (learned)"
    return f"{health.number('rpm'):,.0f} calls a minute{learned}"


def _outage(view: ClusterView, providers: list[ProviderSpec]) -> Bottleneck:
    troubles = view.troubles(providers)
    states = {view.health(provider).state for provider in providers if view.is_served(provider)}
    if not states:
        return Bottleneck("no_worker", f"{troubles}: start `orchestra worker` with the same providers")
    return Bottleneck("misconfigured" if states == {"parked"} else "cooldown", troubles)
