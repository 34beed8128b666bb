"""Child processes that are restarted when they die, and that do not outlive their parent."""

from __future__ import annotations

import ctypes
import logging
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestra.errors import ClusterError

log = logging.getLogger(__name__)

PR_SET_PDEATHSIG = 1
TOO_SOON_S = 20  # a child that exits by itself this soon after starting would only do so again


def _die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


class Child:
    def __init__(self, name: str, command: Sequence[str], environment: Mapping[str, str], log_file: Path) -> None:
        self.name = name
        self._command = command
        self._environment = environment
        self._log_file = log_file
        log_file.write_bytes(b"")
        self._start()

    def _start(self) -> None:
        self._started = time.monotonic()
        with self._log_file.open("ab") as output:
            # In a session of its own, so that Ctrl-C reaches only the parent, which stops its children in order.
            self._process = subprocess.Popen(
                self._command,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=_die_with_parent,
            )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def last_words(self) -> str:
        lines = self._log_file.read_text("utf-8", errors="replace").strip().splitlines() or ["no output"]
        return f"{self.name} stopped: {lines[-1].removeprefix('error: ')} (its log is {self._log_file})"

    def keep_alive(self) -> None:
        if self.is_running:
            return
        if self._process.returncode > 0 and time.monotonic() - self._started < TOO_SOON_S:
            raise ClusterError(self.last_words())
        log.warning("%s died, and is being restarted", self.name)
        self._start()

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def wait(self, deadline: float) -> None:
        try:
            self._process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
