import csv
import io
import json
import re
import zipfile
from datetime import date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from orchestra import Client
from orchestra.cli import main
from orchestra.errors import InputError
from orchestra.schemas.questions import Question
from orchestra.sheets.formats import Choices
from orchestra.sheets.layout import Layout
from orchestra.sheets.questions import QuestionFile, as_questions

TABLE = [["id", "question", "team"], ["007", "Café, or\ntea?", "A"], ["8", 'Why "not"?', ""]]
OBJECTS = [dict(zip(TABLE[0], row, strict=True)) for row in TABLE[1:]]
CLEAN = [Question(id=id, question=question, input={"team": team}) for id, question, team in TABLE[1:]]


@pytest.fixture
def read(tmp_path, monkeypatch):
    def read(content, name="q.jsonl", **choices):
        content = content if isinstance(content, bytes) else content.encode()
        if name == "-":
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
            return QuestionFile("-", Choices(**choices))
        (tmp_path / name).write_bytes(content)
        return QuestionFile(tmp_path / name, Choices(**choices))

    return read


def delimited(rows=TABLE, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


def workbook(edit=lambda book: None, **sheets):
    book, file = Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(file)
    return file.getvalue()


def with_xml(content, pattern, replacement):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(pattern, replacement, old.read(name)) if "sheet1" in name else old.read(name))
    return file.getvalue()


def asked(file):
    return [question.question for question in file]


UNTIDY = [["Questions"], ["Vendor", "Acme"], [], ["", " ID", "QUESTION ", "", "team"], [""] * 5]
UNTIDY += [["", id, question, "", team] for id, question, team in TABLE[1:]]
SAVED = {
    "clean.csv": delimited(),
    "windows.CSV": "\ufeff" + delimited().replace("\n", "\r\n"),
    "semicolons.csv": delimited(delimiter=";"),
    "declared.csv": "\ufeffsep=^\r\n" + delimited(delimiter="^"),
    "tabs.tsv": delimited(delimiter="\t"),
    "tabs.txt": delimited(delimiter="\t"),
    "untidy.csv": delimited(UNTIDY, ";"),
    "joined.csv": delimited(TABLE[:2]) + "\ufeff" + delimited(TABLE[::2]),
    "typed.csv": 'id, question, team\n007, "Café,\xa0or\ntea?", A\n8 , Why "not"?',
    "untidy.xlsx": workbook(Cover=[["Read me"]], Sheet=UNTIDY),
    "understated.xlsx": with_xml(workbook(Sheet=TABLE), b'ref="A1:C3"', b'ref="A1"'),
    "list.json": json.dumps(OBJECTS, indent=2),
    "list.jsonl": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"questions": OBJECTS}),
    "lines.json": "\n".join(map(json.dumps, OBJECTS)),
    "windows.jsonl": "\ufeff" + "\r\n \r\n".join(map(json.dumps, OBJECTS)).replace('"question"', '"Question "', 1),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_file_reads_like_a_clean_one_also_on_stdin(read, name):
    for file in (read(SAVED[name], name), read(SAVED[name], "-")):
        assert (len(file), list(file), list(file)) == (2, CLEAN, CLEAN)
        assert [column.strip().lower() for column in file.layout.columns] == TABLE[0]


def test_jsonl_keeps_other_columns_and_numbers_rows_without_an_id(read):
    file = read('{"team": [1], "id": 0, "question": "A?", "expected": 42}\n\n{"question": "B?", "expected": NaN}\n')
    assert file.layout == Layout(("team", "id", "question", "expected"), "id", "question")
    first = Question(id="0", question="A?", expected="42", input={"team": [1], "expected": 42})
    assert list(file) == [first, Question(id="2", question="B?", input={"expected": None})]


def test_plain_text_has_a_question_on_each_line(read):
    file = read("\ufeffOne?\r\n\r\n  Two\u2028parts?  \r#3?", "q.txt")
    assert [(q.id, q.question) for q in file] == [("1", "One?"), ("2", "Two\u2028parts?"), ("3", "#3?")]
    for lines in (["A, or b?", "C, or d?"], ["[billing] Why?", "Question, or not?", '"So" what?']):
        assert asked(read("\n".join(lines), "-")) == lines


def test_one_column_needs_no_quotes(read):
    assert asked(read('Questions\nquestion\nA, or b; or c?\n"D, e?"', "q.csv")) == ["A, or b; or c?", "D, e?"]


@pytest.mark.parametrize("name", ["q.csv", "q.xlsx"])
def test_unnamed_and_repeated_columns_lose_nothing(read, name):
    rows = [["Note", "", "Question", "Note", "Note (2)", "", ""], ["a", "", "A?"], ["b", "c", "B?", "d", "e", "", "f"]]
    file = read(delimited(rows) if name == "q.csv" else workbook(Sheet=rows), name)
    assert file.layout == Layout(("Note", "Column 2", "Question", "Note (3)", "Note (2)", "Column 7"), None, "Question")
    assert list(file)[1].input == {"Note": "b", "Column 2": "c", "Note (3)": "d", "Note (2)": "e", "Column 7": "f"}


