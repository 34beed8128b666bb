"""A PDF file to a document, step by step."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Any

from orchestra.errors import InputError
from orchestra.ingest.document import Document, Options, one_line
from orchestra.ingest.pdf import ocr
from orchestra.ingest.pdf.flow import blocks_of
from orchestra.ingest.pdf.headings import Bookmarks
from orchestra.ingest.pdf.margins import remove_margins
from orchestra.ingest.pdf.pages import Page
from orchestra.ingest.pdf.scans import drop_garbage, has_unread_picture, is_garbage, is_scan
from orchestra.ingest.pdf.tables import find_tables
from orchestra.ingest.splitting import document_of

MAX_PAGES = 5000
_ILLEGIBLE = "OCR made out no text; if there is some, and not in English, name its --ocr-language"


def read_pdf(path: Path, options: Options) -> Document:
    with closing(_open(path)) as pdf:
        if len(pdf) > MAX_PAGES:
            raise InputError(f"it has more than {MAX_PAGES:,} pages; split it")
        pdf.init_forms()
        omissions: list[str] = []
        pages = [_page(pdf, number, omissions) for number in range(1, len(pdf) + 1)]
        if pictured := [page for page in pages if has_unread_picture(page) and not is_scan(page)]:
            omissions.append(f"not read on {_named(pictured)}: a picture")
        scans = _read_scans(pdf, [page for page in pages if is_scan(page)], options.ocr_language)
        omissions += scans.omissions
        bookmarks = _bookmarks(pdf)
    omissions += drop_garbage(pages)
    remove_margins(pages)
    find_tables(pages)
    document = document_of(blocks_of(pages, bookmarks))
    if omissions and not document.passages:
        raise InputError("; ".join(omissions))
    document.omissions += omissions
    document.notes, document.repeatable = scans.notes, scans.repeatable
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


def _read_scans(pdf: Any, scans: list[Page], language: str | None) -> Document:
    """Sets the runs of each scanned page. The result has no passages, only what the user must be told."""
    told = Document([])
    unread: dict[str, list[Page]] = {}
    for page in scans:
        page.runs = [] if is_garbage("".join(run.text for run in page.runs)) else page.runs
        reason = "a scan needs OCR; install Tesseract"
        if ocr.is_installed():
            try:
                with closing(pdf[page.number - 1]) as source:
                    reason = "" if ocr.read_scan(source, page, language) else _ILLEGIBLE
            except ocr.OcrError as error:
                reason, told.repeatable = str(error), False
        if reason:
            unread.setdefault(reason, []).append(page)
    told.omissions = [f"{_named(pages)} not read: {reason}" for reason, pages in unread.items()]
    if read := [page for page in scans if page.by_ocr]:
        told.notes = [f"{_named(read)} read by OCR, which can mistake a letter or a figure"]
    return told


def _named(pages: list[Page]) -> str:
    return f"page{'s' * (len(pages) > 1)} {', '.join(str(page.number) for page in pages)}"


def _bookmarks(pdf: Any) -> Bookmarks:
    levels: Bookmarks = {}
    for mark in pdf.get_toc():
        if (target := mark.get_dest()) and (index := target.get_index()) is not None:
            levels.setdefault((index + 1, one_line(mark.get_title())), mark.level + 1)
    return levels
