"""The Review page in a real browser, on one cluster of mocks."""

import json
import re
from contextlib import closing
from pathlib import Path

import pytest
from openpyxl import load_workbook
from playwright.sync_api import expect

from orchestra import Question
from orchestra.cluster.client import review
from orchestra.cluster.ledger.store import key
from orchestra.cluster.ledger.transitions import pack_row
from orchestra.schemas.decisions import Decision
from orchestra.schemas.scenario import Scenario
from tests.support.browser import browser_page
from tests.support.cluster import Cluster, depots, questions
from tests.support.dashboard import Dashboard

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKUP = '<img id="injected" src=x onerror="alert(1)">'
HEBREW = "מאתיים ארגזים."
LOGIN = ("ops", "sesame")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("review"))) as cluster:
        cluster.controller, cluster.workers = cluster.add_controller(), [cluster.add_worker()]
        cluster.dashboard = Dashboard(cluster)
        yield cluster
        assert "Traceback" not in cluster.dashboard.process.log.read_text()


@pytest.fixture(scope="module")
def window(shared):
    with browser_page(base_url=shared.dashboard.url) as page:
        page.on("dialog", lambda dialog: dialog.accept())
        yield page


@pytest.fixture
def page(window):
    window.goto("/healthcheck")
    window.evaluate("localStorage.setItem('orchestra-reviewer', 'first')")
    window.errors.clear()
    yield window
    assert window.locator("#injected").count() == 0
    assert window.errors == []


def answered(cluster, asked, scenario=None):
    batch = cluster.submit(asked, scenario)
    batch.wait(120)
    return batch


def verdicts(batch):
    return [row.decision and row.decision.verdict for row in batch.rows()]


def at_row(page, number):
    expect(page).to_have_url(re.compile(rf"row={number}$"))
    expect(page.locator("#row:not([inert])")).to_be_visible()


def press(page, keys, then_told):
    page.keyboard.press(keys)
    expect(page.locator("#done")).to_contain_text(then_told)
    expect(page.locator("#row[inert]:visible")).to_have_count(0)


def test_a_batch_is_reviewed_by_keyboard_with_its_doubtful_row_first(shared, page):
    scenario = depots().model_dump()
    scenario["knowledge"][1] |= {"text": f"Opened in May. The Arden depot stores 300 crates. {MARKUP}"}
    scenario["knowledge"][1] |= {"location": f"depots.pdf > {MARKUP}, page 2"}
    first = Question(id=MARKUP, question=questions(1)[0], context={"Part": MARKUP})
    batch = answered(shared, [first, *questions(2, 1)], Scenario(**scenario))
    doubted = list(batch.rows())[2].model_copy(update={"review": [f"conflict: {MARKUP}"]})
    shared.redis.hset(key("batch", batch.id, "rows"), 2, pack_row(doubted))
    shared.redis.hdel(key("batch", batch.id), "marked")  # so that its rows for review are counted again
    page.evaluate("localStorage.clear()")
    page.goto(f"/batches/{batch.id}")
    expect(page.locator("[data-doubts]")).to_contain_text("1 for review")
    page.get_by_role("link", name="for review", exact=True).click()
    at_row(page, 3)
    expect(page.locator(".r-line").first).to_contain_text("For review")
    expect(page.locator("#reasons")).to_have_text(f"conflict: {MARKUP}")

    page.keyboard.press("r")
    page.keyboard.type(MARKUP)
    press(page, "Enter", "Rejected 3")
    at_row(page, 1)
    source = page.locator(".r-source", has_text="depots.pdf")
    expect(source.locator("mark")).to_have_text("The Arden depot stores 300 crates.")
    expect(source).to_contain_text(f"{MARKUP}, page 2Opened in May.")
    page.keyboard.press("e")
    page.keyboard.press("Control+a")
    page.keyboard.type(HEBREW)
    expect(page.locator("#answer")).to_have_css("direction", "rtl")
    page.keyboard.press("Escape")
    page.keyboard.press("n")
    page.keyboard.type("a rare one")  # its letters are keys too
    press(page, "Control+Enter", "Approved <img")
    at_row(page, 2)
    press(page, "a", "Approved 2")
    assert verdicts(batch) == ["approved", "approved", "rejected"]
    row = next(batch.rows())
    assert (row.answer, row.decision.note, row.decision.by) == (HEBREW, "a rare one", MARKUP)

    press(page, "u", "Undid")
    assert verdicts(batch) == ["approved", None, "rejected"]
    page.keyboard.press("5")
    at_row(page, 1)
    page.reload()
    expect(page.locator("#filters [aria-pressed=true]")).to_have_text("Approved 1")
    expect(page.locator("#byline")).to_contain_text(f"Approved by {MARKUP}")
    expect(page.locator("#answer")).to_have_value(HEBREW)
    assert "data-doubts" not in shared.dashboard.http.get("/batches").text

    page.keyboard.press("h")
    page.keyboard.type("Arden stock")
    press(page, "Enter", "again")
    expect(page.locator("#answer")).to_have_value(re.compile("300 crates"))
    expect(page.locator("#context")).to_contain_text("Arden stock")


