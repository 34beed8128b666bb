"""A question's sub-tasks. Each one is a paid call, so each one past the first must bring evidence of its own."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from poincare_memory import Memory

from orchestra.answering.planning.analysis import QueryAnalysis
from orchestra.answering.planning.clauses import steps
from orchestra.answering.planning.roles import assign_role
from orchestra.retrieval.base import Hit, KnowledgeBase
from orchestra.retrieval.search import Search
from orchestra.schemas.plans import Plan, SubTask
from orchestra.schemas.questions import lone_question
from orchestra.schemas.scenario import AgentRole, CapabilityProfile, ControllerPolicy

logger = logging.getLogger(__name__)

_MIN_COVERAGE = 0.4  # of the question's terms: with less in the evidence, one call is enough to find that out
_CLAUSE_COVERAGE = 0.5  # of a clause's terms, in its best record
_FACET_SCORE = 0.5  # of the best hit's score
_FACET_NOVELTY = 0.05  # of the question's terms, beyond those in the evidence so far
_MIN_SHARED_TERMS = 2  # one shared word is chance
_MAX_CLAUSES = 8


def decompose(
    analysis: QueryAnalysis,
    memory: Memory,
    roles: list[AgentRole],
    profiles: list[CapabilityProfile],
    policy: ControllerPolicy,
) -> Plan:
    """Split an analysed question into sub-tasks, and give each a role and a cost."""
    search = Search(lone_question(analysis.query), KnowledgeBase.of_memory(memory), policy.retrieval_k)
    return decompose_search(analysis, search, roles, profiles, policy)


def decompose_search(
    analysis: QueryAnalysis,
    search: Search,
    roles: Sequence[AgentRole],
    profiles: Sequence[CapabilityProfile],
    policy: ControllerPolicy,
) -> Plan:
    drafts = _Drafts(analysis, search, policy)
    if not search.whole.hits:  # only a role with tools could find more
        roles = [role for role in roles if role.tools]
    subtasks = list(islice(drafts, policy.max_subtasks)) if search.whole.hits or roles else []
    for subtask in subtasks:
        assign_role(subtask, analysis.complexity / len(drafts.steps), roles, profiles, policy.total_budget)
    logger.info("decompose: %d sub-task(s) from %d clause(s)", len(subtasks), len(analysis.clauses))
    return Plan(
        query=analysis.query,
        intent=analysis.intent,
        complexity=analysis.complexity,
        domains=analysis.domains,
        entities=analysis.entity_ids,
        subtasks=subtasks,
    )


class _Drafts:
    """The sub-tasks that a question earns, in order of need: its steps, its other clauses, other branches."""

    def __init__(self, analysis: QueryAnalysis, search: Search, policy: ControllerPolicy) -> None:
        self._analysis = analysis
        self._query = analysis.query
        self._search = search
        self._ranking = search.whole
        self._knowledge = search.knowledge
        self._k = policy.retrieval_k
        self._sent: dict[str, None] = {}
        self._count = 0
        every, last = steps(analysis.query), policy.max_subtasks - 1
        self.steps = [*every[:last], ", then ".join(every[last:])] if every[last:] else every

    def __iter__(self) -> Iterator[SubTask]:
        if len(self.steps) > 1:
            yield from self._chain()
            return
        yield self._draft(self._query, self._search.best())
        if self._knowledge.coverage(self._query, (hit.id for hit in self._ranking.hits)) >= _MIN_COVERAGE:
            yield from chain(self._clauses(), self._facets())

    def _chain(self) -> Iterator[SubTask]:
        for step in self.steps:
            before = [f"q{self._count}"] if self._count else []
            subtask = self._draft(step, self._search.for_part(step))
            subtask.depends_on = before
            yield subtask

    def _clauses(self) -> Iterator[SubTask]:
        """Clauses whose best record was crowded out by the rest of the question."""
        for clause in self._analysis.clauses[:_MAX_CLAUSES]:
            if clause == self._query:
                continue
            hits = self._search.for_part(clause)
            if not hits or not self._is_news(clause, hits[0]):
                continue
            if self._knowledge.coverage(clause, [hits[0].id]) >= _CLAUSE_COVERAGE:
                yield self._draft(clause, hits)

    def _facets(self) -> Iterator[SubTask]:
        """Other branches with a strong record that speaks to a part of the question which no evidence does yet."""
        knowledge, hits = self._knowledge, self._ranking.hits
        taken = {knowledge.branch(hits[0].id)}
        covered = knowledge.coverage(self._query, self._sent)
        for hit in hits:
            if hit.score < _FACET_SCORE * hits[0].score or covered > 1 - _FACET_NOVELTY:
                return
            branch = knowledge.branch(hit.id)
            if branch in taken or not self._is_news(self._query, hit):
                continue
            if knowledge.coverage(self._query, [*self._sent, hit.id]) - covered < _FACET_NOVELTY:
                continue
            taken.add(branch)
            # The best hit and the named records come too: a facet often makes sense only beside them.
            anchors = [each for each in hits if each is hits[0] or each.id in self._ranking.required]
            own = [each for each in hits if knowledge.branch(each.id) == branch and each not in anchors]
            subtask = self._draft(self._query, own[: max(self._k - len(anchors), 1)] + anchors)
            subtask.branch_id = branch
            subtask.domains = [knowledge.domain(branch)]
            subtask.question = f"{self._query} (focus: {subtask.domains[0]})"
            covered = knowledge.coverage(self._query, self._sent)
            yield subtask

    def _is_news(self, text: str, hit: Hit) -> bool:
        return hit.id not in self._sent and len(self._knowledge.shared_terms(text, [hit.id])) >= _MIN_SHARED_TERMS

    def _draft(self, question: str, hits: Sequence[Hit]) -> SubTask:
        evidence = [hit.id for hit in hits]
        self._sent |= dict.fromkeys(evidence)
        self._count += 1
        return SubTask(
            id=f"q{self._count}",
            question=question,
            query_text=question,
            domains=list(dict.fromkeys(map(self._knowledge.domain, evidence))),
            entity_ids=[id for id in self._analysis.entity_ids if id in evidence],
            evidence_ids=evidence,
        )