@given(st.lists(st.text('ab ,;|\t"\n', max_size=6), min_size=1, max_size=4), st.sampled_from(",;\t"))
@settings(derandomize=True, max_examples=100, deadline=None, database=None)
def test_any_cell_survives_a_csv_file(tmp_path_factory, cells, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(delimited([["question", "note"], *([f"Q{cell}?", f"n{cell}"] for cell in cells)], delimiter))
    assert [(q.question, q.input["note"]) for q in QuestionFile(path)] == [(f"Q{c}?", f"n{c}") for c in cells]


def test_workbook_values_become_text(read):
    values = [(7, "000"), (7.0, "General"), (1.1, "0.00"), (1.25, "0"), (True, "General"), (0.1 + 0.2, "General")]
    values += [(date(2024, 3, 1), "dd/mm/yy"), (datetime(2024, 3, 1, 9, 30), "d/m/yy h:mm")]
    values += [(0.07, "0%"), (0.999, "0.00%"), (0.125, "0%")]

    def format_ids(book):
        for row, (_, format) in enumerate(values, start=2):
            book["Sheet"].cell(row, 1).number_format = format

    file = read(workbook(format_ids, Sheet=[["id", "question"], *([value, "A?"] for value, _ in values)]), "q.xlsx")
    assert " ".join(q.id for q in file) == "007 7 1.10 1.25 TRUE 0.3 2024-03-01 2024-03-01T09:30:00 7% 99.90% 12.5%"


def test_a_formula_gives_its_stored_value(read):
    content = workbook(Sheet=[["question", "note"], ["A?", "=B9"], ["=A2"]])
    with pytest.raises(InputError, match=r"line 2: the formula in B2 has no stored value.*\n  line 3: .* A3"):
        read(content, "q.xlsx")
    content = with_xml(content, rb"><f>B9</f><v ?(/>|></v>)", b' t="str"><f>B9</f><v></v>')
    content = with_xml(content, rb"><f>A2</f><v ?(/>|></v>)", b' t="str"><f>A2</f><v>A?</v>')
    assert asked(read(content, "q.xlsx")) == ["A?", "A?"]


AMBIGUOUS = [
    ("q.csv", "No;Frage\n1;Wie?", "'No', 'Frage'.*--column", {"column": "frage"}),
    ("-", "No,Frage\n1,Wie?", "--column", {"column": "Frage"}),
    ("q.csv", "Frage,Type\nWie?,Question", "line 1 or line 2.*--column", {"column": "Frage"}),
    ("q.csv", "Question,Question\nHow?,Wie?", "both.*--column", {"column": "Question (2)"}),
    ("q.jsonl", '{"Frage": "Wie?"}', "--column", {"column": "frage"}),
    ("q.txt", "question\tid\nWie?\t1".encode("utf-16"), "not UTF-8.*--encoding", {"encoding": "utf-16"}),
    ("q.csv", "question,für\nWie?,".encode("cp1252"), "not UTF-8.*--encoding", {"encoding": "cp1252"}),
    ("q.xlsx", workbook(En=TABLE, De=[["Question"], ["Wie?"]]), "'En', 'De'.*--sheet", {"sheet": "de"}),
]


@pytest.mark.parametrize(("name", "content", "cause", "choices"), AMBIGUOUS, ids=range(len(AMBIGUOUS)))
def test_the_message_names_the_option_that_settles_an_ambiguity(read, name, content, cause, choices):
    with pytest.raises(InputError, match=cause):
        read(content, name)
    assert asked(read(content, name, **choices)) == ["Wie?"]


def problems_of(read, content, name):
    with pytest.raises(InputError) as raised:
        read(content, name)
    return [line.strip() for line in str(raised.value).splitlines()[1:]]


BAD_LINES = {
    "q.jsonl": {
        '{"id": 7, "question": "A?"}': None,
        '{"id": "7", "question": "B?"}': "the id '7' is also that of line 1",
        '{"question": "C?"': "not valid JSON",
        '["D?"]': "expected an object",
        '{"query": "E?"}': "there is no 'question' among the columns ['query']",
        '{"question": " "}': "the question is empty",
        '{"question": "F?"}': None,
        '{"question": ["G?"]}': "'question' must be text",
        '{"question": "H?", "question": "I?"}': "the key 'question' is given twice",
        '{"question": "\\ud83d"}': "not valid JSON",
        '{"Question": "J?", "QUESTION": "K?"}': "both 'Question' and 'QUESTION'",
        '{"question": "' + "x" * 20_001 + '"}': "the question is longer than",
        '{"question": "L?", "x": ' + "[" * 50 + "]" * 50 + "}": "nested more than 50",
        "[" * 100_000: "not valid JSON",
    },
    "-": {
        "id,question": None,
        'a,"Open?': "a quote is not closed",
        "b,": None,
        'c,"Closed?"': None,
        "d,This, or that?": "it has 3 cells and the header has 2",
        "e,#REF!": "the question is the spreadsheet error",
        "f," + "x" * 140_000: "a cell is longer than",
        'g,"Open again?': "a quote is not closed",
        "c,Last?": "the id 'c' is also that of line 4",
    },
}


@pytest.mark.parametrize("name", BAD_LINES)
def test_every_bad_line_is_named(read, name):
    expected = [f"line {number}: {cause}" for number, cause in enumerate(BAD_LINES[name].values(), 1) if cause]
    for line, start in zip(problems_of(read, "\n".join(BAD_LINES[name]), name), expected, strict=True):
        assert line.startswith(start)


def test_a_json_list_names_its_bad_items(read):
    first, second = problems_of(read, '["A?", "",\n"B?"\n"C?"]', "q.json")
    assert first == "item 2 (line 1): the question is empty"
    assert second.startswith("line 3: not valid JSON")


UNUSABLE = [
    ("q.txt", "\n", "no questions"),
    ("q.csv", "", "is empty"),
    ("q.csv", "question\nA?\0", "line 2 holds a NUL"),
    ("q.csv", "question\nA?\nQuestion, or not\nB?", "line 1 or line 3"),
    ("q.csv", "question" + ",x" * 1000 + "\nA?", "more than 1,000 columns"),
    ("q.csv", workbook(Sheet=TABLE), "must end in .xlsx"),
    ("q.txt", "x" * 1_000_001, "line 1 is longer"),
    ("q.jsonl", "x\n" * 1500, "and 980 more\n  line 1001 and later lines were not checked"),
    ("q.json", "[" * 100_000, "nested more than"),
    ("q.json", '["A?"', "not valid JSON"),
    ("q.json", '["A?"] ["B?"]', "all that the file holds"),
    ("q.json", '{\n"a": 1}', "must hold only a list"),
    ("q.pdf", "A?", "ends in"),
    ("q.xls", "A?", "save it as .xlsx"),
    ("q.xlsx", b"\xd0\xcf\x11\xe0" + bytes(600), "has a password"),
    ("q.xlsx", workbook(Sheet=TABLE)[:-200], "damaged"),
    ("q.xlsx", with_xml(workbook(Sheet=TABLE), b"</sheetData>", b""), "is damaged"),
]


@pytest.mark.parametrize(("name", "content", "cause"), UNUSABLE, ids=[cause for *_, cause in UNUSABLE])
def test_an_unusable_file_is_refused(read, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, name)


@pytest.mark.parametrize(
    ("name", "choices", "cause"),
    [
        ("clean.csv", {"encoding": "klingon"}, "no text encoding"),
        ("clean.csv", {"sheet": "A"}, "for workbooks"),
        ("untidy.xlsx", {"sheet": "A"}, "no sheet 'A'.*'Cover', 'Sheet'"),
    ],
)
def test_a_choice_that_does_not_fit_is_refused(read, name, choices, cause):
    with pytest.raises(InputError, match=cause):
        read(SAVED[name], name, **choices)


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("questions.MAX_ROWS", "more than 0 rows"),
        ("questions.MAX_CONTENT_MB", "MB of text"),
        ("formats.MAX_FILE_MB", "larger than"),
        ("xlsx.package.MAX_UNPACKED_MB", "unpacks to"),
    ],
)
@pytest.mark.parametrize("name", ["q.xlsx", "-"])
def test_each_size_limit_is_kept(read, monkeypatch, limit, cause, name):
    monkeypatch.setattr(f"orchestra.sheets.{limit}", 0)
    with pytest.raises(InputError, match=cause):
        read(SAVED["untidy.xlsx"], name)


