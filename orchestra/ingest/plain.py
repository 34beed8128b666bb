"""Plain text, with headings underlined as in reStructuredText."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from orchestra.ingest.document import Block, Document, Options, one_line, text_of
from orchestra.ingest.splitting import document_of

_RULES = "=-~^"  # from the highest level down; a heading with a rule above it too outranks them all
_RULE = re.compile(rf"([{re.escape(_RULES)}])\1{{2,}}")
# A line break after a sentence or before a bullet is meant; any other only wraps the text.
_MEANT_BREAK = re.compile(r"\n(?=[ \t]*(?:[-*•]|\d+[.)]) )|(?<=[.!?。])[ \t]*\n(?![ \t]*[a-z])")


def read_plain(path: Path, options: Options) -> Document:
    paragraphs = re.split(r"\n\s*\n", text_of(path, options))
    return document_of([block for text in paragraphs for block in _blocks(text.strip().split("\n"))])


def _blocks(lines: list[str]) -> Iterator[Block]:
    overlined = bool(_RULE.fullmatch(lines[0].strip()))
    if len(rest := lines[overlined:]) > 1:
        title, rule, body = one_line(rest[0]), rest[1].strip(), rest[2:]
        # With text straight below it, a short rule only divides two notes.
        if _RULE.fullmatch(rule) and (not body or len(rule) >= len(title)):
            yield Block("heading", title, level=0 if overlined else _RULES.index(rule[0]) + 1)
            lines = body
    text = "\n".join(map(one_line, _MEANT_BREAK.split("\n".join(lines))))
    if text and not _RULE.fullmatch(text):
        yield Block("prose", text)
