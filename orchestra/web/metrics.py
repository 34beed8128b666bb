"""The ledger's totals on Flower's /metrics. Flower holds none of them, so restarting it changes none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from flower.views import BaseHandler
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from orchestra.cluster.client.diagnosis import find_bottleneck
from orchestra.cluster.client.history import rows_by_status
from orchestra.cluster.client.status import known_providers
from orchestra.cluster.ledger.spec import NANO, ProviderSpec
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.view import ClusterView
from orchestra.errors import ClusterError
from orchestra.web.figures import BOTTLENECKS, replies_within

PROVIDER_LABELS = ("provider", "model")
PROVIDER_COUNTERS = {  # name: the ledger's field, its unit, and the help
    "calls": ("calls", 1, "Calls that got a reply"),
    "call_errors": ("errors", 1, "Calls that failed"),
    "tokens": ("tokens", 1, "Tokens in and out"),
    "cost_dollars": ("spent", NANO, "Spend on priced models"),
    "cooldowns": ("cooldowns", 1, "Times that a provider was cooled or parked"),
}


@dataclass
class Snapshot(Collector):
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


class MetricsPage(BaseHandler):  # type: ignore[misc]
    async def get(self) -> None:
        try:
            metrics = await self.application.reader.run(read_metrics)
        except ClusterError:
            metrics = []  # absent, not zero: an autoscaler would take zero for an idle cluster
        up = GaugeMetricFamily("orchestra_redis_up", "Whether Redis answered", int(bool(metrics)))
        self.set_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
        self.write(generate_latest() + generate_latest(Snapshot([up, *metrics])))


def read_metrics(store: Store) -> list[Metric]:
    view = ClusterView.read(store)
    rows = _by_label("rows", "Finished rows of the batches that are kept", "status", rows_by_status(store))
    return [rows, *_cluster_metrics(view), *_provider_metrics(view)]


def _by_label(name: str, help: str, label: str, values: dict[str, int]) -> Metric:
    family = GaugeMetricFamily(f"orchestra_{name}", help, labels=[label])
    for labelled, value in values.items():
        family.add_metric([labelled], value)
    return family


def _cluster_metrics(view: ClusterView) -> Iterator[Metric]:
    left: Counter[str] = Counter()
    limited = dict.fromkeys(BOTTLENECKS, 0)
    for batch in view.batches.values():
        left[batch.state] += batch.count("total") - batch.count("done")
        if bottleneck := find_bottleneck(view, batch):
            limited[bottleneck.name] = limited.get(bottleneck.name, 0) + 1
    yield _by_label("bottleneck", "Batches that this limits now", "name", limited)
    for name, help, value in (
        ("backlog_rows", "Rows that running batches have yet to finish", left["running"]),
        ("paused_rows", "Rows that paused batches have yet to finish", left["paused"]),
        ("controllers", "Live controllers", len(view.controllers)),
        ("workers", "Live workers", len(view.workers)),
        ("worker_slots", "Slots of the live workers", sum(worker.slots for worker in view.workers)),
        ("steps", "Steps queued or running", sum(queue.load for queue in view.queues.values())),
    ):
        yield GaugeMetricFamily(f"orchestra_{name}", help, value)


def _provider_metrics(view: ClusterView) -> Iterator[Metric]:
    providers = known_providers(view)
    for name, (field, unit, help) in PROVIDER_COUNTERS.items():
        counter = CounterMetricFamily(f"orchestra_{name}", help, labels=PROVIDER_LABELS)
        for provider in providers:
            counter.add_metric((provider.name, provider.model), view.health(provider).count(field) / unit)
        yield counter

    def gauge(name: str, help: str, value: Callable[[ProviderSpec], int]) -> Metric:
        family = GaugeMetricFamily(f"orchestra_provider_{name}", help, labels=PROVIDER_LABELS)
        for provider in providers:
            family.add_metric((provider.name, provider.model), value(provider))
        return family

    yield gauge("up", "Whether it is healthy and a worker serves it", view.is_up)
    yield gauge("in_flight", "Calls in flight", lambda provider: view.health(provider).count("flying"))
    yield gauge("steps", "Steps queued or running", lambda provider: view.queue(view.queue_for(provider)).load)
    yield gauge(
        "slots",
        "Slots of the workers that serve it",
        lambda provider: sum(worker.slots for worker in view.serving(view.queue_for(provider))),
    )
    latency = HistogramMetricFamily("orchestra_call_latency_seconds", "Time to a reply", labels=PROVIDER_LABELS)
    for provider in providers:
        health = view.health(provider)
        buckets = [(str(seconds), count) for seconds, count in replies_within(health).items()]
        buckets.append(("+Inf", health.live_calls))
        latency.add_metric((provider.name, provider.model), buckets, health.number("latency_ms") / 1000)
    yield latency
