"""The whole job in a real browser, on one cluster with a simulated provider."""

import csv
import re
from contextlib import closing
from pathlib import Path

import pytest
from openpyxl import Workbook, load_workbook
from playwright.sync_api import expect

from tests.support.browser import browser_page
from tests.support.cluster import Cluster, depots, questions
from tests.support.dashboard import Dashboard
from tests.support.provider_sim import ProviderSim

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKUP = '<img id="injected" src=x onerror="alert(1)">'
LOGIN = {"username": "ops", "password": "sesame"}
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with ProviderSim() as sim, closing(Cluster(tmp_path_factory.mktemp("new-batch"))) as cluster:
        sim.batches.set("a", ends_after_s=None)
        cluster.use_providers(sim.config("a", batch_api=True))
        cluster.add_controller(), cluster.add_worker()
        del cluster.env["ORCHESTRA_PROVIDERS"]
        depots().to_file(cluster.folder / "depots.json")
        offer = ["--scenario", f"handbook={EXAMPLES / 'handbook'}", "--scenario", "depots=depots.json"]
        login = {"ORCHESTRA_FLOWER_LOGIN": ":".join(LOGIN.values())}
        cluster.dashboard = Dashboard(cluster, *offer, "--max-batch-cost", 2, env=login)
        cluster.await_members(1)
        yield cluster
        assert "Traceback" not in cluster.dashboard.process.log.read_text()


@pytest.fixture(scope="module")
def window(shared):
    with browser_page(base_url=shared.dashboard.url, http_credentials=LOGIN) as page:
        yield page


@pytest.fixture
def page(window):
    window.goto("/batches/new")
    yield window
    assert window.locator("#injected").count() == 0
    assert window.errors == []


def started(cluster, page):
    page.wait_for_url(re.compile(r"/batches/[0-9a-f]{12}$"))
    return cluster.client.batch(page.url.rpartition("/")[2])


def refusals(page):
    """The statuses of the refused requests, each of which Chromium logs as an error."""
    statuses = [re.search(r"status of (\d+)|$", error)[1] for error in page.errors]
    page.errors.clear()
    return statuses


def test_a_workbook_is_uploaded_estimated_started_once_reviewed_and_downloaded(shared, page):
    before = len(shared.client.status()["batches"])
    page.locator("#file").set_input_files(EXAMPLES / "customer.xlsx")
    expect(page.locator("#read-as")).to_contain_text(re.compile("a workbook to fill in: .* on 2 sheets"))
    expect(page.locator("#doubts")).to_be_empty()
    page.get_by_role("checkbox", name="Service").uncheck()
    page.get_by_label("Instruction").fill("Answer as we.")
    expect(page.locator("#read-as")).to_contain_text("on 1 sheet.")
    expect(page.locator("#figures")).to_contain_text(re.compile(r"Most cost\$0\.\d"))
    page.get_by_label("Spend at most").fill("1.5")
    page.get_by_role("button", name="Start").dblclick()
    batch = started(shared, page)
    assert batch.wait(120)["max_cost_usd"] == 1.5
    assert len(shared.client.status()["batches"]) == before + 1

    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.locator("#row")).to_be_visible()
    page.locator("#search").fill("at rest")
    expect(page.locator("#question")).to_contain_text("at rest")
    page.locator("#fields select").select_option("AES-128")
    page.locator("#answer").fill("Only in one region.")
    page.locator("[data-action=approve]").click()
    expect(page.locator("#done")).to_contain_text("Approved")
    page.goto(f"/batches/{batch.id}")
    page.get_by_role("link", name="Download").click()

    def download(button):
        with page.expect_download() as saving:
            page.get_by_role("button", name=button).click()
        saving.value.save_as(path := shared.folder / saving.value.suggested_filename)
        return path

    book = load_workbook(download("Filled workbook"))
    assert [cell.value for cell in book["Security"][6][2:4]] == ["AES-128", "Only in one region."]
    assert book["Service"]["C5"].value is None
    with download("CSV").open(encoding="utf-8-sig", newline="") as file:
        answers = [row["answer"] for row in csv.DictReader(file)]
    assert len(answers) == batch.status()["total"] and "Only in one region." in answers


def test_a_dropped_list_that_ends_at_its_cap_goes_on_with_a_cap_within_the_ceiling(shared, page):
    page.get_by_role("radio", name="Depots").check()
    page.evaluate(DROP, [f"{MARKUP}.csv", "\n".join(["question", f"Holm {MARKUP}?", *questions(2)])])
    expect(page.locator("#read-as")).to_contain_text("a list of questions: 3 questions")
    page.get_by_label("Spend at most").fill("2.01")
    expect(page.locator("#cap-note")).to_contain_text("at most $2.00")
    expect(page.locator("#start")).to_be_disabled()
    page.get_by_label("Spend at most").fill("0")
    expect(page.locator("#cap-note")).to_contain_text("will go unanswered")
    page.locator("#start").click()
    batch = started(shared, page)
    expect(page.get_by_label("New cap")).to_have_attribute("max", "2.0")
    token = page.locator("[name=_xsrf]").first.input_value()
    for form, status in (
        ({"max_cost": "2.01"}, 422),
        ({"max_cost": "nan"}, 422),
        ({"max_cost": "1", "_xsrf": ""}, 403),
    ):
        assert page.request.post(f"/batches/{batch.id}/retry", form={"_xsrf": token} | form).status == status
    assert batch.status()["max_cost_usd"] == 0
    page.get_by_label("New cap").fill("2")
    page.get_by_role("button", name="Retry 3 rows").click()
    expect(page.locator(".o-legend")).to_contain_text("3 answered")


