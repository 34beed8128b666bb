"""Tables in PDF files. These modules find the cells; `ingest.tables` words them, as for every format."""

from __future__ import annotations

import re
from collections import defaultdict

from orchestra.ingest.document import Block, labelled
from orchestra.ingest.pdf.pages import Page, PlacedTable
from orchestra.ingest.pdf.tables.aligned import aligned_tables, first_row, last_header
from orchestra.ingest.pdf.tables.continued import Part, continuing, rows_across_pages
from orchestra.ingest.pdf.tables.found import Table
from orchestra.ingest.pdf.tables.ruled import ruled_tables
from orchestra.ingest.tables import Cell, table_blocks

_WORD = re.compile(r"\w+")


def find_tables(pages: list[Page]) -> None:
    """Moves the runs of each table from a page's `runs` to its `tables`."""
    for chain in _chains(pages):
        blocks: dict[str, list[Block]] = defaultdict(list)
        for block in _worded(rows_across_pages(chain), chain[0][0].place):
            blocks[block.place].append(block)
        for page, table in chain:
            if blocks[page.place]:
                page.tables.append(PlacedTable(table.box, blocks[page.place]))


def _worded(rows: list[list[Cell]], place: str) -> list[Block]:
    """A heading over an empty column is in no row's line, so it gets one of its own."""
    blocks = table_blocks(rows, place=place)
    said = {word for block in blocks for word in _WORD.findall(block.text)}
    texts = dict.fromkeys(cell.text for row in rows for cell in row)
    unsaid = [("", text) for text in texts if text not in said and not said.issuperset(_WORD.findall(text))]
    return [*blocks, Block("lines", labelled(unsaid), place=place)] if unsaid else blocks


def _chains(pages: list[Page]) -> list[list[Part]]:
    """Each table, as its parts on one page after another."""
    chains: list[list[Part]] = []
    for before, page in zip([None, *pages], pages, strict=False):
        tables = _take(page, list(ruled_tables(page)))
        tables += _take(page, list(aligned_tables(page)))
        tables.sort(key=lambda table: table.box.top)
        if before and tables and (header := last_header(before)) and continuing([(before, header)], page, tables[0]):
            chains.append([(before, _take(before, [header])[0])])
        if chains and chains[-1][-1][0] is before:
            tops = sorted(filter(None, [*tables[:1], first_row(page)]), key=lambda table: table.box.top)
            if tops and (rest := continuing(chains[-1], page, tops[0])):
                chains[-1].append((page, _take(page, [rest])[0]))
                tables = [table for table in tables if table is not tops[0]]
        chains += ([(page, table)] for table in tables)
    return chains


def _take(page: Page, tables: list[Table]) -> list[Table]:
    if taken := {run for table in tables for run in table.runs}:
        page.runs = [run for run in page.runs if run not in taken]
    return tables
