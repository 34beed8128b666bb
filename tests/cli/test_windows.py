"""The commands that start processes, on a Python that shows Orchestra what Windows' would."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
AS_ON_WINDOWS = """
import builtins, importlib, sys, types

UNIX_MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios"}
UNIX_NAMES = {"SIGHUP", "SIGKILL", "SIGXFSZ", "SIGALRM", "fork", "getuid", "killpg", "setsid", "AF_UNIX"}
stock_import = builtins.__import__

class OnWindows(types.ModuleType):
    def __getattr__(self, name):
        if name in UNIX_NAMES:
            raise AttributeError(name)
        return "win32" if name == "platform" else getattr(sys.modules[self.__name__], name)

def windows_import(name, globals=None, *rest, **options):
    if not (globals or {}).get("__name__", "").startswith("orchestra"):
        return stock_import(name, globals, *rest, **options)
    if name in UNIX_MODULES:
        raise ModuleNotFoundError(name)
    module = stock_import(name, globals, *rest, **options)
    return OnWindows(name) if name in ("os", "signal", "socket", "sys") else module

builtins.__import__ = windows_import
sys.exit(importlib.import_module("orchestra.cli").main(sys.argv[1:]))
"""


@pytest.mark.parametrize(
    "command",
    [
        ("batch", "support_kb", EXAMPLES / "questionnaire.xlsx", "-o", "out.csv"),
        ("fill", "support_kb", EXAMPLES / "customer.xlsx", "-o", "out.xlsx"),
        ("up",),
        ("worker",),
    ],
    ids=lambda command: command[0],
)
def test_on_windows_a_command_that_starts_processes_points_to_wsl(site, command):
    done = subprocess.run(
        [sys.executable, "-c", AS_ON_WINDOWS, *command],
        cwd=site.folder,
        env=site.env,
        capture_output=True,
        text=True,
        timeout=60,
    )

    assert done.returncode == 2, done.stderr
    assert "run this command in WSL" in done.stderr.splitlines()[-1]
    assert list(site.folder.iterdir()) == []
