"""Tables that go on over a page break."""

from __future__ import annotations

import re

from orchestra.ingest.pdf.pages import Page, Run
from orchestra.ingest.pdf.tables.found import Table
from orchestra.ingest.pdf.tables.phrases import is_figure, joined
from orchestra.ingest.tables import Cell

Part = tuple[Page, Table]


def rows_across_pages(chain: list[Part]) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for page, table in chain:
        own = [[cell._replace(place=page.place) for cell in row] for row in table.rows]
        if rows:
            own = own[_repeated(chain[0][1], table) :]
            if own and _is_the_rest(own[0], rows[-1]):
                rows[-1] = [
                    above._replace(text=joined(filter(None, [above.text, below.text])), blocks=())
                    for above, below in zip(rows[-1], own.pop(0), strict=True)
                ]
        rows += own
    return rows


def continuing(chain: list[Part], page: Page, table: Table) -> Table | None:
    """The table in the columns of the chain, if it is the chain's next part."""
    before, last = chain[-1]
    if page.number != before.number + 1 or last.box.bottom < 0.6 * before.height:
        return None
    below = [run for run in before.runs if last.box.bottom < run.bottom < 0.88 * before.height]
    above = [run for run in page.runs if 0.06 * page.height < run.top < table.box.top]
    if not (_are_margins(below, page) and _are_margins(above, before)):
        return None
    is_headed = all(cell.is_header or cell.is_bold for cell in table.rows[0] if cell.text)
    has_figures = any(is_figure(cell.text) for cell in table.rows[0])
    if is_headed and not has_figures and not _repeated(chain[0][1], table) and _filled(table.rows[0]) > 1:
        return None
    return _in_columns_of(last, table)


def _are_margins(runs: list[Run], neighbour: Page) -> bool:
    """Whether they only number the page, say "continued", or stand on the neighbouring page too."""
    known = {(round(run.top), re.sub(r"\d", "", run.text)) for run in neighbour.runs}
    return all(
        run.text.isdigit() or "continued" in run.text.lower() or (round(run.top), re.sub(r"\d", "", run.text)) in known
        for run in runs
    )


def _in_columns_of(last: Table, table: Table) -> Table | None:
    """A column that is empty on this page has not been seen. Facing pages may differ in their margins."""
    for shift in (0, last.box.left - table.box.left):
        places = [
            [
                at
                for at, (start, end) in enumerate(last.columns)
                if min(end, right + shift) - max(start, left + shift) > 3
            ]
            for left, right in table.columns
        ]
        if places == [[at] for at in range(len(last.columns))]:
            return table
        is_plain = all(len(row) == len(places) for row in table.rows)
        if is_plain and all(len(place) == 1 for place in places) and len({p[0] for p in places}) == len(places) > 2:
            rows = [{place[0]: cell for place, cell in zip(places, row, strict=True)} for row in table.rows]
            padded = [[row.get(at, Cell("")) for at in range(len(last.columns))] for row in rows]
            return table._replace(columns=last.columns, rows=padded)
    return None


def _repeated(first: Table, table: Table) -> int:
    """How many of the first rows are the header again."""
    count = 0
    for old, new in zip(first.rows, table.rows, strict=False):
        if [cell.text for cell in old] != [cell.text for cell in new] or any(is_figure(cell.text) for cell in new):
            break
        count += 1
    return count


def _filled(row: list[Cell]) -> int:
    return sum(bool(cell.text) for cell in row)


def _is_the_rest(row: list[Cell], above: list[Cell]) -> bool:
    """Whether the break fell inside a row."""
    if not row or [cell.columns for cell in row] != [cell.columns for cell in above] or above[-1].is_header:
        return False
    pairs = [(old.text, new.text) for old, new in zip(above, row, strict=True) if old.text and new.text]
    if any(cell.rows > 1 for cell in row) or any(is_figure(old) or is_figure(new) for old, new in pairs):
        return False
    runs_on = [new[0].islower() and not old[0].islower() for old, new in pairs]
    if row[0].text and above[0].text:
        return runs_on[0]
    return not above[0].text == row[0].text == "" and (any(runs_on) or 2 * len(pairs) <= len(row))
