"""Decides what each column under a header is for: the id, context, an answer of ours, or somebody else's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby

from openpyxl.utils import get_column_letter as letter

from orchestra.forms import wording
from orchestra.forms.grid import Grid
from orchestra.forms.headers import Header
from orchestra.forms.layout import AnswerColumn, Doubt
from orchestra.forms.wording import Role
from orchestra.schemas.fields import MAX_FIELDS
from orchestra.text.lines import one_line

MAX_CONTEXT_COLUMNS = 6
MAX_MARK_WIDTH = 16
MAX_HEADING_LENGTH = 80
SETTLE = "save the layout with --save-layout, edit it, and give it as --layout"


@dataclass
class Column:
    """The shares are of the rows that may hold a question."""

    number: int
    heading: str
    group: str
    role: Role
    full: float
    formulas: float
    lists: float
    unlocked: float
    options: tuple[str, ...]  # of its first drop-down

    @property
    def name(self) -> str:
        return f"{letter(self.number)} ({self.heading})" if self.heading else letter(self.number)

    @property
    def invites(self) -> bool:
        """Whether the sheet itself, whatever its language, shows that this column is to be filled."""
        return self.lists > 0.3 or self.unlocked > 0.5


@dataclass
class Columns:
    id: int | None = None
    context: dict[str, int] = field(default_factory=dict)
    answers: list[AnswerColumn] = field(default_factory=list)  # the main one first
    left: dict[str, str] = field(default_factory=dict)  # a column that is not written, and why
    doubts: list[Doubt] = field(default_factory=list)
    is_sure: bool = False  # that these rows are a questionnaire
    is_guess: bool = False  # nothing but its emptiness speaks for the main column
    is_computed: bool = False
    refusal: str = "no column is there to be filled"


def assign_columns(grid: Grid, header: Header) -> Columns:
    question = header.question
    rows = [row for row in header.rows if grid.cell(row, question)]
    last = max(header.headings, default=question)
    rows = [row for row in rows if grid.area(row, question).right < max(last, question + 1)]
    if not rows:
        return Columns(refusal="it has a header and no questions")
    numbers = sorted({*header.headings, *range(1, question)} - {question})
    columns = [_measured(grid, header, number, rows) for number in numbers]
    found = Columns(id=_id_column(grid, columns, question, rows))
    _settle_marks(grid, columns)
    _settle_sides(columns, header)
    named = [column for column in columns if column.role in (Role.ANSWER, Role.MARK)]
    if named and named[0].formulas > 0.8:
        return Columns(is_computed=True, refusal=f"its answers, in column {named[0].name}, are formulas")
    ours = _ours(grid, [c for c in columns if c.number > question or c.role in wording.ANSWERING], found)
    if not ours:
        return found
    asking = sum(wording.asks(grid.text(row, question)) for row in rows) / len(rows)
    found.is_sure = (
        any(column.role in (Role.ANSWER, Role.MARK) or column.invites for column in ours)
        or any(heading.role in (Role.QUESTION, Role.SUBJECT) for heading in header.headings.values())
        or bool(wording.RESPONDENT.search(ours[0].heading))
        or {Role.VERDICT, Role.COMMENT} <= {column.role for column in ours}
        or asking > 0.3
    )
    found.is_guess = (
        ours[0].role is Role.UNKNOWN and not ours[0].invites and header.heading(question).role is not Role.QUESTION
    )
    found.answers = _answers(ours[:MAX_FIELDS])
    found.doubts += _doubts(grid, ours)
    found.context = _context(grid, [c for c in columns if c not in ours and c.number != found.id], question, rows)
    return found


def _measured(grid: Grid, header: Header, number: int, rows: list[int]) -> Column:
    def share(test: Callable[[int, int], object]) -> float:
        return sum(bool(test(row, number)) for row in rows) / len(rows)

    heading = header.heading(number)
    return Column(
        number,
        wording.shortened(one_line(heading.text), MAX_HEADING_LENGTH),
        wording.shortened(one_line(heading.group), MAX_HEADING_LENGTH),
        heading.role,
        full=share(lambda row, column: grid.area(row, column).left == column and grid.shown(row, column)),
        formulas=share(grid.is_formula),
        lists=share(grid.has_list),
        unlocked=share(grid.is_unlocked),
        options=next((grid.options(row, number) for row in rows if grid.has_list(row, number)), ()),
    )


def _id_column(grid: Grid, columns: list[Column], question: int, rows: list[int]) -> int | None:
    def distinct(column: Column) -> int:
        return len({text for row in rows if wording.looks_like_id(text := grid.text(row, column.number))})

    candidates = [column for column in columns if column.number < question or column.role is Role.ID]
    counts = {column.number: distinct(column) * (1.2 if column.role is Role.ID else 1) for column in candidates}
    best = max(counts, key=counts.__getitem__, default=None)
    return best if best and counts[best] >= 0.4 * len(rows) else None


def _settle_marks(grid: Grid, columns: list[Column]) -> None:
    """Marks come in runs. A lone "Compliant" is an ordinary answer, and a lone "No" numbers the rows."""
    members = Counter(column.group for column in columns if _may_be_option(grid, column))
    for column in columns:
        if len(column.options) > 2 or (len(column.options) == 2 and all(map(wording.has_words, column.options))):
            column.role = Role.VERDICT if column.role is Role.MARK else column.role
        elif (column.group and members[column.group] > 1 and _may_be_option(grid, column)) or (
            len(column.options) == 1 and len(column.options[0]) == 1
        ):
            column.role = Role.MARK
    for may_be, run in groupby(columns, key=lambda column: bool(column.heading) and _may_be_option(grid, column)):
        for column in _scale(list(run)) if may_be else ():
            column.role = Role.MARK
    for is_mark, run in groupby(columns, key=lambda column: column.role is Role.MARK):
        if is_mark and len(marks := list(run)) == 1:
            marks[0].role = Role.VERDICT


def _scale(run: list[Column]) -> list[Column]:
    """Options in unknown words are known by their place: between two marks, or leading up to a `Not supported`."""
    marks = [index for index, column in enumerate(run) if column.role is Role.MARK]
    if not marks:
        return []
    lacks_a_yes = marks[-1] > 1 and all(wording.NEGATIVE.match(run[index].heading) for index in marks)
    return run[0 if lacks_a_yes else marks[0] : marks[-1]]


def _may_be_option(grid: Grid, column: Column) -> bool:
    return (
        column.role in (Role.UNKNOWN, Role.MARK, Role.VERDICT)
        and wording.role_of(column.group) in (Role.ANSWER, Role.VERDICT, Role.UNKNOWN)
        and column.full < 0.7
        and not column.lists
        and len(column.heading) < 30
        and grid.sheet.column_width(column.number) <= MAX_MARK_WIDTH
    )


def _settle_sides(columns: list[Column], header: Header) -> None:
    """Left of the questions, only a column that is plainly there for an answer is one."""
    has_answer = any(column.role is Role.ANSWER for column in columns)
    for column in columns:
        is_open = column.full < 0.5 or (column.lists > 0.3 and not has_answer)
        if column.number < header.question and column.role in wording.ANSWERING:
            is_answer = column.role in (Role.ANSWER, Role.VERDICT, Role.MARK) and is_open
            if not is_answer or header.heading(header.question).role not in (Role.QUESTION, Role.SUBJECT):
                column.role = Role.UNKNOWN
        elif column.role in (Role.SUBJECT, Role.SECTION) and column.number > header.question and not column.full:
            column.role = Role.UNKNOWN if column.invites or column.role is Role.SUBJECT else column.role
        elif column.role is Role.VERDICT and not is_open:
            column.role = Role.MAPPING
        elif column.role is Role.UNKNOWN and wording.RESPONDENT.search(column.heading) and not has_answer:
            column.role = Role.VERDICT if is_open else column.role


def _ours(grid: Grid, columns: list[Column], found: Columns) -> list[Column]:
    """The columns to fill, the main one first."""
    usable = []
    for column in columns:
        if reason := _unusable(grid, column, columns):
            if column.full < 0.5 or column.role in wording.ANSWERING:
                found.left[column.name] = reason
        else:
            usable.append(column)
    main = next(
        (c for roles in ((Role.ANSWER, Role.MARK), (Role.VERDICT,)) for c in usable if c.role in roles), None
    ) or next((c for c in usable if c.role is not Role.EVIDENCE and c.full < 0.8), None)
    main = main or next((c for c in usable if c.role is Role.EVIDENCE and c.full < 0.5), None)
    if not main:
        return []
    ours = [main]
    theirs = [
        c.number for c in columns if c.role is Role.THEIRS and c.number > main.number and c.full + c.formulas < 0.5
    ]
    breaks = [c.number for c in columns if c.number > main.number and c not in usable and c.role is not Role.GUIDANCE]
    has_prose = not main.invites and main.role is not Role.MARK and not wording.choices_in(main.heading)
    marks = [c for c in usable if c.role is Role.MARK and c.number < min(breaks, default=c.number + 1)]
    answered = sum(c.full for c in marks) if main.role is Role.MARK else main.full
    for column in usable:
        if column is main:
            continue
        is_late = column.number > min(theirs, default=column.number)
        is_apart = column.number > min(breaks, default=column.number)
        slack = 0 if column.role is Role.UNKNOWN else 0.5
        if column.role is not Role.MARK and column.full > answered + slack:
            reason = "it holds the sender's text"
            breaks += [column.number] * (column.number > main.number)
        elif _is_a_reviewer_s(column, ours):
            reason = "it is for whoever reviews the answers"
            theirs += [column.number] * (column.number > main.number)
        elif is_late and not wording.RESPONDENT.search(column.heading) and column.unlocked < 0.5:
            reason = "it stands among the reviewer's columns"
        elif column.role is Role.EVIDENCE and (has_prose or any(c.role is Role.COMMENT for c in usable)):
            reason = "evidence is for a person to attach"
        elif column.role is Role.MARK and is_apart and column.group != main.group and not column.invites:
            reason = "these marks stand apart from the answers"
        elif column.role in (Role.UNKNOWN, Role.EVIDENCE) and (
            is_apart or (column.number < main.number and not column.invites)
        ):
            reason = "nothing shows that it is ours"
        else:
            ours.append(column)
            continue
        found.left[column.name] = reason
    if not has_prose and all(c.role is not Role.COMMENT for c in ours):
        for column in (c for c in usable if c.role is Role.COMMENT and not c.full):
            found.doubts.append(
                Doubt(f"In {grid.name!r}, {column.name} is taken for a reviewer's; to fill it, {SETTLE}.")
            )
    return ours


def _is_a_reviewer_s(column: Column, ours: list[Column]) -> bool:
    if column.role is not Role.COMMENT:
        return column.role is Role.UNKNOWN and bool(wording.REVIEWING.search(column.heading))
    # After `Vendor comments`, `Acme comments` are the sender's.
    *whose, what = column.heading.casefold().split()
    is_paired = any(wording.RESPONDENT.search(c.heading) and c.heading.casefold().endswith(what) for c in ours)
    return is_paired and len(whose) == 1 and not (wording.RESPONDENT.match(whose[0]) or wording.FURTHER.match(whose[0]))


def _unusable(grid: Grid, column: Column, columns: list[Column]) -> str | None:
    if column.number in grid.sheet.hidden_columns:
        return "it is hidden"
    if column.role is Role.THEIRS:
        return "it is for whoever reviews the answers"
    if column.formulas > (0.8 if column.role is Role.ANSWER else 0.5):
        return "it holds formulas"
    if column.role not in wording.ANSWERING and column.role is not Role.UNKNOWN:
        return "it describes the question"
    if column.unlocked == 0 and any(other.unlocked for other in columns):
        return "it is locked"
    if column.role is Role.UNKNOWN and column.full > (0.8 if column.invites else 0.3):
        return "it holds the sender's text"
    rivals = (other for other in columns if other.role is Role.ANSWER and other.options == column.options)
    if column.role is Role.ANSWER and column.full > 0.5 and any(other.full < 0.5 for other in rivals):
        return "it holds earlier answers"
    return None


def _answers(ours: list[Column]) -> list[AnswerColumn]:
    has_comment = any(column.role is Role.COMMENT for column in ours)
    answers = []
    for column in ours:
        answer = AnswerColumn(column=letter(column.number), heading=column.heading)
        is_extra = column is not ours[0] and has_comment and column.role is Role.UNKNOWN
        if column.role is Role.MARK:
            answer.type, answer.group = "mark", column.group
        elif column.role is not Role.COMMENT and not column.lists and (choices := wording.choices_in(column.heading)):
            answer.choices = choices
        elif is_extra or (column.role is Role.EVIDENCE and column is ours[0]):
            answer.prose = False
        answers.append(answer)
    return answers


def _doubts(grid: Grid, ours: list[Column]) -> list[Doubt]:
    main = ours[0]
    where = f"In {grid.name!r},"
    for other in ours[1:]:
        is_alike = other.role is main.role and other.options == main.options and not wording.choices_in(main.heading)
        if is_alike and (main.role is Role.ANSWER or (main.role is Role.UNKNOWN and not main.lists)):
            return [Doubt(f"{where} both {main.name} and {other.name} could hold the answer; {SETTLE}.", stops=True)]
    guessed = [column.name for column in ours if column.role is Role.UNKNOWN and not column.invites]
    if guessed:
        return [Doubt(f"{where} {' and '.join(guessed)} will be filled for being empty; if that is wrong, {SETTLE}.")]
    return []


def _context(grid: Grid, columns: list[Column], question: int, rows: list[int]) -> dict[str, int]:
    context: dict[str, int] = {}
    for column in columns:
        texts = {text for row in rows if wording.has_words(text := grid.shown(row, column.number))}
        if not texts or column.number in grid.sheet.hidden_columns or column.options:
            continue
        if column.role in (Role.UNKNOWN, Role.COMMENT, Role.EVIDENCE):
            is_useful = sum(map(wording.is_sentence, texts)) > len(texts) / 2 and column.role is not Role.EVIDENCE
            is_useful = is_useful and column.number < question + 6  # further off, text tends to map to standards
            is_title = column.number < question and not any(map(wording.looks_like_id, texts))
            is_useful = is_useful or (is_title and not all(map(wording.MARK.fullmatch, texts)))
        else:
            is_useful = column.role in (Role.SECTION, Role.SUBJECT, Role.QUESTION, Role.GUIDANCE)
        if is_useful and len(context) < MAX_CONTEXT_COLUMNS:
            is_distinct = column.heading and column.heading not in context
            context[column.heading if is_distinct else f"Column {letter(column.number)}"] = column.number
    return context
