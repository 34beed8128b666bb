"""What a question asks for, and which parts of the knowledge it touches."""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass

from orchestra.answering.planning.clauses import asks, in_sequence
from orchestra.retrieval.search import Search

log = logging.getLogger(__name__)

_INTENTS = {
    "planning": re.compile(r"\b(?:plan|schedule|recommend|design|propose|suggest|should)\b", re.IGNORECASE),
    "comparison": re.compile(r"\b(?:compare[ds]?|comparison|contrast|versus|vs|differ(?:s|ences?)?)\b", re.IGNORECASE),
    "explanation": re.compile(r"\b(?:why|explain|mechanism|how (?:do|does|did|can|is|are))\b", re.IGNORECASE),
}


@dataclass
class QueryAnalysis:
    """A question's intent and complexity, and the branches and entities that it touches."""

    query: str
    intent: str
    complexity: float
    domains: list[str]
    branch_ids: list[str]
    entity_ids: list[str]
    retrieved_ids: list[str]
    clauses: list[str]


def analyze_search(search: Search) -> QueryAnalysis:
    query, knowledge = search.question.question, search.knowledge
    retrieved = [hit.id for hit in search.best()]
    branches = list(dict.fromkeys(map(knowledge.branch, retrieved)))
    clauses = in_sequence(query)
    if len(clauses) == 1:
        clauses = asks(query)
    intent = intent_of(query)
    size = 0.15 * (len(clauses) - 1) + 0.05 * len(branches[1:]) + 0.01 * len(query.split())
    complexity = round(min(size + 0.15 * (intent != "factual"), 1.0), 2)
    domains = list(dict.fromkeys(map(knowledge.domain, branches)))
    log.info("analyse: intent=%s complexity=%.2f domains=%s clauses=%d", intent, complexity, domains, len(clauses))
    return QueryAnalysis(query, intent, complexity, domains, branches, search.whole.entities, retrieved, clauses)


def intent_of(text: str) -> str:
    return next((intent for intent, pattern in _INTENTS.items() if pattern.search(text)), "factual")
