"""Which paragraphs are headings, and at what level."""

from __future__ import annotations

import re
from collections import defaultdict

from orchestra.ingest.pdf.paragraphs import BULLET, Paragraph, Piece, is_centred
from orchestra.ingest.pdf.words import word_count

Bookmarks = dict[tuple[int, str], int]  # levels, by page and title
Rank = tuple[float, ...]  # the lower, the higher in the outline

_MAX_CHARS = 200
_MAX_LINES = 4
_COVER_FROM_PAGES = 5
_NUMBER = re.compile(r"(\d{1,2}(?:\.\d{1,2})*)\.? (?=\D)")
_DIVISIONS = (
    re.compile(r"part ([ivx]+|\d+)\b", re.IGNORECASE),
    re.compile(r"(item|chapter|article|annex|appendix|schedule) ([ivx]+|\d+[a-z]?|[a-z])\b", re.IGNORECASE),
)
_CONTENTS = re.compile(r"(table of )?contents|index", re.IGNORECASE)
_NOTE = re.compile(r"(note|section) \d+\b", re.IGNORECASE)
# A heading is never quoted, so a line that states a figure or ticks a box must not become one.
_STATES = re.compile(r"[$€£¥] ?\d|\d ?%|: ([a-z]|.*\d)|[☐☑☒…]|\d,\d{3}|\b(is|are|must|shall|will)\b.*\d")


def mark_headings(pieces: list[Piece], bookmarks: Bookmarks, body: float) -> None:
    paragraphs = [piece for piece in pieces if isinstance(piece, Paragraph) and not piece.note]
    titles = {(page, _letters(title)): level for (page, title), level in bookmarks.items() if _letters(title)}
    bold_body = 2 * sum(len(each.text) for each in paragraphs if each.lines[0].bold) > sum(
        len(each.text) for each in paragraphs
    )
    marked = {each: level for each in paragraphs if (level := _bookmarked(each, titles))}
    ranks = {each: _rank(each, body) for each in paragraphs if each in marked or _stands_out(each, body, bold_body)}
    if paragraphs and paragraphs[-1].lines[0].page.number >= _COVER_FROM_PAGES:
        _without_cover(ranks, marked)
    _without_contents(ranks, marked)
    known: dict[Rank, list[int]] = defaultdict(list)
    for paragraph, level in marked.items():
        known[ranks[paragraph]].append(level)
    levels, level = {}, 0
    for rank in sorted(set(ranks.values())):
        levels[rank] = max(known[rank]) if rank in known else level + 1
        level = max(level, levels[rank])
    above = sum(rank < min(known) for rank in levels) if known else 0  # a title outranks the bookmarks
    for paragraph, rank in ranks.items():
        shift = above if known and rank >= min(known) else 0
        paragraph.level = marked.get(paragraph, levels[rank]) + shift
    _keep_the_childless(pieces)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _bookmarked(paragraph: Paragraph, titles: Bookmarks) -> int:
    if not titles or len(paragraph.text) > _MAX_CHARS:
        return 0
    page, text = paragraph.lines[0].page.number, paragraph.text
    return titles.pop((page, _letters(text)), 0) or titles.pop((page, _letters(_NUMBER.sub("", text, 1))), 0)


def _stands_out(paragraph: Paragraph, body: float, bold_body: bool) -> bool:
    text, lines = paragraph.text, paragraph.lines
    if len(text) > _MAX_CHARS or len(lines) > _MAX_LINES or sum(map(str.isalpha, text)) < 2:
        return False
    if text[0].islower() or BULLET.match(text) or _STATES.search(text) or text.endswith((",", ";", ":")):
        return False
    division = any(pattern.match(text) for pattern in _DIVISIONS)
    if not division and (lines[0].spread or (text.endswith((".", "。")) and word_count(text) > 3)):
        return False
    if lines[0].size > (1.3 if lines[0].page.by_ocr else 1.12) * body:
        return True
    if (
        lines[0].size < 0.88 * body or text.startswith("(") or text.endswith("?")
    ):  # a question is quoted with its answer
        return False
    if all(line.bold for line in lines) and not bold_body:
        return True
    return (
        len(lines) == 1
        and word_count(text) <= 10
        and (lines[0].italic or (text.isupper() and (division or is_centred(lines[0]))))
        and text[-1] != "."
    )


def _rank(paragraph: Paragraph, body: float) -> Rank:
    text, line = paragraph.text, paragraph.lines[0]
    division = next((at for at, pattern in enumerate(_DIVISIONS) if pattern.match(text)), len(_DIVISIONS))
    number = _NUMBER.match(text)
    depth = number[1].count(".") if number else 0 if _NOTE.match(text) else 9
    size = round(line.size) if line.size > 1.05 * body else 0
    if division < len(_DIVISIONS):
        return -size, division
    if size:  # at one size, "References" is the peer of "7 Results"
        return -size, division, False, depth % 9, not line.bold, line.italic
    return -size, division, not is_centred(line), depth, not line.bold, line.italic, depth == 9 and not text.isupper()


def _without_cover(ranks: dict[Paragraph, Rank], marked: dict[Paragraph, int]) -> None:
    """Of what stands out on a long file's cover, the largest is its title and the rest is text."""
    later = {rank for paragraph, rank in ranks.items() if paragraph.lines[0].page.number > 1}
    first = [paragraph for paragraph in ranks if paragraph.lines[0].page.number == 1 and paragraph not in marked]
    is_cover = sum(is_centred(paragraph.lines[0]) for paragraph in first) > 2
    cover = [each for each in first if is_cover or (ranks[each] not in later and ranks[each] < min(later, default=()))]
    for paragraph in sorted(cover, key=ranks.__getitem__)[1:]:
        del ranks[paragraph]


def _without_contents(ranks: dict[Paragraph, Rank], marked: dict[Paragraph, int]) -> None:
    """The parts that a table of contents names do not start there."""
    pages = {paragraph.lines[0].page.number for paragraph in ranks if _CONTENTS.fullmatch(paragraph.text)}
    for paragraph in [each for each in ranks if each.lines[0].page.number in pages and each not in marked]:
        if any(pattern.match(paragraph.text) for pattern in _DIVISIONS):
            del ranks[paragraph]


def _keep_the_childless(pieces: list[Piece]) -> None:
    """A heading with nothing below it would be dropped, so it counts as text."""
    following = 1  # the level of the next heading, or 0 before text
    for piece in reversed(pieces):
        level = piece.level if isinstance(piece, Paragraph) else 0
        if isinstance(piece, Paragraph) and 0 < following <= level:
            piece.level = 0
        else:
            following = level
