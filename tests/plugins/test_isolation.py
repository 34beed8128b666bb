"""Users' tools in a real tool process, without a cluster."""

import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from orchestra import hook
from orchestra.plugins.invoking import Invocation
from orchestra.plugins.isolation.runner import ToolRunner
from orchestra.plugins.loading import Plugins
from tests.support.scripted import SIMPLE, calls, equipped, play, reply, tool_results
from tests.support.unruly import UNRULY, is_alive, noted
from tests.support.waiting import wait_for


@pytest.fixture
def runner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "unruly.py").write_text(UNRULY)
    with closing(ToolRunner(["unruly.py"])) as runner:
        yield runner


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as pool:
        yield pool


def run(runner, name, timeout_s=30, /, **arguments):
    return runner.run(Invocation(name, json.dumps(arguments), timeout_s, room=100))


def test_a_module_keeps_its_state_through_errors_prints_and_odd_results(runner):
    assert run(runner, "count").text == "1"
    odd = {how: run(runner, "misbehave", how=how) for how in ("cancel", "print", "huge", "lock", "cycle", "term")}
    assert [how for how in odd if odd[how].failed] == ["cancel", "cycle"]
    assert (odd["cancel"].text, odd["print"].text, odd["huge"].text) == ("CancelledError: ", "null", "x" * 100)
    assert ("_thread.lock" in odd["lock"].text, run(runner, "misbehave", how="mute").text) == (True, "Mute")
    assert run(runner, "count").text == "2"


@pytest.mark.parametrize(
    ("how", "said", "is_run_again"),
    [
        ("spin", "no result within 0.5 s", False),
        ("child", "no result within 0.5 s", False),
        ("freeze", "no result within 0.5 s", True),
        ("exit", "ended with status 3", True),
        ("segfault", "Segmentation fault", True),
    ],
)
def test_a_tool_is_stopped_and_its_neighbour_is_not_failed(runner, pool, tmp_path, how, said, is_run_again):
    neighbour = pool.submit(run, runner, "await_file", name="go")
    wait_for(lambda: noted(tmp_path, "await_file"), "the neighbour")
    outcome = run(runner, "misbehave", 0.5, how=how)
    (tmp_path / "go").touch()
    assert (outcome.failed, said in outcome.text, neighbour.result().text) == (True, True, "there")
    assert len(noted(tmp_path, "await_file")) == 1 + is_run_again
    wait_for(lambda: not any(map(is_alive, noted(tmp_path, how))), "the end of the tool and its children")


def test_a_loop_ends_at_its_timeout_while_its_neighbour_goes_on(runner, pool, tmp_path):
    neighbour = pool.submit(run, runner, "await_file", name="unwound")
    wait_for(lambda: noted(tmp_path, "await_file"), "the neighbour")
    assert run(runner, "misbehave", 0.5, how="spin").failed
    assert (neighbour.result().text, run(runner, "count").text) == ("there", "1")


def test_calls_that_time_out_behind_a_frozen_one_are_run_again(runner, pool, tmp_path):
    frozen = pool.submit(run, runner, "misbehave", 30, how="freeze_once")
    wait_for(lambda: noted(tmp_path, "freeze_once"), "the freeze")
    waiting = [pool.submit(run, runner, "count", 1) for _ in range(5)]
    assert [each.result().failed for each in (frozen, *waiting)] == [False] * 6


def test_a_call_that_waits_for_the_lock_of_a_hung_one_is_run_again(runner, pool, tmp_path):
    hung = pool.submit(run, runner, "misbehave", 1, how="keep_lock")
    wait_for(lambda: noted(tmp_path, "keep_lock"), "the lock")
    assert (run(runner, "count", 1.5).text, hung.result().failed) == ("1", True)


def test_a_process_that_died_while_idle_or_cannot_start_is_replaced(runner, tmp_path):
    run(runner, "count")
    (pid,) = noted(tmp_path, "count")
    os.kill(pid, signal.SIGKILL)
    assert run(runner, "count").text == "1"
    assert run(runner, "misbehave", how="exit").failed
    (tmp_path / "unruly.py").write_text("raise ValueError")
    assert run(runner, "count").text == "the tool's process ended with status 1"
    (tmp_path / "unruly.py").write_text(UNRULY)
    assert run(runner, "count").text == "1"
    runner.close()
    assert noted(tmp_path, "count")[-1] in noted(tmp_path, "atexit")


def test_hooks_and_scaffolds_work_across_the_processes(runner, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    edits = [
        hook("before_tool_call")(lambda use: use.name == "add" and use.arguments.update(n=use.arguments["n"] * 2)),
        hook("after_tool_call")(lambda use: setattr(use, "result", use.result[-9:])),
    ]
    plugins = Plugins(["unruly.py", *edits])
    del sys.modules["unruly"]
    plugins.run_apart = runner.run
    monkeypatch.setattr("tests.support.scripted.Plugins", lambda _: plugins)
    asked = calls(("paint", {"colour": "red"}), *(("add", {"n": n}) for n in (1, -1, 2)))
    _, model = play(equipped(["paint"], ["tally"]), SIMPLE, asked, reply("It is 250.", "new"))
    assert tool_results(model.requests[1]) == ["......red", "2", "Error: no result within 0.5 s", "6"]
    assert model.prompts[1].endswith('{"total":6}')
    assert os.getpid() not in noted(tmp_path, "add")
