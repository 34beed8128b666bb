"""Processes that start before their cluster does, so that they import while the command reads and checks its input.

Until one is called up it knows no Redis and writes no file, so a command that fails leaves nothing behind.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from orchestra.local.forking import Fork
from orchestra.local.launch import spawn

STANDBY_VARIABLE = "ORCHESTRA_STANDBY"
Process: TypeAlias = "subprocess.Popen[bytes] | Fork"


class Standbys:
    """Each command's program must call `stand_by`. Closing ends those that were not called up."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Sequence[str], Process]] = []

    def add(self, command: Sequence[str], *, fork: bool = False) -> None:
        environment = os.environ | {STANDBY_VARIABLE: "1"}
        process = (
            Fork(command, environment) if fork else spawn(command, environment, subprocess.PIPE, subprocess.DEVNULL)
        )
        self._waiting.append((command, process))

    def call_up(self, command: Sequence[str], environment: Mapping[str, str], log_file: Path) -> Process | None:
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
            _, process = self._waiting.pop()
            process.send_signal(signal.SIGKILL)
            process.wait()
            if process.stdin:
                process.stdin.close()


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
