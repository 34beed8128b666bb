"""The reader of each format."""

from __future__ import annotations

from pathlib import Path
from pkgutil import resolve_name

from orchestra.errors import InputError
from orchestra.ingest.document import Document, Options

# Each format's reader, and its largest file in MB. A reader is imported only by a process that needs it.
FORMATS: dict[str, tuple[str, int]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), ("markup:read_markdown", 10)),
    **dict.fromkeys((".txt", ".text", ".rst"), ("plain:read_plain", 10)),
    **dict.fromkeys((".html", ".htm"), ("markup:read_html", 10)),
    **dict.fromkeys((".csv", ".tsv", ".jsonl"), ("rows:read_rows", 100)),
    ".pdf": ("pdf.reading:read_pdf", 100),
    ".docx": ("ooxml.word:read_docx", 100),
    ".xlsx": ("workbook.reading:read_xlsx", 100),
    ".pptx": ("ooxml.slides:read_pptx", 100),
}


def is_readable(path: Path) -> bool:
    return path.suffix.lower() in FORMATS


def checked_size(path: Path) -> int:
    """Refuses what needs no reading to be refused."""
    if not is_readable(path):
        raise InputError(f"unknown type {path.suffix}" if path.suffix else "unknown type: it has no suffix")
    _, max_mb = FORMATS[path.suffix.lower()]
    if (size := path.stat().st_size) > max_mb * 1_000_000:
        raise InputError(f"larger than {max_mb} MB; split it")
    return size


def read_document(path: Path, options: Options) -> Document:
    """In this process, with no limit on time or memory."""
    try:
        if checked_size(path):
            reader, _ = FORMATS[path.suffix.lower()]
            document: Document = resolve_name(f"orchestra.ingest.{reader}")(path, options)
            if document.passages:
                return document
    except OSError as error:
        raise InputError(error.strerror or "it cannot be read") from None
    except RecursionError:
        raise InputError("its markup is nested too deeply") from None
    raise InputError("empty, or only headings")
