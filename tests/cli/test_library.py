"""The `library` commands, on files as their owners keep them."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from openpyxl import load_workbook

from orchestra.cli import main
from orchestra.forms.finding import find_layout
from orchestra.forms.questions import form_questions
from orchestra.library.file import Line, editing
from orchestra.library.lookup import Library
from orchestra.schemas.calls import Claim, Quote
from orchestra.schemas.decisions import Decision
from orchestra.schemas.plans import Plan
from orchestra.schemas.results import Row, RunResult, SynthesisResult
from orchestra.sheets.layout import Layout
from orchestra.sheets.results import write_rows
from tests.forms.shapes import draw

LIBRARY = Path("approved.jsonl")
KEPT = Quote(
    source="b1", text="Backups are kept (“cold”): 35 days.", location="data (v2).md > Backups", date="2025-01-10"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def row(question, answer="35 days.", quotes=(KEPT,), status="answered", **rest):
    result = SynthesisResult(answer=answer, claims=[Claim(text=answer, quotes=quotes)])
    run = RunResult(question=question, plan=Plan(query=question), synthesis=result)
    return Row(id=question, question=question, status=status, answer=answer, run=run, **rest)


def library(*args):
    action, *rest = map(str, args)
    return main(["library", action, str(LIBRARY), *rest])


def add(*rows, name="rows.jsonl", options=()):
    write_rows(name, rows, Layout())
    return library("add", name, *options)


def entries():
    return {entry.question: entry for entry in Library.load(LIBRARY).entries}


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv", "rows.xlsx"])
def test_each_kind_of_result_file_gives_its_answers_and_quotes_but_no_rejected_row(name):
    quotes = [KEPT, Quote(source="b2", text="No date, no place.")]
    rows = [
        row("How long?", "=35 days", quotes, fields={"Tier": "low"}),
        row("Who?").decided(Decision(verdict="rejected")),
        row("Why?", "The records do not say.", [], "not_found"),
        row("When?", "Half of it.", status="partial"),
    ]
    assert add(*rows, name=name) == 0
    (entry,) = entries().values()
    assert (entry.question, entry.answer, entry.fields, entry.quotes) == (
        "How long?",
        "=35 days",
        {"Tier": "low"},
        quotes,
    )


def test_a_sheet_corrected_in_excel_replaces_the_entry_and_says_so(capsys):
    rows = [row("How long?"), row("Why?", "The records do not say.", [], "not_found")]
    add(*rows, name="rows.xlsx")
    book = load_workbook("rows.xlsx")
    book.active["B2"], book.active["B3"] = "Five weeks.", "The law asks for it."
    book.save("rows.xlsx")
    capsys.readouterr()
    library("add", "rows.xlsx", "--by", "Security")
    said = capsys.readouterr().out
    assert "was: 35 days.\n    now: Five weeks.\n1 added, 1 replaced" in said
    assert [(each.answer, each.quotes, each.by) for each in entries().values()] == [
        ("Five weeks.", [KEPT], "Security"),
        ("The law asks for it.", [], "Security"),
    ]


def test_a_filled_questionnaire_gives_entries_that_fit_the_same_form():
    form = "*Question | *Answer | *Comment\nIs there a firewall? | [Yes,No]{} | {}\nWhich tier? | [1,2,3]{} |\n"
    form += "Vendor contact name | Vendor contact name |\nAre logs kept? | [Yes,No] | Ask IT"
    draw(Path("blank.xlsx"), form.format("", "", ""))
    draw(Path("filled.xlsx"), form.format("Yes", "At the edge.", "2"))
    assert library("add", "filled.xlsx", "--date", "2025-03-04") == 0
    held = Library.load(LIBRARY)
    found = [held.same(question) for question in form_questions(find_layout(Path("blank.xlsx")), True)]
    assert [entry and (entry.answer, entry.fields, entry.quotes, str(entry.at.date())) for entry in found] == [
        ("At the edge.", {"Answer": "Yes"}, [], "2025-03-04"),
        ("", {"Answer": "2"}, [], "2025-03-04"),
        None,
        None,
    ]


def test_the_file_is_the_same_whatever_the_order_and_adding_again_changes_nothing():
    approval = Decision(verdict="approved", by="Security", at="2026-03-01T09:30:00+00:00")
    rows = [row(question).decided(approval) for question in ("Who?", "How long?", "Are logs\u2028kept?")]
    add(*rows)
    first = LIBRARY.read_text("utf-8")
    assert len(first.splitlines()) == 3
    LIBRARY.unlink()
    for each in (*reversed(rows), *rows):
        add(each)
    assert LIBRARY.read_text("utf-8") == first
    assert {(each.by, each.at.isoformat()) for each in entries().values()} == {(approval.by, approval.at)}


def test_two_answers_to_one_question_are_both_left_out(capsys):
    add(row("Describe it.", "Daily."), row("Describe it.", "AES."), row("How long?"))
    assert list(entries()) == ["How long?"]
    assert "Left out 2 (asked more than once" in capsys.readouterr().err


def test_only_a_person_makes_an_unquoted_entry_younger():
    add(row("Who?", quotes=[]), options=["--date", "2024-01-01"])
    add(row("Who?", quotes=[], origin="library"), options=["--date", "2025-01-01"])
    assert entries()["Who?"].at.year == 2024
    add(row("Who?", quotes=[]), options=["--date", "2025-01-01"])
    assert entries()["Who?"].at.year == 2025


def test_an_editor_s_file_opens_and_a_later_release_s_lines_and_keys_survive():
    own = b'{"question": "Who?", "answer": "Us.",  "at": "2025-01-01", "quotes": [], "owner": "IT"}'
    edited = b'{"question": "Why?", "answer": "Old.", "at": "2025-01-01", "tags": ["a"]}'
    later = b'{"format_version": 2, "ask": "When?"}'
    LIBRARY.write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join([later, own, edited]))
    assert add(row("Why?", "New.")) == 0
    first, second, third, _ = LIBRARY.read_bytes().split(b"\r\n")
    assert (first, third) == (own, later)
    assert (json.loads(second)["answer"], json.loads(second)["tags"]) == ("New.", ["a"])


@pytest.mark.parametrize("bad", [b"<<<<<<< HEAD", b'{"question": "Why?"}', b'{"question": "\xff"}', b"[1]"])
def test_a_bad_line_is_named_and_the_file_left_alone(bad, capsys):
    add(row("Who?"))
    LIBRARY.write_bytes(before := LIBRARY.read_bytes() + b"\n" + bad)
    assert (add(row("Why?")), library("list"), library("remove", "Who?")) == (2, 2, 2)
    assert capsys.readouterr().err.count("line 3: ") == 3
    assert LIBRARY.read_bytes() == before


def test_a_failed_write_leaves_the_old_file(monkeypatch):
    add(row("Who?"))
    before = LIBRARY.read_bytes()

    def full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert library("remove", "Who?") == 2
    assert LIBRARY.read_bytes() == before


def test_writers_at_once_lose_nothing():
    add(row("Who?"))
    model = entries()["Who?"]

    def append(number):
        with editing(LIBRARY) as contents:
            contents.lines.append(Line.of(model.model_copy(update={"question": f"Who runs system {number}?"})))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, range(12)))
    assert len(entries()) == 13


def test_stale_entries_are_listed_with_the_new_text_and_can_be_removed(capsys):
    add(row("How long?"), row("Who?", quotes=[]))
    Path("docs").mkdir()
    Path("docs/renamed.md").write_text(KEPT.text, "utf-8")
    assert library("stale", "docs") == 0
    assert library("stale", "docs", "--max-age", 0) == 1
    Path("docs/renamed.md").write_text(changed := KEPT.text.replace("35", "90"), "utf-8")
    capsys.readouterr()
    assert library("stale", "docs", "--json") == 1
    (stale,) = json.loads(capsys.readouterr().out)
    assert (stale["question"], stale["changes"][0]["new"]["text"]) == ("How long?", changed)
    assert (library("remove", stale["id"], "Never asked?"), len(entries())) == (2, 2)
    assert library("remove", stale["id"]) == 0
    library("list")
    assert "; no quotes" in capsys.readouterr().out
    assert (library("remove", " WHO ?"), entries()) == (0, {})


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [("a.csv", "a,b", "expected results"), ("a.jsonl", "{}", "line 1"), ("a.xlsx", "text", "not an .xlsx")],
)
def test_a_source_of_another_kind_is_refused_and_makes_no_library(name, text, said, capsys):
    Path(name).write_text(text, "utf-8")
    assert (library("add", name), LIBRARY.exists()) == (2, False)
    assert said in capsys.readouterr().err


@pytest.mark.parametrize(("days", "said"), [("36500", "1 free, 0 stale"), ("30", "0 free, 1 stale")])
def test_a_batch_takes_the_age_limit_too(days, said, capsys):
    add(row("Who runs backups?", quotes=[]), options=["--date", "2020-01-01"])
    Path("asked.txt").write_text("Who runs backups?", "utf-8")
    assert main(["batch", "support_kb", "asked.txt", "--library", str(LIBRARY), "--max-age", days, "--dry-run"]) == 0
    assert said in capsys.readouterr().out
