"""Flower's own tabs, each left open while the cluster changes. A console error fails the test."""

from playwright.sync_api import expect

from tests.support.browser import browser_page
from tests.support.cluster import depots, kill, questions
from tests.support.dashboard import Dashboard
from tests.support.waiting import wait_for

OVERFLOW = """[document.documentElement, ...document.querySelectorAll('.table-responsive, .dataTables_scrollBody')]
    .map(box => box.scrollWidth - box.clientWidth).filter(pixels => pixels > 1)"""


def test_flowers_tabs_follow_the_cluster_under_a_strict_policy(cluster, sim):
    cluster.use_providers(sim.config("a"), sim.config("b"))
    cluster.add_controller()
    dashboard = Dashboard(cluster)  # before any worker, so that it inspects none
    assert dashboard.http.get("/workers").headers["Content-Security-Policy"].startswith("script-src 'self';")

    with browser_page(base_url=dashboard.url) as page:

        def look(name):
            page.screenshot(path=cluster.folder / f"{name}.png")
            assert page.evaluate(OVERFLOW) == [], name

        def open_tab(name):
            page.get_by_role("navigation").get_by_role("link", name=name, exact=True).click()

        page.goto("/workers")
        workers = page.locator("#workers-table tbody")
        expect(workers).to_contain_text("No workers")
        worker = cluster.add_worker()
        expect(workers).to_contain_text("Online")
        cluster.await_members(workers=1)

        open_tab("Broker")
        for name in "ab":
            consumers = page.locator("#queue-table tr", has_text=f"orchestra.{name}.").locator("td").nth(4)
            expect(consumers).to_have_text("1")
        batch = cluster.submit(questions(3), depots())
        batch.wait(120)
        look("broker")

        wait_for(lambda: len(dashboard.http.get("/api/tasks?state=SUCCESS").json()) == 6, "the tasks' events")
        page.goto(f"/batches/{batch.id}/rows/2")
        page.locator("#its-tasks").click()
        tasks = page.locator("#tasks-table tbody tr")
        expect(tasks).to_have_count(2)
        open_tab("Tasks")
        expect(tasks).to_have_count(6)
        cluster.answer(questions(1, start=3))
        look("tasks")

        tasks.first.locator("a[href*='/task/']").click()
        expect(page.locator("#task-page")).to_contain_text(batch.id)
        cluster.answer(questions(1, start=4))
        look("task")

        open_tab("Workers")
        workers.locator("a[href*='/worker/']").click()
        cluster.answer(questions(1, start=5))
        for tab in page.get_by_role("tab").all():
            tab.click()
            look(f"worker-{tab.inner_text()}")

        open_tab("Workers")
        expect(workers).to_contain_text("Online")
        kill(worker)
        expect(workers).to_contain_text("Offline")
        look("workers")
    assert "Traceback" not in dashboard.process.log.read_text()
