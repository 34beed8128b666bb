"""Finds a sheet's header rows, and the column of questions under each."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from orchestra.errors import InputError
from orchestra.forms import wording
from orchestra.forms.grid import LAST_COLUMN, Grid
from orchestra.forms.wording import ANSWERING, Role, role_of
from orchestra.sheets.xlsx.reading import Cell

SAMPLE_ROWS = 20
TITLE_ROWS = 40  # how far down a header with no known word is looked for
MAX_HEIGHT = 4
MAX_HEADERS = 200  # that differ, on one sheet
BONUS = {Role.QUESTION: 3.0, Role.SUBJECT: 1.0}
FOREIGN = (Role.THEIRS, Role.MAPPING)  # and so is every column under such a heading
UNLIKELY = ANSWERING | {Role.THEIRS, Role.GUIDANCE, Role.MAPPING, Role.SECTION, Role.ID}


class Heading(NamedTuple):
    text: str
    group: str = ""  # the heading above, which spans several columns

    @property
    def role(self) -> Role:
        own, group = role_of(self.text), role_of(self.group)
        return group if group in FOREIGN else own


class Block(NamedTuple):
    """The rows between one appearance of a header and the next header."""

    top: int  # the header's row
    rows: list[int]


@dataclass
class Header:
    row: int
    headings: dict[int, Heading]
    question: int
    signature: dict[int, str]  # the texts by which a repetition is known
    blocks: list[Block] = field(default_factory=list)

    def heading(self, column: int) -> Heading:
        return self.headings.get(column, Heading(""))

    @property
    def rows(self) -> list[int]:
        return [row for block in self.blocks for row in block.rows]


def find_headers(grid: Grid) -> tuple[list[int], list[Header]]:
    """The rows above the first header, and each distinct header with the rows under it."""
    numbers = list(grid.rows)
    above, headers = _split(grid, numbers, None)
    if not headers and (row := _header_by_shape(grid, numbers)):
        above, headers = _split(grid, numbers, row)
    for header in headers:
        for column in list(header.headings):
            if column < min(header.signature) and len({grid.text(block.top, column) for block in header.blocks}) > 1:
                del header.headings[column]  # each section has its title there
        header.question = question_column(grid, header.rows, header.headings) or header.question
    return above, headers


def question_column(grid: Grid, rows: Sequence[int], headings: dict[int, Heading]) -> int | None:
    """The column that reads most like questions. Its heading counts, but may be missing or a section's title."""
    roles = {column: heading.role for column, heading in headings.items()}
    answer = min((column for column, role in roles.items() if role is Role.ANSWER), default=LAST_COLUMN)
    scores: dict[int, float] = {}
    texts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for row in rows:
        for column, cell in grid.rows[row].items():
            is_banner = column < answer <= grid.area(row, column).right
            if column not in grid.sheet.hidden_columns and not is_banner:
                weight = _weight(cell, roles.get(column) in UNLIKELY)
                if column >= answer and roles.get(column) is not Role.QUESTION:
                    weight *= 0.03
                scores[column] = scores.get(column, 0) + weight / len(rows)
                texts[column][cell.text] += 1
    for column, role in roles.items():
        if role in BONUS and (scores.get(column) or not rows):
            is_afterword = column > answer and role is Role.SUBJECT
            scores[column] = scores.get(column, 0) + BONUS[role] * (0.2 if is_afterword else 1)
    for column, counts in texts.items():
        scores[column] *= 0.4 + 0.6 * len(counts) / counts.total()  # control text comes again; questions do not
    return max((column for column in sorted(scores) if scores[column]), key=scores.__getitem__, default=None)


def is_emphasised(cell: Cell) -> bool:
    return cell.style.bold or cell.style.filled


def _weight(cell: Cell, unlikely: bool) -> float:
    text = cell.text
    if cell.is_formula and not cell.has_stored_value:
        return 0.01 if unlikely else 1.0  # so that the cause is reported, and no other column is asked instead
    if not wording.has_words(text):
        return 0
    if wording.has_question_mark(text):
        return 3.0 if unlikely else 4.0
    if wording.asks(text):
        return 0.8 if unlikely else 2.0
    if wording.is_sentence(text):
        weight = 1 + min(len(text), 200) / 400
    else:
        weight = 0.02 if wording.looks_like_id(text) else 0.3 + min(len(text), 40) / 200
    return weight * (0.1 if unlikely else 1)


