"""A Word table's cells, with their merges and the signs of a header."""

from __future__ import annotations

from collections.abc import Callable
from xml.etree.ElementTree import Element, SubElement

from orchestra.ingest.ooxml.package import integer, is_on, value, within
from orchestra.ingest.ooxml.word_styles import Styles
from orchestra.ingest.tables import Cell

_LOOKS = {"firstRow": ("firstRow", 0x20), "firstCol": ("firstColumn", 0x80)}


def table_rows(table: Element, styles: Styles, read: Callable[[Element], Cell]) -> list[list[Cell]]:
    shown = [row for row in within(table, "tr") if row.find("trPr/del") is None and not is_on(row.find("trPr/hidden"))]
    bold_top, bold_side = (_style_sets_off(table, styles, edge) for edge in _LOOKS)
    stripes = {_fill(cell) for row in shown[2:3] for cell in list(within(row, "tc"))[-1:]}
    rows: list[list[Cell]] = []
    above: dict[int, tuple[list[Cell], int]] = {}  # by column, where the cell that covers it is kept
    for row in shown:
        _move_controls_into_cells(row)
        column = max(0, integer(value(row, "trPr/gridBefore")))
        cells = [Cell("", columns=column)] if column else []
        covering = {}
        for node in within(row, "tc"):
            width = max(1, integer(value(node, "tcPr/gridSpan")))
            cell = Cell("") if node.find("tcPr/cellDel") is not None else read(node)
            if _continues(node, "vMerge") and column in above:
                home, at = covering[column] = above[column]
                home[at] = home[at]._replace(rows=home[at].rows + 1, blocks=[*home[at].blocks, *cell.blocks])
            elif _continues(node, "hMerge") and cells and not cell.blocks:
                cells[-1] = cells[-1]._replace(columns=cells[-1].columns + width)
            else:
                by_style = (bold_top and not rows) or (bold_side and not column)
                is_bold = cell.is_bold or by_style or _fill(node) not in {"", *stripes}
                covering[column] = cells, len(cells)
                cells.append(cell._replace(is_header=is_on(row.find("trPr/tblHeader")), columns=width, is_bold=is_bold))
            column += width
        above = covering
        rows.append(cells)
    return rows


def _move_controls_into_cells(row: Element) -> None:
    """Word puts a control that fills its cell around the cell."""
    for control in row.findall("sdt"):
        for cell in control.findall("sdtContent/tc"):
            inner = Element("sdt")
            inner.extend(control.findall("sdtPr"))
            SubElement(inner, "sdtContent").extend(node for node in cell if node.tag != "tcPr")
            cell[:] = [*cell.findall("tcPr"), inner]


def _continues(cell: Element, merge: str) -> bool:
    return cell.find(f"tcPr/{merge}") is not None and value(cell, f"tcPr/{merge}") != "restart"


def _fill(cell: Element) -> str:
    shading = cell.find("tcPr/shd")
    fill = "" if shading is None else shading.get("fill", "").lower()
    return "" if fill in ("auto", "ffffff") else fill


def _style_sets_off(table: Element, styles: Styles, edge: str) -> bool:
    """Word turns on "header row" in every new table, so it counts only if the table's style then shows one."""
    look = table.find("tblPr/tblLook")
    name, bit = _LOOKS[edge]
    if look is None or not (look.get(name) in ("1", "true") or int(look.get("val", "0"), 16) & bit):
        return False
    formats = styles.table_formats(value(table, "tblPr/tblStyle"), edge)
    return any(is_on(node.find("rPr/b")) or _fill(node) for node in formats)
