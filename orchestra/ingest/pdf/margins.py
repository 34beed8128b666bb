"""Running headers, footers and page numbers."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from orchestra.ingest.pdf.columns import rows_of
from orchestra.ingest.pdf.pages import Page, Run
from orchestra.ingest.pdf.paragraphs import body_size
from orchestra.ingest.pdf.words import word_count

_MAX_ROWS = 3
_PAGE = r"(?:page|p\.|pg\.?|seite|p[aá]gina|side|sida|strona|стр\.?|第)"
_FOLIO = re.compile(
    rf"[-–—\[( ]*({_PAGE} ?)?(?:[A-Z]-)?(\d{{1,4}}|[ivx]{{1,6}}) ?((?:of|/|von|de|sur) ?\d+)?[-–—\]) 页頁]*", re.I
)
_FOLIO_WITHIN = re.compile(
    rf"(?:\b{_PAGE}|[|•·–—]| -) ?(\d{{1,4}})\b|^(\d{{1,4}}) ?[|•·–—]|(?:\S+ ){{3}}(\d{{1,3}})$", re.I
)
_A_FACT = re.compile(r"(\S+ ){3}\S+[.。]$|\w: \S|[$€£¥%]|\b(19|20)\d\d\b")

Key = tuple[str, int, int]  # the text without its page number, that number less the page's, and the type's size


class _Place(NamedTuple):
    page: Page
    run: Run
    apart: bool  # a gap sets it off from the rest of the page


def remove_margins(pages: list[Page]) -> None:
    """What repeats from page to page goes. If it states something, it is kept once, apart from the text around it."""
    body = body_size(pages)
    found: dict[Key, list[_Place]] = defaultdict(list)
    for page in pages:
        for place in _outermost(page):
            found[_key(place.run, page)].append(place)
    for (text, offset, _), places in found.items():
        large = places[0].run.size > 1.15 * body
        running = len(places) >= (2 if len(pages) < 6 else 3) and 2 * sum(each.apart for each in places) >= len(places)
        unsaid = bool(_A_FACT.search(text)) and not large
        for at, (page, run, apart) in enumerate(places):
            repeats = running and any(
                0 < abs(other.number - page.number) <= 2 and (abs(twin.top - run.top) < 6 or (apart and not text))
                for other, twin, _ in places[max(0, at - 3) : at + 4]
            )
            is_title = large and text and at == 0
            if (repeats and not is_title) or (apart and not large and _numbers_page(run, page, offset)):
                page.runs = [other for other in page.runs if other is not run]
                if unsaid:
                    page.asides.append(run.text)
                    unsaid = False
    for page, following in pairwise(pages):
        _remove_sliver(page, following)


def _numbers_page(run: Run, page: Page, offset: int) -> bool:
    """Even with no other page to compare."""
    folio = _FOLIO.fullmatch(run.text)
    centred = abs(run.left + run.right - page.width) < 2 * run.size and len(run.text) < 4
    return bool(folio and (folio[1] or ((centred or not offset) and page.in_margin(run))))


def _outermost(page: Page) -> Iterable[_Place]:
    rows = rows_of(page.runs)
    places: dict[Run, _Place] = {}
    for inwards in (rows, rows[::-1]):
        waiting: list[Run] = []
        for row, following in zip(inwards[:_MAX_ROWS], [*inwards[1 : _MAX_ROWS + 1], None], strict=False):
            first = row[0]
            # A filing numbers a page where its text ends.
            last_word = row is rows[-1] and len(row) == 1 and _FOLIO.fullmatch(first.text)
            if not (page.in_margin(first) or last_word):
                break
            waiting += row
            near = 1.5 if last_word or (following and following[0].size > 1.2 * first.size) else 1.9
            gap = abs(following[0].top - first.top) / first.size if following else math.inf
            if len(row) <= 4 and gap > near and not (following and gap < 4 and _are_table_rows(row, following)):
                places |= {run: _Place(page, run, True) for run in waiting}
        places = {run: _Place(page, run, False) for run in waiting} | places
    return places.values()


def _are_table_rows(row: list[Run], following: list[Run]) -> bool:
    """A roomy table repeats its headings on each page, and may repeat a value by chance."""
    cells = [run for run in following if word_count(run.text) < 7 and abs(run.size - row[0].size) < 0.2 * run.size]
    under = sum(any(cell.left < run.right and run.left < cell.right for cell in cells) for run in row)
    return len(cells) > 1 and under > 1 and under >= len(row) - 1


def _remove_sliver(page: Page, following: Page) -> None:
    """A browser draws the tips of a line's tall letters at the foot of the page before that line's own."""
    if page.runs and following.runs:
        foot = max(run.top for run in page.runs) - 1
        head = min(run.top for run in following.runs) + 1
        tips = sorted((run for run in page.runs if run.top > foot), key=lambda run: run.left)
        line = sorted((run for run in following.runs if run.top < head), key=lambda run: run.left)
        few, whole = ("".join(run.text for run in runs).replace(" ", "") for runs in (tips, line))
        rest = iter(whole)
        broken = len(tips) > len(line) and few not in whole and all(letter in rest for letter in few)
        if broken and all(any(run.left - 1 < tip.left < run.right for run in line) for tip in tips):
            page.runs = [run for run in page.runs if run.top <= foot]


def _key(run: Run, page: Page) -> Key:
    if folio := _FOLIO.fullmatch(run.text):
        return "", int(folio[2]) - page.number if folio[2].isdigit() else 0, 0
    for match in _FOLIO_WITHIN.finditer(run.text):
        start, end = match.span(match.lastindex or 0)
        if abs(offset := int(run.text[start:end]) - page.number) <= 30 and _counts_pages(run.text, start, offset):
            return run.text[:start] + run.text[end:], offset, round(run.size)
    return run.text, 0, round(run.size)


def _counts_pages(text: str, start: int, offset: int) -> bool:
    """`Terms, revision 12` ends in a number too."""
    return (
        offset == 0
        or not start
        or not text[:start].rstrip()[-1].isalpha()
        or bool(re.search(_PAGE + " ?$", text[:start], re.I))
    )
