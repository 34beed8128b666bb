"""Processes that are started before the command has checked its input."""

import os
import re
import signal
import subprocess
import sys
from contextlib import closing

from orchestra.local.launch import spawn
from orchestra.local.processes import Child
from orchestra.local.standby import STANDBY_VARIABLE, Standbys
from tests.support.cluster import questions, read_jsonl
from tests.support.waiting import wait_for

REPORT = """
import os
from orchestra.local.standby import STANDBY_VARIABLE, stand_by
was_early = STANDBY_VARIABLE in os.environ
stand_by()
print(was_early, STANDBY_VARIABLE in os.environ, len(os.environ["SETTING"]))
"""
COMMAND = [sys.executable, "-c", REPORT]


def test_a_standby_takes_on_the_childs_environment_and_log_and_a_restart_needs_none(tmp_path):
    log = tmp_path / "log"
    with closing(Standbys()) as standbys:
        standbys.add(COMMAND)
        child = Child("child", COMMAND, os.environ | {"SETTING": "x" * 100_000}, log, standbys)
    wait_for(lambda: not child.is_running, "its end")
    child.keep_alive()
    wait_for(lambda: not child.is_running, "its second end")

    assert log.read_text().splitlines() == ["True False 100000", "False False 100000"]


def test_a_standby_ends_when_its_command_is_gone():
    process = spawn(COMMAND, os.environ | {STANDBY_VARIABLE: "1"}, subprocess.PIPE, subprocess.DEVNULL)
    process.stdin.close()
    assert process.wait(60) == 0


def test_bad_input_leaves_no_process_and_no_file(site):
    refused = site.run("batch", "none", "absent.csv", "-o", "out.csv", expect=2)

    assert "absent.csv" in refused.stderr
    assert (site.live_processes(), list(site.folder.iterdir())) == ([], [])


def test_a_controller_that_began_on_standby_is_restarted_when_it_is_killed(site, sim):
    site.use_providers(sim.config("a"))
    sim.set("a", latency_s=0.1)
    batch = site.start("batch", *site.write_inputs(questions(8)), "-o", "out.jsonl", "--concurrency", 1)
    wait_for(lambda: sim.calls, "a call")
    log = site.folder / ".orchestra/logs/controller.log"
    os.kill(int(re.findall(r"controller-(\d+)", log.read_text())[0]), signal.SIGKILL)

    assert batch.wait(90) == 0
    assert "controller died, and is being restarted" in batch.log.read_text()
    assert (len(read_jsonl(site.folder / "out.jsonl")), site.live_processes()) == (8, [])
