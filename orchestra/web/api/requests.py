"""What a request may hold. These models check it, and describe it in openapi.json."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from orchestra.cluster.client import review
from orchestra.cluster.client.submission import LARGEST_CAP_USD
from orchestra.forms.layout_file import LayoutFile
from orchestra.schemas.decisions import Verdict
from orchestra.schemas.declarations import declared_fields
from orchestra.schemas.fields import FieldSpec, FieldValue
from orchestra.sheets.brief import MAX_INSTRUCTION_LENGTH
from orchestra.sheets.headers import MAX_COLUMNS
from orchestra.sheets.questions import MAX_ROWS

Dollars = Annotated[float, Field(ge=0, le=LARGEST_CAP_USD)]
Heading = Annotated[str, Field(min_length=1, max_length=1000)]
Fields = Annotated[list[FieldSpec], BeforeValidator(declared_fields, json_schema_input_type=list[str | FieldSpec])]
Asked = Annotated[Any, Field(json_schema_extra={"type": ["string", "object"]})]  # `Questions` names each bad one


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Settings(Body):
    """Each of these goes to the field of `Submission` that has its name."""

    max_cost: Dollars | None = Field(None, description="The cap, in dollars. By default, the server's ceiling.")
    priority: int | None = Field(None, ge=-(10**6), le=10**6, description="Higher goes first.")
    patience_s: float | None = Field(None, gt=0, le=10**8, description="How long rows wait if no provider is up.")
    batch_api: bool = Field(False, description="Use the providers' batch APIs: half price, but may take a day or more.")
    deadline_s: float | None = Field(None, gt=0, le=10**8, description="With `batch_api`: then answer the rest live.")


class Options(Settings):
    scenario: str = Field(max_length=1000, description="A name from GET /scenarios.")
    no_cache: bool = Field(False, description="Neither use nor keep cached replies.")
    instruction: str = Field("", max_length=MAX_INSTRUCTION_LENGTH, description="Goes into every prompt.")
    fields: Fields = Field([], description='Typed values for each row, such as "Renews: boolean".')
    context_columns: list[Heading] = Field([], max_length=MAX_COLUMNS, description="Columns that the model sees.")
    scope_column: Heading | None = Field(None, description="Names the only documents that its row sees.")
    each_document: bool = Field(False, description="Ask each question of each document.")
    column: Heading | None = Field(None, description="The column of the questions, if it is not `question`.")


class Order(Options):
    """Questions as JSON."""

    questions: list[Asked] = Field(
        min_length=1, max_length=MAX_ROWS, description="Strings, or objects with `question`, `id` and other columns."
    )


class UploadOptions(Options):
    """The `options` part of an upload."""

    sheets: list[Heading] = Field([], max_length=1000, description="Only these sheets of a workbook.")
    encoding: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{1,40}$", description="Of a text file.")
    fill: bool = Field(False, description="The file is a questionnaire, to be answered in its own cells.")
    overwrite: bool = Field(False, description="With `fill`: also replace answer cells that hold text.")
    layout: LayoutFile | None = Field(None, description="With `fill`: where questions and answers are.")


class Retry(Body):
    max_cost: Dollars | None = Field(None, description="The new cap, which includes what the batch has spent.")


class NewDecision(Body):
    """Takes the place of any earlier decision on the row."""

    revision: int = Field(ge=0, lt=10**9, description="The row's, as you read it. If it has changed, the reply is 409.")
    verdict: Verdict | None = None
    answer: str | None = Field(None, max_length=review.MAX_ANSWER, description="An edited answer.")
    fields: dict[str, FieldValue] | None = Field(None, description="Edited values, by name.")
    note: str = Field("", max_length=review.MAX_NOTE)
    by: str = Field("", max_length=review.MAX_NAME, description="The reviewer's name.")


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid")


class BatchesQuery(Query):
    limit: int = Field(20, ge=1, le=100)
    after: str = Field("", pattern=r"^([0-9]{1,16}-[0-9a-z]{1,32})?$", description="The last page's `next`.")


class RowsQuery(Query):
    limit: int = Field(100, ge=1, le=1000, description="A page of large rows may hold fewer.")
    after: str = Field("", pattern=r"^[0-9]{0,9}$", description="The last page's `next`. Empty is the start.")
    run: bool = Field(False, description="Include each row's `run`: its plan, replies and claims.")


class FileQuery(Query):
    approved_only: bool = Field(False, description="Leave every answer empty but the approved.")


class UndoQuery(Query):
    revision: int = Field(ge=0, lt=10**9, description="The row's, as you read it.")
