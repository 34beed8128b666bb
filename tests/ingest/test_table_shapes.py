"""Tables of every shape, written in each format: each value is found beside its own labels, and no others."""

import random
import re
import zipfile
from typing import NamedTuple

import pytest
import xlsxwriter

from orchestra.ingest.document import Options
from orchestra.ingest.formats import read_document


class Box(NamedTuple):
    content: str | list  # text, or the rows of a table
    is_header: bool = False
    rows: int = 1
    columns: int = 1


def table(shape, rng):
    """Its rows, and for each value the labels that belong on its line, the last of them straight before it."""
    names = (f"Name{''.join(rng.choices('bcdfghklm', k=9))}" for _ in range(10**6))
    figures = iter(map(str, rng.sample(range(10_000, 99_999), 500)))
    width = 1 if shape in ("pairs", "side headers") else rng.randint(2, 4)
    heads, labels = [next(names) for _ in range(2 * width)], [next(names) for _ in range(rng.choice([2, 4, 40]))]
    corner, groups = next(names), [next(names) for _ in range(width)]
    heads = heads if shape == "two header rows" else heads[:width]
    top = [Box(text, shape != "unmarked") for text in (corner, *heads)]
    rows, expected = [] if width == 1 else [top], {}
    if shape == "two header rows":
        rows = [[Box(corner, True, rows=2), *(Box(group, True, columns=2) for group in groups)], top[1:]]
    for at, label in enumerate(labels):
        values = [next(figures) for _ in heads]
        first = [Box(label, shape == "side headers")]
        if shape == "merged":
            first, label = [] if at % 2 else [Box(label, rows=2)], labels[at - at % 2]
        if shape == "repeated header" and at == len(labels) // 2:
            rows.append([box._replace(is_header=False) for box in top])
        if shape == "sections" and at % 3 == 0:
            rows.append([Box(next(names), columns=width + 1)])
        rows.append([*first, *map(Box, values)])
        for column, value in enumerate(values):
            group = [groups[column // 2]] if shape == "two header rows" else []
            expected[value] = [label] if width == 1 else [label, *group, heads[column]]
    if shape == "nested":
        inner = rows[:3]
        expected = {value: around for value, around in expected.items() if around[0] in labels[:2]}
        rows = [[Box("Plan", True), Box("Limits", True)], [Box("Team"), Box(inner)]]
    if shape == "layout":
        rows = [[Box("Welcome")], [Box(rows)]]
    return rows, expected


def as_html(rows):
    def cell(box):
        content = box.content if isinstance(box.content, str) else as_html(box.content)
        return f"<{'th' if box.is_header else 'td'} rowspan={box.rows} colspan={box.columns}>{content}"

    return f"<table>{''.join('<tr>' + ''.join(map(cell, row)) for row in rows)}</table>"


def as_word(rows):
    def cell(box, merge=""):
        bold = "<w:rPr><w:b/></w:rPr>" * box.is_header
        is_text = isinstance(box.content, str)
        content = (
            f"<w:p><w:r>{bold}<w:t>{box.content}</w:t></w:r></w:p>" if is_text else as_word(box.content) + "<w:p/>"
        )
        merge = merge or '<w:vMerge w:val="restart"/>' * (box.rows > 1)
        return f'<w:tc><w:tcPr><w:gridSpan w:val="{box.columns}"/>{merge}</w:tcPr>{content}</w:tc>'

    written = ""
    for above, row in zip([None, *rows], rows, strict=False):
        mark = "<w:trPr><w:tblHeader/></w:trPr>" * all(box.is_header for box in row)
        covered = cell(Box(""), "<w:vMerge/>") if above and above[0].rows > 1 else ""
        written += f"<w:tr>{mark}{covered}{''.join(map(cell, row))}</w:tr>"
    return f"<w:tbl>{written}</w:tbl>"


def write(path, rows):
    if path.suffix == ".html":
        path.write_text(as_html(rows))
    elif path.suffix == ".docx":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(
                "word/document.xml",
                '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'
                f"<w:body>{as_word(rows)}</w:body></w:document>",
            )
    else:
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for at, row in enumerate(rows):
                column = int(at > 0 and rows[at - 1][0].rows > 1)
                for box in row:
                    style = book.add_format({"bold": box.is_header})
                    if box.rows * box.columns > 1:
                        sheet.merge_range(at, column, at + box.rows - 1, column + box.columns - 1, "", style)
                    sheet.write(at, column, box.content, style)
                    column += box.columns


FLAT = ["marked", "unmarked", "pairs", "side headers", "two header rows", "merged", "repeated header", "sections"]
CASES = [(suffix, shape) for suffix in (".html", ".docx") for shape in (*FLAT, "nested", "layout")]


@pytest.mark.parametrize("suffix, shape", [*CASES, *((".xlsx", shape) for shape in FLAT)])
def test_each_value_is_found_beside_its_labels(tmp_path, suffix, shape):
    for seed in range(8):
        rows, expected = table(shape, random.Random(seed))
        write(path := tmp_path / f"table{suffix}", rows)
        text = "\n".join(passage.text for passage in read_document(path, Options()).passages)
        row_labels = {labels[0] for labels in expected.values()}
        for value, labels in expected.items():
            (line,) = [line for line in re.split(r"\n|\. ", text) if value in line]
            assert f"{' '.join(labels[1:] or labels)}: {value}" in line, seed
            assert {label for label in row_labels if label in line} == {labels[0]}, seed