def test_a_batch_at_half_price_shows_what_waits_at_the_provider(shared, page):
    page.get_by_role("radio", name="Depots").check()
    page.evaluate(DROP, ["later.txt", "\n".join(questions(5, start=100))])
    expect(page.locator("#figures")).to_contain_text("If you wait")
    page.get_by_label("Pay half, and wait").check()
    page.get_by_label("Hours to wait").fill("0")
    expect(page.locator("#file-problem")).to_contain_text("The hours to wait must be")
    page.get_by_label("Hours to wait").fill("6")
    expect(page.locator("#estimate-lines")).to_contain_text("live after 6 h")
    expect(page.locator("#figures")).to_contain_text("Without waiting")
    page.locator("#start").click()
    batch = started(shared, page)

    expect(page.locator("[data-waiting=a]")).to_contain_text(re.compile(r"5\s+for \d+ s, since 20"))
    expect(page.locator("[data-bottleneck=batch_api]")).to_contain_text("calls wait for the batch API of a")
    expect(page.get_by_text("Time left")).to_have_count(0)
    status = batch.status()
    assert (status["seconds_left"], bool(status["batch_api"]["deadline_at"])) == (None, True)
    page.goto("/providers")
    expect(page.locator("[data-waiting=a]")).to_contain_text("5")
    batch.cancel()
    assert batch.wait(60)["ending"] == "cancelled"


def test_a_bad_file_is_explained_and_a_plain_sheet_is_read_as_a_list(shared, page):
    page.evaluate(DROP, ["questions.xlsx", "not a workbook"])
    expect(page.locator("#file-problem")).to_contain_text("questions.xlsx")
    expect(page.locator("#start")).to_be_hidden()
    assert set(refusals(page)) <= {"400", "422"}
    book = Workbook()
    for line in ("question", *questions(4)):
        book.active.append([line])
    book.save(shared.folder / "plain.xlsx")
    page.locator("#file").set_input_files(shared.folder / "plain.xlsx")
    expect(page.locator("#read-as")).to_contain_text("a list of questions: 4 questions")
    expect(page.get_by_role("radio", name="A list of questions")).to_be_checked()
    assert set(refusals(page)) <= {"400", "422"}


def test_the_sheet_and_the_columns_of_a_list_are_named_on_the_page(shared, page):
    book = Workbook()
    for sheet, count in ((book.active, 2), (book.create_sheet("Later"), 3)):
        for row in (["File", "Ask"], *(["security", asked] for asked in questions(count))):
            sheet.append(row)
    book.save(shared.folder / "two.xlsx")
    page.locator("#file").set_input_files(shared.folder / "two.xlsx")
    page.get_by_role("radio", name="A list of questions").check()
    expect(page.locator("#file-problem")).to_contain_text("under “Column of questions”")
    page.get_by_label("Column of questions").fill("Ask")
    expect(page.locator("#file-problem")).to_contain_text("name one under “Sheet”")
    page.get_by_label("Sheet, if").fill("Later")
    expect(page.locator("#read-as")).to_contain_text("3 questions in the column “Ask”")
    expect(page.locator("#doubts")).to_contain_text("name it under “Column of documents”")
    page.get_by_label("Column of documents").fill("File")
    expect(page.locator("#doubts")).to_be_empty()
    assert set(refusals(page)) == {"422"}


def test_a_file_chosen_before_the_script_has_loaded_is_read(page):
    held = []
    with page.expect_request("**/new_batch/main.js"):
        page.route("**/new_batch/main.js", lambda route: held.append(route))
        page.reload(wait_until="commit")
    page.locator("#file").set_input_files({"name": "early.txt", "mimeType": "text/plain", "buffer": b"Who is on call?"})
    held[0].continue_()
    page.unroute("**/new_batch/main.js")
    expect(page.locator("#read-as")).to_contain_text("1 question.")


def test_the_page_says_what_the_cluster_lacks(tmp_path, window):
    with ProviderSim() as sim, closing(Cluster(tmp_path)) as cluster:
        window.goto(Dashboard(cluster).url)
        window.get_by_role("navigation").get_by_role("link", name="New batch").click()
        expect(window.locator("#no-scenario")).to_contain_text("orchestra flower --scenario")
        expect(window.locator("[data-lacks] strong")).to_have_text(["No worker is running", "No controller is running"])
        unpriced = sim.config("b", input_usd_per_mtok=None, output_usd_per_mtok=None)
        cluster.use_providers({"name": "a", "model": "mock"}, unpriced)
        cluster.add_worker()
        said = ["No controller is running", "Answers would be mocks", "No price is known for openai/sim-b"]
        expect(window.locator("[data-lacks] strong")).to_have_text(said)
        window.goto("about:blank")
