"""What a Redis URL says. No error here quotes the URL, which may hold passwords."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from redis.connection import parse_url, to_bool

from orchestra.errors import InputError

SENTINEL_PORT = 26379
_FILES = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")
_SHAPE = (
    "the Redis URL must look like redis://:PASSWORD@HOST:6379/0 (rediss:// for TLS), or "
    "sentinel://:PASSWORD@HOST:26379/0;sentinel://HOST:26379?master_name=NAME, "
    "with any special character of a password percent-encoded"
)
BAD_OPTION = (
    "the Redis URL has an unknown option or value after its `?` "
    "(those that start with ssl_ need rediss://, or ssl=true with sentinel://)"
)


@dataclass(frozen=True)
class Address:
    shown: str  # the URL without its secrets
    tls: bool
    options: dict[str, Any] = field(repr=False)  # redis-py's, for a connection to the primary
    master_name: str = ""
    sentinels: list[dict[str, Any]] = field(default_factory=list, repr=False)  # redis-py's options for each


def _servers(url: str) -> list[str]:
    """Celery's way to list sentinels is to join their URLs with `;`."""
    return re.split(r";(?=sentinel://)", url.rstrip(";")) if url.startswith("sentinel://") else [url]


def without_secrets(url: str) -> str:
    servers = map(urlsplit, _servers(url))
    return ";".join(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}" for parts in servers)


def _options_of(server: str) -> dict[str, Any]:
    try:
        parts = urlsplit(server)
        # A bare / ? or # in a password ends the address early, and the rest of it would be printed as the path.
        if parts.scheme not in ("redis", "rediss", "sentinel") or server.count("@") > parts.netloc.count("@"):
            raise ValueError
        if parts.scheme == "sentinel" and not (parts.hostname and re.fullmatch(r"/?\d*", parts.path)):
            raise ValueError
        options: dict[str, Any] = parse_url("redis://" + server.partition("://")[2])  # type: ignore[no-untyped-call]
    except ValueError:
        raise InputError(_SHAPE) from None
    for name in _FILES:
        if name in options and server.startswith(("rediss:", "sentinel:")) and not Path(options[name]).exists():
            raise InputError(f"the Redis URL's {name} names a file that is not on this host")
    return options


def read_address(url: str) -> Address:
    servers = [_options_of(server) for server in _servers(url)]
    if not url.startswith("sentinel://"):
        return Address(without_secrets(url), urlsplit(url).scheme == "rediss", servers[0])
    places = [{"host": server.pop("host"), "port": server.pop("port", SENTINEL_PORT)} for server in servers]
    options = {name: value for server in servers for name, value in server.items()}
    if any(options[name] != value for server in servers for name, value in server.items()):
        raise InputError("the Redis URL's sentinels differ in a password, database or option: give each only once")
    if not (master_name := options.pop("master_name", "")):
        raise InputError("the Redis URL must end in ?master_name=NAME, the name that the sentinels monitor")
    tls = bool(to_bool(options.pop("ssl", None)))  # type: ignore[no-untyped-call]
    shared = {name: value for name, value in options.items() if name.startswith("ssl_")}
    shared |= {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    sentinels = [place | shared | {"ssl": tls} for place in places]
    return Address(without_secrets(url), tls, options, master_name, sentinels)
