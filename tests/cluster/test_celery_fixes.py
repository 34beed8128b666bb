"""Each of these fails on plain Celery."""

import json
from concurrent.futures import ThreadPoolExecutor

from celery import chord

from orchestra.cluster.canvas import ANSWER_TASK, SYNTHESISE_TASK, make_app
from orchestra.cluster.spec import SYNTHESIS_QUEUE
from orchestra.cluster.store import POOL_SIZE
from tests.support.cluster import questions
from tests.support.waiting import wait_for


def test_sending_a_chord_subscribes_to_nothing(cluster):
    app = make_app(cluster.url)
    result = chord([app.signature(ANSWER_TASK), app.signature(ANSWER_TASK)], app.signature(SYNTHESISE_TASK), app=app)()

    assert cluster.redis.llen(SYNTHESIS_QUEUE) == 2
    assert cluster.redis.pubsub_channels() == []
    assert result.id not in app.backend._pending_results.weak


def test_a_full_connection_pool_waits(cluster):
    client = make_app(cluster.url).backend.client
    with ThreadPoolExecutor(4 * POOL_SIZE) as threads:
        popped = list(threads.map(lambda _: client.blpop(["nothing"], timeout=0.2), range(4 * POOL_SIZE)))
    assert popped == [None] * 4 * POOL_SIZE


def test_callbacks_go_before_steps_and_providers_take_turns(cluster):
    order = []
    with make_app(cluster.url).connection_for_read() as connection:
        channel = connection.default_channel
        for queue in ("first", "second", SYNTHESIS_QUEUE):
            channel.queue_declare(queue)
            for _ in range(2):
                connection.Producer(channel).publish(queue, routing_key=queue)
            channel.basic_consume(queue, True, lambda message: order.append(message.decode()), queue)
        while len(order) < 6:
            connection.drain_events(timeout=5)

    assert order[:2] == [SYNTHESIS_QUEUE] * 2
    assert set(order[2:4]) == set(order[4:]) == {"first", "second"}


def test_task_events_are_sent_in_bundles_and_a_burst_strands_no_chord(paid_cluster, sim):
    sim.set("a", gather=150)
    listener = paid_cluster.redis.pubsub(ignore_subscribe_messages=True)
    listener.psubscribe("*celeryev*task*")
    paid_cluster.launch(slots=150)
    rows = paid_cluster.answer(questions(150))
    message = wait_for(listener.get_message, "an event")

    assert json.loads(message["data"])["properties"]["delivery_info"]["routing_key"] == "task.multi"
    assert {row.status for row in rows} == {"answered"}
    assert "left" not in paid_cluster.workers[0].log.read_text()
