"""Fields from the command line and from Python, through a real cluster, into each kind of result file."""

import csv
from datetime import datetime

import pytest
from openpyxl import load_workbook

from orchestra import Question
from orchestra.cli import main
from tests.support.cluster import finished_rows, read_jsonl

NOTES = 'id,question,Plan,Seats\n1,"Yes, signed on 1 March 2024.",gold,\n2,We need 12 seats.,silver,\n'
FIELDS = ["Plan: gold|silver", "Seats: number", "Signed: date", "status: boolean"]


def test_fields_are_typed_in_every_result_file(cluster):
    cluster.launch()
    (cluster.folder / "notes.csv").write_text(NOTES)
    options = [word for field in FIELDS for word in ("--field", field)]
    batch = cluster.run("submit", "none", "notes.csv", *options, "--context-column", "plan").stdout.strip()
    for suffix in ("jsonl", "csv", "xlsx"):
        cluster.run("results", batch, "--wait", "-o", f"out.{suffix}")

    first, _ = read_jsonl(cluster.folder / "out.jsonl")
    assert first["fields"] == {"Plan": "gold", "Seats": None, "Signed": "2024-03-01", "status": True}
    header, *rows = load_workbook(cluster.folder / "out.xlsx").active.iter_rows(values_only=True)
    # The empty column of that name is filled in; a name that is taken is told apart.
    assert header[2:9] == ("Plan", "Seats", "answer", "Plan (field)", "Signed", "status (field)", "status")
    assert rows[0][5:9] == ("gold", datetime(2024, 3, 1), True, "answered")
    assert rows[1][3] == 12
    with (cluster.folder / "out.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["Signed"] == "2024-03-01"
    assert all(call.call()["as_sent"] for call in cluster.client.batch(batch).context("1"))

    own = [Question(id="a", question="A gold plan of 3 seats.", fields=FIELDS[:1]), "Only 4."]
    rows = finished_rows(cluster.client.submit("none", own, fields=FIELDS[1:2]))
    assert [row.fields for row in rows] == [{"Plan": "gold", "Seats": 3}, {"Seats": 4}]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--field", "Days: numbr"], "unknown type 'numbr'"),
        (["--fields", "gone.yaml"], "no such file"),
        (["--context-column", "Tier"], "no column 'Tier'"),
        (["--instruction", "x" * 20_001], "longer than 20,000"),
    ],
)
def test_a_bad_option_is_refused_before_a_cluster_starts(options, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.csv").write_text(NOTES)
    assert main(["batch", "none", "notes.csv", "-o", "out.csv", *options]) == 2
    assert cause in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.csv"]
