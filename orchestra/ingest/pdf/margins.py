"""Running headers, footers and page numbers."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from orchestra.ingest.pdf.columns import rows_of
from orchestra.ingest.pdf.pages import Page, Run
from orchestra.ingest.pdf.paragraphs import body_size

_BAND = 0.13  # of the page's height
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


def remove_margins(pages: list[Page]) -> None:
    """What repeats from page to page goes. If it states something, it is kept once, apart from the text around it."""
    body = body_size(pages)
    found: dict[Key, list[tuple[Page, Run]]] = defaultdict(list)
    for page in pages:
        for run in _outermost(page):
            found[_key(run, page)].append((page, run))
    said: set[str] = set()
    for (text, offset, _), places in found.items():
        numbers = {page.number for page, _ in places}
        large = places[0][1].size > 1.15 * body
        for at, (page, run) in enumerate(places):
            repeats = len(numbers) >= (2 if len(pages) < 6 else 3) and any(
                other is not page and abs(other.number - page.number) <= 2 and (not text or abs(twin.top - run.top) < 6)
                for other, twin in places[max(0, at - 3) : at + 4]
            )
            folio = _FOLIO.fullmatch(run.text)
            numbers_page = folio and (folio[1] or (not offset and not large and _in_band(run, page)))
            if numbers_page or (repeats and not (large and text and at == 0)):
                page.runs = [other for other in page.runs if other is not run]
                if text not in said and not large and _A_FACT.search(text):
                    said.add(text)
                    page.asides.append(run.text)


def _outermost(page: Page) -> Iterator[Run]:
    """The runs at the top and at the foot that a gap sets off from the rest."""
    rows = rows_of(page.runs)
    seen: set[Run] = set()
    for inwards in (rows, rows[::-1]):
        waiting: list[Run] = []
        for row, following in zip(inwards[:_MAX_ROWS], [*inwards[1 : _MAX_ROWS + 1], None], strict=False):
            last_word = row is rows[-1] and len(row) == 1 and _FOLIO.fullmatch(row[0].text)
            if not (_in_band(row[0], page) or last_word) or len(row) > 4:
                break
            waiting += row
            if following is None or abs(following[0].top - row[0].top) > (1.5 if last_word else 1.9) * row[0].size:
                yield from (run for run in waiting if run not in seen)
                seen.update(waiting)


def _in_band(run: Run, page: Page) -> bool:
    return run.bottom < _BAND * page.height or run.top > (1 - _BAND) * page.height


def _key(run: Run, page: Page) -> Key:
    if folio := _FOLIO.fullmatch(run.text):
        return "", int(folio[2]) - page.number if folio[2].isdigit() else 0, 0
    for match in _FOLIO_WITHIN.finditer(run.text):
        start, end = match.span(match.lastindex or 0)
        if abs(offset := int(run.text[start:end]) - page.number) <= 30 and _counts_pages(run.text, start, offset):
            return run.text[:start] + run.text[end:], offset, round(run.size)
    return run.text, 0, round(run.size)


def _counts_pages(text: str, start: int, offset: int) -> bool:
    """ "Terms, revision 12" ends in a number too."""
    return (
        offset == 0
        or not start
        or not text[:start].rstrip()[-1].isalpha()
        or bool(re.search(_PAGE + " ?$", text[:start], re.I))
    )
