"""A PDF file to a document, step by step."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Any

from orchestra.errors import InputError
from orchestra.ingest.document import Document, Options, one_line
from orchestra.ingest.pdf.flow import Bookmarks, blocks_of
from orchestra.ingest.pdf.pages import Page
from orchestra.ingest.pdf.scans import is_garbage, is_scan
from orchestra.ingest.splitting import document_of

MAX_PAGES = 5000


def read_pdf(path: Path, options: Options) -> Document:
    with closing(_open(path)) as pdf:
        if len(pdf) > MAX_PAGES:
            raise InputError(f"it has more than {MAX_PAGES:,} pages; split it")
        omissions: list[str] = []
        pages = [_page(pdf, number, omissions) for number in range(1, len(pdf) + 1)]
        omissions += _read_scans(pdf, [page for page in pages if is_scan(page)])
        bookmarks = _bookmarks(pdf)
    _find_tables(pages)
    document = document_of(blocks_of(pages, bookmarks))
    if omissions and not document.passages:
        raise InputError("; ".join(omissions))
    document.omissions += omissions
    return document


def _open(path: Path) -> Any:
    import pypdfium2

    try:
        return pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise InputError("it needs a password; save a copy without one") from None
        raise InputError(f"not a readable PDF file: {error}") from None


def _page(pdf: Any, number: int, omissions: list[str]) -> Page:
    from pypdfium2 import PdfiumError

    from orchestra.ingest.pdf.extraction import extract

    try:
        with closing(pdf[number - 1]) as source:
            return extract(source, number)
    except PdfiumError:
        omissions.append(f"page {number} is damaged")
        return Page(number, 1, 1, [])


def _read_scans(pdf: Any, scans: list[Page]) -> list[str]:
    """Sets the runs of each scanned page, and returns what the user must be told of them."""
    for page in scans:
        page.runs = [] if is_garbage("".join(run.text for run in page.runs)) else page.runs
    numbers = ", ".join(str(page.number) for page in scans)
    return [f"no text on page {numbers}; a scanned page needs OCR"] if scans else []


def _find_tables(pages: list[Page]) -> None:
    """Moves the runs of each table from a page's `runs` to its `tables`."""


def _bookmarks(pdf: Any) -> Bookmarks:
    levels: Bookmarks = {}
    for mark in pdf.get_toc():
        if (target := mark.get_dest()) and (index := target.get_index()) is not None:
            levels.setdefault((index + 1, one_line(mark.get_title())), mark.level + 1)
    return levels
