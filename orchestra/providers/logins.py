"""What a providers file may say about getting in: headers, an OAuth grant, a command that prints a token."""

from __future__ import annotations

import re
import shlex
from ipaddress import ip_address
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from orchestra.providers.secrecy import REFERENCE, VARIABLE_NAME

_FRAMING = ("host", "content-length", "content-type", "content-encoding", "accept-encoding", "transfer-encoding")
_HOLDS_A_SECRET = re.compile(r"(authorization|auth|key|token|secret|password|cookie)$", re.IGNORECASE)


def _variable_name(name: str) -> str:
    if not VARIABLE_NAME.fullmatch(name):
        raise ValueError("must be the name of an environment variable, not the secret itself")
    return name


def _is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _private_url(url: str) -> str:
    parts = urlsplit(url)
    if not parts.hostname or parts.port == 0 or parts.username or parts.password or not url.isprintable():
        raise ValueError("must be a URL with no login in it")
    if parts.scheme != "https" and not (parts.scheme == "http" and _is_this_machine(parts.hostname)):
        raise ValueError("must start with https://, since the secret is sent there")
    return url


def _sendable(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
            raise ValueError("a header's name may hold only letters, digits, dots, dashes and underscores")
        if name.lower() in _FRAMING:
            raise ValueError(f"{name} is set by the client")
        if not (value.isascii() and value.isprintable()) or "${" in REFERENCE.sub("", value):
            raise ValueError(f"{name} must be one line of ASCII, with each variable written as ${{NAME}}")
        if _HOLDS_A_SECRET.search(name) and not REFERENCE.search(value):
            raise ValueError(f"{name} holds a secret: write ${{NAME}}, and set that environment variable")
    return headers


Headers = Annotated[dict[str, str], AfterValidator(_sendable)]
Command = Annotated[
    list[str], Field(min_length=1), BeforeValidator(lambda line: shlex.split(line) if isinstance(line, str) else line)
]


class OAuth(BaseModel):
    """A client-credentials grant (RFC 6749, section 4.4)."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)

    token_url: Annotated[str, AfterValidator(_private_url)]
    client_id: str = Field(min_length=1)
    client_secret_env: Annotated[str, AfterValidator(_variable_name)]
    scope: str | None = None
    audience: str | None = None
    client_auth: Literal["body", "basic"] = "body"
