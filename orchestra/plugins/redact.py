"""Keeps email addresses and telephone numbers out of every prompt: `--plugin orchestra.plugins.redact`."""

import re

from orchestra.plugins.hooks import ModelCall, hook

PATTERNS = {
    "<email>": re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)+"),
    # International numbers, and North American ones; bare digits are too often an amount or an id.
    "<phone>": re.compile(r"(?<![\w+])\+\d(?:[ ().-]{0,2}\d){7,14}\b|(?:\(\d{3}\) ?|\b\d{3}[.-])\d{3}[.-]\d{4}\b"),
}


@hook("before_model_call")
def redact(call: ModelCall) -> None:
    for component in call.context.select():
        text = component.text
        for placeholder, pattern in PATTERNS.items():
            text = pattern.sub(placeholder, text)
        if text != component.text and not call.context.update(component, text=text):
            raise PermissionError("another hook would not let a contact detail be removed")