def test_a_failed_save_and_a_conflict_lose_nobodys_words(shared, page):
    batch = answered(shared, [Question(id="1", question=questions(1)[0], fields=["Crates: integer"]), "Holm?"])
    page.goto(f"/batches/{batch.id}/review?row=1")
    page.locator("#answer").fill("Mine.")
    page.get_by_label("Crates").fill("1.5")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#trouble")).to_contain_text("Not saved:Crates must be")
    page.get_by_label("Crates").fill("7")
    page.route("**/rows/1", lambda route: route.abort(), times=1)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#trouble")).to_contain_text("does not answer")

    review.decide(shared.store, batch.id, 0, Decision(verdict="approved", answer=MARKUP, by="second"), 0)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#trouble")).to_contain_text("Approved by second")
    expect(page.locator("#trouble blockquote")).to_contain_text(MARKUP)
    expect(page.locator("#answer")).to_have_value("Mine.")
    assert next(batch.rows()).answer == MARKUP
    press(page, "a", "Approved 1")
    row = next(batch.rows())
    assert (row.answer, row.fields, row.decision.by) == ("Mine.", {"Crates": 7}, "first")
    assert [re.search("400|ERR_FAILED|409", error)[0] for error in page.errors] == ["400", "ERR_FAILED", "409"]
    page.errors.clear()


def test_approving_all_spares_hidden_rows_and_is_undone_without_losing_notes(shared, page):
    batch = answered(shared, [f"{question} {kind}" for kind in ("urgent", "later") for question in questions(2)])
    review.decide(shared.store, batch.id, 0, Decision(note="Checked."), 0)
    page.goto(f"/batches/{batch.id}/review?q=URGENT")
    expect(page.locator(".r-line")).to_have_count(2)
    page.keyboard.press("Shift+A")
    press(page, "Enter", "Approved 2 rows")
    assert verdicts(batch) == ["approved", "approved", None, None]
    press(page, "u", "Reopened 2 rows")
    assert verdicts(batch) == [None] * 4
    assert next(batch.rows()).decision.note == "Checked."


def test_the_customers_workbook_is_downloaded_with_the_reviewed_answers(shared, page):
    said = shared.run("fill", EXAMPLES / "handbook", EXAMPLES / "customer.xlsx", "-o", "a.xlsx", "--redis", shared.url)
    page.goto(f"/batches/{re.search(r'Batch ([0-9a-f]+)', said.stderr)[1]}/review")
    expect(page.locator("#row")).to_be_visible()
    page.locator("#search").fill("at rest")
    expect(page.locator("#fields select")).to_have_value("AES-256")
    page.locator("#fields select").select_option("AES-128")
    page.locator("#answer").fill("=Only in one region.")
    press(page, "Control+Enter", "Approved")
    page.keyboard.press("d")

    def download(button):
        with page.expect_download() as started:
            page.get_by_role("button", name=button).click()
        started.value.save_as(path := shared.folder / started.value.suggested_filename)
        return path

    assert load_workbook(download("Filled workbook"))["Service"]["C5"].value
    page.get_by_label("Approved answers only").check()
    book = load_workbook(download("Filled workbook"))
    expect(page.locator("#download-note")).to_contain_text("customer-filled.xlsx.Questions filled in: 1")
    assert [cell.value for cell in book["Security"][6][2:4]] == ["AES-128", "=Only in one region."]
    assert book["Service"]["C5"].value is None
    rows = map(json.loads, download("JSONL").read_text("utf-8").splitlines())
    assert [row["answer"] for row in rows if row["answer"]] == ["=Only in one region."]


def test_a_change_needs_the_login_and_the_token_and_bears_the_logins_name(shared):
    batch = answered(shared, questions(1))
    http = Dashboard(shared, env={"ORCHESTRA_FLOWER_LOGIN": ":".join(LOGIN)}, auth=LOGIN).http
    base = f"/batches/{batch.id}/review"
    token = {"X-XSRFToken": re.search(r'data-token="(.*?)"', http.get(base).text)[1]}
    change = {"revision": 0, "verdict": "approved", "answer": "語" * review.MAX_ANSWER, "by": "another"}
    for path in ("rows/1", "rows/1/again", "approvals", "download.csv"):
        assert http.post(f"{base}/{path}", json=change).status_code == 403
        assert http.post(f"{base}/{path}", json={}, headers=token, auth=None).status_code == 401
    for path, body in (
        ("rows/1", []),
        ("rows/1", change | {"verdict": "?"}),
        ("rows/9", change),
        ("download.filled", 0),
    ):
        refusal = http.post(f"{base}/{path}", json=body, headers=token)
        assert (refusal.status_code, list(refusal.json())) == (400, ["problem"])
    assert verdicts(batch) == [None]
    assert http.post(f"{base}/rows/1", json=change, headers=token).json()["decision"]["by"] == "ops"
