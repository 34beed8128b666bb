"""`fill` and `results --into`, on the bundled questionnaire."""

import re
import shutil
import signal
from pathlib import Path

import pytest
from openpyxl import Workbook, load_workbook

from orchestra.cli import main
from tests.support.waiting import wait_for

EXAMPLES = Path(__file__).parents[2] / "examples"
FILL = ("fill", EXAMPLES / "handbook", "customer.xlsx")


@pytest.fixture(autouse=True)
def workbook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(EXAMPLES / "customer.xlsx", tmp_path))


def answers(path):
    book = load_workbook(path)
    return {row[0]: row[2:4] for sheet in book for row in sheet.iter_rows(values_only=True) if row[0]}


def test_a_workbook_is_filled_on_a_shared_cluster_and_again_later(cluster, workbook):
    book = load_workbook(workbook)
    book["Service"]["C5"] = "Typed by us."
    book["Service"].add_data_validation(limit := type(book["Security"].data_validations.dataValidation[0])())
    limit.type, limit.operator, limit.formula1, limit.sqref = "textLength", "lessThanOrEqual", "20", "C6"
    book.save(workbook)
    before = workbook.read_bytes()
    cluster.launch()

    said = cluster.run(*FILL, "-o", "filled.xlsx", "--report", "review.html").stderr
    filled = answers("filled.xlsx")
    assert filled["SEC-01"] == ("AES-256", "Customer data is encrypted at rest with AES-256.")
    assert (filled["SEC-08"], filled["SRV-01"], len(filled["SRV-02"][0])) == ((None, None), ("Typed by us.",), 20)
    report = Path("review.html").read_text("utf-8")
    assert all("cut: C6" in text for text in (said, report))
    assert "data.md" in report
    assert "_form" not in report
    assert workbook.read_bytes() == before

    batch = re.search(r"Batch (\w+):", said)[1]
    cluster.run("results", batch, "-o", "again.xlsx", "--into", "customer.xlsx")
    assert answers("again.xlsx") == filled
    other = cluster.run("results", batch, "-o", "x.xlsx", "--into", EXAMPLES / "questionnaire.xlsx", expect=2)
    assert "Security" in other.stderr
    assert not Path("x.xlsx").exists()

    cluster.run(*FILL, "-o", "filled.xlsx", "--overwrite", "--sheet", "service")
    assert "99.9%" in answers("filled.xlsx")["SRV-01"][0]
    assert answers("filled.xlsx")["SEC-01"] == (None, None)


def test_an_interrupted_fill_goes_on_under_its_cap(site, sim):
    site.use_providers(sim.config("a") | {"name": "provider-a"})
    sim.set("a", latency_s=0.3)
    command = (*FILL, "-o", "filled.xlsx", "--concurrency", 2, "--max-cost", 1, "--no-cache")
    first = site.start(*command)
    wait_for(lambda: len(sim.calls) >= 3, "some calls")
    first.send_signal(signal.SIGINT)
    assert first.wait(60) == 130
    site.run(*command)
    prompts = [call.prompt for call in sim.calls]
    assert len(set(prompts)) == len(prompts) >= 11
    assert answers("filled.xlsx")["SRV-04"][0]


def test_a_dry_run_shows_the_cells_and_the_cost_and_saves_a_layout(capsys):
    assert main([*map(str, FILL), "--dry-run", "--save-layout", "layout.yaml"]) == 0
    shown = capsys.readouterr().out
    assert all(words in shown for words in ("Security: 8 questions", "AES-128 | AES-256", "Dollars:"))
    assert main([*map(str, FILL), "--dry-run", "--layout", "layout.yaml"]) == 0
    assert "Questions: 12" in capsys.readouterr().out
    assert sorted(path.name for path in Path().iterdir()) == ["customer.xlsx", "layout.yaml"]

    Path("layout.yaml").write_text(Path("layout.yaml").read_text("utf-8").replace("Service", "Gone"), "utf-8")
    assert main([*map(str, FILL), "-o", "filled.xlsx", "--layout", "layout.yaml"]) == 2
    assert "no sheet 'Gone'" in capsys.readouterr().err


def saved(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save("customer.xlsx")


@pytest.mark.parametrize(
    ("make", "options", "cause"),
    [
        (lambda: saved(["Prices"], [1, 2]), [], "no question"),
        (lambda: Path("customer.xlsx").write_bytes(b"\xd0\xcf\x11\xe0" * 200), [], "password"),
        (lambda: saved(["Question", "Answer"], ["Is it safe?"], ['="Why?"']), [], "no stored value"),
        (lambda: saved(["Question", "Answer"], ["Is it safe?", "Yes"]), [], "--overwrite"),
        (lambda: Path("customer.xlsx").unlink(), [], "no such file"),
        (None, ["-o", "customer.xlsx"], "one of the inputs"),
        (None, ["-o", "filled.csv"], "must end in .xlsx"),
        (None, ["--report", "review.pdf"], "must end in .html"),
        (None, ["--sheet", "Gone"], "no sheet 'Gone'"),
    ],
)
def test_bad_input_is_refused_before_a_cluster_starts(make, options, cause, capsys):
    if make:
        make()
    assert main([*map(str, FILL), "-o", "filled.xlsx", *options]) == 2
    assert cause in capsys.readouterr().err
    assert {path.name for path in Path().iterdir()} <= {"customer.xlsx"}
