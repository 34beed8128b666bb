"""A workbook's sheets, with their rows streamed and each cell as text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_ISO8601

from orchestra.errors import InputError
from orchestra.sheets.xlsx.package import Package, damaged, is_on, open_package, reading, unescaped
from orchestra.sheets.xlsx.ranges import EXCEL_COLUMNS, Range, column_number, parse_range, row_number
from orchestra.sheets.xlsx.styles import PLAIN, STYLE_TABLES, Style, date_text, number_text, read_styles
from orchestra.sheets.xlsx.validations import Lists, Validation

DEFAULT_WIDTH = 8.43
LINE_BREAK = re.compile(r"\r+\n?")


class Cell(NamedTuple):
    row: int
    column: int
    text: str
    style: Style = PLAIN
    is_formula: bool = False
    has_stored_value: bool = False  # a formula lacks one until a spreadsheet program has saved the file
    number: float | None = None  # a date's is its count of days
    owns: Range | None = None  # an array formula is stored in its first cell only, but fills a range

    @property
    def is_number(self) -> bool:
        return self.number is not None and not self.style.is_date


class SheetRow(NamedTuple):
    number: int
    hidden: bool
    cells: list[Cell]  # in column order, with the empty ones that have a style
    style: Style | None = None  # that of its absent cells


@contextmanager
def open_workbook(path: Path, name: str | None = None) -> Iterator[Workbook]:
    """`name` is what messages call the file. Whatever is wrong with it, now or while it is read, is an InputError."""
    with open_package(path, name or str(path)) as package:
        yield Workbook(package)


class Workbook:
    def __init__(self, package: Package, string_of: Callable[[Element], str] | None = None) -> None:
        """`string_of` reads a cell's rich text, for a caller to whom its formatting matters."""
        self.package = package
        self.string_of = string_of or _string
        self.name = package.name
        self.part = next((link.part for link in package.links("").values() if link.kind == "officeDocument"), "")
        if not self.part.endswith(".xml"):
            raise damaged(self.name, "it has no workbook in XML")
        links = package.links(self.part)
        self.parts = {link.kind: link.part for link in links.values() if package.has(link.part)}
        self.epoch = WINDOWS_EPOCH
        self.sheets: list[Sheet] = []
        # The formula of each name, by its sheet (None for the whole workbook) and its name in lower case.
        self.defined_names: dict[tuple[str | None, str], str] = {}
        titles: dict[str | None, str] = {}
        for element in package.elements(self.part, {"workbookPr", "sheet", "definedName"}):
            name = unescaped(element.get("name", ""))
            if element.tag == "sheet":
                titles[str(len(titles))] = name
                link = links.get(next((id for key, id in element.items() if key.endswith(":id")), ""))
                if link and link.kind == "worksheet":
                    self.sheets.append(Sheet(self, name, link.part, element.get("state", "visible") == "visible"))
            elif element.tag == "definedName":
                self.defined_names[titles.get(element.get("localSheetId")), name.casefold()] = element.text or ""
            elif is_on(element.get("date1904")):
                self.epoch = MAC_EPOCH
        if not self.sheets:
            raise damaged(self.name, "it has no worksheet")

    def sheet(self, name: str) -> Sheet:
        alike = [sheet for sheet in self.sheets if sheet.name.strip().casefold() == name.strip().casefold()]
        if not alike:
            raise InputError(f"{self.name} has no sheet {name!r}; its sheets are {listed(self.sheets)}")
        return next((sheet for sheet in alike if sheet.name == name), alike[0])

    @cached_property
    def styles(self) -> dict[int, Style]:
        return read_styles(self._elements("styles", STYLE_TABLES))

    @cached_property
    def strings(self) -> list[str]:
        return [self.string_of(element) for element in self._elements("sharedStrings", ("si",))]

    @cached_property
    def lists(self) -> Lists:
        return Lists(self)

    def _elements(self, kind: str, tags: tuple[str, ...]) -> Iterable[Element]:
        return self.package.elements(self.parts[kind], tags) if kind in self.parts else ()


class _Column(NamedTuple):
    width: float | None = None
    hidden: bool = False
    style: int = 0


@dataclass
class Details:
    """All that a sheet says outside its rows."""

    merges: list[Range] = field(default_factory=list)
    validations: list[Validation] = field(default_factory=list)
    columns: dict[int, _Column] = field(default_factory=dict)
    width: float = DEFAULT_WIDTH
    protected: bool = False


