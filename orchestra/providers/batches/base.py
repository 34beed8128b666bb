"""What the rest of Orchestra asks of a vendor's batch API."""

from __future__ import annotations

import re
import secrets
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import IO, Literal, NamedTuple, Protocol

from orchestra.providers.failures import ProviderError
from orchestra.schemas.calls import AgentResponse, CompletionRequest

_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,47}")  # with a token, it fits Anthropic's custom_id


class Limits(NamedTuple):
    """Of one batch."""

    requests: int
    bytes: int


class Line(NamedTuple):
    """The HTTP request that a call would be if it were live."""

    endpoint: str
    body: bytes
    betas: str = ""  # its anthropic-beta header, which the batch must carry


class Progress(NamedTuple):
    """Only an `ended` batch has results, even if it expired or was cancelled.

    Nothing was billed for one that `failed` or found its `queue_full`. The vendor no longer knows one that is `gone`.
    """

    state: Literal["running", "ended", "queue_full", "failed", "gone"]
    error: ProviderError | None = None  # unless it is running or has ended
    queue_tokens: int | None = None  # the size of a full queue, if the vendor says


class Result(NamedTuple):
    """What became of one call. Only a `replied` one can have been billed, and only that can be read."""

    call_id: str
    outcome: Literal["replied", "expired", "cancelled"]
    status: int = 0
    body: str = ""
    others_succeeded: bool = False  # so a rejection is not the fault of the provider's settings


class SendAgain(NamedTuple):
    """The call was refused unbilled, and has another form to try. Keep `tried` for its next `line` and `read`."""

    tried: str


class Search(NamedTuple):
    """With no `batch_id`, the batch was never created, unless the search `is_unsure` and must be made again later."""

    batch_id: str | None = None
    is_unsure: bool = False


class QueueFull(ProviderError):
    """The vendor would not create a batch, as too much is waiting there."""

    def __init__(self, detail: str, retry_after_s: float | None = None) -> None:
        super().__init__("rate_limited", detail, retry_after_s=retry_after_s)


class ResultsGone(ProviderError):
    """The vendor has dropped a batch or its results, which it may have billed. Asking again will not help."""

    def __init__(self) -> None:
        super().__init__("unavailable", "the provider no longer has the batch's results", maybe_billed=True)


def new_token() -> str:
    """Marks one attempt to create a batch, so that the batch can be found if the reply is lost."""
    return secrets.token_hex(8)


class Entry(Protocol):
    def __call__(self, custom_id: str, line: Line, /, *, is_first: bool) -> bytes:
        """A line as the vendor takes it, with whatever parts it from the one before."""


@dataclass
class Draft:
    """A batch that is being put together, in a temporary file."""

    token: str
    limits: Limits
    file: IO[bytes]
    entry: Entry
    endpoint: str = ""
    count: int = 0
    size: int = 0
    betas: set[str] = field(default_factory=set)

    def add(self, call_id: str, line: Line) -> bool:
        """False if the line must go in another batch. Raises ProviderError if it would fit none."""
        if not _CALL_ID.fullmatch(call_id):
            raise ValueError(f"{call_id!r} cannot name a call in a batch")
        entry = self.entry(f"{self.token}-{call_id}", line, is_first=not self.count)
        if len(entry) > self.limits.bytes:
            raise ProviderError("too_long", f"a batch holds at most {self.limits.bytes / 1e6:.3g} MB")
        is_full = self.count >= self.limits.requests or self.size + len(entry) > self.limits.bytes
        if is_full or self.endpoint not in ("", line.endpoint):
            return False
        self.file.write(entry)
        self.betas.update(line.betas.replace(",", " ").split())
        self.endpoint, self.count, self.size = line.endpoint, self.count + 1, self.size + len(entry)
        return True


class BatchApi(Protocol):
    """One provider's batches. Any method may raise ProviderError. All but `create` are safe to repeat."""

    limits: Limits

    def line(self, request: CompletionRequest, tried: str = "") -> Line:
        """Sends nothing. The request must name its `max_tokens`."""

    def read(self, request: CompletionRequest, result: Result, tried: str = "") -> AgentResponse | SendAgain:
        """Sends nothing. Given what `line` was given, it returns or raises what the live call would have."""

    def draft(self, token: str) -> AbstractContextManager[Draft]:
        """An empty batch."""

    def create(self, draft: Draft) -> str:
        """The new batch's id. After an error that is `maybe_billed` the batch may exist: `find` it."""

    def find(self, token: str, count: int, since: float, known: Container[str] = ()) -> Search:
        """Look for the batch of `count` calls whose creation began at Unix time `since`. It is none of `known`."""

    def poll(self, batch_id: str) -> Progress:
        """How the batch stands."""

    def cancel(self, batch_id: str) -> None:
        """The batch still has to end, and what it had finished is billed."""

    def results(self, batch_id: str, token: str) -> Iterator[Result]:
        """Of a batch that has ended, in any order. A download that breaks raises; it never just stops."""

    def delete(self, batch_id: str | None, token: str) -> None:
        """Remove what the vendor keeps of a batch that is over, or of one that was never created."""
