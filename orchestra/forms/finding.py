"""Finds a workbook's layout by rules: its sheets, then their headers, columns and rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from openpyxl.utils import get_column_letter as letter

from orchestra.errors import InputError
from orchestra.forms import wording
from orchestra.forms.columns import SETTLE, Columns, assign_columns
from orchestra.forms.grid import LAST_COLUMN, Grid
from orchestra.forms.headers import Block, Header, Heading, find_headers, question_column
from orchestra.forms.layout import Doubt, FormLayout, Skip, Table, spans_text
from orchestra.forms.question_rows import RowRules
from orchestra.forms.tables import LayoutBuilder, is_joined
from orchestra.sheets.xlsx.reading import Sheet, open_workbook

NOT_QUESTIONS = {
    "section": "a section's title",
    "note": "an instruction or a footer",
    "unclear": "it does not look like the questions around it",
    "error": "the question is a spreadsheet error",
}


@dataclass
class _Found:
    """What the rules make of one sheet."""

    tables: list[Table] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    refusal: str = "it has no column of questions with a place for answers"
    misgiving: str = ""  # why it may be no questionnaire, though it has the shape of one
    weakness: str = ""  # a lesser reason, which counts only beside a sheet that has none


def find_layout(path: Path, sheets: Sequence[str] = ()) -> FormLayout:
    """The layout of the named sheets or, by default, of those that hold a questionnaire. Raises InputError."""
    builder = LayoutBuilder(str(path))
    layout = builder.layout
    with open_workbook(path) as book:
        named = [book.sheet(name) for name in sheets]
        doubtful: list[tuple[Sheet, _Found]] = []
        for sheet in book.sheets:
            if sheet not in named and (named or not sheet.visible):
                layout.skipped.append(Skip(sheet.name, "", "--sheet does not name it" if named else "it is hidden"))
                continue
            grid = Grid(book, sheet)
            found = _examine(grid)
            if not found.tables and named:
                raise InputError(f"{path}: {sheet.name!r} cannot be filled: {found.refusal}; describe it in a --layout")
            if not found.tables:
                layout.skipped.append(Skip(sheet.name, "", found.refusal))
            elif (found.misgiving or found.weakness) and not named:
                doubtful.append((sheet, found))
            else:
                _accept(builder, grid, found)
        if not layout.tables:
            for sheet, found in doubtful:
                if not found.misgiving:
                    _accept(builder, Grid(book, sheet), found)
            doubtful = [(sheet, found) for sheet, found in doubtful if found.misgiving]
        has_others = bool(layout.tables)
        for sheet, found in doubtful:
            found.misgiving = found.misgiving or found.weakness
            text = f"{sheet.name!r} may not be a sheet to fill: {found.misgiving}. If it is, name it with --sheet."
            layout.doubts.append(Doubt(text, stops=not has_others))
            if has_others:
                layout.skipped.append(Skip(sheet.name, "", found.misgiving))
            else:
                _accept(builder, Grid(book, sheet), found)
        builder.finish(book)
    if not layout.questions:
        reasons = [f"{' '.join(filter(None, (repr(skip.sheet), skip.what)))}: {skip.reason}" for skip in layout.skipped]
        advice = f"{path} holds no questions that the rules can find; say where they are with --layout"
        raise InputError("\n  ".join([advice, *(wording.shortened(reason, 200) for reason in reasons[:20])]))
    return layout


def _accept(builder: LayoutBuilder, grid: Grid, found: _Found) -> None:
    builder.layout.skipped += dict.fromkeys(found.skipped)
    builder.layout.doubts += dict.fromkeys(found.doubts)
    builder.add(grid, found.tables)


def _examine(grid: Grid) -> _Found:
    found = _Found()
    above, headers = find_headers(grid)
    if not headers and (header := _missing_header(grid)):
        above, headers = [], [header]
        found.doubts.append(
            Doubt(f"{grid.name!r} has no header, so its columns are guessed; to change them, {SETTLE}.")
        )
    assigned = [(header, assign_columns(grid, header)) for header in headers]
    has_sure = any(columns.is_sure for _, columns in assigned)
    for header, columns in assigned:
        if columns.answers and (columns.is_sure or not has_sure):
            _add_tables(grid, header, columns, above, found)
            above = []
        else:
            found.refusal = columns.refusal
            if found.tables or columns.is_computed:
                found.skipped.append(Skip(grid.name, f"the table under row {header.row}", columns.refusal))
            else:
                above = above + header.rows
    if wording.NOT_TO_FILL.search(grid.name) and "question" not in grid.name.lower():
        found.weakness = "its name suggests that it is there to be read"
    elif all(columns.is_guess for _, columns in assigned if columns.answers):
        found.weakness = "no heading, drop-down or unlocked cell shows where answers go"
    if not has_sure:
        found.misgiving = "neither its headings nor its rows ask anything"
    elif sum(len(header.rows) for header, columns in assigned if columns.is_computed) > len(grid.rows) / 2:
        found.misgiving = "most of its answers are formulas, as on an evaluator's sheet"
    elif not any(heading.text for header in headers for heading in header.headings.values()):
        is_bare = not grid.sheet.details.validations and not grid.sheet.details.protected
        found.misgiving = "it marks no place for answers (`orchestra batch` takes a plain list)" if is_bare else ""
    return found


def _missing_header(grid: Grid) -> Header | None:
    """With no header, answers go in the drop-downs or unlocked cells beside, or the next column."""
    rows = list(grid.rows)
    question = question_column(grid, rows, {})
    if question is None:
        return None
    texts = [row for row in rows if grid.text(row, question)]
    asking = [row for row in texts if wording.asks(grid.text(row, question))]
    start = grid.area(asking[0] if asking else 0, question).right + 1

    def invites(column: int) -> bool:
        marked = (grid.has_list(r, column) or grid.is_unlocked(r, column) for r in texts)
        return sum(marked) > len(texts) / 2

    columns = [column for column in range(start, min(start + 4, LAST_COLUMN)) if invites(column)]
    if not columns and (len(asking) <= 0.6 * len(texts) or start > LAST_COLUMN):
        return None
    return Header(0, dict.fromkeys(columns or [start], Heading("")), question, {}, [Block(0, rows)])


def _add_tables(grid: Grid, header: Header, columns: Columns, above: list[int], found: _Found) -> None:
    main = columns.answers[0]
    lines = list(RowRules(grid, header, columns.id, main.number).lines(above))
    # On a sheet that is locked all over, the locks say nothing about which cells are ours.
    heeds_locks = any(not grid.is_locked(line.row, main.number) for line in lines)
    groups: defaultdict[tuple[str, int, tuple[int, ...]], list[int]] = defaultdict(list)
    left: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for row, kind, section, beside in lines:
        if kind != "question" or row in grid.hidden_rows:
            left["", NOT_QUESTIONS.get(kind, "the row is hidden")].append(row)
            continue
        kept: list[int] = []
        for index, answer in enumerate(columns.answers):
            obstacle = grid.obstacle(row, answer.number)
            obstacle = obstacle or ("locked" if heeds_locks and grid.is_locked(row, answer.number) else None)
            if index and is_joined(grid, row, answer, [columns.answers[other] for other in kept]):
                kept.append(index)
            elif obstacle:
                left[answer.column, f"the cell is {obstacle}"].append(row)
                if not index:
                    break
            elif row > header.row or not index or answer.type == "mark" or grid.has_list(row, main.number):
                kept.append(index)
        if kept:
            groups[section, beside or header.question, tuple(kept)].append(row)
    for (section, question, indexes), rows in groups.items():
        table = Table(
            sheet=grid.name,
            section=section or (grid.name if wording.names_a_topic(grid.name) else ""),
            rows=spans_text(rows),
            id=letter(columns.id) if columns.id else None,
            question=letter(question),
            context={heading: letter(column) for heading, column in columns.context.items() if column != question},
            answers=[columns.answers[index] for index in indexes],
        )
        found.tables.append(table)
    found.skipped += (Skip(grid.name, f"column {name}", reason) for name, reason in columns.left.items())
    for (column, reason), rows in left.items():
        what = f"{f'column {column} of ' if column else ''}row{'s' * (len(rows) > 1)} {spans_text(rows)}"
        found.skipped.append(Skip(grid.name, what, reason))
    if unclear := left.get(("", NOT_QUESTIONS["unclear"])):
        listed = wording.shortened(spans_text(unclear), 60)
        found.doubts.append(
            Doubt(f"In {grid.name!r}, these rows are taken for notes: {listed}. To ask them, {SETTLE}.")
        )
    if any(line.kind == "question" and line.row in grid.hidden_rows for line in lines):
        found.doubts.append(Doubt(f"In {grid.name!r}, questions in hidden rows are left out. To ask them, {SETTLE}."))
    if not heeds_locks and groups:
        found.doubts.append(
            Doubt(f"{grid.name!r} has locked answer cells; if it is not yours to fill, leave it out with --sheet.")
        )
    found.doubts += columns.doubts
