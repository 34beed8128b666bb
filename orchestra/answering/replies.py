"""What a reply amounts to."""

from __future__ import annotations

from orchestra.schemas.calls import AgentResponse, marks
from orchestra.text.verdicts import says_nothing_found

NOT_FOUND = "The records do not say."


def found_nothing(reply: AgentResponse) -> bool:
    """The records do not say: a valid reply tells so with `found`, or else in words and with no claims."""
    if reply.refused or reply.form != "json":
        return False
    return not reply.claims and says_nothing_found(reply.content) if reply.found is None else not reply.found


def has_answer(reply: AgentResponse) -> bool:
    """The reply says something, though it may be cut or lack sources."""
    return not reply.refused and not found_nothing(reply) and bool(reply.content or reply.claims or reply.fields)


def is_settled(reply: AgentResponse) -> bool:
    """The sub-task needs no further call: it has a whole answer, or the records hold none."""
    return reply.form != "cut" and (has_answer(reply) or found_nothing(reply))


def why_unusable(reply: AgentResponse) -> str | None:
    """What is wrong with a reply that must be whole to be of use."""
    if reply.form == "cut":
        return "the reply was cut off"
    return f"the call failed: {reply.content[:200]}" if reply.refused else None


def is_over_budget(reply: AgentResponse) -> bool:
    """The call was not made, because it did not fit under the batch's cap."""
    return reply.refused and marks(reply).over_budget
