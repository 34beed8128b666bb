"""Gathers running text into paragraphs."""

from __future__ import annotations

import re
from typing import NamedTuple

from orchestra.ingest.document import Block, one_line

# Browsers read Latin-1 as Windows-1252, which has € and curly quotes where Latin-1 has control codes.
_AS_SHOWN = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)} | {0xAD: "", 0x200B: ""}


class Look(NamedTuple):
    is_bold: bool = False
    is_struck: bool = False
    keeps_breaks: bool = False


class Flow:
    def __init__(self, *, is_cell: bool = False, is_heading: bool = False, is_note: bool = False) -> None:
        self.is_cell, self.is_heading, self.is_note = is_cell, is_heading, is_note
        self.blocks: list[Block] = []
        self.parts: list[str] = []  # of the open paragraph
        self.is_bold = True  # all of it, so far
        self._is_label = True
        self._is_struck = False

    def write(self, text: str, look: Look) -> None:
        text = as_shown(text) if look.keeps_breaks else as_shown(text).replace("\n", " ")
        if text.strip():
            if look.is_struck != self._is_struck:
                self._toggle_strike()
            if not look.is_bold:
                self.is_bold = self._is_label = False
        self.parts.append(text)

    @property
    def before(self) -> str:
        """The last few characters of the line."""
        return "".join(self.parts[-9:])[-40:].rpartition("\n")[2].rstrip()

    def end_paragraph(self) -> None:
        if not self.parts:
            return
        if self._is_struck:
            self._toggle_strike()
        text = "\n".join(filter(None, map(one_line, "".join(self.parts).split("\n"))))
        if text:  # A bold line is a label for what follows.
            is_label = self._is_label and not (self.is_cell or self.is_heading or self.is_note)
            self.blocks.append(Block("prose", as_label(text) if is_label else text))
        self.parts, self._is_label = [], True

    def add(self, blocks: list[Block]) -> None:
        self.end_paragraph()
        self.blocks += (block for block in blocks if block.text.strip())
        self.is_bold &= not blocks

    def line(self) -> str:
        return one_line(" ".join(block.text for block in self.blocks))

    def _toggle_strike(self) -> None:
        spaces = []
        while self._is_struck and not self.parts[-1].strip():
            spaces.append(self.parts.pop())
        self.parts += ["~~", *spaces]
        self._is_struck = not self._is_struck


def as_shown(text: str) -> str:
    return text if text.isascii() else text.translate(_AS_SHOWN)


def as_label(text: str) -> str:
    """Ending so that it stays with what it introduces."""
    if question := re.search(r"(?<=[?？])[ +−▼▾›]{1,3}$", text):
        return text[: question.start()]
    return f"{text}:" if text[-1:].isalnum() else text
