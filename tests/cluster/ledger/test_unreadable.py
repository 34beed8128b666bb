"""Stored batches that this release cannot read wait, and say why, while everything else goes on."""

import json
import zlib

from orchestra.cluster.client.status import read_batch
from orchestra.cluster.ledger.store import key
from tests.support.cluster import depots, finished_rows, questions
from tests.support.dashboard import Dashboard
from tests.support.waiting import wait_for


def later(text):
    return json.dumps(json.loads(text) | {"novelty": 1})


def spoil(cluster):
    """Batches of two questions, each unreadable in its own way, with a word of the reason that each must give."""
    redis, made = cluster.redis, []

    def add(reason, scenario=None):
        made.append((cluster.submit(questions(2), scenario), reason))
        return key("batch", made[-1][0].id)

    name = add("unknown field novelty")
    redis.hset(name, "spec", later(redis.hget(name, "spec")))
    redis.hset(add("spec"), "spec", b"\xff\x00{")
    redis.hset(add("spec"), "spec", "[]")
    redis.hset(add("state"), "priority", "nan")
    name = add("novelty") + ":questions"
    redis.hset(name, 0, later(redis.hget(name, 0)))
    redis.hdel(add("questions") + ":questions", 1)
    for budget, reason, change in ((71, "novelty", lambda text: later(text).encode()), (72, "scenario", bytes.upper)):
        name = key("scenario", redis.hget(add(reason, depots(total_budget=budget)), "scenario").decode())
        redis.set(name, zlib.compress(change(zlib.decompress(redis.get(name)))))
    return made


def await_reason(batch):
    def reason():
        found = batch.status()["bottleneck"]
        return found and found["name"] == "unreadable" and found["detail"]

    return wait_for(reason, "the batch to be set aside")


def test_unreadable_batches_wait_with_a_reason_and_stop_nothing_else(cluster):
    spoilt = spoil(cluster)
    misshapen = cluster.submit(questions(2))
    cluster.redis.set(key("batch", misshapen.id, "todo"), "no list")
    cluster.launch()

    assert [row.status for row in cluster.answer(questions(3))] == ["answered"] * 3
    for batch, reason in [*spoilt, (misshapen, "unknown type")]:
        assert reason in await_reason(batch)
        assert batch.status()["rows"]["failed"] == 0
    assert "set aside" in cluster.run("status").stdout
    dashboard = Dashboard(cluster)
    pages = ["/batches", "/providers", "/metrics"]
    pages += [f"/batches/{batch.id}{part}" for batch, _ in spoilt for part in ("", "/rows/1")]
    assert {page: dashboard.http.get(page).status_code for page in pages} == dict.fromkeys(pages, 200)

    for batch, _ in spoilt:
        batch.cancel()
    for batch, _ in spoilt:
        assert [row.status for row in finished_rows(batch, 60)] == ["cancelled"] * 2
        batch.delete()
    misshapen.delete()
    assert len(cluster.client.status()["batches"]) == 1
    assert "Traceback" not in cluster.controller.log.read_text() + cluster.workers[0].log.read_text()


def test_a_batch_that_was_set_aside_is_untouched_and_goes_on_once_it_can_be_read(cluster):
    batch = cluster.submit(questions(2))
    name = key("batch", batch.id)
    spec = cluster.redis.hget(name, "spec")
    cluster.redis.hset(name, "spec", later(spec))
    stored = cluster.redis.hgetall(name)
    cluster.launch()

    def controllers_reasons():
        view, state = read_batch(cluster.store, batch.id)
        return view.delays(state, view.controllers)

    # A later release's `status` reads the batch, so it has only the controller's word for why it waits.
    assert "novelty" in wait_for(controllers_reasons, "the controller's reason")[0].detail
    assert cluster.redis.hgetall(name) == stored
    cluster.redis.hset(name, "spec", spec)
    assert [row.status for row in finished_rows(batch)] == ["answered"] * 2
