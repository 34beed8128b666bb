"""What Celery's monitors see of the tasks that a worker runs."""

import gc
import json
import weakref
from base64 import b64decode, b64encode
from types import SimpleNamespace

import pytest
from celery.concurrency.gevent import TaskPool
from celery.events.state import State
from gevent import idle
from kombu import Message

from orchestra.cluster.ledger.spec import SYNTHESIS_QUEUE
from orchestra.cluster.ledger.view import ClusterView
from orchestra.cluster.transport import messages
from orchestra.cluster.transport.app import make_app
from orchestra.cluster.transport.canvas import ANSWER_TASK, SYNTHESISE_TASK
from orchestra.cluster.transport.running import TaskEvents, TaskRunner
from tests.support.cluster import questions
from tests.support.waiting import wait_for


class Monitor:
    """Files task events as Flower does."""

    def __init__(self, cluster):
        self._listener = cluster.redis.pubsub(ignore_subscribe_messages=True)
        self._listener.psubscribe("*celeryev/task.multi")
        self._state = State()

    def ended(self, count):
        """The tasks that have ended, in the order in which they were received, once there are that many."""

        def look():
            while message := self._listener.get_message():
                for event in json.loads(b64decode(json.loads(message["data"])["body"])):
                    self._state.event(event | {"local_received": event["timestamp"]})
            tasks = [task for task in self._state.tasks.values() if task.ready]
            return len(tasks) >= count and sorted(tasks, key=lambda task: task.received)

        return wait_for(look, f"{count} ended tasks")


def test_a_callback_is_a_task_of_its_own_that_needs_no_message_and_a_drain_waits_for_it(paid_cluster, sim):
    monitor = Monitor(paid_cluster)
    paid_cluster.launch()
    sim.set("a", latency_s=0.3)
    paid_cluster.answer(["Count the crates of the Arden depot,\nthen those of Holm."])
    first, second, callback = tasks = monitor.ended(3)

    assert [task.name for task in tasks] == [ANSWER_TASK, ANSWER_TASK, SYNTHESISE_TASK]
    assert [task.result for task in tasks] == ["'answered by a'", "'answered by a'", "'answered'"]
    assert [task.parent_id for task in tasks] == [None, first.uuid, second.uuid]
    assert {(task.root_id, task.worker.hostname) for task in tasks} == {(callback.uuid, first.worker.hostname)}
    assert second.succeeded <= callback.received <= callback.started <= callback.succeeded
    assert 0 < callback.runtime <= callback.succeeded - second.succeeded
    assert paid_cluster.redis.info("commandstats")["cmdstat_lpush"]["calls"] == 2

    sim.set("a", gather=2)
    batch = paid_cluster.submit(questions(1))
    wait_for(lambda: sim.in_flight, "a call")
    with make_app(paid_cluster.url) as app:
        inspect = app.control.inspect(limit=1, timeout=30)
        ((active,),), (stats,) = inspect.active().values(), inspect.stats().values()
    assert (active["name"], active["args"][0]) == (ANSWER_TASK, f"{batch.id}:0")
    assert stats["total"] == {ANSWER_TASK: 3, SYNTHESISE_TASK: 1}
    paid_cluster.workers[0].terminate()
    wait_for(
        lambda: all(worker.draining for worker in ClusterView.read(paid_cluster.store).members if worker.queues),
        "the drain",
    )
    sim.peak_in_flight = 2  # lets the reply go
    assert paid_cluster.workers[0].wait(60) == 0
    assert monitor.ended(5)[-1].result == "'answered'"


def test_a_worker_outlives_messages_that_it_cannot_run(cluster):
    def task(*args):
        (message,) = messages.chord([], messages.signature(SYNTHESISE_TASK, args, SYNTHESIS_QUEUE, "label"))
        return message.text

    monitor = Monitor(cluster)
    for body in (b"not JSON", b"[]", b"[[], {}, null]"):
        cluster.redis.lpush(SYNTHESIS_QUEUE, json.dumps(json.loads(task()) | {"body": b64encode(body).decode()}))
    cluster.redis.lpush(SYNTHESIS_QUEUE, task("too few"), task("gone:0", "own", 1))
    cluster.add_worker()
    failed, skipped = monitor.ended(2)

    assert (failed.state, skipped.result) == ("FAILURE", "'skipped'")
    assert "TypeError" in failed.exception


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collector")
def test_a_finished_task_leaves_nothing_for_the_garbage_collector():
    app, pool, ran = make_app("redis://127.0.0.1:1/0"), TaskPool(1), []
    pool.start()
    consumer = SimpleNamespace(app=app, pool=pool, hostname="worker")
    TaskEvents(consumer)

    @app.task
    def work():
        ran.append(weakref.ref(pool.getcurrent()))

    channel = SimpleNamespace(no_ack_consumers=None, basic_ack=lambda *_, **__: None)
    TaskRunner(None, work, app, consumer)(
        Message(b"[[], {}, {}]", headers={"id": "1", "task": "work"}, channel=channel)
    )
    pool.stop()
    idle()
    assert [greenlet() for greenlet in ran] == [None]


def test_events_that_redis_refused_are_sent_later(cluster):
    monitor, app = Monitor(cluster), make_app(cluster.url)
    with app.events.default_dispatcher("worker") as dispatcher:
        consumer = SimpleNamespace(app=app, hostname="worker", event_dispatcher=dispatcher)
        events = TaskEvents(consumer)
        events.add("task-succeeded", "1")
        for rule in ("-publish", "+publish"):
            cluster.redis.execute_command("ACL", "SETUSER", "default", rule)
            events.stop(consumer)
    assert [task.uuid for task in monitor.ended(1)] == ["1"]


def test_a_burst_strands_no_chord(paid_cluster, sim):
    sim.set("a", gather=150)
    monitor = Monitor(paid_cluster)
    paid_cluster.launch(slots=150)
    rows = paid_cluster.answer(questions(150))

    assert {row.status for row in rows} == {"answered"}
    assert {task.state for task in monitor.ended(300)} == {"SUCCESS"}
    assert "left" not in paid_cluster.workers[0].log.read_text()
