"""The five objectives, their weighted sum under constraints, and uncertainty. Each lies between 0 and 1."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from orchestra.answering.replies import has_answer, is_settled
from orchestra.schemas.calls import AgentResponse, Claim
from orchestra.schemas.plans import Plan

TOKENS_PER_CLAIM = 60  # a reply this dense scores 1
_CHARS_A_TOKEN = 4  # in English


@dataclass(frozen=True)
class Objectives:
    """The scores that a policy may weight or constrain."""

    coverage: float
    density: float
    agreement: float
    recency: float
    cost: float


def score_objectives(
    plan: Plan,
    responses: list[AgentResponse],
    claims: list[Claim],
    recency_weights: dict[str, float],
    spent: float,
    budget: float,
) -> Objectives:
    """How well `responses` serve `plan`. `spent` and `budget` are in the policy's units, not dollars."""
    settled = {reply.subtask_id for reply in responses if is_settled(reply)}
    return Objectives(
        coverage=_mean([task.id in settled for task in plan.subtasks]),
        density=density(responses),
        agreement=agreement(responses),
        recency=recency({source: None for claim in claims for source in claim.sources}, recency_weights),
        cost=max(0.0, 1 - spent / budget) if budget > 0 else 0.0,
    )


def density(responses: Sequence[AgentResponse]) -> float:
    """Claims per 60 visible tokens. Plain text and "not found" have no claims to count, and are not held to it."""
    usable = [reply for reply in responses if not reply.refused]
    tokens = sum(_length(reply) for reply in usable if reply.claims)
    if not tokens:
        return float(bool(usable))
    return min(1.0, TOKENS_PER_CLAIM * sum(len(reply.claims) for reply in usable) / tokens)


def _length(reply: AgentResponse) -> int:
    """In tokens, as if in English. Other alphabets take several times as many to say the same."""
    text = " ".join([reply.content, *(claim.text for claim in reply.claims)])
    return reply.tokens if text.isascii() else min(reply.tokens, len(text) // _CHARS_A_TOKEN)


def agreement(responses: list[AgentResponse]) -> float:
    """The mean overlap of cited records between pairs of replies, whichever providers they were routed to."""
    answers = [reply for reply in responses if has_answer(reply)]
    cited = [ids for reply in answers if (ids := {source for claim in reply.claims for source in claim.sources})]
    if len(cited) < 2:
        return float(bool(answers))
    return _mean([len(one & other) / len(one | other) for one, other in combinations(cited, 2)])


def recency(sources: Collection[str], recency_weights: Mapping[str, float]) -> float:
    """The mean time weight of `sources`."""
    return _mean([recency_weights.get(source, 1.0) for source in sources])


def weighted_sum(
    obj: dict[str, float], weights: dict[str, float], constraints: dict[str, float]
) -> tuple[float, bool, list[str]]:
    """The sum of weight times score, whether every score reaches its constraint, and the names of those that don't."""
    violated = [name for name, least in constraints.items() if obj.get(name, 0.0) < least - 1e-9]
    return sum(weight * obj.get(name, 0.0) for name, weight in weights.items()), not violated, violated


def uncertainty(claims: Sequence[Claim], responses: Sequence[AgentResponse], conflicted: bool) -> float:
    """One minus the claims' mean confidence, which is halved by lack of support or a conflict and cut by failures."""
    confidence = _mean([claim.confidence / (1 if claim.sources and claim.supported else 2) for claim in claims])
    confidence *= _mean([is_settled(reply) for reply in responses])
    return min(1.0, max(0.0, 1 - (confidence / 2 if conflicted else confidence)))


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values) if values else 0.0
