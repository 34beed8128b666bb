"""A text's sentences, each exactly as written."""

from __future__ import annotations

import re

# A full stop after an initial or a title ends no sentence.
_BREAK = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|Jr|No|vs)\.)\s++(?![a-z])|(?<=[。！？])|\n")


def sentences(text: str) -> list[str]:
    return [sentence for piece in _BREAK.split(text) if (sentence := piece.strip())]
