"""A folder or a document is taken wherever a scenario is."""

import pytest

from orchestra import InputError, load_scenario
from orchestra.cli import main
from orchestra.ingest.loading import open_scenario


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


def test_inspect_keeps_the_document_that_it_draws(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert main(["inspect", "page.html"]) == 2
    assert "the document itself" in capsys.readouterr().err
