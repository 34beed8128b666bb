import pypdfium2
import pytest
from playwright.sync_api import expect

from orchestra.schemas.calls import Quote
from orchestra.sheets.layout import Layout
from orchestra.sheets.report import write_report
from tests.sheets.rows import QUOTE, row
from tests.support.browser import browser_page

ROWS = [
    row("a", "25 days.", [QUOTE], question="How much leave?", cost_usd=1.5, correct=True, input={"Team": "Café"}),
    row("b", "Yes.", review=["conflict: yes against no"], cost_usd=0.25, correct=False),
    row("c", "", status="failed", cost_usd=None),
]
STATUS = {
    "id": "b1",
    "scenario": "policies",
    "state": "finished",
    "ending": "complete",
    "total": 3,
    "rows": {"failed": 3, "over_budget": 2, "cancelled": 1},
    "calls": 2,
    "cached_calls": 1,
    "cost_usd": 0.125,
    "max_cost_usd": None,
    "submitted_at": "2026-03-01T09:30:00+00:00",
    "questions_file": "<b>$q.csv",
    "models": {"a": "openai/m", "b": "openai/m"},
    "mock": False,
}


@pytest.fixture(scope="module")
def page():
    with browser_page() as page:
        yield page


@pytest.fixture
def show(page, tmp_path):
    """Opens a report. A request for anything else, or any word on the console, fails the test."""
    path = tmp_path / "report.html"
    noise = []

    def note(event):
        noise.append(getattr(event, "url", None) or event.text)

    def show(rows, column="Team", status=None, records=None):
        with path.open("wb") as file:
            write_report(file, iter(rows), Layout(("question", column)), status, records)
        page.goto(path.as_uri())

    for event in ("request", "console"):
        page.on(event, note)
    yield show
    for event in ("request", "console"):
        page.remove_listener(event, note)
    assert set(noise) == {path.as_uri()}


def ids(page):
    return page.locator(".row td:first-child").all_text_contents()


def test_totals_and_chart(page, show):
    show(ROWS)
    totals = ["3", "2", "1of 2 with an expected answer", "$1.75plus 1 unpriced"]
    assert page.locator("#totals dd").all_text_contents() == totals
    assert page.locator("#chart button").all_text_contents() == ["Answered2", "Failed1"]
    answered, failed = (bar.bounding_box()["width"] for bar in page.locator(".bar").all())
    assert answered == pytest.approx(2 * failed, abs=1)
    assert page.get_by_title("1 for review").bounding_box()["width"] == pytest.approx(failed, abs=1)


def test_an_unpriced_batch_is_not_free(page, show):
    show([row(cost_usd=None), row(cost_usd=0)])
    assert page.locator("#totals dd").last.text_content() == "Unpriced"


def test_an_empty_report_says_so(page, show):
    show([])
    assert page.get_by_role("status").text_content() == "No rows"


def test_search_and_filters_combine(page, show):
    show(ROWS)
    for words, found in {"CAFE holidays": ["a"], "conflict": ["b"], ".*": [], "": ["a", "b", "c"]}.items():
        page.get_by_label("Search").fill(words)
        assert ids(page) == found
    page.get_by_label("For review").check()
    assert ids(page) == ["b", "c"]
    page.locator("#chart").get_by_text("Failed").click()
    assert ids(page) == ["c"]
    page.get_by_label("Status", exact=True).select_option("")
    page.get_by_label("Incorrect").check()
    assert ids(page) == ["b"]


def test_rows_open_by_keyboard(page, show):
    show(ROWS)
    for key in ("/", *["Tab"] * 8, "Enter", "Tab", "Space"):
        page.keyboard.press(key)
    assert page.locator("q").text_content() == "Staff get 25 days."
    assert page.locator("figcaption").text_content() == "hr/leave.md › Holidays · 2024-03-01 · leave-1"
    assert page.locator(".detail li").text_content() == "conflict: yes against no"
    page.keyboard.press("Enter")
    expect(page.locator(".detail")).to_have_count(1)


