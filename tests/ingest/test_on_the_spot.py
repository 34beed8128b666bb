"""A folder or a document is taken wherever a scenario is."""

from pathlib import Path

import pytest
from openpyxl import Workbook

from orchestra import InputError, load_scenario
from orchestra.cli import main
from orchestra.ingest.loading import open_scenario
from orchestra.sheets.layout import Layout
from orchestra.sheets.results import write_rows
from tests.sheets.rows import QUOTE, row


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/backups.md").write_text("# Backups\n\nBackups are kept for 35 days.\n")
    (tmp_path / "docs/page.html").write_text("<p>Keys are rotated each year.</p>")
    return tmp_path / "docs"


def test_a_folder_gives_what_ingest_writes_however_it_is_spelled(folder):
    assert main(["ingest", "docs", "-o", "docs.yaml"]) == 0
    assert load_scenario("docs.yaml") == load_scenario("docs") == load_scenario("./docs/") == load_scenario(folder)


def test_a_document_answers_a_question(folder, capsys):
    assert main(["run", "docs/backups.md", "How long are backups kept?"]) == 0
    assert "35 days" in capsys.readouterr().out


def test_what_is_skipped_is_said(folder, caplog):
    (folder / "logo.png").write_bytes(b"x")
    load_scenario(folder)
    assert "logo.png: unknown type" in caplog.text


def test_a_commands_own_files_are_no_evidence(folder):
    before = load_scenario(folder)
    (folder / "questions.txt").write_text("Are backups kept for ever?")
    (folder / "review.html").write_text("<p>An earlier answer.</p>")
    assert open_scenario(folder, leave_out=[folder / "questions.txt", folder / "review.html"]) == before


@pytest.mark.parametrize(("name", "cause"), [("empty", "no text to ingest"), ("gone.pdf", "no such file")])
def test_nothing_to_read_is_refused(folder, name, cause):
    (folder.parent / "empty").mkdir()
    with pytest.raises(InputError, match=cause):
        load_scenario(name)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx"])
def test_earlier_results_are_evidence_only_when_named(folder, read_here, caplog, suffix):
    (folder / "costs.csv").write_text("id,status,cost_usd\n1,open,4\n")
    before, results = load_scenario(folder), folder / f"last{suffix}"
    write_rows(results, [row(answer="Backups are kept for ever.", quotes=[QUOTE])], Layout())
    assert load_scenario(folder).knowledge == before.knowledge
    assert any(item.location.startswith("costs.csv") for item in before.knowledge)
    assert f"{results.name}: the results of an earlier run" in caplog.text
    assert "for ever" in load_scenario(results).to_text("json")


def test_a_filled_copy_of_the_workbook_is_no_evidence(folder, read_here, caplog):
    def save(path, topic, answer):
        book = Workbook()
        for cells in [("Question", "Answer"), *((f"Do you keep {topic} for {n} years?", answer) for n in range(5))]:
            book.active.append(cells)
        book.save(path)

    save(folder / "other.xlsx", "invoices", "Yes")
    before = load_scenario(folder)
    save(folder / "form.xlsx", "backups", None)
    save(folder / "filled.xlsx", "backups", "Yes")
    assert open_scenario(folder, leave_out=[folder / "form.xlsx"]).knowledge == before.knowledge
    assert "filled.xlsx: a copy of" in caplog.text
    assert "other.xlsx" not in caplog.text


def test_a_workbook_as_the_scenario_is_remarked_on_and_cannot_answer_itself(folder, read_here, caplog, capsys):
    form = str(Path(__file__).parents[2] / "examples/customer.xlsx")
    assert main(["validate", form]) == 0
    assert "its cells are the only evidence" in caplog.text
    assert main(["fill", form, form, "--dry-run"]) == 2
    assert "also given as SCENARIO" in capsys.readouterr().err
