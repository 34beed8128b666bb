"""PDF and Word files."""

from __future__ import annotations

import logging
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestra.errors import InputError
from orchestra.ingest.document import Block, Document, Options, one_line
from orchestra.ingest.markup import html_document
from orchestra.ingest.splitting import document_of

if TYPE_CHECKING:
    from pypdf import PdfReader

MAX_UNPACKED_MB = 50
MAX_PAGES = 5000


def read_docx(path: Path, options: Options) -> Document:
    with _reading("Word"):
        import mammoth

        with zipfile.ZipFile(path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist() if "/media/" not in part.filename)
        if unpacked > MAX_UNPACKED_MB * 1_000_000:
            raise InputError(f"its text unpacks to more than {MAX_UNPACKED_MB} MB; split it")
        with path.open("rb") as file:
            html = mammoth.convert_to_html(file, convert_image=lambda image: [], style_map="p.Title => h1:fresh").value
    return html_document(html)


def read_pdf(path: Path, options: Options) -> Document:
    with _reading("PDF"):
        from pypdf import PdfReader

        logging.getLogger("pypdf").setLevel(logging.ERROR)  # it warns of every flaw that it mends
        reader = PdfReader(path)
        if reader.is_encrypted and not reader.decrypt(""):
            raise InputError("it needs a password; save a copy without one")
        if len(reader.pages) > MAX_PAGES:
            raise InputError(f"it has more than {MAX_PAGES:,} pages; split it")
        pages = [page.extract_text().encode(errors="replace").decode() for page in reader.pages]
        levels = dict(_bookmarks(reader, reader.outline, 1))
    blank = [str(number) for number, text in enumerate(pages, start=1) if not text.strip()]
    if len(blank) == len(pages):
        raise InputError("it has no text, as with a scan; run OCR on it first")
    document = document_of([block for at, text in enumerate(pages) for block in _page(at, text, levels)])
    if blank:
        document.omissions.append(f"no text on page {', '.join(blank)}; a scanned page needs OCR")
    return document


def _bookmarks(reader: PdfReader, outline: list[Any], level: int) -> Iterator[tuple[tuple[int | None, str], int]]:
    for entry in outline:
        if isinstance(entry, list):
            yield from _bookmarks(reader, entry, level + 1)
        else:
            yield (reader.get_destination_page_number(entry), one_line(entry.title or "")), level


def _page(index: int, text: str, levels: dict[tuple[int | None, str], int]) -> Iterator[Block]:
    """A PDF does not mark its headings, but a line that a bookmark names is one."""
    lines: list[str] = []
    for line in [*map(one_line, text.splitlines()), ""]:
        if line and (index, line) not in levels:
            lines.append(line)
            continue
        if lines:
            yield Block("prose", " ".join(lines), place=f"page {index + 1}")
        if line:
            yield Block("heading", line, level=levels[index, line])
        lines = []


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # a damaged file raises whatever the parser trips over
        raise InputError(f"not a readable {kind} file: {one_line(str(error))[:200]}") from error
