"""A layout in words, for a dry run: what would be written where, and what is skipped and why."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from openpyxl.utils import get_column_letter as letter

from orchestra.forms.layout import AnswerCell, FormLayout, FormQuestion, spans_text
from orchestra.forms.wording import shortened
from orchestra.text.lines import one_line

MAX_GROUPS = 25  # on one sheet
WIDTH = 100


def describe(layout: FormLayout, overwrite: bool) -> Iterator[str]:
    """The doubts are left to the caller, who says them on every run."""
    for sheet, questions in groupby(layout.questions, key=lambda question: question.sheet):
        groups: defaultdict[tuple[AnswerCell, ...], list[FormQuestion]] = defaultdict(list)
        for question in questions:
            groups[question.open_cells(overwrite)].append(question)
        answered = groups.pop((), [])
        yield f"{sheet}: {_count(sum(map(len, groups.values())))} to answer"
        for cells, group in list(groups.items())[:MAX_GROUPS]:
            yield from _group(cells, group)
        if rest := list(groups.values())[MAX_GROUPS:]:
            yield f"  and {_count(sum(map(len, rest)))} with other cells or options"
        if answered:
            yield f"  skipped {_rows(answered)}: already answered (--overwrite replaces the text)"
        if kept := [question for cells, group in groups.items() for question in group if cells != question.cells]:
            yield f"  skipped cells of {_rows(sorted(kept, key=lambda question: question.row))}: they hold text"
        skips = [skip for skip in layout.skipped if skip.sheet == sheet]
        yield from (f"  skipped {shortened(skip.what, WIDTH)}: {skip.reason}" for skip in skips)
    filled = {question.sheet for question in layout.questions}
    for skip in layout.skipped:
        if skip.sheet not in filled:
            yield f"{skip.sheet}: skipped{skip.what and ' '}{shortened(skip.what, WIDTH)}: {skip.reason}"


def _group(cells: tuple[AnswerCell, ...], questions: list[FormQuestion]) -> Iterator[str]:
    first = questions[0]
    yield f"  {_count(len(questions))} in column {letter(first.column)}, {_rows(questions)}"
    yield f"    such as {first.id}: {shortened(one_line(first.text), WIDTH)}"
    if headings := dict.fromkeys(heading for question in questions for heading in question.context):
        yield f"    with {', '.join(headings)}"
    for cell in cells:
        options = shortened(one_line(" | ".join(cell.choices)), WIDTH)
        takes = {"choice": f"one of {options}", "mark": f"a mark for {options}", "prose": "the answer in words"}
        yield f"    {letter(cell.column)} ({cell.name}): {takes.get(cell.type, cell.type)}"


def _count(questions: int) -> str:
    return f"{questions:,} question{'s' * (questions != 1)}"


def _rows(questions: list[FormQuestion]) -> str:
    return f"row{'s' * (len(questions) > 1)} {shortened(spans_text(question.row for question in questions), WIDTH)}"
