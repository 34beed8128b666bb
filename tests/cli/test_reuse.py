"""`--library`, and `library` of `Client.submit`."""

import csv
import shutil
import signal
from datetime import UTC, datetime
from pathlib import Path

import pytest
from openpyxl import load_workbook

from orchestra import load_scenario
from orchestra.cli import main
from orchestra.library.entries import Entry
from orchestra.schemas.calls import Quote
from orchestra.sheets.layout import Layout
from orchestra.sheets.results import write_rows
from tests.support.cluster import finished_rows, questions, read_jsonl
from tests.support.waiting import wait_for

EXAMPLES = Path(__file__).parents[2] / "examples"
ASKED = questions(12)
ARDEN = Quote(source="gone", text="The Arden depot stores 300 crates.")


def write_library(path, *asked, answer="Approved.", **more):
    entries = (Entry(question=text, answer=answer, at=datetime.now(UTC), **more) for text in asked)
    path.write_text("".join(f"{entry.model_dump_json()}\n" for entry in entries), "utf-8")
    return path


def test_approved_rows_need_no_money_and_no_worker_and_say_where_they_are_from(paid_cluster, sim, tmp_path):
    library = write_library(tmp_path / "approved.jsonl", ASKED[0], quotes=[ARDEN])
    asked = [{"question": text, "Origin": "Peru"} for text in (ASKED[0], "What does the Arden depot store?")]
    [free] = finished_rows(paid_cluster.submit(asked[:1], library=library, max_cost=0), 5)
    assert (free.answer, free.origin, free.sources, free.cost_usd) == ("Approved.", "library", ["arden"], 0)

    paid_cluster.launch()
    rows = paid_cluster.answer(asked, library=str(library))
    assert len(sim.calls) == 1
    layout = Layout(("question", "Origin"), question_column="question")
    write_rows(tmp_path / "out.csv", rows, layout)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [(cells[1], cells[-1]) for cells in csv.reader(file)] == [
            ("Origin", "origin (answer)"),
            ("Peru", "library"),
            ("Peru", "model"),
        ]


def test_an_interrupted_command_finds_its_batch_though_the_library_has_changed(site, sim):
    site.use_providers(sim.config("a"))
    sim.set("a", latency_s=0.2)
    library = write_library(site.folder / "approved.jsonl", ASKED[0])
    command = ("batch", *site.write_inputs(ASKED), "-o", "out.jsonl", "--library", library.name, "--no-cache")
    first = site.start(*command, "--concurrency", 1)
    wait_for(lambda: len(sim.calls) >= 2, "some calls")
    first.send_signal(signal.SIGINT)
    assert first.wait(60) == 130
    write_library(library, ASKED[0], "Who owns the depots?")
    site.run(*command)
    assert [row["origin"] for row in read_jsonl(site.folder / "out.jsonl")] == ["library", *["model"] * 11]
    assert len(sim.calls) == 11


def test_a_workbook_is_filled_from_a_library_that_lies_among_the_documents(site):
    docs = Path(shutil.copytree(EXAMPLES / "handbook", site.folder / "docs"))
    sheet = load_workbook(EXAMPLES / "customer.xlsx")["Security"]
    at, asked = next((row[0].row, row[1].value) for row in sheet.iter_rows() if row[0].value == "SEC-01")
    fields = {sheet.cell(at - 1, 3).value or sheet.cell(at - 2, 3).value: "AES-128"}
    write_library(docs / "approved.jsonl", asked, answer="Zebra cipher.", fields=fields)
    command = ("fill", "docs", EXAMPLES / "customer.xlsx", "--sheet", "Security", "--library", "docs/approved.jsonl")
    assert "Library: 1 free, 0 stale" in site.run(*command, "--dry-run").stdout
    site.run(*command, "-o", "filled.xlsx", "--report", "report.html")
    filled = load_workbook(site.folder / "filled.xlsx")["Security"]
    assert (filled.cell(at, 3).value, filled.cell(at, 4).value) == ("AES-128", "Zebra cipher.")
    report = (site.folder / "report.html").read_text("utf-8")
    assert report.count('"origin":"library"') == 1
    assert "approved.jsonl" not in report


def test_a_library_among_the_documents_is_no_evidence_even_if_it_is_not_named(tmp_path, caplog):
    (tmp_path / "faq.jsonl").write_text('{"question": "Who keeps the keys?", "answer": "The porter.", "at": "night"}')
    before = load_scenario(tmp_path)
    write_library(tmp_path / "approved.jsonl", *ASKED, quotes=[ARDEN])
    assert load_scenario(tmp_path).knowledge == before.knowledge
    assert "The porter" in before.to_text("json")
    assert "approved.jsonl: a library" in caplog.text


@pytest.mark.parametrize(
    ("contents", "out", "said"),
    [(None, "out.csv", "no such library"), ("\n{oops", "out.csv", "line 2"), ("", "lib.jsonl", "one of the inputs")],
)
def test_a_missing_or_bad_library_or_one_that_would_be_replaced_is_refused(
    site, monkeypatch, capsys, contents, out, said
):
    monkeypatch.chdir(site.folder)
    if contents is not None:
        Path("lib.jsonl").write_text(contents, "utf-8")
    assert main(["batch", *site.write_inputs(ASKED), "-o", out, "--library", "lib.jsonl"]) == 2
    assert said in capsys.readouterr().err
    assert not Path(".orchestra").exists()
