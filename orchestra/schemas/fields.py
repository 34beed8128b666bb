"""A typed field: one value that a row must come back with, beside its answer."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

MAX_FIELDS = 100
MAX_CHOICES = 1000

FieldType = Literal["text", "boolean", "number", "integer", "date"]
Scalar = bool | int | float | str  # a date is text, as 2024-03-01
FieldValue = Scalar | list[Scalar] | None
# YAML reads the choice `true` as a boolean.
Choice = Annotated[
    str,
    Field(pattern=r"\S", max_length=1000),
    BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value),
]


class FieldSpec(BaseModel):
    """A field's name and type. `choices` are the only values allowed, and `many` makes the value a list."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    name: str = Field(pattern=r"\S", max_length=200)
    type: FieldType = "text"
    choices: tuple[Choice, ...] = Field(default=(), max_length=MAX_CHOICES)
    description: str = Field(default="", max_length=2000)
    many: bool = False
    minimum: float | None = None
    maximum: float | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.choices and self.type in ("boolean", "date"):
            raise ValueError(f"a {self.type} takes no choices")
        if self.is_numeric and not all(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", choice) for choice in self.choices):
            raise ValueError("the choices of a number must be numbers")
        if (self.minimum, self.maximum) != (None, None) and not self.is_numeric:
            raise ValueError("only a number or an integer takes a minimum or a maximum")
        if self.minimum is not None and self.maximum is not None and self.minimum > self.maximum:
            raise ValueError("the minimum is above the maximum")
        return self

    @property
    def is_numeric(self) -> bool:
        return self.type in ("number", "integer")


def _distinct(fields: Sequence[FieldSpec]) -> Any:
    if len(fields) > MAX_FIELDS:
        raise ValueError(f"a question takes at most {MAX_FIELDS} fields")
    if repeated := [name for name, count in Counter(field.name for field in fields).items() if count > 1]:
        raise ValueError(f"the field {repeated[0]!r} is declared twice")
    return fields


FieldSpecs = Annotated[list[FieldSpec], AfterValidator(_distinct)]