def test_text_stays_text_and_fits_a_phone(page, show):
    text = '</script><!--<script><img src="x.png"><b>$style &amp;\u2028' + "w" * 300
    quote = Quote(source=text, text=text, date=text, location=text)
    page.set_viewport_size({"width": 360, "height": 700})
    show([row(text, text, [quote], question=text, review=[text], input={text: text})], text)
    page.get_by_text("Open all").click()
    assert page.locator("#rows").text_content().count(text) == 10
    assert page.locator("img, b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.set_viewport_size({"width": 1280, "height": 800})


def test_each_field_has_a_column(page, show):
    show([row("a", fields={"<b>Risk": "low", "Renews": False}), row("b", fields={"Days": [1, 2], "Renews": None})])
    assert page.locator("th").all_text_contents()[3:-2] == ["<b>Risk", "Renews", "Days"]
    assert page.locator("td.field").all_text_contents() == ["low", "false", "", "", "", "1; 2"]
    page.fill("#search", "low")
    assert ids(page) == ["a"]


def test_many_fields_share_a_column(page, show):
    show([row("a", fields={f"F{n}": n for n in range(7)}, confidence=0.5)])
    assert page.locator("th").all_text_contents()[3:-1] == ["Fields", "Confidence"]
    assert page.locator("td.confidence").text_content() == "0.50"
    assert page.locator(".row dd").count() == 7


def test_ten_thousand_rows_make_a_small_page(page, show):
    show(row(str(number), f"answer-{number}.") for number in range(1, 10_001))
    assert page.locator("*").count() < 1000
    page.get_by_role("button", name="Next").click()
    assert page.get_by_role("status").text_content() == "Rows 51–100 of 10,000"
    page.get_by_role("spinbutton").fill("999")
    page.keyboard.press("Enter")
    assert ids(page)[-1] == "10000"
    page.get_by_label("Search").fill("answer-7777.")
    assert ids(page) == ["7777"]


def test_the_top_names_the_batch(page, show):
    show(ROWS[:2], status=STATUS | {"total": 2})
    assert page.title() == "Answers to <b>$q.csv · openai/m · 2026-03-01 · Orchestra"
    assert page.locator("h1").text_content() == "Answers to <b>$q.csv"
    assert {"Modelopenai/m", "Cache hits1"} < set(page.locator("#batch div").all_text_contents())
    assert page.locator("#totals dd").last.text_content() == "$0.125"
    assert page.locator("#notices p").count() == 0


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"mock": True, "models": {"a": "mock"}}, "These are not real answers"),
        ({"mock": True, "models": {"a": "mock", "b": "openai/m"}}, "Some of these are not real answers"),
        ({"ending": "capped"}, "Stopped at the cost cap. 2 of 3"),
        ({"ending": "cancelled"}, "Cancelled. 1 of 3"),
        ({"ending": "failed"}, "Failed. 3 of 3"),
        ({"ending": None, "state": "paused", "total": 12}, "Questions3 of 12"),
    ],
)
def test_a_batch_that_is_no_success_says_so(page, show, changes, said):
    show(ROWS, status=STATUS | changes)
    assert page.locator("#notices p").count() == 1
    assert said in page.locator("main").text_content()


def test_a_row_that_was_never_asked_is_not_graded(page, show):
    show([ROWS[0], row("b", "", status="over_budget", correct=False)])
    assert "1of 1 with an expected answer" in page.locator("#totals dd").all_text_contents()
    assert page.locator(".answer").last.text_content() == "Not asked: the cost cap was reached."
    assert page.locator(".incorrect").count() == 0


def test_a_quote_stands_in_its_record(page, show):
    show(ROWS, records={"leave-1": f"{'earlier ' * 99}Before. {QUOTE.text} After."})
    page.get_by_text("Open all").click()
    assert page.locator("blockquote").text_content() == f"… {'earlier ' * 23}Before. {QUOTE.text} After."


def test_search_overlooks_spelling_and_marks_its_hits(page, show):
    show([row("a", "The company’s 😀 Łódź office"), row("b", "Office, the Straße; cafe\u0301", [QUOTE])])
    for words, found, marks in [
        ("company's", ["a"], ["company’s"]),
        ("lodz", ["a"], ["Łódź"]),
        ("strasse CAFÉ", ["b"], ["Straße", "cafe\u0301"]),
        ('"lodz  office"', ["a"], ["Łódź office"]),
        ('"the office"', [], []),
        ("“get 25", ["b"], ["get 25"]),  # in a row that was closed
    ]:
        page.get_by_label("Search").fill(words)
        assert (ids(page), page.locator("mark").all_text_contents()) == (found, marks)


def test_the_url_keeps_the_filters_and_the_page(page, show):
    show(row(str(n), "even" if n % 2 == 0 else "odd", review=["doubt"] * (n <= 220)) for n in range(1, 301))
    page.get_by_label("Search").press_sequentially("even")
    page.get_by_label("For review").check()
    for key in "nnnp":
        page.keyboard.press(key)
    page.reload()
    count = page.get_by_role("status")
    assert (count.text_content(), page.get_by_label("Search").input_value()) == ("Rows 51–100 of 110", "even")
    for before in ("101–110 of 110", "51–100 of 110", "1–50 of 110", "1–50 of 150", "1–50 of 300"):
        page.go_back()
        expect(count).to_have_text(f"Rows {before}")
    page.goto(page.url + "#page=x&status=constructor&incorrect=1")
    expect(count).to_have_text("Rows 1–50 of 300")


def test_printing_gives_every_matching_row_with_its_sources(page, show):
    answer = "A long answer that needs the whole width of the paper to fit on one line."
    show(row(str(n), answer, [QUOTE], review=["doubt"] * (n < 60)) for n in range(70))
    page.get_by_label("For review").check()
    printed = "".join(sheet.get_textpage().get_text_bounded() for sheet in pypdfium2.PdfDocument(page.pdf()))
    assert [printed.count(text) for text in (answer, QUOTE.text, "leave.md")] == [60, 60, 60]
    assert "60 of 70 rows (for review)" in printed
    assert len(ids(page)) == 50


def test_each_part_of_an_arabic_source_keeps_its_direction(page, show):
    quote = Quote(source="12-إجازة", text="مدة الإجازة 25 يوما.", date="2024-03-01", location="hr.md > الإجازات")
    show([row("a", quotes=[quote, QUOTE])])
    page.get_by_text("Open all").click()
    directions = "parts => parts.map((part) => getComputedStyle(part).direction)"
    assert page.locator("figure").evaluate_all(directions) == ["rtl", "ltr"]
    parts = page.locator("figure").first.locator("bdi")
    assert parts.evaluate_all(directions) == ["ltr", "rtl", "ltr", "rtl"]
    lefts = [part.bounding_box()["x"] for part in parts.all()]
    assert lefts == sorted(lefts, reverse=True)
