"""Makes a Celery worker a member of the cluster: its queues, tasks and heartbeat."""

from __future__ import annotations

import gc
import os
import signal
import warnings
from contextlib import closing
from functools import partial
from typing import Any

import gevent
from celery import Celery, signals
from celery.exceptions import SecurityWarning
from celery.worker import state

from orchestra.cluster.calling.caller import HeldProviders, is_draining
from orchestra.cluster.deferring.collector import Collector
from orchestra.cluster.ledger.catalogue import Catalogue
from orchestra.cluster.ledger.spec import ANY_MOCK_QUEUE, SYNTHESIS_QUEUE
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.transitions import Ledger
from orchestra.cluster.ledger.view import Member
from orchestra.cluster.scheduling.dispatch import Dispatcher
from orchestra.cluster.scheduling.membership import Heartbeat, member_name
from orchestra.cluster.transport.canvas import ANSWER_TASK, SYNTHESISE_TASK
from orchestra.cluster.transport.celery_fixes import BulkFetching, PromptReconnection
from orchestra.cluster.transport.running import TaskEvents, TaskRunner
from orchestra.local.journal import JournalledStore
from orchestra.local.launch import JOURNAL_VARIABLE, ProcessSettings
from orchestra.local.tuning import YOUNG_OBJECTS
from orchestra.logs import announcements
from orchestra.plugins.isolation.runner import ToolRunner
from orchestra.plugins.loading import Plugins
from orchestra.providers.config import ProviderConfig
from workers.convoy import Convoy
from workers.tasks import Tasks

# Spare tasks claim steps, save outcomes and run callbacks meanwhile, so that a slot passes straight from call to call.
SLOTS_PER_SPARE = 8
YOUNG_OBJECTS_PER_SLOT = 200  # each collection walks the objects of every call in flight, so more slots mean fewer


def run_worker(app: Celery, settings: ProcessSettings, slots: int) -> int:
    """Work until told to stop. Returns the exit status."""
    gevent.config.track_greenlet_tree = False  # or it records the stack at each task's start
    store = (JournalledStore if JOURNAL_VARIABLE in os.environ else Store)(settings.redis_url)
    store.exchange = Convoy(store.exchange).exchange
    ledger = Ledger(store, member_name("worker"))
    configs = [ProviderConfig(**config) for config in settings.providers]
    providers, collector = HeldProviders(configs), Collector(ledger, configs)
    tools = ToolRunner(settings.plugins, settings.verbosity)  # before a plugin can change the folder or environment
    plugins = Plugins.with_installed(settings.plugins)
    plugins.run_apart = tools.run
    catalogue = Catalogue(ledger.store, gevent.get_hub().threadpool.apply, plugins)
    tasks = Tasks(ledger, catalogue, providers, Dispatcher(ledger), slots)
    queues = (SYNTHESIS_QUEUE, *([provider.queue for provider in providers.specs] or [ANY_MOCK_QUEUE]))
    for name, work in ((ANSWER_TASK, tasks.answer), (SYNTHESISE_TASK, tasks.synthesise)):
        app.task(work, name=name, Strategy=staticmethod(partial(TaskRunner, store)))

    def describe() -> Member:
        offered = 0 if ledger.holds_trial else slots
        return Member(ledger.holder, "worker", offered, providers.specs, queues, is_draining(), tuple(plugins.names))

    def received() -> list[list[object]]:
        if is_draining():  # they will get no slot here, so let them be sent again
            return []
        return [request.args for request in list(state.reserved_requests) if request not in state.active_requests]

    heartbeat = Heartbeat(ledger, describe, received)

    # Under `nohup` it is ignored, and stays so.
    on_hangup = signal.SIG_IGN if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else _drain

    def join(**_: Any) -> None:
        signal.signal(signal.SIGHUP, on_hangup)  # only now, as Celery sets a handler that restarts the worker
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS + YOUNG_OBJECTS_PER_SLOT * slots)
        heartbeat.start()
        collector.start()
        served = ", ".join(provider.name for provider in providers.specs) or "offline mocks"
        announcements.info("%s is ready: %d slots for %s, on %s", ledger.holder, slots, served, store.address)

    def leave(**_: Any) -> None:
        collector.stop()
        heartbeat.stop()

    signals.setup_logging.connect(lambda **_: None, weak=False)  # any receiver stops Celery from setting up its own
    signals.worker_ready.connect(join, weak=False)
    signals.worker_shutdown.connect(leave, weak=False)
    # Celery's warning about root is for pickled messages, and ours are JSON.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    app.steps["consumer"].update((BulkFetching, PromptReconnection, TaskEvents))
    worker = app.Worker(
        hostname=ledger.holder,
        queues=list(queues),
        pool_cls="gevent",
        concurrency=slots + slots // SLOTS_PER_SPARE,
        without_gossip=True,
        without_mingle=True,
        quiet=True,
    )
    with closing(tools):
        worker.start()
    return int(worker.exitcode or 0)


def _drain(*_: object) -> None:
    """As Celery does on SIGTERM, but without printing, since the terminal may be gone."""
    state.should_stop = 0
