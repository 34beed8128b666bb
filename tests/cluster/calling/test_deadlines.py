"""Replies that are too slow or too large, on real workers."""

import socket
import threading
import time
from contextlib import suppress

import pytest

from orchestra.cluster.calling.degrade import cool_degraded
from orchestra.cluster.ledger.view import ClusterView
from orchestra.schemas.calls import ThrottleEvent
from tests.support.cluster import finished_rows, questions
from tests.support.provider_fleet import launch_fleet
from tests.support.waiting import wait_for

TIMEOUT = {"timeout_s": 1.5}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    timed = dict.fromkeys(("drip", "cancel"), TIMEOUT)
    with launch_fleet(tmp_path_factory.mktemp("fleet"), ["huge", "slow-1", "slow-2"], timed) as launched:
        yield launched


def test_a_dripped_reply_is_booked_at_its_hold_and_asked_again(fleet):
    fleet.set(["drip"], error="drip")
    batch = fleet.submit(["drip"], questions(1), max_cost=1)
    dripped = wait_for(lambda: fleet.calls("drip"), "the call")[0]
    fleet.set(["drip"], error=None)
    lost, used = finished_rows(batch)[0].run.calls
    assert (lost.outcome, used.outcome, batch.status()["held_usd"]) == ("lost", "used", 0)
    assert lost.cost_usd > 4 * 600 / 1e6
    assert dripped.end


def test_cancel_ends_when_the_dripping_calls_time_out(fleet):
    fleet.set(["cancel"], error="drip_headers")
    batch = fleet.submit(["cancel"], questions(2))
    wait_for(lambda: len(fleet.calls("cancel")) >= 2, "the calls")
    batch.cancel()
    assert [row.status for row in finished_rows(batch, 15)] == ["cancelled"] * 2
    wait_for(lambda: all(call.end for call in fleet.calls("cancel")), "the connections to close", 15)


@pytest.mark.parametrize("flood", ["huge", "huge_gzip"])
def test_a_huge_reply_fails_its_row_alone_and_stays_out_of_redis(fleet, flood):
    fleet.set(["huge"], error=flood, only_if="order 0x")
    received = fleet.cluster.redis.info()["total_net_input_bytes"]
    failed, *others = finished_rows(fleet.submit(["huge"], questions(3), cache=False))
    assert [row.status for row in (failed, *others)] == ["failed", "answered", "answered"]
    assert "the reply is too large" in failed.model_dump_json(exclude={"run"})
    assert [(call.round, call.outcome) for call in failed.run.calls] == [(0, "lost"), (1, "lost")]
    assert fleet.cluster.redis.info()["total_net_input_bytes"] - received < 1e6
    assert fleet.health("huge")["cooldowns"] == 0


def test_of_two_providers_that_slow_down_together_one_stays_up(fleet):
    names = "slow-1", "slow-2"
    batch = fleet.submit(names, questions(1))
    finished_rows(batch)
    store = fleet.cluster.store
    view = ClusterView.read(store, [batch.id])  # in which both are up, as two workers would see them
    providers = view.batches[batch.id].spec.providers
    for each in providers:
        event = ThrottleEvent(provider=each.name, reasons=["latency"])
        cool_degraded(store, view, f"{batch.id}:0", each.key, providers, event)
    assert [fleet.health(name)["state"] for name in names] == ["cooling", "healthy"]


def drip_handshake(server, accepted):
    """Announces a long TLS record, and sends it a byte at a time."""
    with suppress(OSError), server.accept()[0] as connection:
        accepted.set()
        connection.sendall(b"\x16\x03\x03\x10\x00")
        while True:
            connection.sendall(b"\x02")
            time.sleep(0.1)


def test_sigterm_ends_a_worker_within_one_timeout_even_in_a_handshake(cluster, sim):
    with socket.create_server(("127.0.0.1", 0)) as server:
        accepted = threading.Event()
        threading.Thread(target=drip_handshake, args=(server, accepted), daemon=True).start()
        stuck = sim.config("a", api_base=f"https://127.0.0.1:{server.getsockname()[1]}", timeout_s=3)
        cluster.use_providers(stuck, sim.config("b"))
        cluster.launch()
        cluster.submit(questions(1))
        assert accepted.wait(30)
        (worker,) = cluster.workers
        worker.terminate()
        assert worker.wait(20) == 0
    assert not sim.calls  # failing over would have taken another timeout
