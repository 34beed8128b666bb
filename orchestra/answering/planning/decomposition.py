"""A question's sub-tasks, by the rules. Each is a paid call, so all but the first must bring new evidence."""

from __future__ import annotations

import logging
from collections.abc import Container, Iterator, Sequence
from itertools import islice

from orchestra.answering.planning.analysis import QueryAnalysis
from orchestra.answering.planning.clauses import in_sequence
from orchestra.retrieval.base import Hit
from orchestra.retrieval.search import Search
from orchestra.schemas.plans import SubTask

log = logging.getLogger(__name__)

_MIN_COVERAGE = 0.4  # of the question's terms: with less in the evidence, one call is enough to find that out
_CLAUSE_COVERAGE = 0.5  # of a clause's terms, in its best record
_FACET_SCORE = 0.5  # of the best hit's score
_FACET_NOVELTY = 0.05  # of the question's terms, beyond those in the evidence so far
_MIN_SHARED_TERMS = 2  # one shared word is chance
_MAX_CLAUSES = 8


def split_by_rules(search: Search, analysis: QueryAnalysis, most: int, specialities: Container[str]) -> list[SubTask]:
    """`specialities` are the domains that some role knows. Other branches are only how the records are filed."""
    tasks = list(islice(_Drafts(search, analysis, most, specialities), most))
    log.info("decompose: %d sub-task(s) from %d clause(s)", len(tasks), len(analysis.clauses))
    return tasks


def subtask(search: Search, id_: str, part: str, evidence: list[str]) -> SubTask:
    return SubTask(
        id=id_,
        question=part,
        query_text=part,
        domains=list(dict.fromkeys(map(search.knowledge.domain, evidence))),
        entity_ids=[entity for entity in search.whole.entities if entity in evidence],
        evidence_ids=evidence,
    )


class _Drafts:
    """The sub-tasks that a question earns, in order of need: its sequence, its other clauses, other branches."""

    def __init__(self, search: Search, analysis: QueryAnalysis, most: int, specialities: Container[str]) -> None:
        self._search, self._knowledge, self._text = search, search.knowledge, search.question.question
        self._analysis, self._most, self._specialities = analysis, most, specialities
        self._sent: dict[str, None] = {}
        self._count = 0

    def __iter__(self) -> Iterator[SubTask]:
        clauses, last = in_sequence(self._text), self._most - 1
        if clauses[1:] and last:
            yield from self._chain([*clauses[:last], ", then ".join(clauses[last:])] if clauses[last:] else clauses)
            return
        yield self._draft(self._text, self._search.best())
        yield from self._clauses()
        if self._specialities:
            yield from self._facets()

    def _chain(self, clauses: list[str]) -> Iterator[SubTask]:
        for earlier, clause in enumerate(clauses):
            task = self._draft(clause, self._search.for_part(clause))
            task.depends_on = [f"q{earlier}"] if earlier else []
            yield task

    def _clauses(self) -> Iterator[SubTask]:
        """Clauses whose best record was crowded out by the rest of the question."""
        for clause in self._analysis.clauses[:_MAX_CLAUSES]:
            if clause == self._text or not self._may_be_news(clause) or not self._is_answerable():
                continue
            hits = self._search.for_part(clause)
            if not hits or not self._is_news(clause, hits[0]):
                continue
            if self._knowledge.coverage(clause, [hits[0].id]) >= _CLAUSE_COVERAGE:
                yield self._draft(clause, hits)

    def _facets(self) -> Iterator[SubTask]:
        """Specialities with a strong record that speaks to a part of the question which no evidence does yet."""
        knowledge, hits = self._knowledge, self._search.whole.hits
        taken = {knowledge.branch(hits[0].id)} if hits else set()
        for hit in hits:
            if hit.score < _FACET_SCORE * hits[0].score:
                return
            if hit.id in self._sent or (branch := knowledge.branch(hit.id)) in taken:
                continue
            if knowledge.domain(branch) not in self._specialities or not self._is_news(self._text, hit):
                continue
            covered = knowledge.coverage(self._text, self._sent)
            if covered > 1 - _FACET_NOVELTY:
                return
            if knowledge.coverage(self._text, [*self._sent, hit.id]) - covered < _FACET_NOVELTY:
                continue
            if not self._is_answerable():
                return
            taken.add(branch)
            # The best hit and the named records come too: a facet often makes sense only beside them.
            anchors = [each for each in hits if each is hits[0] or each.id in self._search.whole.required]
            own = [each for each in hits if knowledge.branch(each.id) == branch and each not in anchors]
            task = self._draft(self._text, own[: max(self._search.k - len(anchors), 1)] + anchors)
            task.branch_id = branch
            task.domains = [knowledge.domain(branch)]
            task.question = f"{self._text} (focus: {task.domains[0]})"
            yield task

    def _is_answerable(self) -> bool:
        return self._knowledge.coverage(self._text, (hit.id for hit in self._search.whole.hits)) >= _MIN_COVERAGE

    def _may_be_news(self, clause: str) -> bool:
        """Whether any record could earn the clause a sub-task. Mostly none could, which spares a search."""
        query = self._knowledge.query(clause)
        return len(query.forms) >= _MIN_SHARED_TERMS and query.coverage_bound(self._sent) >= _CLAUSE_COVERAGE

    def _is_news(self, text: str, hit: Hit) -> bool:
        return hit.id not in self._sent and len(self._knowledge.query(text).shared_terms([hit.id])) >= _MIN_SHARED_TERMS

    def _draft(self, part: str, hits: Sequence[Hit]) -> SubTask:
        evidence = [hit.id for hit in hits]
        self._sent |= dict.fromkeys(evidence)
        self._count += 1
        return subtask(self._search, f"q{self._count}", part, evidence)
