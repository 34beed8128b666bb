"""What a batch's card and rows say, in a browser. Screenshots are left in the cluster's folder."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from orchestra import Scenario
from orchestra.cluster.client.review import decide
from orchestra.providers.config import ProviderConfig
from orchestra.schemas.decisions import Decision
from orchestra.web import figures
from tests.support.browser import browser_page
from tests.support.cluster import Cluster, depots, kill, questions
from tests.support.dashboard import Dashboard
from tests.support.provider_sim import ProviderSim, quote_records

ARABIC = "يخزن المستودع 300 صندوق."


def doubt_the_unlucky(prompt):
    return {"answer": "Yes, 14 days.", "claims": []} if "unlucky" in prompt else quote_records(prompt, 1)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("batch"))) as cluster, ProviderSim() as sim:
        sim.set("a", reply=doubt_the_unlucky, error="too_long", only_if="forbidden")
        cluster.sim, cluster.env["DEPOT_KEY"] = sim, "made-up"
        cluster.use_providers(sim.config("a"), sim.config("b", api_key_env="DEPOT_KEY"))
        cluster.add_controller()
        cluster.add_worker()
        cluster.dashboard = Dashboard(cluster)
        yield cluster
        assert "Traceback" not in cluster.dashboard.process.log.read_text()


@pytest.fixture(scope="module")
def page(shared):
    with browser_page(base_url=shared.dashboard.url) as page:
        yield page


def visit(page, batch, path=""):
    batch.wait(120)
    page.goto(f"/batches/{batch.id}{path}")


def look(page, cluster, name):
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.screenshot(path=cluster.folder / f"{name}-{width}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_rows_for_review_are_counted_marked_filtered_and_paged_in_the_url(shared, page):
    asked = [text.replace("order", "unlucky" if at % 2 else "order") for at, text in enumerate(questions(54))]
    batch = shared.submit(asked, depots(pinned=True))
    visit(page, batch)
    page.get_by_role("link", name="27 of them for review").click()
    numbers = page.locator("#rows tbody td:first-child")
    first_page = [str(number) for number in range(2, 52, 2)]
    expect(numbers).to_have_text(first_page)
    expect(page.locator("#rows tbody").get_by_role("link", name="for review")).to_have_count(25)
    look(page, shared, "for-review")

    page.locator("#next").click()
    expect(numbers).to_have_text(["52", "54"])
    page.reload()
    expect(numbers).to_have_text(["52", "54"])
    page.locator("#previous").click()
    expect(numbers).to_have_text(first_page)
    page.go_back()
    expect(numbers).to_have_text(["52", "54"])

    page.goto(f"/batches/{batch.id}")
    page.locator("#next").press("Enter")
    expect(numbers.first).to_have_text("26")
    expect(page.locator("#next")).to_be_focused()

    decide(shared.store, batch.id, 51, Decision(verdict="approved"), 0)
    page.goto(f"/batches/{batch.id}?status=for_review&from=52")
    expect(numbers).to_have_text(["54"])


def test_a_card_names_its_file_model_cache_hits_and_ending(shared, page):
    file = shared.folder / "spring.txt"
    file.write_text("\n".join(questions(2, start=100)), "utf-8")
    shared.answer(file)
    visit(page, shared.submit(file))
    expect(page.locator(".o-facts")).to_contain_text(re.compile(r"spring\.txt.*openai/sim-a.*Submitted 20", re.DOTALL))
    expect(page.locator("dt:text-is('Calls') + dd")).to_contain_text("2 from the cache")
    expect(page.locator("[data-mock]")).to_have_count(0)
    ending = page.locator("[data-state]")
    expect(ending).to_have_text("finished")

    visit(page, shared.submit(questions(2, start=110), max_cost=0.000001))
    expect(ending).to_have_text("stopped at the cap")
    visit(page, shared.submit(["How many forbidden crates does the Arden depot store?"], depots(pinned=True)))
    expect(ending).to_have_text("every row failed")

    mocks = [ProviderConfig(name=name, model="mock") for name in "ab"]
    mocked = shared.client.submit(depots(), questions(1), providers=mocks)
    page.goto(f"/batches/{mocked.id}")
    expect(page.locator("[data-mock]")).to_contain_text("Mock answers")
    page.goto("/batches")
    look(page, shared, "batches")


def test_a_bad_key_comes_with_its_remedy(shared, page):
    shared.sim.set("b", error="bad_key")
    scenario = depots().model_dump()
    scenario["profiles"][0] |= {"provider": "b", "pin_provider": True}
    batch = shared.submit(questions(1, start=120), Scenario(**scenario))
    page.goto(f"/batches/{batch.id}")
    expect(page.locator("[data-bottleneck=misconfigured] .o-remedy")).to_contain_text("DEPOT_KEY")
    look(page, shared, "bad-key")
    page.goto("/providers")
    expect(page.locator("[data-provider=b] .o-remedy")).to_contain_text("DEPOT_KEY")
    look(page, shared, "providers")


def test_a_quote_has_its_place_and_its_own_direction(shared, page):
    scenario = depots().model_dump()
    scenario["knowledge"][1] |= {"text": ARABIC, "location": "دليل.pdf > التخزين, page 2", "date": "2024-05-01"}
    visit(page, shared.submit(["كم صندوق يخزن المستودع؟"], Scenario(**scenario)), "/rows/1")
    source = page.locator(".o-source")
    expect(source.locator("mark")).to_have_text(ARABIC)
    expect(source.locator("blockquote")).to_have_css("direction", "rtl")
    expect(source.locator("figcaption > *")).to_have_text(["دليل.pdf", "التخزين, page 2", "2024-05-01", "arden"])
    expect(source.locator("time")).to_have_css("direction", "ltr")
    look(page, shared, "arabic")


def test_a_changed_password_asks_for_the_login(shared, page):
    before = Dashboard(shared, env={"ORCHESTRA_FLOWER_LOGIN": "ops:old"})
    login = {"username": "ops", "password": "old"}
    with page.context.browser.new_context(http_credentials=login) as context:
        tab = context.new_page()
        tab.goto(before.url)
        kill(before.process)
        expect(tab.locator("#stale")).to_contain_text("Flower does not answer")
        shared.start("flower", "--port", before.port, env={"ORCHESTRA_FLOWER_LOGIN": "ops:new"})
        expect(tab.locator("#stale")).to_contain_text("The login is no longer accepted")
        with tab.expect_response(lambda reply: reply.request.is_navigation_request()) as asked:
            tab.get_by_role("button", name="Log in again").click()
        assert asked.value.headers["www-authenticate"].startswith("Basic")


def test_a_slow_rate_is_not_shown_as_zero():
    assert [figures.rate(rate) for rate in (0, 0.04, 0.35, 1234.56)] == ["0.0", "0.04", "0.35", "1,234.6"]
