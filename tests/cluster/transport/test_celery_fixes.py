"""What the cluster changes in Celery."""

import pytest

from orchestra.cluster.ledger.spec import SYNTHESIS_QUEUE
from orchestra.cluster.transport.app import make_app
from orchestra.cluster.transport.canvas import SYNTHESISE_TASK
from tests.support.cluster import depots, kill, questions
from tests.support.waiting import wait_for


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


def test_a_worker_fetches_many_messages_at_a_time(cluster):
    if int(cluster.redis.info("server")["redis_version"].split(".")[0]) < 7:
        pytest.skip("needs Redis 7")
    app = make_app(cluster.url)
    for number in range(200):
        app.send_task(SYNTHESISE_TASK, (f"gone:{number}", "own", 1))
    cluster.add_worker(slots=32)
    wait_for(lambda: not cluster.redis.llen(SYNTHESIS_QUEUE), "an empty queue")

    counts = cluster.redis.info("commandstats")
    assert "cmdstat_brpop" not in counts
    assert counts["cmdstat_blmpop"]["calls"] < 100


def test_a_full_worker_leaves_the_other_steps_in_their_queues(paid_cluster, sim):
    sim.set("a", gather=99)
    paid_cluster.launch(slots=8)
    paid_cluster.submit(questions(30), depots(pinned=True))

    def queued():
        return sum(map(paid_cluster.redis.llen, paid_cluster.redis.keys("orchestra.*")))

    # Of the twelve that are admitted, the worker has eight in its slots, one spare and one in hand.
    wait_for(lambda: sim.in_flight == 8 and queued() == 2, "full slots, and two steps left for other workers")
    paid_cluster.add_worker(slots=2)
    wait_for(lambda: sim.in_flight == 10, "the second worker's calls")
    assert "recovering" not in paid_cluster.controller.log.read_text()


def test_a_redis_without_bulk_pops_still_serves(cluster):
    kill(cluster.server)
    cluster.start_redis("--rename-command", "LMPOP", "", "--rename-command", "BLMPOP", "")
    cluster.launch()
    assert {row.status for row in cluster.answer(questions(20))} == {"answered"}
