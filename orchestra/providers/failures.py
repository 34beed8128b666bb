"""Why a call failed, and what to do about it. One mapping serves every client."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Literal

from orchestra.errors import OrchestraError
from orchestra.providers.secrecy import masked
from orchestra.schemas.calls import AgentResponse, CompletionRequest

ErrorKind = Literal[
    "rate_limited",
    "unavailable",
    "timeout",
    "bad_key",
    "no_token",
    "blocked",
    "no_credit",
    "unknown_model",
    "too_long",
    "too_large",
    "filtered",
    "bad_request",
    "bad_settings",
]
Remedy = Literal["wait", "park", "fail"]

# For each kind: what Orchestra does, what happened, and what its user can do.
_KINDS: dict[str, tuple[Remedy, str, str]] = {
    "rate_limited": ("wait", "rate limited", "Wait, or set a lower rpm or tpm for it"),
    "unavailable": ("wait", "unavailable", "Check its api_base, and that the server is up"),
    "timeout": ("wait", "timed out", "Raise its timeout_s, or lower its max_concurrency"),
    "bad_key": ("park", "the API key was not accepted", "Check {key}, then restart any workers"),
    "no_token": ("park", "no working token", "Check its oauth or token_command in the providers file"),
    "blocked": ("park", "the connection is blocked", "Mend that where the workers run, then restart them"),
    "no_credit": ("park", "out of credit or quota", "Add credit or quota to the account behind {key}"),
    "unknown_model": ("park", "no such model or endpoint", "Check its model and api_base in the providers file"),
    "bad_settings": ("park", "it rejects every request", "Check its max_tokens and params in the providers file"),
    "too_long": ("fail", "the prompt is too long", "Set its context_window, or lower its max_tokens"),
    "too_large": ("fail", "the reply is too large", "Check that its api_base is a model's endpoint"),
    "filtered": ("fail", "blocked by a content filter", "Reword the question, or use another provider"),
    "bad_request": ("fail", "the request was rejected", "Change what the message names, or use another provider"),
}
PROXY_LOGIN = "HTTP 407: the proxy wants a login; put it in HTTPS_PROXY, as http://USER:PASSWORD@HOST:PORT"
_LONGEST_WAIT_S = 24 * 3600.0
_BODY_CHARS = 8000
_DETAIL_CHARS = 160
_TAKES_NO_TOOLS = "this model takes no tools"

# Not "exceeded your current quota": Gemini says that of its per-minute limit too.
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit.balance|spend_limit|usage_limit_exceeded|specified (?:\w+ )?api usage limits"
    r"|billing_(?:error|hard_limit)|quotaid\W{1,8}[\w-]{0,120}perday|limit: 0(?![\d.]\d)"
)
_BAD_KEY = re.compile(r"api_key_invalid|invalid_api_key|api key not valid|api key expired")
_UNKNOWN_MODEL = re.compile(r"model_not_found|invalid model|not a valid model|model not exist")
_TOO_LONG = re.compile(
    r"context.(?:length|size|window|limit)|prompt is too long|string_above_max_length|input token count"
)
_FILTERED = re.compile(r"content.(?:filter|policy|management policy)|safety system|moderation|invalid_prompt")
_NO_TOOLS = re.compile(
    r"(?:not support|that support|unsupported|unrecognized|unknown (?:field|param))[^.]{0,40}(?:tool|function.call)"
    r"|(?:tool|function.call)[^.]{0,40}(?:not (?:supported|enabled)|unsupported|requires --)",
    re.IGNORECASE,
)
_ROOM = re.compile(r"max\w{0,12}.?tokens|output tokens", re.IGNORECASE)
_PROMPT_ALONE = re.compile(r"prompt is too long|input token count", re.IGNORECASE)
_BODY_WAIT = re.compile(r"(?:retrydelay\W{1,8}|(?:try again|retry) in )((?:[\d.]{1,20}(?:ms|s|m|h)){1,3})")
_DURATION_PART = re.compile(r"([\d.]+)(ms|s|m|h)")
_UNIT_S = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0}
_KEY_LIKE = re.compile(r"\bsk-\S+|(?<=key=)\S+|(?<=Bearer )\S+|[A-Za-z0-9_-]{32,}")


class ProviderError(OrchestraError):
    """A call failed.

    `maybe_billed` is set when the provider may have done the work all the same, and `says_down` when the error speaks
    of the provider as a whole, as a 503 does and a 500 does not. `control` is the paid reply which showed that a
    rejection was the question's own fault.
    """

    def __init__(
        self,
        kind: ErrorKind,
        detail: str = "",
        *,
        retry_after_s: float | None = None,
        maybe_billed: bool = False,
        says_down: bool = False,
    ) -> None:
        super().__init__(kind, detail)
        self.kind = kind
        printable = "".join(char if char.isprintable() else " " for char in masked(detail)[:_BODY_CHARS])
        self.detail = _KEY_LIKE.sub("***", " ".join(printable.split()))[:_DETAIL_CHARS]
        self.retry_after_s = retry_after_s
        self.maybe_billed = maybe_billed
        self.says_down = says_down
        self.control: AgentResponse | None = None
        self.credential = "its key"  # or where that comes from, such as a variable's name
        self.args = (kind, self.detail)

    def __str__(self) -> str:
        summary = _KINDS[self.kind][1]
        return f"{summary} ({self.detail})" if self.detail else summary

    @property
    def advice(self) -> str:
        """What a person can do about it."""
        return _KINDS[self.kind][2].format(key=self.credential)

    def explained(self) -> str:
        """The error, with its advice if nothing but a person will mend it."""
        return f"{self}. {self.advice}" if remedy(self.kind) == "park" else str(self)


def remedy(kind: str) -> Remedy:
    """`wait` for the provider, `park` it until someone mends it, or `fail` this one request."""
    return _KINDS[kind][0]


def http_error(status: int, headers: Mapping[str, str], body: str, *, now: float, key: str = "") -> ProviderError:
    """The meaning of an error reply received at Unix time `now`. `key` is kept out of the message."""
    if status == 407:
        return ProviderError("blocked", PROXY_LOGIN)
    text = body[:_BODY_CHARS].lower()
    kind = _kind_of(status, text)
    # A provider that rejects a key tends to quote part of it.
    said = "" if kind == "bad_key" else _message_in(body)
    if key:
        said = said.replace(key, "***")
    return ProviderError(
        kind,
        f"HTTP {status}: {said}" if said else f"HTTP {status}",
        retry_after_s=_wait_asked({name.lower(): value for name, value in headers.items()}, text, now),
        maybe_billed=kind == "timeout",
        says_down=status in (502, 503, 529),
    )


def tools_rejected(said: str) -> ProviderError:
    return ProviderError("bad_request", f"{_TAKES_NO_TOOLS}: use another, or a role without them; {said}")


def too_large(most_bytes: float) -> ProviderError:
    return ProviderError("too_large", f"over {most_bytes / 1e6:.3g} MB", maybe_billed=True)


def is_about_tools(error: ProviderError) -> bool:
    """Servers say so with a 400, a 404 or a 500. It is no reason to park or cool one, as other roles can use it."""
    return error.kind in ("bad_request", "unknown_model", "unavailable") and bool(_NO_TOOLS.search(error.detail))


def is_about_room(error: ProviderError) -> bool:
    """Whether the call might be accepted with a lower limit on its reply."""
    if error.kind == "too_long":
        return not _PROMPT_ALONE.search(error.detail)
    return error.kind == "bad_request" and bool(_ROOM.search(error.detail))


def may_be_general(error: ProviderError) -> bool:
    """Whether the provider's settings, and not the question, could be what it rejected."""
    if error.maybe_billed or error.detail.startswith(_TAKES_NO_TOOLS):
        return False
    return error.kind == "bad_request" or (error.kind == "too_long" and bool(_ROOM.search(error.detail)))


