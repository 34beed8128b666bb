"""Pages to blocks."""

from __future__ import annotations

from itertools import groupby

from orchestra.ingest.document import Block, one_line
from orchestra.ingest.pdf.pages import Page

Bookmarks = dict[tuple[int, str], int]  # levels, by page and title


def blocks_of(pages: list[Page], bookmarks: Bookmarks) -> list[Block]:
    blocks: list[Block] = []
    for page in pages:
        lines = [(bookmarks.get((page.number, run.text)), one_line(run.text)) for run in page.runs]
        for level, group in groupby(lines, key=lambda line: line[0]):
            blocks.append(Block("heading" if level else "prose", " ".join(t for _, t in group), level or 0, page.place))
        blocks += (block._replace(place=page.place) for table in page.tables for block in table.blocks)
    return blocks
