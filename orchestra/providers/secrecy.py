"""Secrets: read from the environment, and kept out of the messages of errors."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from contextvars import ContextVar

from orchestra.errors import InputError
from orchestra.providers.holding import Holding

# Keys mix cases or hold dashes, so this also stops a pasted key from being shown as a missing variable.
VARIABLE_NAME = re.compile(r"[A-Z_][A-Z0-9_]*|[a-z_][a-z0-9_]{0,30}")
REFERENCE = re.compile(rf"\$\{{({VARIABLE_NAME.pattern})\}}")
_SHORTEST = 4  # masking a shorter value would garble the message

_hidden: ContextVar[tuple[str, ...]] = ContextVar("hidden", default=())


def secret_in(variable: str, provider: str, purpose: str) -> str:
    secret = os.environ.get(variable, "").strip()
    if not secret:
        raise InputError(f"provider {provider!r} needs {purpose}: set the environment variable {variable}")
    if not (secret.isascii() and secret.isprintable()):
        raise InputError(f"provider {provider!r}: {variable} holds a line break or a character that no key has")
    return secret


def hiding(secrets: Iterable[str]) -> AbstractContextManager[None]:
    """Within, `masked` removes these."""
    return Holding(_hidden, (*_hidden.get(), *[secret for secret in secrets if len(secret) >= _SHORTEST]))


def masked(text: str) -> str:
    for secret in sorted(_hidden.get(), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
