"""Pages to blocks, each with the page that it is on."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise

from orchestra.ingest.document import Block, one_line
from orchestra.ingest.pdf.headings import Bookmarks, mark_headings
from orchestra.ingest.pdf.pages import Page
from orchestra.ingest.pdf.paragraphs import BULLET, ITEM, SENTENCE_END, Paragraph, Piece, body_size, paragraphs_of
from orchestra.ingest.pdf.words import Spelling
from orchestra.ingest.splitting import split_prose

_MARK = re.compile(r" ?\^(\(?\d{1,3}\)?)(?![\d,]\d|\d)")
_NOTE = re.compile(r"\(?(\d{1,3})[.)]? ?(\D.*)")
_SHORT_LINE_CHARS = 120


def blocks_of(pages: list[Page], bookmarks: Bookmarks) -> list[Block]:
    body = body_size(pages)
    pieces = paragraphs_of(pages, body, bookmarks)
    paragraphs = [piece for piece in pieces if isinstance(piece, Paragraph)]
    spelling = Spelling(line.text for paragraph in paragraphs for line in paragraph.lines)
    for paragraph in paragraphs:
        texts = [line.text for line in paragraph.lines]
        paragraph.parts = [*(spelling.joined(*pair) for pair in pairwise(texts)), texts[-1]]
    mark_headings(pieces, bookmarks, body)
    placed = _place_notes(paragraphs)
    blocks = _asides(pages)
    for is_text, group in groupby(pieces, key=lambda piece: isinstance(piece, Paragraph)):
        own = [block for piece in group if not (is_text and piece in placed) for block in _blocks(piece)]
        blocks += _with_lists_joined(own) if is_text else own
    return blocks


def _with_lists_joined(blocks: list[Block]) -> Iterator[Block]:
    for (kind, place), group in groupby(blocks, key=lambda block: (block.kind, block.place)):
        alike = list(group)
        yield from [Block(kind, "\n".join(block.text for block in alike), place=place)] if kind == "lines" else alike


def _asides(pages: list[Page]) -> list[Block]:
    """Each once, and under no heading."""
    places: dict[str, str] = {}
    for page in pages:
        for text in page.asides:
            places.setdefault(one_line(text), page.place)
    return [Block("prose", text, place=place) for text, place in places.items() if len(text) > 1]


def _place_notes(paragraphs: list[Paragraph]) -> set[Paragraph]:
    """Puts each footnote where its mark is, if just one mark on its page can be meant. Returns those notes."""
    marks: dict[tuple[int, str], list[tuple[Paragraph, int, str]]] = defaultdict(list)
    for paragraph in paragraphs:
        for at, part in enumerate(paragraph.parts):
            for mark in _MARK.finditer(part) if "^" in part and not paragraph.note else ():
                marks[paragraph.lines[at].page.number, mark[1].strip("()")].append((paragraph, at, mark[0]))
    placed = set()
    for note in paragraphs:
        if note.note and (match := _NOTE.fullmatch(note.text)):
            found = marks.pop((note.lines[0].page.number, match[1]), [])
            if len(found) == 1 and not found[0][0].level:
                paragraph, at, written = found[0]
                before, after = re.split(re.escape(written) + r"(?![\d,]\d|\d)", paragraph.parts[at], maxsplit=1)
                paragraph.parts[at] = f"{before} [Note: {match[2].strip()}]{after}"
                placed.add(note)
    return placed


def _blocks(piece: Piece) -> Iterator[Block]:
    if isinstance(piece, tuple):
        page, table = piece
        yield from (block._replace(place=block.place or page.place) for block in table.blocks)
        return
    text, first, last = one_line(piece.text.replace("\xad", "")), piece.lines[0], piece.lines[-1]
    if piece.level:
        yield Block("heading", text, piece.level, first.page.place)
    elif first.page is not last.page:
        yield from _over_pages(piece, text)
    elif bullet := BULLET.match(text):
        yield Block("lines", f"- {text[bullet.end() :]}", place=first.page.place)
    else:
        alone = len(piece.lines) == 1 and len(text) < _SHORT_LINE_CHARS and not SENTENCE_END.search(text)
        listed = alone or (first.spread and len(piece.lines) == 1) or ITEM.match(text)
        yield Block("lines" if listed else "prose", text, place=first.page.place)


def _over_pages(paragraph: Paragraph, text: str) -> Iterator[Block]:
    """Cut here, so that each piece names the pages that it is on."""
    ends = list(accumulate(_ink(part) for part in paragraph.parts))[:-1]
    start = 0
    for piece in split_prose(text):
        first, last = (paragraph.lines[bisect_right(ends, at)].page for at in (start, start + _ink(piece) - 1))
        yield Block("prose", piece, place=first.place if first is last else f"{first.place} to {last.place}")
        start += _ink(piece)


def _ink(text: str) -> int:
    return len(text) - text.count(" ") - text.count("\xad")