def as_provider_error(exc: Exception) -> ProviderError:
    """Any exception from a provider as a ProviderError. A foreign message may hold a key, so it is left out."""
    if isinstance(exc, ProviderError):
        return exc
    if blocked := _blocked(exc):
        return blocked
    names = {name for cause in _causes(exc) for name in _class_names(cause)}
    if names & {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError", "ConnectionRefusedError"}:
        return ProviderError("unavailable", "could not connect", says_down=True)
    if names & {"TimeoutException", "APITimeoutError", "TimeoutError"}:
        return ProviderError("timeout", maybe_billed=True)
    if names & {"ReadError", "RemoteProtocolError", "ConnectionError"}:
        return ProviderError("unavailable", "the connection dropped", maybe_billed=True)
    return ProviderError("unavailable", type(exc).__name__)


def client_error(exc: Exception, key: str) -> ProviderError:
    """A client library's exception, judged by the HTTP reply beneath it: LiteLLM's wrappers rewrite statuses."""
    for cause in _causes(exc):
        if "HTTPStatusError" in _class_names(cause):
            reply = cause.response  # type: ignore[attr-defined]
            return http_error(reply.status_code, reply.headers, reply.text, now=time.time(), key=key)
    return as_provider_error(exc)


def failed_response(request: CompletionRequest, provider: str, reason: str) -> AgentResponse:
    """The value that stands for a call that brought no reply."""
    return AgentResponse(
        subtask_id=request.subtask.id,
        role=request.role_name,
        provider=provider,
        content=f"provider error: {reason}",
        refused=True,
    )


def _blocked(exc: Exception) -> ProviderError | None:
    """A failure to connect that waiting will not mend."""
    for cause in _causes(exc):
        names = _class_names(cause)
        if "SSLCertVerificationError" in names:
            why = getattr(cause, "verify_message", "")
            mend = "if your company signs it, name its CA in SSL_CERT_FILE"
            return ProviderError("blocked", f"the certificate is not trusted: {mend}; {why}")
        if "ProxyError" in names and str(cause).startswith("407"):
            return ProviderError("blocked", PROXY_LOGIN)
        if "ProxyError" in names and str(cause).startswith("403"):
            return ProviderError("blocked", "HTTP 403: the proxy forbids this host; have it allowed, or set NO_PROXY")
    return None


def _causes(exc: BaseException) -> list[BaseException]:
    """An exception, then each one that it was raised from, as far back as an earlier call's failure."""
    chain = [exc]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        if isinstance(cause, ProviderError):
            break
        chain.append(cause)
    return chain


def _class_names(exc: BaseException) -> set[str]:
    """Each client has its own copy of the HTTP exceptions, and importing one is slow, so they are known by name."""
    return {cls.__name__ for cls in type(exc).__mro__}


def _kind_of(status: int, text: str) -> ErrorKind:
    if status in (408, 504, 524):
        return "timeout"
    if status >= 500 or status in (409, 425):
        return "unavailable"
    if "openrouter_in_flight_budget" in text:  # a 402 that passes as calls end
        return "rate_limited"
    if status == 402 or _NO_CREDIT.search(text):
        return "no_credit"
    if status == 429:
        return "too_long" if "request too large" in text else "rate_limited"
    if status == 401 or _BAD_KEY.search(text):
        return "bad_key"
    if status < 400 or status in (404, 405, 410) or _UNKNOWN_MODEL.search(text):
        return "unknown_model"
    if status == 413 or _TOO_LONG.search(text):
        return "too_long"
    if _FILTERED.search(text):
        return "filtered"
    return "bad_key" if status == 403 else "bad_request"


def _message_in(body: str) -> str:
    try:
        return _message_of(json.loads(body))
    except (ValueError, RecursionError):
        return "" if body.lstrip().startswith(("<", "{", "[")) else body


def _message_of(value: object) -> str:
    """Gemini wraps its error in a list, FastAPI lists each field at fault, and OpenRouter quotes its upstream."""
    if isinstance(value, list):
        return "; ".join(filter(None, map(_message_of, value)))
    if not isinstance(value, dict):
        return value if isinstance(value, str) else ""
    said = _message_of(next(filter(None, map(value.get, ("error", "message", "detail", "msg", "errors"))), None))
    place = value.get("loc") or value.get("param")
    place = ".".join(map(str, place)) if isinstance(place, list) else place
    if isinstance(place, str) and place not in said:
        said = f"{place}: {said}"
    if isinstance(metadata := value.get("metadata"), dict) and isinstance(raw := metadata.get("raw"), str):
        said = f"{said}: {_message_in(raw)}"
    return said


def _wait_asked(headers: Mapping[str, str], text: str, now: float) -> float | None:
    retry_after = headers.get("retry-after", "")
    waits = [_seconds(headers.get("retry-after-ms", ""), 0.001), _seconds(retry_after, 1.0)]
    if (date := parsedate_tz(retry_after)) and date[0] <= 9999:
        waits.append(max(0.0, mktime_tz(date) - now))
    if hint := _BODY_WAIT.search(text):
        waits.append(sum(_seconds(count, _UNIT_S[unit]) or 0.0 for count, unit in _DURATION_PART.findall(hint[1])))
    return next((min(wait, _LONGEST_WAIT_S) for wait in waits if wait is not None), None)


def _seconds(count: str, unit_s: float) -> float | None:
    try:
        value = float(count)
    except ValueError:
        return None
    return value * unit_s if value >= 0 else None
