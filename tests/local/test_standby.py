"""Processes that are started before the command has checked its input."""

import os
import subprocess
import sys
from contextlib import closing

from orchestra.local.launch import spawn
from orchestra.local.processes import Child
from orchestra.local.standby import STANDBY_VARIABLE, Standbys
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
    with closing(Standbys([COMMAND])) as standbys:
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
