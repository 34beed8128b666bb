"""Word files."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestra.errors import InputError
from orchestra.ingest.document import Document, Options, one_line
from orchestra.ingest.markup import html_document

MAX_UNPACKED_MB = 50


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


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # a damaged file raises whatever the parser trips over
        raise InputError(f"not a readable {kind} file: {one_line(str(error))[:200]}") from error
