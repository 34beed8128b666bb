"""What a provider's 400s have shown: whether it takes a schema, and which rejections are a question's own fault."""

from __future__ import annotations

import re
import time

from orchestra.providers.failures import ProviderError
from orchestra.schemas.calls import CompletionRequest

REMEMBERED_S = 300.0  # then the server is tried again, as it may have changed
_UNEXPLAINED = 3  # rejections in a row that name nothing, each cured by leaving the schema out
_MOST_WORDINGS = 100
_FORMAT = re.compile(r"(?:response|output).?(?:format|config|mime)|schema|json.?mode|structured|grammar|guided", re.I)
_CONTROL = [{"role": "system", "content": "Reply with one word."}, {"role": "user", "content": "Say OK."}]


class SchemaSupport:
    """Whether to send a provider the reply's schema."""

    def __init__(self) -> None:
        self._off_until = self._counted_at = 0.0
        self._unexplained = 0
        self.rejection: ProviderError | None = None  # the latest

    @property
    def is_on(self) -> bool:
        return time.monotonic() >= self._off_until

    def note_accepted(self) -> None:
        self._unexplained = 0

    def note_rejected(self, error: ProviderError, sent_at: float) -> None:
        """A call failed with its schema, and worked without. Calls that failed together count as one."""
        self.rejection = error
        if sent_at >= self._counted_at:
            self._unexplained, self._counted_at = self._unexplained + 1, time.monotonic()
        if _FORMAT.search(error.detail) or self._unexplained >= _UNEXPLAINED:
            self._off_until = time.monotonic() + REMEMBERED_S


class OwnFaults:
    """The wordings of the rejections that a control request did not get."""

    def __init__(self) -> None:
        self._until: dict[str, float] = {}

    def __contains__(self, error: ProviderError) -> bool:
        return time.monotonic() < self._until.get(_wording(error), 0)

    def add(self, error: ProviderError) -> None:
        if len(self._until) >= _MOST_WORDINGS:
            self._until.clear()
        self._until[_wording(error)] = time.monotonic() + REMEMBERED_S


def control_for(request: CompletionRequest) -> CompletionRequest:
    """A request with nothing of the question in it. A provider that rejects this one rejects them all."""
    return CompletionRequest(
        subtask=request.subtask,
        role_name=request.role_name,
        context=[],
        messages=_CONTROL,
        raw=True,
        on_chunk=(lambda *_: None) if request.on_chunk else None,
    )


def _wording(error: ProviderError) -> str:
    return re.sub(r"\w*\d\w*", "", error.detail)  # without counts and request ids
