"""Keeps email addresses and telephone numbers out of every prompt: `--plugin orchestra.plugins.redact`."""

import re

from orchestra.plugins.hooks import ModelCall, hook

PATTERNS = {
    # An escape such as \n, in a tool's JSON, is left whole.
    "<email>": re.compile(r"(?:(?<=\\[nrt])|(?<![\w.+-])(?!(?<=\\)[nrt]))[\w.+-]++@[\w-]++(?:\.[\w-]++)+"),
    # International numbers, and North American ones; bare digits are too often an amount or an id.
    "<phone>": re.compile(
        r"(?<![\d+])\+\d(?:[\s().-]{0,2}\d){7,14}(?!\d)"
        r"|(?:\(\d{3}\)\s?\d{3}[\s.-]|(?<!\d)\d{3}[.-]\d{3}[.-])\d{4}(?!\d)"
    ),
}


def without_contacts(text: str) -> str:
    for placeholder, pattern in PATTERNS.items():
        text = pattern.sub(placeholder, text)
    return text


@hook("before_model_call")
def redact(call: ModelCall) -> None:
    for component in call.context.select():
        text, asked = without_contacts(component.text), list(component.tool_calls)
        calls = [each.model_copy(update={"arguments": without_contacts(each.arguments)}) for each in asked]
        is_changed = (text, calls) != (component.text, asked)
        if is_changed and not call.context.update(component, text=text, tool_calls=calls):
            raise PermissionError("another hook would not let a contact detail be removed")
