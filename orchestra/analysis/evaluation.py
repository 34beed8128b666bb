"""Measures runs against what a good answer holds and where its evidence is."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from pydantic import BaseModel, Field

from orchestra.analysis.outcomes import Outcomes, outcome_of
from orchestra.analysis.score import counts_of, score, yields
from orchestra.errors import InputError
from orchestra.schemas.calls import marks
from orchestra.schemas.questions import Question
from orchestra.schemas.results import Row

MISSES_SHOWN = 20


class EvalReport(BaseModel):
    """Means over the questions, and each one's own figures. A figure is None where nothing could measure it."""

    scenario: str
    tasks: int
    facet_recall: float
    mean_weighted_score: float
    constraints_met_rate: float
    throttle_events: int
    per_task: list[dict[str, Any]] = Field(default_factory=list)
    accuracy: float | None = None  # of the questions with `expected`
    evidence_recall: float | None = None  # of those with `gold`, the share whose gold records all reached a model
    calls: int = 0
    cost_usd: float | None = None  # None is unpriced, never free
    grade: dict[str, Any] | None = None  # as in a batch's status
    outcomes: Outcomes | None = None  # of the questions with `expected`

    def summary(self) -> str:
        """The means, then the questions that fell short."""
        shares = {"accuracy": self.accuracy, "evidence recall": self.evidence_recall}
        measured = "".join(f"{name} {share:.1%}, " for name, share in shares.items() if share is not None)
        cost = "cost unknown (no price)" if self.cost_usd is None else f"${self.cost_usd:.4f}"
        lines = [
            f"{self.scenario}: {self.tasks} questions, {measured}facet recall {self.facet_recall:.2f}",
            f"{self.calls} calls ({self.calls / max(self.tasks, 1):.2f} a question), {cost}, "
            f"mean J {self.mean_weighted_score:.3f}, constraints met {self.constraints_met_rate:.0%}, "
            f"throttle events {self.throttle_events}",
        ]
        if self.grade and (figures := yields(self.grade)):
            lines.append(", ".join(figures))
        if self.outcomes:
            lines += self.outcomes.lines()
        misses = [f"  {task['question']}  {why}" for task in self.per_task if (why := _shortfall(task))]
        if len(misses) > MISSES_SHOWN:
            misses[MISSES_SHOWN:] = [f"  and {len(misses) - MISSES_SHOWN} more; --json lists every question"]
        return "\n".join(lines + misses)

    def to_json(self, indent: int | None = 2) -> str:
        """The report as JSON text."""
        return self.model_dump_json(indent=indent)


@dataclass(frozen=True)
class Case:
    """A question, the substrings that a good reply holds, and the records that answer it."""

    question: Question
    facets: Sequence[str]
    gold: Sequence[str] = ()


def cases_of(questions: Iterable[Question], record_ids: Container[str]) -> list[Case]:
    """Raises InputError, before anything is paid for, if the questions cannot be measured."""
    cases = [
        Case(question, [question.expected] if question.expected else [], _gold(question, record_ids))
        for question in questions
    ]
    if unknown := [
        f"{id_!r} (question {case.question.id})" for case in cases for id_ in case.gold if id_ not in record_ids
    ]:
        raise InputError(f"`gold` names {len(unknown)} record(s) that the scenario lacks: {', '.join(unknown[:10])}")
    if not any(case.facets or case.gold for case in cases):
        raise InputError("nothing to measure: no question has `expected` or `gold`")
    return cases


def build_report(scenario: str, results: Iterable[tuple[Case, Row]]) -> EvalReport:
    per_task = []
    counts: Counter[str] = Counter()
    for case, row in results:
        per_task.append(_measure(case, row))
        counts.update(counts_of(row))
    grade = score(counts)

    def mean(name: str) -> float | None:
        values = [task[name] for task in per_task if task[name] is not None]
        return fmean(values) if values else None

    costs = [task["cost_usd"] for task in per_task]
    return EvalReport(
        scenario=scenario,
        tasks=len(per_task),
        facet_recall=mean("facet_recall") or 0.0,
        mean_weighted_score=mean("weighted_score") or 0.0,
        constraints_met_rate=mean("constraints_met") or 0.0,
        throttle_events=sum(task["throttle_events"] for task in per_task),
        per_task=per_task,
        accuracy=grade["accuracy"] if grade else None,
        grade=grade,
        outcomes=Outcomes.of(per_task),
        evidence_recall=mean("evidence_sent"),
        calls=sum(task["calls"] for task in per_task),
        cost_usd=None if None in costs else sum(costs),
    )


def _gold(question: Question, record_ids: Container[str]) -> list[str]:
    """A list; or, as a spreadsheet's cell holds one, text with commas, semicolons or JSON."""
    value = next((value for name, value in question.input.items() if name.strip().lower() == "gold"), None)
    if isinstance(value, list):
        return [item if isinstance(item, str) else json.dumps(item) for item in value]
    text = "" if value is None else str(value).strip()
    if text in record_ids:
        return [text]
    return [id_ for part in re.split(r"[,;\n]", text.strip("[]")) if (id_ := part.strip(" \t\r\"'"))]


def _measure(case: Case, row: Row) -> dict[str, Any]:
    run = row.run
    usable = [reply for reply in run.responses if not reply.refused]
    said = [row.answer, *(reply.content for reply in usable), *(c.text for r in usable for c in r.claims)]
    text = "\n".join(said).casefold()
    missing = [facet for facet in case.facets if facet.casefold() not in text]
    sent = {id_ for reply in run.responses for id_ in marks(reply).sent_ids}
    unsent = [id_ for id_ in case.gold if id_ not in sent]
    return {
        "id": row.id,
        "question": row.question,
        "status": row.status,
        "answer": row.answer,
        "expected": case.question.expected,
        "correct": row.correct,
        "outcome": outcome_of(case.question, row),
        "review": row.review,
        "confidence": row.confidence,
        "sources": row.sources,
        "facet_recall": 1 - len(missing) / len(case.facets) if case.facets else None,
        "missing": missing,
        "evidence_sent": not unsent if case.gold else None,
        "unsent": unsent,
        "weighted_score": run.synthesis.weighted_score,
        "constraints_met": run.synthesis.constraints_met,
        "throttle_events": len(run.throttle_events),
        "calls": row.calls,
        "cost_usd": row.cost_usd,
    }


def _shortfall(task: dict[str, Any]) -> str:
    if task.get("unsent"):
        return f"not sent: {', '.join(task['unsent'])}"
    if task.get("correct") is False:
        unflagged = task.get("outcome") in ("wrong", "invented") and not task["review"]
        return f"expected: {task['expected']}" + " (not flagged)" * unflagged
    return f"missing: {', '.join(task['missing'])}" if task.get("missing") and not task.get("correct") else ""
