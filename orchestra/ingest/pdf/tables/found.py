"""A table that was found on a page."""

from __future__ import annotations

from typing import NamedTuple

from orchestra.ingest.pdf.pages import Box, Run
from orchestra.ingest.tables import Cell

Span = tuple[float, float]  # left and right


class Table(NamedTuple):
    box: Box
    columns: list[Span]
    rows: list[list[Cell]]
    runs: list[Run]  # all that it takes from the page
