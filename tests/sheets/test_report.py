import pytest
from playwright.sync_api import expect

from orchestra.schemas.calls import Quote
from orchestra.sheets.layout import Layout
from orchestra.sheets.results import write_rows
from tests.sheets.rows import QUOTE, row
from tests.support.browser import browser_page

ROWS = [
    row("a", "25 days.", [QUOTE], question="How much leave?", cost_usd=1.5, correct=True, input={"Team": "Café"}),
    row("b", "Yes.", review=["conflict: yes against no"], cost_usd=0.25, correct=False),
    row("c", "", status="failed", cost_usd=None),
]


@pytest.fixture(scope="module")
def page():
    with browser_page() as page:
        yield page


@pytest.fixture
def show(page, tmp_path):
    """Opens a report. A second request, or anything that its policy blocks, fails the test."""
    path = tmp_path / "report.html"
    noise = []

    def note(event):
        noise.append(getattr(event, "url", None) or event.text)

    def show(rows, column="Team"):
        write_rows(path, iter(rows), Layout(("question", column)))
        page.goto(path.as_uri())

    for event in ("request", "console"):
        page.on(event, note)
    yield show
    for event in ("request", "console"):
        page.remove_listener(event, note)
    assert noise == [path.as_uri()]


def ids(page):
    return page.locator(".row td:first-child").all_text_contents()


def test_totals_and_chart(page, show):
    show(ROWS)
    totals = ["3", "2", "1of 2 with an expected answer", "$1.75plus 1 unpriced"]
    assert page.locator("#totals dd").all_text_contents() == totals
    assert page.locator("#chart button").all_text_contents() == ["Answered2", "Failed1"]
    answered, failed = (bar.bounding_box()["width"] for bar in page.locator(".bar").all())
    assert answered == pytest.approx(2 * failed, abs=1)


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
    for key in ("/", *["Tab"] * 5, "Enter", "Tab", "Space"):
        page.keyboard.press(key)
    assert page.locator("blockquote").text_content() == "“Staff get 25 days.”"
    assert page.locator("figcaption").text_content() == "hr/leave.md > Holidays · 2024-03-01 · leave-1"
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
