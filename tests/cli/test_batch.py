"""The cluster's commands, run as a user would."""

import json
import shutil
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from orchestra import Scenario
from tests.support.cluster import depots, free_port, need, questions, read_jsonl
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]


@pytest.fixture(params=["redis-server", "fakeredis"])
def private_site(request, site):
    if request.param == "fakeredis":
        site.hide_redis_server()
    else:
        need("redis-server")
    return site


def test_batch_needs_no_set_up_and_leaves_no_process(private_site):
    # Large enough that the scenario and its index each overfill a socket's buffer.
    stored = depots().to_dict()
    stored["knowledge"] += [
        {"id": f"n{n}", "parent": "root", "text": " ".join(f"w{n * 7919 * k % 99991}" for k in range(1, 90))}
        for n in range(4000)
    ]
    asked = [*questions(12), "Which crates are in the Arden depot, then how many does Holm store?"]
    done = private_site.run(
        "batch", *private_site.write_inputs(asked, Scenario(**stored)), "-o", "out.jsonl", "--workers", 2
    )
    rows = read_jsonl(private_site.folder / "out.jsonl")

    assert [(row["question"], row["status"]) for row in rows] == [(question, "answered") for question in asked]
    assert rows[0]["sources"][0] == "arden"
    assert "mocks" in done.stderr
    assert done.stdout == ""
    assert private_site.live_processes() == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_batch_leaves_no_process(site, sim, ending):
    site.use_providers(sim.config("a"))
    sim.set("a", latency_s=0.3)
    command = site.start("batch", *site.write_inputs(questions(500)), "-o", "out.jsonl", "--concurrency", 2)
    wait_for(lambda: sim.calls, "the first call")
    command.send_signal(ending)

    assert command.wait(60) == (130 if ending == signal.SIGINT else -ending)
    wait_for(lambda: not site.live_processes(), "the children to end")
    assert "Traceback" not in command.log.read_text()


def test_a_worker_that_cannot_start_ends_the_batch_with_its_reason(site, sim):
    site.use_providers(sim.config("a", api_key_env="NO_SUCH_KEY"))
    done = site.run("batch", *site.write_inputs(questions(2)), "-o", "out.jsonl", expect=2)
    assert "NO_SUCH_KEY" in done.stderr
    assert site.live_processes() == []


@pytest.mark.parametrize("command", [["status"], ["worker"], ["controller"], ["results", "abc", "-o", "out.jsonl"]])
def test_an_unreachable_redis_is_said_plainly_without_its_password(site, command):
    done = site.run(*command, "--redis", f"redis://:hunter2@127.0.0.1:{free_port()}/0", expect=2)
    assert "cannot reach Redis at redis://127.0.0.1" in done.stderr
    assert "hunter2" not in done.stderr


def test_with_no_cluster_submit_says_how_to_get_one(site):
    assert "orchestra up" in site.run("submit", *site.write_inputs(questions(1)), expect=2).stderr


def test_waiting_with_no_controller_or_worker_says_so(cluster):
    submitted = cluster.run("submit", *cluster.write_inputs(questions(3)))
    waiting = cluster.start("results", submitted.stdout.strip(), "--wait", "-o", "out.jsonl")

    assert "no controller" in submitted.stderr
    wait_for(lambda: "no controller" in waiting.log.read_text(), "word of the controller")
    cluster.add_controller()
    wait_for(lambda: "no live worker" in waiting.log.read_text(), "word of the workers")
    assert "no live worker" in cluster.run("status").stdout
    cluster.add_worker()
    assert waiting.wait(60) == 0
    assert len(read_jsonl(cluster.folder / "out.jsonl")) == 3


def test_an_unknown_batch_is_named(cluster):
    assert "no batch 'x:y'" in cluster.run("status", "x:y", expect=2).stderr


def test_up_serves_the_commands_run_in_its_folder(site):
    port = free_port()
    up = site.start("up", "--port", port)
    wait_for(lambda: "Ctrl-C" in up.log.read_text(), "the cluster")
    site.run("batch", *site.write_inputs(questions(3)), "-o", "out.jsonl")
    status = json.loads(site.run("status", "--json").stdout)

    def flower_lists_the_worker():
        try:
            return (
                status["workers"][0]["name"].encode()
                in urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read()
            )
        except OSError:
            return False

    assert [batch["rows"]["answered"] for batch in status["batches"]] == [3]
    wait_for(flower_lists_the_worker, "Flower")
    up.send_signal(signal.SIGINT)
    assert up.wait(60) == 0
    assert site.live_processes() == []


def test_the_wheel_runs_a_batch_outside_the_checkout(site, tmp_path_factory):
    source, target = tmp_path_factory.mktemp("source") / "copy", tmp_path_factory.mktemp("installed")
    shutil.copytree(
        ROOT, source, symlinks=True, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    )
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
    ]
    subprocess.run([*install, target, source], check=True)
    site.env["PYTHONPATH"] = str(target)
    # A user's own module of this name must not be taken for ours.
    (site.folder / "workers.py").write_text("raise SystemExit('the wrong workers')")
    (site.folder / "questions.txt").write_text("What is the current API rate limit?")
    site.run("batch", "support_kb", "questions.txt", "-o", "out.jsonl")

    assert read_jsonl(site.folder / "out.jsonl")[0]["status"] == "answered"
    assert (target / "orchestra/cluster/calling/gate.lua").exists()
    assert (target / "orchestra/scenarios/support_kb.yaml").exists()
