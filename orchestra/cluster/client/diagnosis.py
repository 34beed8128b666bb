"""Says what holds a batch back."""

from __future__ import annotations

from dataclasses import dataclass
from shlex import quote

from orchestra.cluster.client.deferral import Waiting, find_waiting
from orchestra.cluster.ledger.faults import LacksModel
from orchestra.cluster.ledger.spec import ProviderSpec, price_warnings
from orchestra.cluster.ledger.view import LIMIT_CLOCKS, BatchView, ClusterView, Delay

PILE = 100  # shelved questions
BACKLOG_MS = 100  # a provider whose start times are booked this far ahead is at its limit
LIMITED_FOR_MS = 10_000  # and so is one that came back from a 429 this lately
LONG_WAIT_MS = 45_000  # more than any cooldown that the provider did not ask for
# A provider is silent if no call of its has ended for this many times the usual, and for at least this long.
SILENT_AFTER_CALLS, SILENT_AFTER_MS, SILENT_AT_FIRST_MS = 4, 10_000, 30_000


@dataclass(frozen=True)
class Bottleneck:
    """What limits a batch now. docs/operations.md says what to do for each name."""

    name: str
    detail: str
    remedy: str  # whole sentences


def find_bottleneck(view: ClusterView, batch: BatchView) -> Bottleneck | None:
    """None for a batch that is not waiting for anything."""
    if batch.unreadable and batch.state != "finished":
        return _set_aside(batch, str(batch.unreadable))
    if batch.state == "paused" and (reason := batch.stored.get("stopped")):
        remedy = f"Then restart any workers that you run yourself, and go on with `orchestra resume {batch.id}`."
        return Bottleneck("misconfigured", f"the first replies were all empty: {reason}", remedy)
    if batch.state in ("finished", "paused"):
        return None
    if not view.controllers:
        return Bottleneck("no_controller", "no controller is running", "Start `orchestra controller`.")
    waiting = find_waiting(view, batch)
    if batch.state != "running":
        return _deferral(view, batch, waiting) if waiting else None
    if view.is_full:
        remedy = "Run `orchestra cache clear`, delete finished batches, or raise its maxmemory."
        return Bottleneck("redis_full", "Redis is full", remedy)
    if delay := find_delay(view, batch):
        return _set_aside(batch, delay.detail) if delay.kind == "unreadable" else _indexing(delay)
    if waiting:
        return _deferral(view, batch, waiting)
    # Once questions pile up for certain providers, or nothing else is left, only those providers matter.
    todo, providers = batch.count("todo"), list(batch.spec.providers)
    if (lane := max(batch.lanes, key=lambda lane: lane.size, default=None)) and lane.size > min(todo, PILE):
        providers = batch.providers_of(lane)
    if not (up := [provider for provider in providers if view.is_up(provider)]):
        return _outage(view, providers)
    if silent := [provider for provider in up if _is_silent(view, provider)]:
        return _silence(view, silent)
    if _is_at_cap(view, batch):
        detail = "the cap leaves room for few or no more calls"
        if warnings := price_warnings(batch.spec.providers):
            return Bottleneck("cap", f"{detail}, and {warnings[0]}", "Check the prices in the providers file.")
        return Bottleneck("cap", detail, f"Raise it with `orchestra retry {batch.id} --max-cost USD`.")
    found = _slowest_part(view, up, has_more=bool(todo or any(lane.due for lane in batch.lanes)))
    if found and (troubles := view.troubles(providers)):
        return Bottleneck(found.name, f"{found.detail}; also, {troubles}", f"{_mend(view, providers)} {found.remedy}")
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


def _set_aside(batch: BatchView, reason: str) -> Bottleneck:
    remedy = f"Run processes of the release that stored it, or `orchestra cancel {batch.id}`, or delete it."
    if reason.startswith(LacksModel.OPENING):
        remedy = f"Give that host the model's files or a way to the hub, or run `orchestra delete {batch.id}`."
    return Bottleneck("unreadable", f"it is set aside, as {reason}", remedy)


def _indexing(delay: Delay) -> Bottleneck:
    progress = f"records, {delay.done:,} of {delay.total:,} done" if delay.total else "the knowledge base"
    return Bottleneck("indexing", f"indexing: {delay.detail} {progress}", "Wait: other batches go on.")


