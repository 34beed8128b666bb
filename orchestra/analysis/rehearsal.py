"""A caller for `context` and `--dry-run`, which build every prompt and send none."""

from __future__ import annotations

from collections.abc import Mapping

from orchestra.answering.subtask.turns import Caller
from orchestra.schemas.calls import AgentResponse, Claim, CompletionRequest


class Rehearsal(Caller):
    """Takes a model's place, so that later prompts can be built: it cites the first record, and calls no tool.

    `window` holds for every profile, or is given by the profile's name.
    """

    def __init__(self, window: int | Mapping[str, int | None] | None = None) -> None:
        self._window = window

    def window(self, profile_name: str) -> int | None:
        return self._window.get(profile_name) if isinstance(self._window, Mapping) else self._window

    def call(self, request: CompletionRequest, profile_name: str) -> AgentResponse:
        first = zip(request.context_ids[:1], request.context, strict=False)
        return AgentResponse(
            subtask_id=request.subtask.id,
            role=request.role_name,
            provider="rehearsal",
            content=f"(the answer to {request.subtask.id})",
            claims=[Claim(text=text[:200], sources=[id_]) for id_, text in first],
            found=None if request.needs_sources else True,
            fields={field.name: None for field in request.fields},
        )
