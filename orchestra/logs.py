"""The commands' logging: each line says which batch and question it is about, as text or as JSON."""

from __future__ import annotations

import json
import logging
import os
from contextvars import ContextVar
from datetime import UTC, datetime

JSON_VARIABLE = "ORCHESTRA_LOG_JSON"
_subject: ContextVar[dict[str, str]] = ContextVar("subject")


class about:
    """In its block, each line that is logged names this batch and question."""

    def __init__(self, batch: str, question: str) -> None:
        self._subject = {"batch": batch, "question": question}

    def __enter__(self) -> None:
        self._token = _subject.set(self._subject)

    def __exit__(self, *_: object) -> None:
        _subject.reset(self._token)


def subject() -> dict[str, str]:
    """The arguments of the `about` that is in force, if any."""
    return _subject.get({})


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        record.subject = "".join(f"{name}={json.dumps(value)} " for name, value in _subject.get({}).items())
        line = super().formatMessage(record)
        # A question or a reply must not be able to forge a line, or drive a terminal.
        return line if line.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname, "logger": record.name, "message": record.getMessage()}
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry | _subject.get({}))


def configure_logging(verbosity: int, *, service: bool = False) -> None:
    """A service's lines carry the time, and it announces itself at any verbosity."""
    handler = logging.StreamHandler()
    if os.environ.get(JSON_VARIABLE, "0") not in ("", "0", "false"):
        handler.setFormatter(_JsonFormatter())
    else:
        handler.setFormatter(_TextFormatter("%(asctime)s " * service + "%(levelname)s %(subject)s%(message)s"))
    logging.basicConfig(handlers=[handler], force=service)
    logging.captureWarnings(service)
    logging.getLogger("orchestra").setLevel((logging.WARNING, logging.INFO, logging.DEBUG)[min(verbosity, 2)])
    announcements.setLevel(logging.INFO)


announcements = logging.getLogger("orchestra.service")
