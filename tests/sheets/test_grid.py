from datetime import datetime

from openpyxl import load_workbook

from orchestra.schemas.questions import Question
from orchestra.sheets.layout import Layout
from orchestra.sheets.results import write_rows
from tests.sheets.rows import QUOTE, row
from tests.support.browser import browser_page

LAYOUT = Layout(("document", "question"), scopes="grid")
QUESTIONS = {"a:1": ("Renews?", "boolean"), "b": ("Fee?", "number"), "c": ("Ends?", "date"), "d": ("Who?", None)}


def square(document, id, value, **more):
    question, kind = QUESTIONS[id]
    fields = {"value": value} if kind else {}
    made = row(
        f"{id}:{document}", str(value), [QUOTE], question=question, input={"document": document}, fields=fields, **more
    )
    made.run.asked = Question(id=made.id, question=question, fields=[f"value: {kind}"] if kind else [])
    return made


ROWS = [
    square("<b>.md", "a:1", False),
    square("<b>.md", "b", None, status="not_found"),
    square("<b>.md", "d", "=1+1", review=["no source"]),
    square("z.md", "a:1", None, status="over_budget"),
    square("z.md", "b", 12.5),
    square("z.md", "c", "2024-03-01"),
]


def test_the_workbook_has_a_grid_of_real_cells(tmp_path):
    write_rows(tmp_path / "out.xlsx", iter(ROWS), LAYOUT)
    book = load_workbook(tmp_path / "out.xlsx")
    assert book["Answers"].max_row == 7
    assert list(book["Grid"].values) == [
        ("document", "Renews?", "Fee?", "Who?", "Ends?"),
        ("<b>.md", False, None, "=1+1", None),
        ("z.md", "(over budget)", 12.5, None, datetime(2024, 3, 1)),
    ]
    assert [cell.data_type for cell in book["Grid"][2]] == ["s", "b", "n", "s", "n"]
    assert [cell.fill.fgColor.rgb == "FFFFF2CC" for cell in book["Grid"][2]] == [False, False, False, True, False]


def test_the_reports_grid_follows_the_filters_and_opens_sources(tmp_path):
    more = [square(f"{number}.md", "b", number) for number in range(100)]
    write_rows(tmp_path / "out.html", iter([*ROWS, *more]), LAYOUT)
    with browser_page() as page:
        page.goto((tmp_path / "out.html").as_uri())
        lines = page.locator("#squares tbody tr")
        assert lines.first.locator("th, td").all_text_contents() == ["<b>.md", "No", "Not found", "=1+1For review", ""]
        assert lines.count() == 100
        page.get_by_role("button", name="Show more").click()
        assert lines.count() == 102
        page.locator("#squares").get_by_role("button", name="2024-03-01").click()
        assert QUOTE.text in page.locator("#chosen").inner_text()
        page.get_by_label("For review").check()
        assert lines.count() == 2