def _deferral(view: ClusterView, batch: BatchView, waiting: list[Waiting]) -> Bottleneck:
    names = [each.provider for each in waiting]
    providers = [provider for provider in batch.spec.providers if provider.name in names]
    # Workers send, fetch and cancel the providers' batches.
    if unserved := [provider for provider in providers if not view.is_served(provider)]:
        return _outage(view, unserved)
    if not any(each.calls for each in waiting) and not any(map(view.is_up, providers)):
        return _outage(view, providers)
    apis = f"the batch API of {' and '.join(names)}"
    if troubles := "; ".join(f"{each.provider}: {each.trouble}" for each in waiting if each.trouble):
        remedy = "It is tried again. If this lasts, check the provider's key, credit and status."
        return Bottleneck("batch_api_error", f"trouble with a batch API ({troubles})", remedy)
    if batch.state == "cancelling" or not view.defers(batch):
        cause = "the batch is cancelled" if batch.state == "cancelling" else "the deadline has passed"
        remedy = "Wait: a provider may take minutes to stop, and what it has finished is kept."
        return Bottleneck("batch_api", f"{cause}, so its calls are being taken back from {apis}", remedy)
    detail, remedy = f"calls wait for {apis}", "Wait: a provider takes up to 24 hours. More workers will not help."
    if batch.count("unfunded"):
        detail += ", and the cap holds back the others until those are billed"
        remedy = f"Wait, or send them now with `orchestra retry {batch.id} --max-cost USD` and a higher cap."
    return Bottleneck("batch_api", detail, remedy)


def _quiet_ms(view: ClusterView, provider: ProviderSpec) -> float:
    health = view.health(provider)
    return view.now - (health.number("quiet_since") or view.now) if health.count("flying") else 0


def _is_silent(view: ClusterView, provider: ProviderSpec) -> bool:
    health = view.health(provider)
    least = SILENT_AFTER_MS if health.count("calls") else SILENT_AT_FIRST_MS
    return _quiet_ms(view, provider) > max(least, SILENT_AFTER_CALLS * health.mean_latency_ms)


def _silence(view: ClusterView, providers: list[ProviderSpec]) -> Bottleneck:
    detail = "; ".join(
        f"{each.name} has answered no call for {_quiet_ms(view, each) / 1000:,.0f} s" for each in providers
    )
    remedy = "Check that its server is up. Calls are given up at its timeout_s, and more workers will not help."
    return Bottleneck("no_reply", detail, remedy)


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
        remedy = "More workers will not help. Get a higher quota and declare it, or add a provider."
        return Bottleneck("provider_limit", reached, remedy)
    workers = {worker for each in providers if not limits[each] for worker in view.serving(view.queue_for(each))}
    slots = sum(worker.slots for worker in workers)
    if sum(view.queue(queue).load for queue in {queue for worker in workers for queue in worker.queues}) >= slots:
        has_replied = any(view.health(provider).count("calls") for provider in providers)
        remedy = "Add a worker, or raise --concurrency." if has_replied else "Wait for the first replies."
        return Bottleneck("worker_slots", f"all {slots} worker slots are taken", remedy)
    if has_more:
        return Bottleneck("controller", "slots are free, and planning does not keep up", "Add a controller.")
    return None


def _limit_reached(view: ClusterView, provider: ProviderSpec) -> str:
    health = view.health(provider)
    concurrency = view.limit(provider, "max_concurrency")
    if concurrency and health.count("flying") >= 0.75 * concurrency:
        return f"{concurrency:g} calls at once"
    limit = max(LIMIT_CLOCKS, key=lambda limit: health.number(LIMIT_CLOCKS[limit]))
    if health.number(LIMIT_CLOCKS[limit]) - view.now < BACKLOG_MS:
        return "calls, going by its last 429" if view.now - health.number("learned_at") < LIMITED_FOR_MS else ""
    if limit != "rpm":
        return f"{health.number(limit):,.0f} {limit.replace('_', ' ').replace('tpm', 'tokens')} a minute"
    learned = "" if health.number("rpm") == view.limit(provider, "rpm") else " (learned)"
    return f"{health.number('rpm'):,.0f} calls a minute{learned}"


def _outage(view: ClusterView, providers: list[ProviderSpec]) -> Bottleneck:
    troubles = view.troubles(providers)
    states = {view.health(provider).state for provider in providers if view.is_served(provider)}
    name = "no_worker" if not states else "misconfigured" if states == {"parked"} else "cooldown"
    return Bottleneck(name, troubles, _mend(view, providers))


def _mend(view: ClusterView, providers: list[ProviderSpec]) -> str:
    """What to do for those of the providers that are not up."""

    def advice(provider: ProviderSpec) -> str:
        if not view.is_served(provider):
            return "Start `orchestra worker` with the same providers."
        health = view.health(provider)
        usual = "Check its key, credit and model" if health.state == "parked" else "Wait for the next probe"
        is_long = health.number("until") - view.now > LONG_WAIT_MS
        probe = f" `orchestra providers probe {quote(provider.name)}` tries it now." if is_long else ""
        return f"{provider.name}: {health.advice or usual}.{probe}"

    return " ".join(dict.fromkeys(advice(provider) for provider in providers if not view.is_up(provider)))
