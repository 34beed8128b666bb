"""How a cluster's processes are started. Settings travel in the environment, where `ps` shows no password."""

from __future__ import annotations

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from orchestra.logs import configure_logging

STATE = Path(".orchestra")  # a private cluster's folder
ARCHIVE = STATE / "batches"
ADDRESS = STATE / "running.json"
SETTINGS_VARIABLE = "ORCHESTRA_PROCESS"
JOURNAL_VARIABLE = "ORCHESTRA_JOURNAL"  # set for workers that must keep one
ARCHIVE_VARIABLE = "ORCHESTRA_ARCHIVE"  # set for a dashboard that must write decisions to ARCHIVE
PORT_VARIABLE = "ORCHESTRA_FAKE_PORT"  # set for the stand-in for Redis
PR_SET_PDEATHSIG = 1
CANNOT_WRITE = 74  # the exit status of a worker whose journal failed; sysexits.h calls it EX_IOERR
# -P keeps the user's folder off the module path, where a `workers.py` of theirs would be taken for ours.
PYTHON = (sys.executable, "-P", "-m")


@dataclass(frozen=True)
class ProcessSettings:
    redis_url: str = field(repr=False)
    providers: list[dict[str, Any]] = field(default_factory=list)
    verbosity: int = 0
    plugins: list[str] = field(default_factory=list)
    offer: dict[str, Any] = field(default_factory=dict)  # the dashboard's `Offer`

    @classmethod
    def from_environment(cls) -> ProcessSettings:
        return cls(**json.loads(os.environ[SETTINGS_VARIABLE]))

    def environment(self) -> dict[str, str]:
        return os.environ | {SETTINGS_VARIABLE: json.dumps(asdict(self)), "ORCHESTRA_REDIS_URL": self.redis_url}

    def configure_logging(self) -> None:
        configure_logging(self.verbosity, service=True)


def redis_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def fake_server_command() -> list[str]:
    return [*PYTHON, "orchestra.local.fake_server"]


def controller_command() -> list[str]:
    return [*PYTHON, "orchestra", "controller"]


def worker_command(concurrency: int) -> list[str]:
    return [*PYTHON, "workers", "worker", str(concurrency)]


def flower_command(address: str, port: int) -> list[str]:
    return [*PYTHON, "workers", "flower", address, str(port)]


def spawn(command: Sequence[str], environment: Mapping[str, str], stdin: int, output: int) -> subprocess.Popen[bytes]:
    """In a session of its own, so that Ctrl-C reaches only the parent, which stops its children in order."""
    return subprocess.Popen(
        command,
        env=environment,
        stdin=stdin,
        stdout=output,
        stderr=output,
        start_new_session=True,
        preexec_fn=die_with_parent,
    )


def die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
