"""Processes that start before their cluster does, so that they import while the command reads and checks its input.

Until one is called up it knows no Redis and writes no file, so a command that fails leaves nothing behind.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from orchestra.local.launch import spawn

STANDBY_VARIABLE = "ORCHESTRA_STANDBY"


class Standbys:
    """Each command's program must call `stand_by`. Closing ends those that were not called up."""

    def __init__(self, commands: Iterable[Sequence[str]] = ()) -> None:
        environment = os.environ | {STANDBY_VARIABLE: "1"}
        self._waiting = [(each, spawn(each, environment, subprocess.PIPE, subprocess.DEVNULL)) for each in commands]

    def call_up(
        self, command: Sequence[str], environment: Mapping[str, str], log_file: Path
    ) -> subprocess.Popen[bytes] | None:
        """A process that goes on as if it had been started so, if one is waiting."""
        for at, (waiting, process) in enumerate(self._waiting):
            if waiting == command and process.stdin and process.poll() is None:
                with suppress(BrokenPipeError), process.stdin as orders:
                    orders.write(json.dumps([dict(environment), str(log_file.absolute())]).encode())
                del self._waiting[at]
                return process
        return None

    def close(self) -> None:
        while self._waiting:
            with self._waiting.pop()[1] as process:
                process.kill()


def stand_by() -> None:
    """In a process on standby, wait to be called up. Call it after the imports, and before reading any setting."""
    if STANDBY_VARIABLE not in os.environ:
        return
    if not (orders := sys.stdin.buffer.read()):  # the command has died
        sys.exit()
    environment, log_file = json.loads(orders)
    os.environ.clear()
    os.environ.update(environment)
    with Path(log_file).open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
