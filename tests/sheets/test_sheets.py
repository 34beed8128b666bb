import pytest

from orchestra.errors import InputError
from orchestra.schemas import Plan, Question, Row, RunResult, SynthesisResult
from orchestra.sheets.questions import QuestionFile
from orchestra.sheets.results import check_output, write_rows


@pytest.fixture
def read(tmp_path):
    def read(content, name="q.jsonl"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return QuestionFile(tmp_path / name)

    return read


def row(id, answer="a"):
    run = RunResult(question="q", plan=Plan(query="q"), synthesis=SynthesisResult(answer=answer))
    return Row(id=id, question="q", status="answered", answer=answer, run=run)


def test_jsonl_keeps_other_columns_and_numbers_rows_without_an_id(read):
    file = read('{"team": [1], "id": 0, "question": "A?", "expected": 42}\n\n{"question": "B?", "expected": NaN}\n')
    assert (len(file), file.columns) == (2, ["team", "id", "question", "expected"])
    first = Question(id="0", question="A?", expected="42", input={"team": [1], "expected": 42})
    assert list(file) == list(file) == [first, Question(id="2", question="B?", input={"expected": None})]


def test_a_saved_file_reads_like_a_clean_one(read):
    clean = list(read('{"id": "a", "question": "Café?"}\n'))
    assert list(read('\ufeff{"ID": "a", "Question ": "Café?"}\r\n \r\n', "Q.JSONL")) == clean


def test_plain_text_has_a_question_on_each_line(read):
    file = read("\ufeffOne?\r\n\r\n  Two\u2028parts?  \r#3?", "q.txt")
    assert [(q.id, q.question) for q in file] == [("1", "One?"), ("2", "Two\u2028parts?"), ("3", "#3?")]


def test_every_bad_line_is_named(read):
    lines = {
        '{"id": 7, "question": "A?"}': None,
        '{"id": "7", "question": "B?"}': "the id '7' is also that of line 1",
        '{"question": "C?"': "not valid JSON",
        '["D?"]': "expected an object",
        '{"query": "E?"}': "there is no 'question' among the columns ['query']",
        '{"question": " "}': "the question is empty",
        '{"question": "F?"}': "the id '7' is also that of line 1",
        '{"question": ["G?"]}': "'question' must be text",
        '{"question": "H?", "question": "I?"}': "the key 'question' is given twice",
        '{"question": "\\ud83d"}': "not valid JSON",
        '{"Question": "J?", "QUESTION": "K?"}': "both 'Question' and 'QUESTION'",
        '{"question": "' + "x" * 20_001 + '"}': "the question is longer than",
        '{"question": "L?", "x": ' + "[" * 50 + "]" * 50 + "}": "nested more than 50",
        "[" * 100_000: "not valid JSON",
    }
    with pytest.raises(InputError) as raised:
        read("\n".join(lines))
    expected = [f"  line {number}: {cause}" for number, cause in enumerate(lines.values(), 1) if cause]
    for line, start in zip(str(raised.value).splitlines()[1:], expected, strict=True):
        assert line.startswith(start)


UNUSABLE = [
    ("q.txt", "\n", "no questions"),
    ("q.txt", "Café?".encode("cp1252"), "not UTF-8"),
    ("q.txt", "x" * 1_000_001, "line 1 is longer"),
    ("q.jsonl", "x\n" * 500, "line 101 and later lines were not checked"),
    ("q.pdf", "A?", "ends in"),
]


@pytest.mark.parametrize(("name", "content", "cause"), UNUSABLE, ids=[cause for *_, cause in UNUSABLE])
def test_an_unusable_file_is_refused(read, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, name)


def test_a_file_edited_after_its_check_is_refused(read):
    file = read("A?", "q.txt")
    file.path.write_text("A?\nB?")
    with pytest.raises(InputError, match="changed"):
        list(file)


def test_rows_are_written_one_to_a_line(tmp_path):
    rows = [row("1", "é\n\u2028\x85"), row("2")]
    write_rows(tmp_path / "out.jsonl", iter(rows), ["question"])
    assert [Row.model_validate_json(line) for line in (tmp_path / "out.jsonl").read_text("utf-8").splitlines()] == rows


def test_an_interrupted_write_keeps_the_earlier_file(tmp_path):
    def rows():
        yield row("1")
        raise KeyboardInterrupt

    out = tmp_path / "out.jsonl"
    out.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_rows(out, rows(), [])
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "earlier")


def test_an_output_is_checked_without_being_made(tmp_path):
    questions = tmp_path / "q.jsonl"
    questions.touch()
    (tmp_path / "link.jsonl").symlink_to(questions)
    (tmp_path / "folder.jsonl").mkdir()
    causes = {"link.jsonl": "one of the inputs", "o.doc": "must end", "no/o.jsonl": "folder", "folder.jsonl": "not a"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            check_output(tmp_path / name, [tmp_path / "absent", questions])
    check_output(tmp_path / "out.jsonl", [questions])
    assert len(list(tmp_path.iterdir())) == 3