def _split(grid: Grid, numbers: list[int], known_row: int | None) -> tuple[list[int], list[Header]]:
    above: list[int] = []
    headers: list[Header] = []
    current, header, bottom = above, None, 0
    for index, row in enumerate(numbers):
        if row <= bottom:
            continue
        found = None
        if row == known_row or _reads_as_headings(grid, row):
            found = next((known for known in headers if _repeats(grid, row, known)), None)
            if not found and (row == known_row or _names_answers(grid, row)):
                found = _header(grid, row, numbers[index + 1 : index + 1 + SAMPLE_ROWS], header, row == known_row)
                headers += [found] if found else []
        if len(headers) > MAX_HEADERS:
            raise InputError(f"{grid.name!r} has over {MAX_HEADERS} different headers; use --sheet or --layout")
        if not found:
            current.append(row)
            continue
        header, bottom = found, _bottom(grid, row)
        while current and current[-1] >= grid.area(row, header.question).top:
            current.pop()
        current = []
        header.blocks.append(Block(row, current))
    return above, headers


def _texts(grid: Grid, row: int) -> list[Cell]:
    return [cell for cell in grid.rows.get(row, {}).values() if cell.text]


def _reads_as_headings(grid: Grid, row: int) -> bool:
    cells = _texts(grid, row)
    for cell in cells:
        is_question = wording.has_question_mark(cell.text) and len(cell.text) > 25
        if is_question and (not all(map(is_emphasised, cells)) or cell is max(cells[:2], key=lambda c: len(c.text))):
            return role_of(cell.text) in ANSWERING and all(map(is_emphasised, cells)) and cell is not cells[0]
    return bool(cells)


def _repeats(grid: Grid, row: int, header: Header) -> bool:
    return all(grid.text(row, column).casefold() == text for column, text in header.signature.items())


def _answer_cells(grid: Grid, row: int) -> list[Cell]:
    cells = [cell for cell in _texts(grid, row) if len(cell.text) < 300 and role_of(cell.text) in ANSWERING]
    marks = {cell.text for cell in cells if role_of(cell.text) is Role.MARK and not grid.has_list(row, cell.column)}
    # One "Yes" is somebody's answer, and so are several, unless they stand out.
    are_headings = len(marks) > 1 and sum(role_of(cell.text) is Role.MARK for cell in cells) == len(marks)
    return [cell for cell in cells if are_headings or role_of(cell.text) is not Role.MARK]


def _names_answers(grid: Grid, row: int) -> bool:
    if not (named := _answer_cells(grid, row)):
        return False
    cells = _texts(grid, row)
    if any(cell.text in grid.options(row, cell.column) for cell in cells):
        return False
    if _is_numbered(cells) and not any(role_of(cell.text) in (Role.ANSWER, Role.MARK) for cell in named):
        return False
    words = [cell for cell in cells if wording.has_words(cell.text)]
    if sum(map(is_emphasised, words)) > 0.6 * len(words) and any(map(is_emphasised, named)):
        return not any(wording.is_sentence(c.text) and c.column < named[0].column for c in words if not c.style.bold)
    if any(wording.asks(cell.text) or cell.is_number for cell in cells if cell not in named):
        return False
    roles = Counter(role_of(cell.text) for cell in cells if len(cell.text.split()) < 4)
    return bool(roles[Role.QUESTION] or roles[Role.SUBJECT] or (roles[Role.ANSWER] and row == _first_of_several(grid)))


def _is_numbered(cells: list[Cell]) -> bool:
    return wording.looks_like_id(cells[0].text) and any(map(str.isdigit, cells[0].text))


def _first_of_several(grid: Grid) -> int | None:
    """The first row that is more than a title: where a header in plain type would be."""
    rows = list(islice(grid.rows.items(), TITLE_ROWS))
    left = min(min(cells) for _, cells in rows)
    return next((row for row, cells in rows if max(cells) > left), None)


def _header(grid: Grid, row: int, sample: list[int], previous: Header | None, by_shape: bool) -> Header | None:
    bottom = _bottom(grid, row)
    headings = _headings(grid, row, bottom)
    sample = [number for number in sample if number > bottom]
    ends = (index for index, number in enumerate(sample) if _names_answers(grid, number))
    question = question_column(grid, sample[: next(ends, None)], headings)
    if question is None:
        question = previous.question if previous else question_column(grid, sample, headings)
    if question is None:
        return None
    is_named = question in headings and headings[question].role in BONUS
    cells = _texts(grid, row) if by_shape else _answer_cells(grid, row)
    cells = [cell for cell in cells if cell.column > question or (is_named and cell.column < question)]
    if previous and not is_named:
        # A section's title may hold any word, and so may a note in a row of questions.
        cells = [cell for cell in cells if cell.column > previous.question]
        if len(_texts(grid, row)) < 2 or not any(role_of(cell.text) in (Role.ANSWER, Role.MARK) for cell in cells):
            cells = cells if _is_cover(previous) else []
    if not cells:
        return None
    strong = (
        cell.column for cell in cells if role_of(cell.text) in (Role.ANSWER, Role.MARK) and cell.column > question
    )
    start = next(strong, question + 1)
    signature = {cell.column: cell.text.casefold() for cell in _texts(grid, row) if cell.column >= start}
    return Header(row, headings, question, signature or {cell.column: cell.text.casefold() for cell in cells})


