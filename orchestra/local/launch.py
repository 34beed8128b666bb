"""How workers and Flower are started. Settings travel in the environment, where `ps` shows no password."""

from __future__ import annotations

import json
import os
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from orchestra.logs import configure_logging

STATE = Path(".orchestra")  # a private cluster's folder
ARCHIVE = STATE / "batches"
SETTINGS_VARIABLE = "ORCHESTRA_PROCESS"
JOURNAL_VARIABLE = "ORCHESTRA_JOURNAL"  # set for workers that must keep one
ARCHIVE_VARIABLE = "ORCHESTRA_ARCHIVE"  # set for a dashboard that must write decisions to ARCHIVE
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


def controller_command() -> list[str]:
    return [*PYTHON, "orchestra", "controller"]


def worker_command(concurrency: int) -> list[str]:
    return [*PYTHON, "workers", "worker", str(concurrency)]


def flower_command(address: str, port: int) -> list[str]:
    return [*PYTHON, "workers", "flower", address, str(port)]
