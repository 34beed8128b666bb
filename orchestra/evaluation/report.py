"""Facet recall and scores over a scenario's example tasks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from orchestra.scenario.model import Task
from orchestra.schemas import RunResult


class EvalReport(BaseModel):
    """Means over a scenario's tasks, and each task's own figures."""

    scenario: str
    tasks: int
    facet_recall: float
    mean_weighted_score: float
    constraints_met_rate: float
    throttle_events: int
    per_task: list[dict[str, Any]] = Field(default_factory=list)

    def summary(self) -> str:
        """The means on one line, then a line for each task."""
        lines = [
            f"{self.scenario}: {self.tasks} tasks, facet recall {self.facet_recall:.2f}, "
            f"mean J {self.mean_weighted_score:.3f}, constraints met {self.constraints_met_rate:.0%}, "
            f"throttle events {self.throttle_events}"
        ]
        for task in self.per_task:
            missing = f"  missing: {', '.join(task['missing'])}" if task.get("missing") else ""
            lines.append(f"  recall {task.get('facet_recall', 0.0):.2f}  {task.get('question', '')}{missing}")
        return "\n".join(lines)

    def to_json(self, indent: int | None = 2) -> str:
        """The report as JSON text."""
        return self.model_dump_json(indent=indent)


def build_report(scenario: str, results: Sequence[tuple[Task, RunResult]]) -> EvalReport:
    """The report on tasks and their runs."""
    per_task = [_measure(task, run) for task, run in results]

    def mean(name: str) -> float:
        return float(sum(task[name] for task in per_task)) / max(1, len(per_task))

    return EvalReport(
        scenario=scenario,
        tasks=len(per_task),
        facet_recall=mean("facet_recall"),
        mean_weighted_score=mean("weighted_score"),
        constraints_met_rate=mean("constraints_met"),
        throttle_events=sum(len(run.throttle_events) for _, run in results),
        per_task=per_task,
    )


def _measure(task: Task, run: RunResult) -> dict[str, Any]:
    usable = [reply for reply in run.responses if not reply.refused]
    said = [run.synthesis.answer, *(reply.content for reply in usable), *(c.text for r in usable for c in r.claims)]
    text = "\n".join(said).casefold()
    missing = [facet for facet in task.expected_facets if facet.casefold() not in text]
    return {
        "question": task.question,
        "status": run.synthesis.status,
        "facet_recall": 1 - len(missing) / max(1, len(task.expected_facets)),
        "missing": missing,
        "weighted_score": run.synthesis.weighted_score,
        "constraints_met": run.synthesis.constraints_met,
        "calls": len(run.calls),
    }
