import os
from pathlib import Path

import pytest

from orchestra import Orchestrator, Scenario
from orchestra.cli import main
from orchestra.sheets.questions import QuestionFile

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_handbook_answers_the_questionnaire(tmp_path):
    assert main(["ingest", str(EXAMPLES / "handbook"), "-o", str(tmp_path / "handbook.json")]) == 0
    orchestrator = Orchestrator(Scenario.from_file(tmp_path / "handbook.json"))
    runs = [orchestrator.run(row.question) for row in QuestionFile(EXAMPLES / "questionnaire.xlsx")]
    assert [run.synthesis.status for run in runs] == ["answered"] * 11 + ["not_found"]
    assert "AES-256" in runs[0].synthesis.answer
    assert runs[0].synthesis.claims[0].quotes[0].location == "security/data.md > Encryption"
    assert "security/data.md > Encryption" in runs[0].explain()


def test_a_heading_is_never_the_answer(ingest):
    old = "---\nvalid_until: 2020-01-01\n---\n# Parking is free for everyone.\nAsk at the desk.\n"
    orchestrator = Orchestrator(ingest({"old.md": old, "new.md": "## Is lunch paid for by the firm?\nYes, lunch is."}))
    assert orchestrator.run("Is parking free?").synthesis.status == "not_found"
    assert orchestrator.run("Documents?").synthesis.status == "not_found"
    assert orchestrator.run("Lunch?").synthesis.answer == "Yes, lunch is."


@pytest.mark.parametrize("column", ["Ticket", "Ticket ID", "ticket_number", "TicketId"])
def test_a_question_can_name_a_row(ingest, column):
    scenario = ingest({"tickets.csv": f"{column},Subject\n44,Login fails\n4411,Export is slow\n"})
    run = Orchestrator(scenario).run("What is ticket #4411 about?")
    assert [id.split("-")[1] for id in run.plan.subtasks[0].entity_ids] == ["4411"]
    assert "Export is slow" in run.synthesis.answer


def test_ids_outlast_changes_elsewhere(ingest):
    page = "# A\n## Keys\n{}Keys are rotated.\n\nKeys are long.\n## Logs\nLogs are kept.\n"
    before = ingest({"x/a.md": page.format(""), "t.csv": "id,text\n1,One\n"}, folder="here")
    edited = page.format("A new paragraph.\n\n").replace("## Keys", "## New\nNew text.\n## Keys")
    after = ingest({"x/a.md": edited, "a.md": page, "t.csv": "id,text\n0,Nil\n1,One\n"}, folder="over/there")
    assert all(item in after.knowledge for item in before.knowledge)
    assert before.knowledge[-1].id.startswith("a-logs-")


def test_any_name_gives_a_citable_id(passages):
    items = passages({"[x] 日本\u200b.md": f"## [{'long ' * 90}]\nText.\n## ???\nMore.\n## ???\nMore.\n"})
    assert [item.text for item in items] == ["Text.", "More."]
    assert all(len(item.id) < 50 for item in items)


def test_files_of_one_name_stay_apart(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "README.md").write_text("Hello.")
    main(["ingest", *(str(tmp_path / folder) for folder in "aba"), "-o", str(tmp_path / "out.json")])
    knowledge = Scenario.from_file(tmp_path / "out.json").knowledge
    assert [item.location for item in knowledge if item.location] == ["README.md", "b/README.md"]


def test_each_skipped_file_is_listed_with_its_reason(passages, tmp_path, capsys):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/self").symlink_to("self")
    (tmp_path / "docs/up").symlink_to(".")
    os.mkfifo(tmp_path / "docs/pipe.md")
    files = {
        "logo.png": ("x", "unknown type"),
        "empty.md": ("", "empty"),
        "latin.txt": (b"caf\xe9", "--encoding"),
        "big.md": ("x" * 10_000_001, "larger than 10 MB"),
        ".secret.md": ("Hush.", "hidden"),
        "front.md": ("---\na: b: c\n---\nText.", "front matter"),
        "plain.csv": ("1,2\n3,4\n", "header row"),
    }
    assert len(passages({name: content for name, (content, _) in files.items()} | {"good.md": "Hello."})) == 1
    lines = capsys.readouterr().err.splitlines()
    others = {"self": "looping link", "up": "a link", "pipe.md": "not a regular file"}
    for name, reason in ({name: reason for name, (_, reason) in files.items()} | others).items():
        assert any(f"/{name}: " in line and reason in line for line in lines), name


@pytest.mark.parametrize(
    "source, out, message",
    [
        ("nowhere", "old.yaml", "no such file"),
        ("blank.md", "old.yaml", "found no text"),
        ("old.yaml", "old.yaml", "one of the inputs"),
        (".", "link.yaml", "one of the inputs"),
        ("a.md", "no/out.yaml", "cannot write"),
        ("a.md", "a.md", ".yaml"),
    ],
)
def test_a_refusal_changes_no_file(tmp_path, capsys, source, out, message):
    files = {"a.md": "Hello.", "blank.md": "\n", "old.yaml": "name: old", "link.yaml": "Hello."}
    (tmp_path / "link.yaml").symlink_to("a.md")
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert main(["ingest", str(tmp_path / source), "-o", str(tmp_path / out)]) == 2
    assert message in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files
