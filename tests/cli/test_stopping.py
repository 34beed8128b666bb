"""A private cluster whose terminal closes, whose disk is full, or whose processes keep dying."""

import os
import pty
import re
import signal
import subprocess
import sys
import time

import pytest

from orchestra import Client
from orchestra.cluster.ledger.store import key
from orchestra.errors import ClusterError
from orchestra.local import private_cluster, processes
from orchestra.local.launch import ProcessSettings
from orchestra.local.private_cluster import LocalStack
from tests.support.cluster import ORCHESTRA, depots, free_port, need, questions, read_jsonl
from tests.support.crashes import repeats
from tests.support.waiting import wait_for

SLOTS = 3


def start_in_terminal(site, *args):
    """The command, and the terminal's end: closing it hangs up, and makes each write to stderr fail."""
    terminal, device = pty.openpty()
    take_terminal = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", take_terminal, *ORCHESTRA, *map(str, args)]
    site.processes.append(subprocess.Popen(command, cwd=site.folder, env=site.env, stdin=device))
    os.close(device)
    return site.processes[-1], terminal


def batch_of(site, sim, count):
    site.use_providers(sim.config("a"))
    return "batch", *site.write_inputs(questions(count)), "-o", "out.jsonl", "--no-cache", "--concurrency", SLOTS


@pytest.mark.parametrize(("owner", "status"), [("batch", 130), ("up", 0)])
def test_a_closed_terminal_drains_and_no_call_is_paid_again(site, sim, owner, status):
    need("redis-server")
    batch = batch_of(site, sim, 8)
    sim.set("a", latency_s=2)
    up = "up", "--port", free_port(), "--concurrency", SLOTS
    process, terminal = start_in_terminal(site, *(batch if owner == "batch" else up))
    if owner == "up":
        wait_for((site.folder / ".orchestra/running.json").exists, "the cluster")
        site.run("submit", *batch[1:3], "--no-cache")
    wait_for(lambda: sim.in_flight == SLOTS, "calls in flight")

    os.close(terminal)
    wait_for(lambda: process.send_signal(signal.SIGHUP) or process.poll() is not None, "the end, through more hangups")
    assert process.returncode in (status, -signal.SIGHUP)  # Python gives up its handlers as it exits
    assert site.live_processes() == []
    assert len(sim.calls) < 8

    sim.set("a", latency_s=0)
    site.run(*batch)
    assert (len(read_jsonl(site.folder / "out.jsonl")), len(sim.calls), repeats(sim.calls)) == (8, 8, 0)


def test_a_controller_leaves_in_order_when_its_terminal_closes(cluster):
    controller, terminal = start_in_terminal(cluster, "controller")
    cluster.await_members(0)
    os.close(terminal)

    assert controller.wait(60) == 0
    assert cluster.store.live_members() == []


def test_under_nohup_a_hangup_changes_nothing_and_a_second_ctrl_c_stops_at_once(site, sim):
    batch = site.spawn(need("nohup"), *ORCHESTRA, *batch_of(site, sim, 40))
    sim.set("a", latency_s=0.3)
    wait_for(lambda: sim.calls, "a call")
    batch.send_signal(signal.SIGHUP)
    wait_for(lambda: len(sim.calls) > 4 * SLOTS, "more calls")
    sim.set("a", error="hang")
    wait_for(lambda: sum(call.tokens == 0 for call in sim.calls) == SLOTS, "every slot to hang")

    batch.send_signal(signal.SIGINT)
    wait_for(lambda: "Ctrl-C again" in batch.log.read_text(), "the drain")
    batch.send_signal(signal.SIGINT)
    assert batch.wait(30) == 130
    assert site.live_processes() == []


@pytest.fixture
def stack(tmp_path, monkeypatch):
    need("redis-server")
    monkeypatch.chdir(tmp_path)
    with LocalStack() as started:
        yield started


def run_as_services(stack, monkeypatch, controller, worker, providers=()):
    monkeypatch.setattr(private_cluster, "controller_command", lambda: ["sh", "-c", controller])
    monkeypatch.setattr(private_cluster, "worker_command", lambda _: ["sh", "-c", worker])
    stack.start_services(ProcessSettings(stack.store.url, list(providers)), 1, 1)


@pytest.mark.parametrize(("timeout_s", "is_awaited"), [(60, True), (None, True), (0.1, False)])
def test_a_drain_lasts_as_long_as_the_slowest_providers_timeout(stack, monkeypatch, tmp_path, timeout_s, is_awaited):
    worker = "trap 'sleep 1; touch saved; exit' TERM; touch ready; while :; do sleep 0.05; done"
    run_as_services(stack, monkeypatch, "exec sleep 60", worker, [{"timeout_s": 0.1}, {"timeout_s": timeout_s}])
    wait_for((tmp_path / "ready").exists, "the worker")

    with monkeypatch.context() as patch:
        patch.setattr(private_cluster, "STOP_S", 0)
        stack.drain()
    assert (tmp_path / "saved").exists() == is_awaited


def test_a_process_that_keeps_dying_is_restarted_only_while_rows_finish(stack, monkeypatch, tmp_path):
    def starts():
        return len((tmp_path / "starts").read_text())

    monkeypatch.setattr(processes, "MAX_DEATHS", 2)
    with Client(stack.store.url) as client:
        batch = client.submit(depots(), questions(1))
    (tmp_path / "starts").touch()
    run_as_services(stack, monkeypatch, "printf . >> starts; kill -9 $$", "exec sleep 60")
    while starts() < 8:
        stack.store.redis.hincrby(key("batch", batch.id), "done")
        stack.keep_alive()
        time.sleep(0.02)

    with pytest.raises(ClusterError, match=r"controller died 3 times .*: Killed.*lack of memory.*controller\.log"):
        wait_for(stack.keep_alive, "the stop")


def test_a_redis_that_keeps_dying_ends_the_wait_for_it(stack, monkeypatch):
    monkeypatch.setattr(processes, "MAX_DEATHS", 2)
    with pytest.raises(ClusterError, match="Redis died 3 times"):
        for _ in range(3):
            os.kill(stack.store.redis.info("server")["process_id"], signal.SIGKILL)
        stack.store.redis.ping()


@pytest.mark.parametrize(
    ("server", "prelude"), [("redis-server", ""), ("redis-server", "trap '' XFSZ;"), ("fakeredis", "")]
)
def test_a_disk_that_takes_no_more_stops_the_command_with_the_cause(site, sim, server, prelude):
    """A limit on file size kills Redis. With that signal ignored, its writes fail as they do on a full disk."""
    batch = batch_of(site, sim, 200)
    program = need(server) if server == "redis-server" else None
    site.hide_redis_server()
    if program:
        (site.folder / server).write_text(f'#!/bin/sh\n{prelude} ulimit -f 400; exec {program} "$@"\n')
        (site.folder / server).chmod(0o755)
        limited = site.start(*batch)
    else:
        limited = site.spawn(
            "/bin/sh", "-c", 'ulimit -f 40; exec "$@"', "sh", *ORCHESTRA, *batch, env={"PYTHONDONTWRITEBYTECODE": "1"}
        )

    assert limited.wait(90) == 2
    last_line = limited.log.read_text().splitlines()[-1]
    assert "cannot write to disk" in last_line
    assert re.search("File too large|File size limit exceeded|No space left", last_line)
    assert 0 < len(sim.calls) < 200
    assert site.live_processes() == []
