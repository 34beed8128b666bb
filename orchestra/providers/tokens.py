"""Short-lived tokens: where they come from, and when they are renewed."""

from __future__ import annotations

import json
import math
import os
import re
import select
import signal
import subprocess
import threading
import time
from base64 import urlsafe_b64decode
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote_plus

from orchestra.providers.failures import PROXY_LOGIN, ProviderError, as_provider_error
from orchestra.providers.logins import OAuth
from orchestra.providers.wire import guard, limited, trust_store

DEADLINE_S = 20.0
MOST_BYTES = 64 * 1024
UNSTATED_LIFE_S = 300.0
LONGEST_LEAD_S = 300.0
RETRY_S = 2.0  # for which a failure stands, so that the slots that waited do not each try in turn


@dataclass(frozen=True, eq=False)
class Token:
    value: str = field(repr=False)
    renew_at: float  # Unix times, as a monotonic clock stops while a laptop sleeps
    expires_at: float


class Tokens:
    """One token for all the slots of a process."""

    def __init__(self, fetch: Callable[[], Token], clock: Callable[[], float] = time.time) -> None:
        self._fetch, self._clock = fetch, clock
        self._renewing = threading.Lock()
        self._token: Token | None = None
        self._failure: tuple[ProviderError, float] | None = None

    def current(self, rejected: Token | None = None) -> Token:
        """A token other than `rejected`. While one slot renews early, the others go on with the old one."""
        if self._token is rejected:
            self._token = None
        usable = self._usable()
        if not self._renewing.acquire(blocking=usable is None):
            return usable or self.current()
        try:
            return self._renewed()
        except ProviderError:
            if usable := self._usable():
                return usable
            raise
        finally:
            self._renewing.release()

    def _usable(self) -> Token | None:
        token = self._token
        return token if token and self._clock() < token.expires_at else None

    def _renewed(self) -> Token:
        if (token := self._token) and self._clock() < token.renew_at:
            return token
        if self._failure and self._clock() < self._failure[1]:
            raise copy(self._failure[0])
        try:
            token = self._token = self._fetch()
        except ProviderError as error:
            self._failure = copy(error), self._clock() + RETRY_S
            raise
        return token


def granted(grant: OAuth, secret: str) -> Token:
    """Ask the token endpoint. A redirect is not followed, as the secret would go with it."""
    import httpx2

    guard("httpx2", "httpcore2")
    form = {"grant_type": "client_credentials"} | grant.model_dump(include={"scope", "audience"}, exclude_none=True)
    login: dict[str, Any] = {}
    if grant.client_auth == "basic":
        login["auth"] = (quote_plus(grant.client_id), quote_plus(secret))
    else:
        form |= {"client_id": grant.client_id, "client_secret": secret}
    try:
        with limited(time.monotonic() + DEADLINE_S, MOST_BYTES), httpx2.Client(verify=trust_store()) as client:
            reply = client.post(grant.token_url, data=form, timeout=DEADLINE_S, **login)
    except (httpx2.HTTPError, httpx2.InvalidURL, ProviderError) as error:
        failure = as_provider_error(error)
        if failure.kind == "blocked":
            raise failure from None
        if failure.kind == "too_large":
            raise ProviderError("no_token", "the reply of oauth.token_url is too large for a token") from None
        raise ProviderError("unavailable", f"oauth.token_url: {failure.detail or failure}", says_down=True) from None
    status = reply.status_code
    if status >= 500 or status in (408, 429):
        raise ProviderError("unavailable", f"oauth.token_url: HTTP {status}", says_down=True)
    if status == 407:
        raise ProviderError("blocked", PROXY_LOGIN)
    if not reply.is_success:
        # Only the standard codes are shown: a description may quote the request.
        code = re.search(r"\b(?:invalid|unauthorized|unsupported)_(?:client|grant|scope|request)", reply.text)
        remedy = f"check oauth.token_url, client_id, scope and {grant.client_secret_env}"
        raise ProviderError("no_token", f"HTTP {status}{f' {code[0]}' if code else ''}: {remedy}")
    return _token_in(reply.text if reply.text.lstrip().startswith("{") else "", "the reply of oauth.token_url")


def printed(command: list[str]) -> Token:
    """Run the command, with no shell. What it says on stderr is not kept, as it may hold a secret."""
    nothing = subprocess.DEVNULL
    try:
        child = subprocess.Popen(command, stdin=nothing, stdout=subprocess.PIPE, stderr=nothing, start_new_session=True)
    except (OSError, ValueError):
        raise ProviderError("no_token", "token_command could not be started: is it installed on each worker?") from None
    with child:
        try:
            output = _output_of(child)
        except BaseException:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            raise
    if child.returncode:
        raise ProviderError("no_token", f"token_command ended with status {child.returncode}: run it to see why")
    return _token_in(output.decode(errors="replace"), "the output of token_command")


def _output_of(child: subprocess.Popen[bytes]) -> bytes:
    assert child.stdout
    deadline, output = time.monotonic() + DEADLINE_S, b""
    pipe = select.poll()
    pipe.register(child.stdout.fileno(), select.POLLIN)
    while (left_s := deadline - time.monotonic()) > 0:
        has_ended = child.poll() is not None  # an agent that it started may hold the pipe open
        piece = os.read(child.stdout.fileno(), MOST_BYTES) if pipe.poll(0) else b""
        output += piece
        if len(output) > MOST_BYTES:
            raise ProviderError("no_token", f"token_command printed more than {MOST_BYTES // 1024} KiB")
        if not piece:
            if has_ended:
                return output
            time.sleep(min(left_s, 0.01))
    raise ProviderError("no_token", f"token_command took more than {DEADLINE_S:g} s: does it wait for a login?")


def _token_in(text: str, source: str) -> Token:
    """`text` is a token alone, or JSON as a token endpoint or `az account get-access-token` writes it."""
    stated = _object_in(text)
    value = (stated.get("access_token") or stated.get("accessToken")) if stated else text.strip()
    if not (isinstance(value, str) and re.fullmatch(r"[!#-z|~]+", value)):
        raise ProviderError("no_token", f"{source} is neither one token nor JSON with an access_token")
    claims = {}
    with suppress(ValueError, IndexError):
        claims = _object_in(urlsafe_b64decode(value.split(".")[1] + "==").decode())
    now = time.time()
    lives = (
        _number(stated.get("expires_in")),
        _number(stated.get("expires_on")) - now,
        _number(claims.get("exp")) - now,
    )
    life_s = next((life for life in lives if 0 < life < math.inf), UNSTATED_LIFE_S)
    return Token(value, now + life_s - min(life_s / 4, LONGEST_LEAD_S), now + life_s)


def _object_in(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
