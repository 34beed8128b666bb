"""The searches that one question makes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from orchestra.retrieval.base import Hit, KnowledgeBase, Ranking
from orchestra.schemas.questions import Question


@dataclass(frozen=True)
class Search:
    """Each finds `k` records, and counts the words of the question's context too."""

    question: Question
    knowledge: KnowledgeBase
    k: int

    @cached_property
    def whole(self) -> Ranking:
        """The ranking for the question's own text."""
        return self._rank(self.question.question, "")

    def best(self) -> list[Hit]:
        return self.whole.top(self.k)

    def for_part(self, part: str, *, after: str = "") -> list[Hit]:
        """A part is read beside the earlier answers that it comes `after`, or else beside the whole question."""
        return self._rank(part, after or self.question.question).top(self.k)

    def _rank(self, query: str, context: str) -> Ranking:
        background = "\n".join(self.question.context.values())
        return self.knowledge.rank(query, self.k, context=context, background=background)
