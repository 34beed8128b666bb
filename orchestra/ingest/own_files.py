"""Knows questions, earlier results and libraries among the documents, where they would pass for evidence."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from orchestra.errors import InputError
from orchestra.ingest.document import Document, one_line

WORKBOOKS = (".xlsx", ".xlsm")
_TABLES = (".csv", ".tsv", ".jsonl", ".xlsx")
_RESULT_COLUMNS = [re.compile(rf"\b{name}(?: \(\d+\))?: ") for name in ("status", "cost_usd")]
_STATUS = re.compile(r": (?:answered|not_found|partial|failed|over_budget|cancelled)\b")
_LIBRARY_KEYS = [re.compile(rf"\b{name}: ") for name in ("format_version", "question", "at")]
_SAMPLE, _SAMPLE_ROWS, _SHORTEST = 50, 500, 25


def is_results(path: Path, document: Document) -> bool:
    """By the columns that every result file has."""
    opening = " ".join(passage.text for passage in document.passages[:20])
    return path.suffix.lower() in _TABLES and all(mark.search(opening) for mark in (*_RESULT_COLUMNS, _STATUS))


def is_library(path: Path, document: Document) -> bool:
    """By the keys that every entry has."""
    opening = " ".join(passage.text for passage in document.passages[:20])
    return path.suffix.lower() == ".jsonl" and all(key.search(opening) for key in _LIBRARY_KEYS)


class Questionnaires:
    """The workbooks that a command takes its questions from."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        self._paths = [path for path in inputs if path.suffix.lower() in WORKBOOKS]

    def original_of(self, path: Path, document: Document) -> Path | None:
        """The one of which `path` is a copy, blank or filled in."""
        if path.suffix.lower() in WORKBOOKS and self._paths:
            text = " ".join(passage.text for passage in document.passages)
            for original, sample in self._samples.items():
                if len(sample) >= 3 and sum(question in text for question in sample) >= 0.9 * len(sample):
                    return original
        return None

    @cached_property
    def _samples(self) -> dict[Path, list[str]]:
        return {path: _sample(path) for path in self._paths}


def _sample(path: Path) -> list[str]:
    """The openings of longer cells, from all over the workbook."""
    from orchestra.sheets.xlsx.reading import open_workbook

    texts: list[str] = []
    with suppress(InputError, OSError), open_workbook(path) as book:  # the command itself reports a bad workbook
        for sheet in (sheet for sheet in book.sheets if sheet.visible):
            rows = (row for row in islice(sheet.rows(), _SAMPLE_ROWS) if not row.hidden)
            texts += (one_line(cell.text)[:80] for row in rows for cell in row.cells)
    long = [text for text in dict.fromkeys(texts) if len(text) >= _SHORTEST]
    return long[:: 1 + len(long) // _SAMPLE]