def test_what_is_asked_is_what_was_checked(read, tmp_path):
    file = read("A?", "q.txt")
    (tmp_path / "q.txt").write_text("B?\nC?")
    assert asked(file) == ["A?"]


def test_rows_in_memory_are_checked_too():
    assert [q.id for q in as_questions(["A?", {"id": 7.0, "question": "B?"}])] == ["1", "7"]
    with pytest.raises(InputError, match=r"line 1: expected a string.*\n  line 2: "):
        as_questions([None, {"question": "A?", "x": object()}])


def test_questions_in_memory_are_kept_whole_and_checked():
    given = [Question(id="a", question="A?", instruction="Be brief.", input={"sheet": "S", "row": 4})]
    questions = as_questions(given)
    assert (list(questions), questions.layout) == (given, Layout(("id", "question", "sheet", "row"), "id"))
    with pytest.raises(InputError, match=r"item 2: the id 'a' is also that of item 1\n  item 3: the question is empty"):
        as_questions([*given, *given, Question(id="b", question=" ")])


def test_the_commands_and_the_client_take_the_choices(tmp_path, cluster, capsys):
    path = tmp_path / "q.csv"
    path.write_text("Frage;expected\nHow long does the free trial last, café?;days", encoding="cp1252")
    options = ["support_kb", str(path), "--column", "frage", "--encoding", "cp1252"]
    assert main(["eval", *options]) == 0
    capsys.readouterr()
    assert main(["submit", *options, "--redis", cluster.store.url]) == 0
    with Client(cluster.store.url) as client:
        assert client.batch(capsys.readouterr().out.strip()).status()["total"] == 1
        assert client.submit("support_kb", path, column="frage", encoding="cp1252").status()["total"] == 1
