import io
from datetime import datetime

import openpyxl
import pytest

from orchestra.errors import InputError
from orchestra.forms.filling import fill_workbook
from orchestra.forms.finding import find_layout
from orchestra.forms.questions import form_questions
from orchestra.schemas.questions import Question
from tests.forms.shapes import answered, draw

CHOICES = "*Question | *Answer | *Comment\nIs there a firewall? | [Yes,No]{} | {}\nWhich tier? | [1,2,3] |"
MARKS = "*Question | *Yes | *No | *Notes\nIs there a firewall? | | {} | {}"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "form.xlsx"


def ask(path, drawing, overwrite=False):
    draw(path, drawing)
    return [Question.model_validate_json(q.model_dump_json()) for q in form_questions(find_layout(path), overwrite)]


def fill(path, *rows):
    out = io.BytesIO()
    filled = fill_workbook(path, out, iter(rows))
    return filled, [list(row) for row in openpyxl.load_workbook(out).active.iter_rows(2, min_col=2, values_only=True)]


def test_a_drop_down_gets_its_option_and_the_comment_the_prose(path):
    first, second = ask(path, CHOICES.format("", ""))
    filled, cells = fill(path, answered(first, Answer="Yes"), answered(second, Answer="2"))
    assert cells == [["Yes", "In words."], [2, "In words."]]
    assert (filled.questions_written, filled.flags) == (2, {})


def test_a_value_that_is_no_option_is_flagged_and_not_written(path):
    first, _ = ask(path, CHOICES.format("", ""))
    filled, cells = fill(path, answered(first, Answer="Mostly"))
    assert cells[0] == [None, "In words."]
    assert "B2" in filled.flags[first.id][0]


@pytest.mark.parametrize("status", ["not_found", "failed", "over_budget", "cancelled"])
def test_a_question_with_no_answer_stays_empty(path, status):
    first, _ = ask(path, CHOICES.format("", ""))
    filled, cells = fill(path, answered(first, "The records do not say.", status, Answer="No"))
    assert cells[0] == [None, None]
    assert (filled.questions_written, filled.questions_left_empty) == (0, 1)


def test_a_person_s_answer_gets_no_comment_but_their_comment_gets_an_answer(path):
    assert [question.question for question in ask(path, CHOICES.format("No", ""))] == ["Which tier?"]
    assert ask(path, MARKS.format("x", "")) == []
    first, _ = ask(path, CHOICES.format("", "Mine"))
    assert fill(path, answered(first, Answer="Yes"))[1][0] == ["Yes", "Mine"]


def test_text_typed_since_stays_unless_the_batch_overwrites(path):
    for overwrite, expected in ((False, ["No", None]), (True, ["Yes", "In words."])):
        first, _ = ask(path, CHOICES.format("", ""), overwrite)
        draw(path, CHOICES.format("No", ""))
        filled, cells = fill(path, answered(first, Answer="Yes"))
        assert (cells[0], filled.questions_kept) == (expected, not overwrite)


def test_a_new_mark_clears_the_old_one_and_no_choice_keeps_it(path):
    [question] = ask(path, MARKS.format("X", "Old"), overwrite=True)
    assert fill(path, answered(question, Answer="Yes"))[1] == [["x", None, "In words."]]
    filled, cells = fill(path, answered(question, Answer=None))
    assert cells == [[None, "X", "In words."]]
    assert filled.flags[question.id][0].startswith("kept: C2")


def test_a_mark_is_the_one_that_its_drop_down_offers(path):
    [question] = ask(path, "*Question | *Yes | *No\nIs there a firewall? | [✓] | [✓]")
    assert fill(path, answered(question, Answer="No"))[1] == [[None, "✓"]]


def test_numbers_and_dates_are_real_cells(path):
    [question] = ask(path, "*Question | *Answer | *Days | *Since\nHow long are logs kept? | | {whole} | {dated}")
    assert fill(path, answered(question, Days=35, Since="2024-03-01"))[1] == [["In words.", 35, datetime(2024, 3, 1)]]


def test_an_answer_that_starts_like_a_formula_stays_text(path):
    [question] = ask(path, "*Question | *Answer\nWhy? |")
    out = io.BytesIO()
    fill_workbook(path, out, [answered(question, "=1+1")])
    cell = openpyxl.load_workbook(out).active["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


@pytest.mark.parametrize(("cell", "limit"), [("", 32_767), ("{short}", 50)])
def test_a_long_answer_is_cut_and_flagged(path, cell, limit):
    [question] = ask(path, f"*Question | *Answer\nWhy? | {cell}")
    filled, [[text]] = fill(path, answered(question, "😀" * 20_000))
    assert limit - 2 < len(text.encode("utf-16-le")) / 2 <= limit
    assert filled.flags == {question.id: [f"cut: B2 holds at most {limit:,} characters"]}


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("*Question | *Answer\nHow? |\nWhy? |", r"Form!A2 should hold 'Why\?'"),
        ("*Question | *Answer\nWhy? | =1", "Form!B2 is a formula"),
        ({"Other": "Hello"}, "no sheet 'Form'"),
    ],
)
def test_another_workbook_is_refused_before_anything_is_written(path, other, cause):
    [question] = ask(path, "*Question | *Answer\nWhy? |")
    draw(path, other)
    out = io.BytesIO()
    with pytest.raises(InputError, match=cause):
        fill_workbook(path, out, [answered(question)])
    assert not out.getvalue()


def test_rows_of_an_ordinary_batch_are_refused(path):
    draw(path, "*Question | *Answer\nWhy? |")
    with pytest.raises(InputError, match="did not come from `orchestra fill`"):
        fill(path, answered(Question(id="1", question="Why?")))


def test_an_empty_box_is_no_mark(path):
    [question] = ask(path, "*Question | *Yes | *No\nIs there a firewall? | [☐,☒] | [☐,☒]")
    assert fill(path, answered(question, Answer="No"))[1] == [[None, "☒"]]
