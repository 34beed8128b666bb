"""From what a model wrote for each field to a value of its type, or null with a reason for review."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from orchestra.answering.replies import found_nothing, is_over_budget, why_unusable
from orchestra.context.field_prompt import wanted
from orchestra.schemas.calls import AgentResponse
from orchestra.schemas.fields import FieldSpec, FieldValue, Scalar
from orchestra.schemas.questions import Question
from orchestra.schemas.results import SynthesisResult
from orchestra.text.numbers import unstated_numbers

_NUMBER = re.compile(r"[+-]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})")
_TIME_OF_DAY = re.compile(r"[T ]\d\d:\d\d[\d:.+Z-]*$")
_DATE_FORMS = ("%Y-%m-%d", "%B %d, %Y", "%d %B %Y", "%b %d, %Y", "%d %b %Y")  # not 01/02/2024: it has two readings
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_SHOWN_CHARS = 100


def fill_fields(
    result: SynthesisResult, question: Question, reply: AgentResponse | None, cited: Sequence[str] | None
) -> None:
    """Give `result` its fields from `reply`. `cited` is the text of its sources; None if it needs none."""
    result.fields = {field.name: None for field in question.fields}
    if reply is None or found_nothing(reply):
        return
    if fault := why_unusable(reply):
        if result.status == "answered":  # the parts were answered, and the last call failed
            result.status = "over_budget" if is_over_budget(reply) else "partial"
            result.review.append(f"error: the fields are missing, as {fault}")
        return
    result.fields, reasons = typed_values(question.fields, reply.fields)
    if cited is not None:
        backed = (claim.text for claim in result.claims if claim.supported)
        reasons += _unstated(question.fields, result.fields, [*cited, *backed, question.question])
    result.review += reasons


def typed_values(fields: Sequence[FieldSpec], written: Mapping[str, Any]) -> tuple[dict[str, FieldValue], list[str]]:
    """A value for every field, and the reasons for review."""
    values: dict[str, FieldValue] = {field.name: None for field in fields}
    reasons = []
    if missing := [name for name in values if name not in written]:
        reasons.append(f"field: the reply gives nothing for {', '.join(missing)}")
    for field in fields:
        try:
            values[field.name] = _value(field, written.get(field.name))
        except ValueError:
            shown = json.dumps(written[field.name], ensure_ascii=False)[:_SHOWN_CHARS]
            reasons.append(
                f"field: {field.name} must be {wanted(field)[: 2 * _SHOWN_CHARS]}, and the reply gives {shown}"
            )
    return values, reasons


def _unstated(fields: Sequence[FieldSpec], values: Mapping[str, FieldValue], evidence: Sequence[str]) -> list[str]:
    """A reason for each number that `evidence` does not state. A choice or a bounded score is a judgement instead."""
    return [
        f"unsupported claim: {field.name} is {', '.join(numbers)}, which no cited record states"
        for field in fields
        if field.is_numeric and not field.choices and field.maximum is None
        if (numbers := unstated_numbers(json.dumps(values[field.name]).replace(",", ";"), evidence))
    ]


def _value(field: FieldSpec, written: Any) -> FieldValue:
    if written is None or (
        isinstance(written, str) and written not in field.choices and written.strip() in ("", "null")
    ):
        return None
    items = written if isinstance(written, list) else [written]
    if field.many:
        return [_scalar(field, item) for item in items if item is not None]
    (item,) = items
    return _scalar(field, item)


def _scalar(field: FieldSpec, written: Any) -> Scalar:
    """Raises ValueError."""
    if not isinstance(written, str | int | float):
        raise ValueError
    if field.is_numeric:
        return _number(field, written)
    text = str(written).strip()
    if field.type == "date":
        return _date(text)
    if field.type == "boolean":
        if _plain(text) not in _TRUTHS:
            raise ValueError
        return _TRUTHS[_plain(text)]
    spellings = [text, "Yes" if written else "No"] if isinstance(written, bool) else [text]
    return _choice(field.choices, spellings) if field.choices else spellings[-1]


def _choice(choices: Sequence[str], spellings: Sequence[str]) -> str:
    """Case and punctuation apart, so "yes." is the choice `Yes`, and "Mostly, yes" is not."""
    if spellings[0] in choices:
        return spellings[0]
    (choice,) = {choice for choice in choices if _plain(choice) in map(_plain, spellings)}
    return choice


def _number(field: FieldSpec, written: str | float) -> float:
    if isinstance(written, bool) or (isinstance(written, str) and not _NUMBER.fullmatch(written.strip())):
        raise ValueError
    number = float(written) if isinstance(written, str) else written
    if number == int(number):
        number = int(number)
    is_allowed = (
        (field.type == "number" or isinstance(number, int))
        and (field.minimum is None or number >= field.minimum)
        and (field.maximum is None or number <= field.maximum)
        and (not field.choices or number in map(float, field.choices))
    )
    if not is_allowed:
        raise ValueError
    return number


def _date(text: str) -> str:
    for form in _DATE_FORMS:
        with suppress(ValueError):
            return datetime.strptime(_TIME_OF_DAY.sub("", text).removesuffix("."), form).date().isoformat()
    raise ValueError


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split()).strip(" .!。\"'“”*")
