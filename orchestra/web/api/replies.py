"""What the API sends back. A reply is made through its model, so openapi.json cannot drift from it."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from orchestra.forms.layout import Table
from orchestra.local.offer import OfferedScenario
from orchestra.schemas.results import Row, RunResult


class Fault(BaseModel):
    field: str | None = Field(description="The part of the request at fault, if one is.")
    cause: str


class Error(BaseModel):
    error: Fault


class Scenarios(BaseModel):
    scenarios: list[OfferedScenario]
    max_cost_ceiling_usd: float | None
    max_body_bytes: int


class Status(BaseModel):
    """All that `orchestra status BATCH --json` prints, of which these are the main fields."""

    model_config = ConfigDict(extra="allow")

    id: str
    scenario: str
    state: str = Field(description="running, paused, cancelling or finished")
    total: int
    done: int
    rows: dict[str, int] = Field(description="How many rows have each status.")
    seconds_left: int | None
    cost_usd: float | None = Field(description="Null is unpriced, never free.")
    max_cost_usd: float | None
    bottleneck: dict[str, Any] | None


class Started(Status):
    notes: list[str] = Field(description="What was skipped or assumed. Empty if the request was a repeat.")


class Retried(Status):
    retried: int = Field(description="How many rows are being answered again.")


class Batches(BaseModel):
    batches: list[Status]
    next: str | None


class NumberedRow(Row):
    run: RunResult | None = Field(None, exclude_if=lambda run: run is None)  # type: ignore[assignment]
    number: int = Field(description="Its place in the input, from 1.")
    revision: int = Field(description="A decision on the row must name this.")


class Rows(BaseModel):
    rows: list[NumberedRow]
    next: str | None = Field(description="Null after the last row. A page stops short at a row that is not finished.")


class Preview(BaseModel):
    id: str
    question: str
    input: dict[str, Any]


class Doubt(BaseModel):
    text: str
    stops: bool = Field(description="An answer could land in the wrong cell, so the batch would be refused.")


class FoundSheet(BaseModel):
    name: str
    questions: int = Field(description="How many would be answered.")
    skipped: str | None = Field(description="Why it is left alone, if it is.")


class FoundLayout(BaseModel):
    columns: list[str]
    question_column: str
    id_column: str | None
    preview: list[Preview]
    lines: list[str] = Field(default=[], description="With `fill`: the layout in words.")
    doubts: list[Doubt] = []
    sheets: list[FoundSheet] = Field(default=[], description="With `fill`: every sheet, those to fill first.")
    tables: list[Table] = Field(default=[], description="With `fill`: to edit, and send back as `layout.tables`.")


class Price(BaseModel):
    least_usd: float
    most_usd: float


class Estimated(BaseModel):
    calls: int
    cached_calls: int
    input_tokens: int
    most_output_tokens: int
    least_cost_usd: float | None = Field(description="For the prompts alone. Null if a model has no price.")
    most_cost_usd: float | None = Field(description="With the longest replies, and every second look.")
    least_seconds: float
    live: Price | None = Field(description="Without `batch_api`.")
    batch_api: Price | None = Field(description="With `batch_api`. Null if a provider has none.")
    batch_api_holds_usd: float | None = Field(description="Under a lower cap, the batch API gets the calls in waves.")
    lines: list[str] = Field(description="The estimate in words.")


class DryRun(BaseModel):
    questions: int
    notes: list[str]
    max_cost_usd: float | None = Field(description="The cap that the batch would have.")
    layout: FoundLayout
    estimate: Estimated
