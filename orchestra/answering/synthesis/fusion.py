"""Merges the claims that repeat each other, and finds those that disagree."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from orchestra.answering.synthesis.statements import Statement
from orchestra.schemas.calls import AgentResponse, Claim
from orchestra.text.caching import cache_by_text

# Claims are compared in pairs, so only this many, the most confident, are compared with.
MAX_COMPARED = 64

# Fusion, the search for conflicts and each refinement round read the same few claims.
_statement = cache_by_text(kilobytes=256)(Statement.of)


def fuse_claims(responses: list[AgentResponse], merge_threshold: float = 0.85) -> list[Claim]:
    """The claims of usable replies, most confident first. Near-duplicates become one, with their sources pooled.

    Claims that differ in a negation or a number never merge, whatever the threshold.
    """
    claims = [claim for reply in responses if not reply.refused for claim in reply.claims]
    if len(claims) < 2:
        return claims
    groups: list[tuple[Statement, list[Claim]]] = []
    for claim in sorted(claims, key=lambda claim: -claim.confidence):
        statement = _statement(claim.text)
        for first, group in groups[:MAX_COMPARED]:
            if statement.repeats(first, merge_threshold):
                group.append(claim)
                break
        else:
            groups.append((statement, [claim]))
    return [_merged(group) for _, group in groups]


def find_conflicts(claims: Sequence[Claim]) -> list[tuple[Claim, Claim]]:
    """The pairs of claims that cannot both be true."""
    return [
        (one, other)
        for one, other in combinations(claims[:MAX_COMPARED], 2)
        if _statement(one.text).contradicts(_statement(other.text))
    ]


def _merged(group: list[Claim]) -> Claim:
    if len(group) == 1:
        return group[0]
    sources = dict.fromkeys(source for claim in group for source in claim.sources)
    quotes = {(quote.source, quote.text): quote for claim in group for quote in claim.quotes}
    supported = any(claim.supported for claim in group)  # they all have the same numbers
    return group[0].model_copy(
        update={"sources": list(sources), "quotes": list(quotes.values()), "supported": supported}
    )
