"""Finds the parts of an answer that reply differently to the same question."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import combinations

from orchestra.answering.replies import has_answer
from orchestra.schemas.calls import AgentResponse
from orchestra.schemas.plans import Plan
from orchestra.text.terms import stems
from orchestra.text.tokens import number_value, tokenize
from orchestra.text.verdicts import verdict

_BARE_TERMS = 3  # an answer of so few terms is one value, such as a name
_SEVERAL_THINGS = re.compile(r"[,;]|\band\b|\?.*\?", re.IGNORECASE)


def disagreeing_parts(plan: Plan, responses: Sequence[AgentResponse]) -> list[tuple[AgentResponse, AgentResponse]]:
    """The pairs of replies that were asked the same, and cannot both be right."""
    if len(responses) < 2:
        return []
    asked = {task.id: task.query_text or task.question for task in plan.subtasks}
    answers = [reply for reply in responses if has_answer(reply) and reply.subtask_id in asked]
    return [
        (one, other)
        for one, other in combinations(answers, 2)
        if (question := asked[one.subtask_id]) == asked[other.subtask_id]
        and _disagree(question, one.content, other.content)
    ]


def _disagree(question: str, one: str, other: str) -> bool:
    asked, ours, theirs = (set(stems(text)) for text in (question, one, other))
    several_things = _SEVERAL_THINGS.search(question) is not None
    if several_things and asked & (ours - theirs) and asked & (theirs - ours):
        return False  # each takes up another thing that the question names
    verdicts = {verdict(one), verdict(other)}
    if verdicts == {True, False}:
        return True
    given = {value for values in _amounts(question).values() for value in values}
    first, second = _amounts(one), _amounts(other)
    for unit in first.keys() & second.keys():
        values, others = first[unit] - given, second[unit] - given
        if values and others and values.isdisjoint(others):
            return True
    are_bare = all(0 < len(terms) <= _BARE_TERMS for terms in (ours, theirs))
    return are_bare and verdicts == {None} and not several_things and ours.isdisjoint(theirs)


def _amounts(text: str) -> dict[str, set[Decimal]]:
    """A text's numbers by their unit: a currency sign, or else the word that follows."""
    tokens = ["", *tokenize(text.casefold()), ""]
    amounts: dict[str, set[Decimal]] = {}
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if (value := number_value(token)) is not None:
            unit = before if before in ("$", "€", "£", "¥") else after.removesuffix("s")
            amounts.setdefault(unit, set()).add(value)
    return amounts
