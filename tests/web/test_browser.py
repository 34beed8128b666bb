"""The dashboard as an operator sees it, through one live batch. Screenshots are left in the test's folder."""

from playwright.sync_api import expect

from tests.support.browser import browser_page
from tests.support.cluster import depots, kill, questions
from tests.support.dashboard import Dashboard
from tests.support.waiting import wait_for

MARKUP = '<img id="injected" src=x onerror="alert(1)">'
HOSTILE = f"{MARKUP} How many crates does the Arden depot store? And how many does the Holm depot store?"


def click_here(page):
    page.mouse.down()
    page.mouse.up()


def test_a_live_batch_with_a_failing_provider_and_changing_workers(cluster, sim):
    cluster.use_providers(sim.config("a", rpm=3000), sim.config("b", rpm=3000))
    sim.set("a", error="down", retry_after_s=600)
    sim.set("b", latency_s=0.5)
    cluster.controller, first = cluster.add_controller(), cluster.add_worker(slots=2)
    dashboard = Dashboard(cluster)
    cluster.await_members(workers=1)
    batch = cluster.submit([{"id": MARKUP, "question": HOSTILE}, *questions(1999)], depots(), max_cost=2)

    with browser_page(base_url=dashboard.url) as page:

        def look(name):
            assert page.locator("#injected").count() == 0
            page.screenshot(path=cluster.folder / f"{name}.png")

        def await_rate(holds):
            def shown():
                page.wait_for_timeout(200)
                return holds(float(page.locator("dt:text-is('Rate') + dd").inner_text().split()[0]))

            wait_for(shown, "the rate to follow the workers")

        page.goto("/")
        members = page.locator("#members")
        expect(members).to_contain_text("1 worker 2 slots")
        expect(page.locator("[data-bottleneck=worker_slots]")).to_contain_text("a is cooling")
        second = cluster.add_worker(slots=8)
        expect(members).to_contain_text("2 workers 10 slots")
        await_rate(lambda rate: rate > 5)  # two slots can do four rows a second at most
        look("batches")
        second.terminate()
        expect(members).to_contain_text("1 worker 2 slots")
        await_rate(lambda rate: rate < 5)

        page.get_by_role("link", name="Providers").click()
        expect(page.locator("[data-provider=a]")).to_contain_text("Cooling until")
        expect(page.locator("[data-provider=b]")).to_contain_text("of 3,000 declared")
        expect(page.locator("[data-provider=b]")).to_contain_text(cluster.provider("b")["workers"][0])
        look("providers")

        page.get_by_role("link", name="Batches").click()
        page.get_by_role("link", name=batch.id).click()
        page.get_by_role("button", name="Pause").hover()
        click_here(page)
        expect(page.locator(".o-badge.o-paused")).to_be_visible()
        click_here(page)  # the second half of a double click lands on Resume
        expect(page.get_by_role("button", name="Resume")).to_be_enabled()
        assert batch.status()["state"] == "paused"
        look("batch")
        page.get_by_role("link", name=HOSTILE).click()
        expect(page.locator("#plan .o-node").first).to_contain_text(MARKUP)
        expect(page.locator("#plan .o-node").last).to_be_in_viewport()
        expect(page.locator("#sources mark").first).to_have_text("The Arden depot stores 300 crates.")
        expect(page.locator("#calls")).to_contain_text("openai/sim-b")
        look("row")

        page.locator("#its-tasks").click()
        tasks = page.locator("#tasks-table tbody tr")
        expect(tasks.first).to_contain_text("<img")
        assert all(f"{batch.id}:0 " in text for text in tasks.all_text_contents())
        expect(tasks.first.locator("td", has_text=batch.id)).to_have_css("white-space", "normal")
        look("tasks")
        tasks.first.locator("a[href*='/task/']").click()
        expect(page.locator("#task-page")).to_contain_text("<img")
        look("task")

        page.goto(f"/batches/{batch.id}")
        page.get_by_role("button", name="Resume").click()
        expect(page.locator(".o-badge.o-running")).to_be_visible()
        page.once("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator("[data-state=finished]")).to_have_text("cancelled")
        status = batch.status()
        assert status["rows"]["cancelled"] > 0

        totals = dashboard.metrics()
        assert totals["orchestra_rows", "answered"] == status["rows"]["answered"]
        replies = sum(call.status == 200 for call in sim.calls)
        assert replies in [value for (name, *labels), value in totals.items() if name == "orchestra_calls_total"]
        assert replies in [value for (name, *labels), value in totals.items() if "+Inf" in labels]
        assert Dashboard(cluster).metrics() == dashboard.metrics()

        unserved = cluster.submit(questions(2000, start=2000), depots())
        page.goto(f"/batches/{unserved.id}")
        kill(first)
        kill(cluster.server)
        expect(page.locator("#stale")).to_contain_text("Redis at")
        page.get_by_role("button", name="Pause").click()
        expect(page.locator("#refused")).to_contain_text("Not paused")
        look("down")
        assert dashboard.metrics() == {("orchestra_redis_up",): 0}
        cluster.start_redis()
        expect(page.locator("#stale")).to_be_hidden()
        assert all("503" in error for error in page.errors)
        page.errors.clear()
    assert "Traceback" not in dashboard.process.log.read_text()
