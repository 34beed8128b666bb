"""Child processes that are restarted a few times if they die, and that do not outlive their parent."""

from __future__ import annotations

import logging
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestra.errors import ClusterError
from orchestra.local.launch import CANNOT_WRITE, spawn
from orchestra.local.standby import Process, Standbys

log = logging.getLogger(__name__)

POLL_S = 0.003  # for a child's start or end, which the user waits for
REFUSED = 2  # the exit status that goes with an error for the user
TOO_SOON_S = 20  # a child that refuses this soon after starting would only do so again
MAX_DEATHS = 10  # in a row. A question that kills its process does so a few times before its row fails.
STEADY_S = 600  # a child that has lived this long starts its count again


class Child:
    def __init__(
        self,
        name: str,
        command: Sequence[str],
        environment: Mapping[str, str],
        log_file: Path,
        standbys: Standbys | None = None,
    ) -> None:
        self.name = name
        self.deaths = 0
        self._command = command
        self._environment = environment
        self._log_file = log_file
        log_file.write_bytes(b"")
        self._start(standbys.call_up(command, environment, log_file) if standbys else None)

    def _start(self, called_up: Process | None = None) -> None:
        self._started = time.monotonic()
        with self._log_file.open("ab") as output:
            self._process = called_up or spawn(self._command, self._environment, subprocess.DEVNULL, output.fileno())

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def failure(self, how: str = "stopped") -> ClusterError:
        status = self._process.returncode or 0
        if status < 0:
            cause = signal.strsignal(-status) or f"signal {-status}"
            cause += ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
        else:
            lines = self._log_file.read_text("utf-8", errors="replace").strip().splitlines()
            cause = lines[-1].removeprefix("error: ") if lines else f"exit status {status}"
        return ClusterError(f"{self.name} {how}: {cause} (its log is {self._log_file})")

    def keep_alive(self) -> None:
        if self.is_running:
            return
        status, lived_s = self._process.returncode, time.monotonic() - self._started
        if status in (CANNOT_WRITE, -signal.SIGXFSZ):
            raise self.failure("cannot write to disk")
        if status == REFUSED and lived_s < TOO_SOON_S:
            raise self.failure()
        self.deaths = 1 if lived_s > STEADY_S else self.deaths + 1
        if self.deaths > MAX_DEATHS:
            raise self.failure(f"died {self.deaths} times with no row finished in between")
        log.warning("%s died, and is being restarted", self.name)
        self._start()

    def ask_to_stop(self) -> None:
        self._process.send_signal(signal.SIGTERM)

    def stop(self, within_s: float) -> None:
        try:
            self.ask_to_stop()
            deadline = time.monotonic() + within_s
            while self.is_running and time.monotonic() < deadline:
                time.sleep(POLL_S)
        finally:
            self.kill()

    def kill(self) -> None:
        self._process.send_signal(signal.SIGKILL)
        self._process.wait()
