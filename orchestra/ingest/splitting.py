"""Blocks to passages. Each paragraph is cut on its own, so that an edit to one leaves the others as they were."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import pairwise

from orchestra.ingest.document import Block, Document, Passage
from orchestra.text.sentences import sentences

MAX_CHARS = 1000
_MAX_LEAD_CHARS = 300
_MAX_HEADING_CHARS = 200
_MAX_HEADING_LEVELS = 8
_LEADS_IN = (":", "?", "：", "？")
_TITLE = re.compile(r"(?!- | |\w+\) ).{1,150}:")  # no item of a list


def document_of(blocks: list[Block], title: str = "", dates: dict[str, date] | None = None) -> Document:
    """A first heading that outranks all the others is the title, unless the file gives another."""
    levels = [block.level for block in blocks if block.kind == "heading"]
    if levels and all(level > levels[0] for level in levels[1:]):
        first = next(block for block in blocks if block.kind == "heading")
        if title in ("", first.text) and (first.level <= 1 or first is blocks[0]):
            title, blocks = first.text, [block for block in blocks if block is not first]
    return Document([passage._replace(dates=dates) for passage in _passages(blocks)], title[:_MAX_HEADING_CHARS])


def _passages(blocks: list[Block]) -> Iterator[Passage]:
    above: list[Block] = []
    lead = lead_place = ""
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.kind == "heading":
            above = [*(heading for heading in above if heading.level < block.level), block]
        elif _leads_in(block, following, introduced=bool(lead)) and len(lead) + len(block.text) <= _MAX_LEAD_CHARS:
            lead, lead_place = f"{lead}{block.text}\n", lead_place if lead else block.place
        else:
            headings = tuple(
                heading.text[:_MAX_HEADING_CHARS] for heading in above[:_MAX_HEADING_LEVELS] if heading.text
            )
            place = _from_to(lead_place, block.place) if lead else block.place
            yield from (Passage(lead + piece, headings, place) for piece in _pieces(block))
            lead = ""


def _from_to(first: str, last: str) -> str:
    """An introduction may stand on the page before."""
    start, end = first.partition(" to ")[0], last.rpartition(" to ")[2]
    return f"{start} to {end}" if start != end and start.startswith("page ") and end else last


def _leads_in(block: Block, following: Block | None, *, introduced: bool) -> bool:
    """Whether a block introduces the next block, and so belongs with each piece of it."""
    if block.kind == "code" or following is None or following.kind == "heading":
        return False
    if block.kind == "lines" and not introduced and following.kind == "prose":
        return True  # "Default: 2" says little without the paragraph below it
    return following.kind == "code" or block.text.endswith(_LEADS_IN)


def _pieces(block: Block) -> Iterable[str]:
    if block.kind == "prose":
        return split_prose(block.text)
    lines = block.text.split("\n")
    if block.kind == "lines":
        return _under_titles(_packed((piece for line in lines for piece in _split_line(line)), "\n"))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", block.text)), default=0))
    parts = (line[at : at + MAX_CHARS] for line in lines for at in range(0, len(line) or 1, MAX_CHARS))
    return (f"{fence}\n{piece}\n{fence}" for piece in _packed(parts, "\n"))


def _under_titles(pieces: Iterable[str]) -> Iterator[str]:
    """A title amid a table's rows opens each piece that its rows run on into, and ends none but the last."""
    title = ""
    for piece, following in pairwise([*pieces, ""]):
        lines = piece.split("\n")
        if title and not _TITLE.fullmatch(lines[0]):
            lines.insert(0, title)
        title = next(filter(_TITLE.fullmatch, reversed(lines)), "")
        if following and lines[-1] == title and not _TITLE.fullmatch(following.partition("\n")[0]):
            lines.pop()
        if lines:
            yield "\n".join(lines)


def _split_line(line: str) -> list[str]:
    """The later pieces of a long row or item open as it does, to show what they are about."""
    first, *rest = split_prose(line) or [""]
    opening = textwrap.shorten(first, 80, placeholder="") if rest else ""
    return [first, *(f"{opening} … {piece}" for piece in rest)]


def split_prose(text: str) -> list[str]:
    """Pieces that end where a sentence does. Only a sentence that is too long by itself is cut, between words."""
    if len(text) <= MAX_CHARS:
        return [text] if text else []
    parts = (part for sentence in sentences(text) for part in re.findall(_FITTING, sentence))
    return list(_packed(parts, " "))


_FITTING = re.compile(rf"\S.{{0,{MAX_CHARS - 1}}}(?!\S)|\S{{{MAX_CHARS}}}")


def _packed(parts: Iterable[str], joint: str) -> Iterator[str]:
    piece = ""
    for part in parts:
        if piece and len(piece) + len(joint) + len(part) > MAX_CHARS:
            yield piece
            piece = ""
        piece = f"{piece}{joint}{part}" if piece else part
    if piece:
        yield piece