def _is_cover(header: Header) -> bool:
    return not any(heading.role in (Role.ANSWER, Role.MARK, *BONUS) for heading in header.headings.values())


def _bottom(grid: Grid, top: int) -> int:
    """The last row of the header that starts at `top`."""
    areas = [grid.area(top, column) for column in grid.rows[top]]
    bottom = min(max(area.bottom for area in areas), top + MAX_HEIGHT - 1)
    for row in range(bottom + 1, top + MAX_HEIGHT):
        marks = [cell.column for cell in _answer_cells(grid, row) if role_of(cell.text) is Role.MARK]
        if min(grid.rows.get(row, [LAST_COLUMN])) < min(
            marks or [cell.column for cell in _answer_cells(grid, top)] or [LAST_COLUMN]
        ):
            break
        bottom = row if marks else bottom  # with nothing to their left, they are no row of answers
    while bottom < top + MAX_HEIGHT - 1 and (cells := _texts(grid, bottom + 1)):
        row = bottom + 1
        spanned = [cell for cell in cells if (over := grid.area(bottom, cell.column)).right > over.left > 1]
        divides = len(spanned) > 1 and all(len(cell.text) < 40 and not wording.asks(cell.text) for cell in cells)
        is_marks = sum(role_of(cell.text) is Role.MARK for cell in _answer_cells(grid, row)) > 1
        goes_on = _reads_as_headings(grid, row) and _names_answers(grid, row) and not _bare_title(grid, row)
        if not ((divides and len(spanned) == len(cells)) or (is_marks and _all_short(cells)) or goes_on):
            break
        bottom = row
    return bottom


def _bare_title(grid: Grid, row: int) -> bool:
    """Such as `5 | Compliance`, straight under the header."""
    return sum(wording.has_words(cell.text) and not wording.looks_like_id(cell.text) for cell in _texts(grid, row)) < 2


def _all_short(cells: Iterable[Cell]) -> bool:
    return all(role_of(cell.text) is not Role.UNKNOWN and not wording.asks(cell.text) for cell in cells)


def _headings(grid: Grid, top: int, bottom: int) -> dict[int, Heading]:
    headings = {}
    left = min(grid.rows[top])
    for column in range(1, LAST_COLUMN + 1):
        areas = list(dict.fromkeys(grid.area(row, column) for row in range(top, bottom + 1)))
        over = grid.area(top - 1, column)
        if over not in areas and over.left > left and over.right > over.left:
            areas.insert(0, over)
        texts = [(area, text) for area in areas if (text := grid.text(area.top, area.left))]
        if texts and texts[-1][0].left == column and texts[-1][0].bottom >= top:
            groups = [text for area, text in texts[:-1] if area.left > 1 and not text.endswith(":")]
            foreign = (group for group in groups if role_of(group) in FOREIGN)
            headings[column] = Heading(texts[-1][1], next(foreign, groups[-1] if groups else ""))
    return headings


def _header_by_shape(grid: Grid, numbers: list[int]) -> int | None:
    """A row of short texts, of which one stands over questions and a later one over a column to fill."""
    candidates = []
    for index, row in enumerate(numbers[:TITLE_ROWS]):
        cells = _texts(grid, row)
        if len(cells) < 2 or any(len(cell.text) > 60 or cell.is_number for cell in cells):
            continue
        stands_out = sum(map(is_emphasised, cells)) > len(cells) / 2
        if not stands_out and row != _first_of_several(grid):
            continue
        if not _reads_as_headings(grid, row) or _is_numbered(cells) or wording.asks(cells[0].text):
            continue
        bottom = _bottom(grid, row)
        sample = [number for number in numbers[index + 1 : index + 1 + SAMPLE_ROWS] if number > bottom]
        question = question_column(grid, sample, _headings(grid, row, bottom))
        for cell in cells:
            blank = sum(grid.has_list(below, cell.column) or not grid.cell(below, cell.column) for below in sample)
            if question and cell.column > question and blank > len(sample) / 2:
                candidates.append((stands_out, len(cells), -row))
    return -max(candidates)[2] if candidates else None
