"""A question's plan."""

from __future__ import annotations

from operator import not_

from pydantic import BaseModel, Field


class SubTask(BaseModel):
    """One part of a question, with its role, prerequisites and share of the budget."""

    id: str
    question: str
    role: str = ""
    depends_on: list[str] = Field(default_factory=list)
    domains: list[str] = Field(default_factory=list)
    branch_id: str | None = None
    entity_ids: list[str] = Field(default_factory=list)
    query_text: str = ""  # what retrieval searches for; `question` may add a focus label
    expected_gain: float = 0.0
    cost: float = 0.0
    budget: float = 0.0
    skipped: bool = False
    evidence_ids: list[str] = Field(default_factory=list)  # records found while planning, best first
    avoid_providers: list[str] = Field(default_factory=list, exclude_if=not_)  # if any other can make the call


class Plan(BaseModel):
    """What a question is about, and the sub-tasks that answer it."""

    query: str
    intent: str = "factual"
    complexity: float = 0.0
    domains: list[str] = Field(default_factory=list)
    entities: list[str] = Field(default_factory=list)
    subtasks: list[SubTask] = Field(default_factory=list)
