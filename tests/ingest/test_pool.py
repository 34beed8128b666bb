"""Files are read in real child processes here. Their reader of plain text does what a file tells it to."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from orchestra import Scenario, load_scenario
from orchestra.cli import main
from orchestra.ingest import progress, reading

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the memory limit and the lifeline are Linux's")

OBEDIENT_READER = """
from orchestra.ingest import plain
read = plain.read_plain
def obey(path, options):
    if (text := path.read_text()).startswith("!"):
        exec(text[1:])
    return read(path, options)
plain.read_plain = obey
"""
HANG = "import re; re.match('(a+)+b', 'a' * 99)"  # in C, and holding the interpreter's lock


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "hooks").mkdir()
    (tmp_path / "hooks/sitecustomize.py").write_text(OBEDIENT_READER)
    monkeypatch.syspath_prepend(tmp_path / "hooks")
    monkeypatch.chdir(tmp_path)

    def write(**files):
        Path("docs").mkdir(exist_ok=True)
        for name, text in files.items():
            Path(f"docs/{name}.txt").write_text(text)

    return write


def texts(scenario):
    return [item.text for item in scenario.knowledge if item.location]


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_a_file_that_hangs_crashes_or_swells_its_reader_is_skipped_by_name(folder, capsys, caplog, monkeypatch):
    monkeypatch.setattr(progress, "LOG_EVERY_S", 0.5)
    folder(
        a="First.",
        crash="!import ctypes; ctypes.string_at(0)",
        fault="!print('noise'); 1 / 0",
        hang=f"!{HANG}",
        swell="!bytearray(400_000_000)",
        z="Last.",
    )
    assert main(["ingest", "docs", "-o", "out.json", "--time-limit", "2", "--memory-limit", "300"]) == 0
    assert texts(Scenario.from_file("out.json")) == ["First.", "Last."]
    assert [line.split(";")[0] for line in capsys.readouterr().err.splitlines() if line.startswith("skipped")] == [
        "skipped docs/crash.txt: its reader crashed (Segmentation fault)",
        "skipped docs/fault.txt: its reader failed: ZeroDivisionError: division by zero",
        "skipped docs/hang.txt: reading it took more than 2 s",
        "skipped docs/swell.txt: reading it took more than 300 MB",
    ]
    assert "3/6 files, reading docs/hang.txt" in caplog.text


def test_a_file_is_not_blamed_for_the_memory_that_an_earlier_one_kept(folder):
    folder(a="!plain.a = bytearray(200_000_000)", b="!plain.b = bytearray(200_000_000)")
    assert main(["ingest", "docs", "-o", "out.json", "--memory-limit", "350"]) == 0
    assert len(texts(Scenario.from_file("out.json"))) == 2


def test_time_spent_on_ocr_is_not_counted(folder):
    folder(scan="!import time\nfrom orchestra.ingest.limits import clock\nwith clock.paused(30): time.sleep(1.2)")
    assert main(["ingest", "docs", "-o", "out.json", "--time-limit", "1"]) == 0


def test_files_are_read_at_once_and_kept_in_order(folder, monkeypatch):
    monkeypatch.setattr(reading, "_readers_for", lambda files: 2)
    folder(a="!import os, time\nwhile not os.path.exists('go'): time.sleep(0.02)", b="Second.", c="!open('go', 'w')")
    assert [item.location for item in load_scenario("docs").knowledge if item.location] == ["a.txt", "b.txt", "c.txt"]


def test_a_script_with_no_main_guard_loads_a_folder_from_threads(folder):
    folder(a="Hello.")
    Path("json.py").write_text("raise SystemExit('the current folder was imported from')")
    Path("scripts").mkdir()
    Path("scripts/use.py").write_text(
        "from concurrent.futures import ThreadPoolExecutor\nfrom orchestra import load_scenario\n"
        "print([s.knowledge[-1].text for s in ThreadPoolExecutor().map(load_scenario, ['docs'] * 2)])"
    )
    assert subprocess.check_output([sys.executable, "scripts/use.py"], text=True) == "['Hello.', 'Hello.']\n"


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stuck_reader_and_its_own_child_end_with_the_command(folder, stop):
    folder(
        a="!import os, subprocess; ocr = subprocess.Popen(['sleep', '60'])\n"
        f"path.with_name('pids').write_text(f'{{os.getpid()}} {{ocr.pid}}'); {HANG}"
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    start = "import signal, orchestra.cli as c; signal.signal(2, signal.default_int_handler); c.main()"
    pids = Path("docs/pids")
    with subprocess.Popen([sys.executable, "-c", start, "ingest", "docs", "-o", "out.json"], env=env) as command:
        until(lambda: pids.exists() and pids.read_text())
        command.send_signal(stop)
        command.wait(30)
    until(lambda: not any(map(is_running, pids.read_text().split())))
