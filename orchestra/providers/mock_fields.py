"""The fields that the offline provider can fill without understanding: those that a text spells out, once."""

from __future__ import annotations

import re
from collections.abc import Sequence

from orchestra.context.field_prompt import keyed
from orchestra.schemas.fields import FieldSpec, FieldValue
from orchestra.text.dates import periods
from orchestra.text.terms import stems

_VERDICT = re.compile(r"\s*(yes|no)\s*[,.:]", re.IGNORECASE)
_VERDICTS = {"yes", "no", "true", "false", "none", "n/a", "na", "other", "not applicable"}  # common as mere words
_NUMBER = re.compile(r"(?<![\w.,/:-])[0-9]{1,15}(?:\.[0-9]{1,15})?(?![\w/:-]|[.,][0-9])")
_NEGATION = re.compile(r"\b(?:no|not|never|without|\w+n['’]t)\b", re.IGNORECASE)


def spelled_out(fields: Sequence[FieldSpec], text: str) -> dict[str, FieldValue]:
    """By key in the reply. A value is null where the text offers none, or several."""
    values: dict[str, FieldValue] = {}
    for key, field in keyed(fields).items():
        # With two fields of one type, only a word of its name shows which of them the text speaks of.
        is_alone = sum((each.type, each.choices) == (field.type, field.choices) for each in fields) == 1
        found = _candidates(field, text) if is_alone or set(stems(field.name)) & set(stems(text)) else []
        values[key] = found if found and field.many else found[0] if len(found) == 1 else None
    return values


def _candidates(field: FieldSpec, text: str) -> list[str | int | float]:
    verdict = opening[1].lower() if (opening := _VERDICT.match(text)) else None
    if field.type == "boolean":
        return [verdict == "yes"] if verdict else []
    if field.choices:
        named = [choice for choice in field.choices if choice.lower() == verdict]
        return [*(named or (choice for choice in field.choices if _names(text, choice)))]
    dates = [first.isoformat() for first, last in periods(text) if first == last]
    if field.type == "date":
        return [*dict.fromkeys(dates)]
    return [*dict.fromkeys(_NUMBER.findall(text))] if field.is_numeric and not dates else []


def _names(text: str, choice: str) -> bool:
    is_word = choice.lower() not in _VERDICTS and len(choice) > 1 and not _NEGATION.search(text)
    return is_word and bool(re.search(rf"(?<![\w-]){re.escape(choice)}(?![\w-]|\.\d)", text, re.IGNORECASE))