class Sheet:
    def __init__(self, book: Workbook, name: str, part: str, visible: bool) -> None:
        self.name = name
        self.part = part
        self.visible = visible
        self._book = book

    def rows(self) -> Iterator[SheetRow]:
        """The rows that the file has, in order. Each call reads them anew."""
        number = 0
        with reading(self._book.name):
            for row in self._book.package.elements(self.part, ("row",)):
                number = row_number(row.get("r"), number)
                cells, column = {}, 0
                for cell in row.findall("c"):
                    column = column_number(cell.get("r"), column)
                    cells[column] = self._cell(cell, number, column)
                style = self._style(row.get("s")) if is_on(row.get("customFormat")) else None
                yield SheetRow(number, is_on(row.get("hidden")), [cells[key] for key in sorted(cells)], style)

    @cached_property
    def hidden_columns(self) -> frozenset[int]:
        return frozenset(number for number, column in self.details.columns.items() if column.hidden)

    def column_width(self, column: int) -> float:
        """In characters."""
        width = self.details.columns.get(column, _Column()).width
        return self.details.width if width is None else width

    def column_style_index(self, column: int) -> int:
        return self.details.columns.get(column, _Column()).style

    @cached_property
    def details(self) -> Details:
        details = Details()
        tags = {"mergeCell", "dataValidation", "col", "sheetFormatPr", "sheetProtection"}
        with reading(self._book.name):
            for element in self._book.package.elements(self.part, tags):
                if element.tag == "mergeCell":
                    details.merges += filter(None, [parse_range(element.get("ref", ""))])
                elif element.tag == "dataValidation":
                    details.validations.append(Validation(element, self, self._book.lists))
                elif element.tag == "sheetFormatPr":
                    details.width = float(element.get("defaultColWidth") or DEFAULT_WIDTH)
                elif element.tag == "sheetProtection":
                    details.protected = is_on(element.get("sheet"))
                else:
                    details.columns |= _columns(element, EXCEL_COLUMNS - len(details.columns))
        return details

    def _style(self, index: str | int | None) -> Style:
        return self._book.styles.get(int(index or 0), PLAIN)

    def _cell(self, element: Element, row: int, column: int) -> Cell:
        style, kind = self._style(element.get("s")), element.get("t", "n")
        if not len(element):
            return Cell(row, column, "", style)
        text, number = element.findtext("v") or "", None
        is_stored = bool(text) or kind in ("str", "inlineStr")  # a formula whose result is "" has the type "str"
        if (inline := element.find("is")) is not None:
            text = self._book.string_of(inline)
        elif not text.strip():
            pass
        elif kind == "s":
            text = self._book.strings[int(text)]
        elif kind == "n":
            number = int(text) if text.lstrip("-").isdigit() else float(text)
            text = number_text(number, style, self._book.epoch)
        elif kind == "b":
            text = str(is_on(text)).upper()
        elif kind == "d":
            text = date_text(from_ISO8601(text))
        else:
            text = _plain(text)
        formula = element.find("f")
        owns = None if formula is None else array_range(formula.attrib)
        return Cell(row, column, text, style, formula is not None, is_stored, number, owns)


def array_range(formula: Mapping[str, str]) -> Range | None:
    return parse_range(formula.get("ref", "")) if formula.get("t") in ("array", "dataTable") else None


def listed(sheets: Iterable[Sheet]) -> str:
    return ", ".join(repr(sheet.name) for sheet in sheets)


def _columns(element: Element, room: int) -> dict[int, _Column]:
    """At most `room` columns, so that spans which overlap cannot multiply the work."""
    width = float(element.attrib["width"]) if element.get("width") else None
    column = _Column(width, is_on(element.get("hidden")) or width == 0, int(element.get("style") or 0))
    first = int(element.get("min") or 1)
    return dict.fromkeys(range(first, int(element.get("max") or first) + 1)[:room], column)


def _string(element: Element) -> str:
    """Plain or rich text, without the phonetic guides (`rPh`) of Japanese."""
    runs = (child.text if child.tag == "t" else child.findtext("t") for child in element if child.tag in ("t", "r"))
    return _plain("".join(filter(None, runs)))


def _plain(text: str) -> str:
    return LINE_BREAK.sub("\n", unescaped(text))
