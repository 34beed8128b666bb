"""Prepares a page for Markdown, which has no merged cells or folding sections, and should have no menus."""

from __future__ import annotations

from collections import deque

from bs4 import BeautifulSoup, Tag

from orchestra.errors import InputError
from orchestra.text.lines import one_line

MAX_REPEATED_CELLS = 100_000
_MAX_REPEATED_CHARS = 200
_FURNITURE = (
    "title, nav, script, style, noscript, template, svg, button, body > footer, [hidden], a.headerlink, "
    "[role=navigation], [role=search], [role=banner], [role=contentinfo]"
)
# markdownify would run the text of these into that of their neighbours.
_BLOCKS = "address, aside, details, figure, footer, header, main, summary"


def clean_up(page: BeautifulSoup) -> None:
    for element in page.select(_FURNITURE):
        element.extract()
    for element in page.select(_BLOCKS):
        if element.name == "summary" and (label := (element.string or "").rstrip())[-1:].isalnum():
            element.string = f"{label}:"  # so that it stays with what it unfolds
        element.name = "div"
    _repeat_merged_cells(page)


def _repeat_merged_cells(page: BeautifulSoup) -> None:
    """Give each row the cells that reach down into it. Without them, its own would fall under the wrong headings."""
    repeated = 0
    for section in page.select("table, thead, tbody, tfoot"):
        from_above: dict[int, Tag] = {}
        for row in section.find_all("tr", recursive=False):
            repeated += len(from_above)
            if repeated > MAX_REPEATED_CELLS:
                raise InputError(f"its merged cells cover more than {MAX_REPEATED_CELLS:,} others; split it")
            cells = _by_column(row, from_above)
            if from_above:
                row.clear()
                row.extend(list(cells.values()))
            from_above = {column: _repeat(page, cell) for column, cell in cells.items() if _span(cell, "rowspan") > 1}


def _by_column(row: Tag, from_above: dict[int, Tag]) -> dict[int, Tag]:
    own = deque(row.find_all(("td", "th"), recursive=False))
    cells: dict[int, Tag] = {}
    column = 0
    while own or column in from_above:
        cells[column] = from_above.get(column) or own.popleft()
        column += _span(cells[column], "colspan")
    return cells


def _repeat(page: BeautifulSoup, cell: Tag) -> Tag:
    spans = {"rowspan": str(_span(cell, "rowspan") - 1), "colspan": str(_span(cell, "colspan"))}
    text = one_line(cell.get_text())
    if len(text) > _MAX_REPEATED_CHARS:
        text = text[:_MAX_REPEATED_CHARS].rsplit(" ", 1)[0] + " …"
    return page.new_tag("td", attrs=spans, string=text)


def _span(cell: Tag, attribute: str) -> int:
    typed = str(cell.get(attribute, "")).strip()
    return max(1, int(typed[:9])) if typed.isdecimal() else 1
