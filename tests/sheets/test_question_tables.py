"""Tables as people lay them out: rows that are no questions, merged cells, several sheets, and ids."""

import argparse
from pathlib import Path

import pytest

from orchestra.cli.options import add_question_options, choices_from
from orchestra.errors import InputError
from orchestra.sheets.formats import Choices
from orchestra.sheets.layout import Layout
from orchestra.sheets.questions import QuestionFile, as_questions
from tests.sheets.test_questions import asked, delimited, workbook

SAMPLES = Path(__file__).with_name("workbooks")


@pytest.fixture(params=["csv", "xlsx"])
def table(request, tmp_path):
    def table(rows, **choices):
        path = tmp_path / f"q.{request.param}"
        path.write_bytes(delimited(rows).encode() if request.param == "csv" else workbook(Sheet=rows))
        return QuestionFile(path, Choices(**choices))

    return table


@pytest.fixture
def book(tmp_path):
    def book(choices=None, merges=(), **sheets):
        content = workbook(lambda book: [book.worksheets[0].merge_cells(cells) for cells in merges], **sheets)
        (tmp_path / "q.xlsx").write_bytes(content)
        return QuestionFile(tmp_path / "q.xlsx", choices)

    return book


def ids(questions):
    return [question.id for question in questions]


ASIDES = [["", "", "(days)"], ["Security"], ["Legal", "Question", "Limit"], ["Total", "", "=SUM(C1:C3)"]]
ASIDES += [["Total", 2, 9], ["", "Grand total:", 9], ["Confidential: page 1"]]


@pytest.mark.parametrize("aside", ASIDES, ids=str)
def test_a_row_that_is_no_question_is_skipped_and_noted(table, aside):
    file = table([["Area", "Question", "Limit"], ["a", "A?", 1], aside, ["b", "B?", 2]])
    assert [(q.id, q.question) for q in file] == [("1", "A?"), ("2", "B?")]
    assert file.notes == ["Skipped 1 row with no question: line 3."]


def test_the_note_names_a_row_that_lacks_only_its_question(table):
    file = table([["id", "question", "team"], ["1", "A?", "x"], *[["Title"]] * 6, ["2", "", "y"]])
    assert file.notes == ["Skipped 7 rows with no question: line 3, line 4, line 5, line 6, line 9 and 2 more."]
    with pytest.raises(InputError, match=r"holds no questions\. Skipped 1 row"):
        table([["id", "question"], ["1", ""]])


LETTERED = {
    "heading": [["Nr", "Frage"], [1, "Wie?"], [2, "Wo?"]],
    "titles": [["Fragebogen"], ["Firma", "Acme"], [], ["Nr", "Frage", "Team"], [1, "Wie?", "x"], [2, "Wo?", "y"]],
    "a value B": [["Teil", "Frage"], ["A", "Wie?"], ["B", "Wo?"]],
    "a heading B": [["B", "A"], ["Wie?", "x"], ["Wo?", "y"]],
    "no heading": [["Nr", "", "Team"], [1, "Wie?", "x"], [2, "Wo?", "y"]],
    "no header": [[1, "Wie?"], [2, "Wo?"]],
}


@pytest.mark.parametrize("name", LETTERED)
def test_a_column_is_named_by_its_letter_unless_a_heading_is(table, name):
    file = table(LETTERED[name], column="B")
    assert asked(file) == ["Wie?", "Wo?"]
    heading = file.layout.question_column
    assert file.notes == ([] if heading == "B" else [f"The questions are in column B, {heading!r}."])


def test_the_letter_of_an_empty_column_is_refused(table):
    with pytest.raises(InputError, match="no column headed 'F'"):
        table(LETTERED["heading"], column="F")


@pytest.mark.parametrize("heading", ["Question ID", "question_id", "Question No.", "Question #"])
def test_question_ids_are_used_where_they_are_unique(table, heading):
    file = table([[heading, "Question"], ["A.1", "A?"], ["", "B?"], ["A.3", "C?"]])
    assert [(q.id, q.input) for q in file] == [("A.1", {}), ("2", {}), ("A.3", {})]
    assert file.layout == Layout((heading, "Question"), heading, "Question")
    file = table([[heading, "Question"], ["A", "A?"], ["A", "B?"]])
    assert [(q.id, q.input) for q in file] == [("1", {heading: "A"}), ("2", {heading: "A"})]
    assert file.layout.id_column is None and "'A' more than once" in file.notes[0]
    assert ids(table([[heading, "ID", "Question"], ["A", "x", "A?"]])) == ["x"]


def test_a_row_without_an_id_never_takes_another_rows():
    rows = [{"id": id, "question": "A?"} for id in ("2", None, None, "3", "2 (2)", None)]
    assert ids(as_questions(rows)) == ["2", "2 (3)", "3 (2)", "3", "2 (2)", "6"]


def test_several_sheets_are_read_in_the_order_given(book):
    parser = argparse.ArgumentParser()
    add_question_options(parser)
    choices = choices_from(parser.parse_args(["--sheet", "b", "--sheet", "A", "--sheet", "B"]))
    first = [["id", "question", "team"], [1, "A?", "x"]]
    file = book(choices, A=first, B=[["Question", "ID", "note"], ["B?", 2, "y"], ["", "End"]], C=first)
    assert [(q.id, q.input) for q in file] == [("2", {"sheet": "B", "note": "y"}), ("1", {"sheet": "A", "team": "x"})]
    assert file.layout == Layout(("sheet", "Question", "ID", "note", "team"), "ID", "Question")
    assert file.notes == ["Skipped 1 row with no question: line 3 of 'B'."]
    assert ids(book(choices, A=first, B=first)) == ["B!1", "A!1"]
    assert ids(book(choices, A=[["question"], ["A?"]], B=[["question"], ["B?"]])) == ["1", "2"]
    with pytest.raises(InputError, match="sheet 'B', has no column headed"):
        book(choices, A=first, B=[["Read me"]])


def test_merged_cells_give_sections_but_no_second_question(book):
    rows = [["Question", "Section", "ID"], [], ["Access control"], ["A?", "Keys", "a"], [None, None, None, "option"]]
    rows += [["B?"], ["C?"], ["D?"]]
    file = book(merges=["B1:B2", "A3:C3", "A4:A5", "B4:B6", "C4:C6", "A8:C8"], Sheet=rows)
    found = [(q.id, q.question, q.input["Section"]) for q in file]
    assert found == [("a", "A?", "Keys"), ("2", "B?", "Keys"), ("3", "C?", ""), ("4", "D?", "")]
    assert file.notes == ["Skipped 2 rows with no question: line 3, line 5."]


@pytest.mark.parametrize("name", ["strict", "empty-fill", "merged"])
def test_workbooks_of_other_programs_are_read(name):
    file = QuestionFile(SAMPLES / f"small-{name}.xlsx")
    assert asked(file) == ["How long are backups kept?", "Where do visitors sign in?"]
    assert [q.input for q in file] == [{"Section": "Security"} if name == "merged" else {}] * 2
