"""Scopes, from a submission to the result files."""

import pytest
from openpyxl import load_workbook

from orchestra.errors import InputError
from tests.support.cluster import finished_rows

DAYS = {"acme.md": 14, "eu/globex.md": 90}
ASKED = "How many days do refunds take?"


def test_scoped_rows_keep_to_their_documents(cluster):
    folder = cluster.folder / "policies"
    for name, days in DAYS.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"Refunds take {days} days.")
    with pytest.raises(InputError, match="names no document"):
        cluster.client.submit(folder, [{"question": ASKED, "of": "initech"}], scope_column="of")
    assert cluster.client.status()["batches"] == []

    cluster.launch()
    by_column = cluster.client.submit(
        folder, [{"question": ASKED, "of": of} for of in ("EU", "Acme")], scope_column="of"
    )
    grid = cluster.client.submit(folder, [{"question": ASKED, "type": "number"}], each_document=True)
    rows = finished_rows(by_column)
    assert [(row.answer, len(row.sources)) for row in rows] == [
        ("Refunds take 90 days.", 1),
        ("Refunds take 14 days.", 1),
    ]
    shown = cluster.run("context", "--batch", by_column.id, "--row", "1", "--view", "text").stdout
    assert "90 days" in shown
    assert "14 days" not in shown

    finished_rows(grid)
    cluster.run("results", grid.id, "-o", "grid.xlsx")
    assert list(load_workbook(cluster.folder / "grid.xlsx")["Grid"].values) == [("document", ASKED), *DAYS.items()]
