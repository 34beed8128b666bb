"""How many tokens, bytes and seconds a reply may take. A model that thinks spends tokens before it writes anything.

The sizes hold in one process and on the cluster, where gate.lua also fits the room to the cap.
"""

from __future__ import annotations

from typing import Protocol

from orchestra.schemas.calls import AgentResponse, marks

PLAIN_ROOM = 600
THINKING_ROOM = 8000
USUAL_REPLY = 200  # the tokens that a reply is expected to use, until some have come
GROWTH = 8
CEILING = GROWTH * THINKING_ROOM

_BYTES_PER_TOKEN = 3  # fewer than is typical, as some servers refuse a call whose prompt and room pass the window
_SLOW_TOKENS_PER_S = 10
_SHORTEST_TIMEOUT_S, _LONGEST_TIMEOUT_S = 60.0, 3600.0
_REPLY_BYTES = 1_000_000
_MOST_BYTES_PER_TOKEN = 32  # with JSON's escapes, and thinking that some gateways send in several forms
_EVENT_BYTES = 500  # that a stream may wrap around each token


class Sized(Protocol):
    """A provider's configuration, or what the cluster knows of it."""

    @property
    def max_tokens(self) -> int | None: ...
    @property
    def context_window(self) -> int | None: ...
    @property
    def thinks(self) -> bool: ...
    @property
    def max_output_tokens(self) -> int | None: ...


def most_room(model: Sized, prompt_bytes: int = 0) -> int:
    """The room past which a call is not asked again."""
    if model.max_tokens:
        return model.max_tokens
    most = min(CEILING, model.max_output_tokens or CEILING)
    if model.context_window:
        most = min(most, max(model.context_window - prompt_bytes // _BYTES_PER_TOKEN, PLAIN_ROOM))
    return most


def room_for(model: Sized, prompt_bytes: int = 0, learned: int = 0) -> int:
    """The room of a call, given what earlier replies have taught."""
    wanted = max(THINKING_ROOM if model.thinks else PLAIN_ROOM, learned)
    return model.max_tokens or min(wanted, most_room(model, prompt_bytes))


def room_kept(model: Sized, window: int) -> int:
    """The part of a context window that a prompt must leave to the reply."""
    return model.max_tokens or min(room_for(model), max(window // 2, PLAIN_ROOM))


def can_grow(reply: AgentResponse, room: int, most: int) -> bool:
    """Whether to ask again. A reply that had less than `room` is from an endpoint that takes no more."""
    return marks(reply).starved_at == room < most


def room_taught(reply: AgentResponse) -> int:
    """The room that a reply shows its model to need from now on; zero if it shows no thinking."""
    starved_at, has_thought = marks(reply).starved_at, bool(reply.reasoning_tokens)
    if starved_at >= THINKING_ROOM or (has_thought and (reply.output_tokens or 0) > THINKING_ROOM):
        return CEILING
    return THINKING_ROOM if starved_at or (has_thought and not reply.refused) else 0


def timeout_for(room: int) -> float:
    """Long enough for a slow model to fill its room: a call that is given up is billed all the same."""
    return min(max(room / _SLOW_TOKENS_PER_S, _SHORTEST_TIMEOUT_S), _LONGEST_TIMEOUT_S)


def largest_reply(room: int) -> int:
    """In bytes, decompressed. No reply that keeps within its room comes near it."""
    return max(_REPLY_BYTES, _MOST_BYTES_PER_TOKEN * room)


def largest_stream(room: int) -> int:
    return largest_reply(room) + _EVENT_BYTES * room
