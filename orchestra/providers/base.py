"""What the rest of Orchestra asks of a model provider."""

from __future__ import annotations

from typing import Protocol, runtime_checkable

from orchestra.schemas.calls import AgentResponse, CompletionRequest


@runtime_checkable
class Provider(Protocol):
    """Anything with a name that completes a request. One that also has a `config` gets its calls priced."""

    name: str

    def complete(self, request: CompletionRequest) -> AgentResponse:
        """Make one call, with no retry and no waiting; raise if it fails."""
