"""A layout as a YAML or JSON file that a person can edit, or write from nothing."""

from __future__ import annotations

import json
from collections import defaultdict
from pathlib import Path
from typing import Literal

from pydantic import Field

from orchestra.errors import InputError
from orchestra.forms.grid import Grid
from orchestra.forms.layout import FormLayout, Skip, Strict, Table
from orchestra.forms.tables import LayoutBuilder
from orchestra.schemas.config_files import format_of, read_document
from orchestra.schemas.yaml_text import to_yaml
from orchestra.sheets.xlsx.reading import open_workbook


class LayoutFile(Strict):
    format_version: Literal[1] = 1
    tables: list[Table] = Field(min_length=1)


def save_layout(layout: FormLayout, path: Path) -> None:
    data = {"format_version": 1, "tables": [table.model_dump(exclude_defaults=True) for table in layout.tables]}
    text = to_yaml(data) if format_of(path) == "yaml" else json.dumps(data, ensure_ascii=False, indent=2) + "\n"
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def load_layout(path: Path, workbook: Path) -> FormLayout:
    """The file's layout, with the questions that `workbook` has at its places. Raises InputError."""
    tables = read_document(path, LayoutFile).tables
    builder = LayoutBuilder(f"{path} with {workbook}")
    with open_workbook(workbook) as book:
        by_sheet = defaultdict(list)
        for table in tables:
            try:
                by_sheet[book.sheet(table.sheet)].append(table)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
        for sheet in book.sheets:
            if sheet in by_sheet:
                builder.add(Grid(book, sheet), by_sheet[sheet])
            else:
                builder.layout.skipped.append(Skip(sheet.name, "", "the layout does not name it"))
        builder.finish(book)
    if not builder.layout.questions:
        raise InputError(f"{workbook} holds no questions in the rows and columns that {path} names")
    return builder.layout
