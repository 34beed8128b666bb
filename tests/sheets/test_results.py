import csv
import weakref

import pytest
from openpyxl import load_workbook

from orchestra.errors import InputError
from orchestra.schemas.results import Row
from orchestra.sheets import workbook_writer
from orchestra.sheets.layout import Layout
from orchestra.sheets.results import WRITERS, check_output, write_rows
from tests.sheets.rows import QUOTE, row

ADDED = ["answer", "status", "sources", "review", "cost_usd", "confidence"]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture(params=["csv", "xlsx"])
def table(request, tmp_path):
    """Writes rows, and reads them back as text."""

    def table(rows, *columns, id_column=None):
        path = tmp_path / f"out.{request.param}"
        write_rows(path, iter(rows), Layout(columns or ("question",), id_column))
        if request.param == "csv":
            return read_csv(path)
        return [["" if cell is None else str(cell) for cell in line] for line in load_workbook(path).active.values]

    return table


def test_the_users_columns_come_first_even_after_a_failed_row(table):
    failed = row("007", "", status="failed", review=["error: down", "no source"], cost_usd=None)
    good = row("8", "Café", [QUOTE, QUOTE], sources=["leave-1", "b"], cost_usd=0.1 + 0.2, input={"Team": ["é"]})
    good.confidence = 0.85
    sources = "[leave-1] hr/leave.md > Holidays (2024-03-01): “Staff get 25 days.”\n[b]"
    assert table([failed, good], "Team", "Ref", "question", id_column="Ref") == [
        ["Team", "Ref", "question", *ADDED],
        ["", "007", "q", "", "failed", "", "error: down\nno source", "unpriced", ""],
        ['["é"]', "8", "q", "Café", "answered", sources, "", "0.3", "0.85"],
    ]


def test_no_rows_give_a_header(table):
    assert table([]) == [["question", *ADDED]]


def test_correct_comes_with_an_expected_column(table):
    lines = table([row(), row(correct=True), row(correct=False)], "question", "Expected ")
    assert [line[-2].lower() for line in lines] == ["correct", "", "true", "false"]


def test_an_empty_namesake_is_filled_in(table):
    header, line = table([row(input={"Answer": " ", "Note": "n"})], "question", "Answer", "Note")
    assert (header, line[:4]) == (["question", "Answer", "Note", *ADDED[1:]], ["q", "a", "n", "answered"])


def test_a_namesake_with_data_is_kept_through_reruns(table):
    header, _, line = table([row(), row(input={"Answer": 0})], "question", "Answer")
    assert (header[2:], line[:3]) == ([f"{name} (2)" for name in ADDED], ["q", "0", "a"])
    again = table([row(answer="new", input=dict(zip(header[1:], line[1:], strict=True)))], *header)
    assert again[0] == header + [f"{name} (3)" for name in ADDED]
    assert again[1][: len(line) + 1] == [*line, "new"]


def test_a_confidence_of_the_users_own_renames_only_ours(table):
    header, line = table([row(input={"Confidence": "high"}, confidence=0.5)], "question", "Confidence")
    assert (header[2], line[1], line[header.index("confidence (model)")]) == ("answer", "high", "0.5")


def test_awkward_text_leaves_the_file_whole(table):
    texts = {
        "a\x00b\x1b\uffff": "a\ufffdb\ufffd\ufffd",
        'a,"b"\r\nc\vd': 'a,"b"\nc\nd',
        "<r>a & <b</r>": "<r>a & <b</r>",
        "http://example.com/": "http://example.com/",
        "x" * 40_000: "x" * 32_758 + " … [cut]",
        "x" + "😀" * 20_000: "x" + "😀" * 16_378 + " … [cut]",
    }
    assert [line[1] for line in table([row(answer=text) for text in texts])[1:]] == list(texts.values())


def test_no_text_becomes_a_formula(tmp_path):
    formulas = ["=1+1", "+A1", "-1+1", "@SUM(A1)", "\t=1", " =1", "＝1"]
    plain = ["-5", "-1,200.50", "+3%", "-1e-5", "-", "{=1}", "#N/A", "007"]
    rows = [row(answer=text, input={"=A1": text}) for text in formulas + plain]
    for name in ("out.csv", "out.xlsx"):
        write_rows(tmp_path / name, rows, Layout(("=A1", "question")))
    header, *lines = read_csv(tmp_path / "out.csv")
    assert header[0] == "'=A1"
    assert [line[0] for line in lines] == [line[2] for line in lines] == [f"'{text}" for text in formulas] + plain
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf'")
    cells = load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ["=A1", *formulas, *plain]]


def test_the_workbook_is_ready_to_review(tmp_path):
    rows = [
        row(input={"n": -5}),
        row(input={"n": 10**17 + 1}, review=["conflict"]),
        row(answer="long " * 500, status="cancelled"),
    ]
    write_rows(tmp_path / "out.xlsx", rows, Layout(("n", "question")))
    sheet = load_workbook(tmp_path / "out.xlsx").active
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", "A1:H4")
    assert (sheet["A2"].value, sheet["A3"].value) == (-5, "100000000000000001")
    assert [cell.fill.fill_type for cell in sheet["C"][1:]] == [None, "solid", "solid"]
    assert all(cell.alignment.wrap_text for line in sheet for cell in line)
    assert sheet.column_dimensions["A"].width < 25 < sheet.column_dimensions["C"].width
    assert (sheet.row_dimensions[2].height, sheet.row_dimensions[4].height) == (None, 180)


def test_rows_past_a_workbooks_end_are_not_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook_writer, "MAX_ROWS", 2)
    with pytest.raises(InputError, match=r"write \.csv"):
        write_rows(tmp_path / "out.xlsx", [row(), row()], Layout())
    assert not list(tmp_path.iterdir())


def test_rows_are_written_one_to_a_line(tmp_path):
    rows = [row("1", "é\n\u2028\x85"), row("2")]
    write_rows(tmp_path / "out.jsonl", iter(rows), Layout())
    assert [Row.model_validate_json(line) for line in (tmp_path / "out.jsonl").read_text("utf-8").splitlines()] == rows


@pytest.mark.parametrize("suffix", WRITERS)
def test_rows_are_not_held(tmp_path, suffix):
    seen = []

    def rows():
        for _ in range(20):
            seen.append(weakref.ref(latest := row()))
            assert sum(earlier() is not None for earlier in seen) <= 2
            yield latest

    write_rows(tmp_path / f"out{suffix}", rows(), Layout())
    assert len(seen) == 20


@pytest.mark.parametrize("suffix", WRITERS)
def test_an_interrupted_write_keeps_the_earlier_file(tmp_path, suffix):
    def rows():
        yield row()
        raise KeyboardInterrupt

    out = tmp_path / f"out{suffix}"
    out.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_rows(out, rows(), Layout())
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
    check_output(tmp_path / "out.XLSX", [questions])
    assert len(list(tmp_path.iterdir())) == 3
