"""Redis and two workers, each in a network namespace of its own, with links that can be cut."""

import ctypes
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from tests.support.cluster import Cluster, answers, finished_rows, need, questions
from tests.support.provider_sim import ProviderSim
from tests.support.waiting import wait_for

SUBNETS = {"near": "10.0.1", "far": "10.0.2"}  # they exist only inside the namespaces
FAR = f"{SUBNETS['far']}.2"
CLONE_NEWNET = 0x40000000


def ip(*arguments):
    subprocess.run([need("ip"), *arguments], check=True)


def enter(namespace_file):
    if ctypes.CDLL(None, use_errno=True).setns(namespace_file.fileno(), CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns failed")


@contextmanager
def on(host):
    """Sockets and processes that this thread makes in the block belong to the host."""
    with Path("/proc/thread-self/ns/net").open() as home, Path("/run/netns", host).open() as away:
        enter(away)
        try:
            yield
        finally:
            enter(home)


@pytest.fixture
def hosts():
    """The namespaces' names. `near` and `far` each have a link to `ledger`, and the test runs there."""
    if sys.platform != "linux" or os.geteuid() != 0:
        pytest.skip("network namespaces need root on Linux")
    names = {host: f"orchestra-{host}-{secrets.token_hex(4)}" for host in ("ledger", *SUBNETS)}
    with ExitStack() as made:
        for name in names.values():
            if refusal := subprocess.run([need("ip"), "netns", "add", name], capture_output=True, text=True).stderr:
                pytest.skip(f"cannot make a network namespace: {refusal}")
            made.callback(ip, "netns", "delete", name)
            ip("-n", name, "link", "set", "lo", "up")
        for host, subnet in SUBNETS.items():
            peer = ("peer", "name", "uplink", "netns", names[host])
            ip("-n", names["ledger"], "link", "add", "name", host, "type", "veth", *peer)
            for name, link, number in ((names["ledger"], host, 1), (names[host], "uplink", 2)):
                ip("-n", name, "address", "add", f"{subnet}.{number}/24", "dev", link)
                ip("-n", name, "link", "set", "dev", link, "up")
        with on(names["ledger"]):
            yield names


def cut_far_link(hosts):
    ip("-n", hosts["ledger"], "route", "add", "blackhole", FAR)
    # Redis's host forgets the connections, as it does in a long outage, and the worker is not told.
    ip("netns", "exec", hosts["ledger"], "ss", "--kill", "--tcp", "dst", FAR)


def heal_far_link(hosts):
    ip("-n", hosts["ledger"], "route", "delete", "blackhole", FAR)


class LinkedCluster(Cluster):
    def start_redis(self):
        addresses = ("127.0.0.1", *(f"{subnet}.1" for subnet in SUBNETS.values()))
        options = "--bind", *addresses, "--port", self.port, "--protected-mode", "no"
        self.server = self.spawn(need("redis-server"), *options)
        wait_for(lambda: answers(self.url), "Redis")


def test_a_worker_cut_off_for_longer_than_its_lease_repeats_no_row_and_works_again(hosts, tmp_path):
    with ExitStack() as stack:
        cluster = stack.enter_context(closing(LinkedCluster(tmp_path)))
        cluster.add_controller()
        sims, workers = {}, {}
        for host, subnet in SUBNETS.items():
            with on(hosts[host]):
                sims[host] = stack.enter_context(ProviderSim(8000))
                cluster.use_providers(sims[host].config("a"), sims[host].config("b"))
                url = f"redis://{subnet}.1:{cluster.port}/0"
                workers[host] = cluster.add_worker(slots=8, env={"ORCHESTRA_REDIS_URL": url})
            sims[host].set("a", latency_s=2)
        cluster.await_members(2)

        asked = questions(24)
        batch = cluster.submit(asked)
        wait_for(lambda: sims["far"].in_flight >= 2, "calls on the far worker")
        cut_far_link(hosts)
        cut_off = {call.prompt for call in sims["far"].calls if call.end is None}
        cluster.await_members(1)
        wait_for(lambda: cut_off <= {call.prompt for call in sims["near"].calls}, "the lost calls to be made again")
        heal_far_link(hosts)
        cluster.await_members(2)
        rows = finished_rows(batch)

        workers["near"].terminate()
        assert workers["near"].wait(60) == 0
        sims["far"].set("a", latency_s=0)
        later = cluster.answer(questions(8, start=len(asked)))

        assert cut_off
        assert [(row.question, row.status) for row in rows] == [(question, "answered") for question in asked]
        assert list(batch.rows()) == rows
        assert batch.status()["done"] == batch.status()["rows"]["answered"] == len(asked)
        assert [row.status for row in later] == ["answered"] * 8
        assert workers["far"].poll() is None


def test_an_idle_worker_notices_the_connections_that_redis_forgot(hosts, tmp_path):
    with closing(LinkedCluster(tmp_path)) as cluster:
        cluster.add_controller()
        with on(hosts["far"]):
            worker = cluster.add_worker(env={"ORCHESTRA_REDIS_URL": f"redis://{SUBNETS['far']}.1:{cluster.port}/0"})
        cluster.await_members(1)
        wait_for(cluster.redis.pubsub_numpat, "the worker to listen for Flower's commands")
        cut_far_link(hosts)
        cluster.await_members(0)
        heal_far_link(hosts)
        cluster.await_members(1)

        assert [row.status for row in cluster.answer(questions(2))] == ["answered"] * 2
        wait_for(cluster.redis.pubsub_numpat, "the worker to listen again")
        assert "Traceback" not in worker.log.read_text()
