"""The guard, secrets, paging and bad input, over real HTTP."""

import re
import socket
from contextlib import closing

import pytest

from orchestra.cluster.ledger.store import key
from orchestra.cluster.ledger.transitions import pack_row
from orchestra.schemas.plans import Plan
from orchestra.schemas.results import Row, RunResult, SynthesisResult
from tests.support.cluster import Cluster, free_port, questions
from tests.support.dashboard import Dashboard
from tests.support.waiting import wait_for

LOGIN = ("ops", "sés:ame")
REDIS_PASSWORD = "hunter2secret"
PAGES = ("/batches", "/providers", "/workers", "/tasks", "/broker", "/metrics", "/api/tasks", "/assets/live.js")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("dashboard"))) as cluster:
        cluster.redis.execute_command("ACL", "SETUSER", "ops", "on", f">{REDIS_PASSWORD}", "~*", "&*", "+@all")
        cluster.env["ORCHESTRA_REDIS_URL"] = cluster.url.replace("//", f"//ops:{REDIS_PASSWORD}@")
        # Neither of these may have any effect.
        (cluster.folder / "flowerconfig.py").write_text("raise SystemExit('flowerconfig.py was read')")
        cluster.env |= {"FLOWER_PORT": "1", "FLOWER_URL_PREFIX": "x", "FLOWER_UNAUTHENTICATED_API": "nonsense"}
        yield cluster


@pytest.fixture(scope="module")
def unlocked(shared):
    return Dashboard(shared)


@pytest.fixture(scope="module")
def locked(shared):
    return Dashboard(shared, env={"ORCHESTRA_FLOWER_LOGIN": ":".join(LOGIN)}, auth=LOGIN)


def test_the_login_covers_everything_but_the_health_check(locked):
    for path in (*PAGES, "/static/js/flower.js"):
        assert locked.http.get(path).status_code == 200, path
    for path in (*PAGES, "/", "/static/js/flower.js", "/nowhere", "/healthcheck/../metrics"):
        for wrong in (None, ("ops", "wrong")):
            assert locked.http.get(path, auth=wrong).status_code == 401, path
    assert locked.http.post("/batches/abc/cancel", auth=None).status_code == 401
    assert locked.http.get("/healthcheck", auth=None).status_code == 200


def test_without_a_login_only_loopback_names_are_answered(unlocked):
    for path in PAGES:
        assert unlocked.http.get(path, headers={"Host": "localhost.example"}).status_code == 403, path
        reply = unlocked.http.get(path, headers={"Host": "localhost:9"})
        assert reply.status_code == 200, path
        assert "Access-Control-Allow-Origin" not in reply.headers


@pytest.mark.parametrize("which", ["unlocked", "locked"])
def test_an_action_needs_a_post_from_our_own_page(shared, which, request):
    http, batch = request.getfixturevalue(which).http, shared.submit(questions(1))
    token = {"_xsrf": re.search(r'name="_xsrf" value="([^"]+)"', http.get(f"/batches/{batch.id}").text)[1]}
    pause = f"/batches/{batch.id}/pause"
    assert http.get(pause).status_code == 405
    assert http.post(pause).status_code == 403
    for foreign in ({"Origin": "http://other.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert http.post(pause, data=token, headers=foreign).status_code == 403
    assert http.post("/api/task/send-task/orchestra.answer").status_code == 403
    assert batch.status()["state"] == "running"
    provider = key("provider", shared.redis.hget(key("batch", batch.id), "providers").split()[0].decode())
    shared.redis.hset(provider, mapping={"state": "cooling", "reason": "429", "until": 9e12})
    assert "Try it now" in http.get("/providers").text
    assert http.post("/providers/probe", data={"name": "a"}).status_code == 403
    assert http.post("/providers/probe", data=token | {"name": "a"}).status_code == 303
    assert float(shared.redis.hget(provider, "until")) < 9e12
    shared.redis.delete(provider)
    assert http.post(pause, data=token).status_code == 303
    assert batch.status()["state"] == "paused"
    batch.delete()
    assert http.post(pause, data=token).status_code == 404


def test_the_redis_password_is_shown_nowhere(shared, unlocked):
    worker = shared.add_worker()
    shared.await_members(workers=1, controllers=0)
    name = shared.client.status()["workers"][0]["name"]
    link = re.search(r'href="(/worker/[^"]+)"', unlocked.http.get("/batches").text)[1]
    wait_for(lambda: "broker_url" in unlocked.http.get(link).text, "the worker's settings")
    assert name in unlocked.http.get("/api/workers").text
    for path in (*PAGES, link, "/api/workers", "/workers?json=1", "/api/queues/length"):
        assert REDIS_PASSWORD not in unlocked.http.get(path).text, path
    assert REDIS_PASSWORD not in unlocked.process.log.read_text()
    worker.kill()


def test_a_field_has_a_column(shared, unlocked):
    batch = shared.submit(questions(1), fields=["<b>Days: list of number"])
    run = RunResult(question="?", plan=Plan(query="?"), synthesis=SynthesisResult(answer=""))
    row = Row(id="1", question="?", status="answered", fields={"<b>Days": [35, 90]}, run=run)
    shared.redis.hset(key("batch", batch.id, "rows"), 0, pack_row(row))
    shared.redis.hset(key("batch", batch.id, "statuses"), 0, "answered")
    for page in (f"/batches/{batch.id}", f"/batches/{batch.id}/rows/1"):
        assert all(text in unlocked.http.get(page).text for text in ("&lt;b&gt;Days", "35; 90"))
    batch.delete()


def test_rows_are_paged_and_filtered(shared, unlocked):
    batch = shared.submit(questions(4500))
    run = RunResult(question="?", plan=Plan(query="?"), synthesis=SynthesisResult(answer=""))
    row = pack_row(Row(id="1", question="?", status="failed", run=run))
    failed = range(0, 4500, 150)
    shared.redis.hset(key("batch", batch.id, "rows"), mapping=dict.fromkeys(failed, row))
    shared.redis.hset(key("batch", batch.id, "statuses"), mapping=dict.fromkeys(failed, "failed"))
    shared.redis.hset(key("batch", batch.id), mapping={"done": 30, "rows:failed": 30})

    def numbers(query):
        return [int(n) for n in re.findall(r"/rows/(\d+)", unlocked.http.get(f"/batches/{batch.id}?{query}").text)]

    assert numbers("") == list(range(1, 26))
    assert numbers("from=4499") == [4499, 4500]
    assert numbers("status=failed") + numbers("status=failed&from=3751") == [index + 1 for index in failed]
    assert (
        "?from=601&amp;status=failed#previous" in unlocked.http.get(f"/batches/{batch.id}?status=failed&from=4351").text
    )
    assert numbers("from=9999") == numbers("status=answered") == []
    for ending, status in {
        "/rows/1": 200,
        "/rows/2": 200,
        "/rows/0": 404,
        "x": 404,
        "?from=a": 400,
        "?status=a": 400,
    }.items():
        assert unlocked.http.get(f"/batches/{batch.id}{ending}").status_code == status, ending
    metrics = unlocked.metrics()
    assert metrics["orchestra_backlog_rows",] == 4470
    assert metrics["orchestra_rows", "failed"] == 30
    assert metrics["orchestra_bottleneck", "no_controller"] == 1
    assert batch.id not in str(metrics)


def test_what_prevents_a_start_is_a_plain_error(shared, site):
    assert "needs a login" in shared.run("flower", "--address", "0.0.0.0", "--port", free_port(), expect=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "--port" in shared.run("flower", "--port", busy.getsockname()[1], expect=2).stderr
    site.env["ORCHESTRA_REDIS_URL"] = f"redis://:{REDIS_PASSWORD}@127.0.0.1:{free_port()}/0"
    unreachable = site.run("flower", expect=2).stderr
    assert "cannot reach Redis" in unreachable
    assert REDIS_PASSWORD not in unreachable
    site.env["ORCHESTRA_FLOWER_LOGIN"] = "ops:"
    assert "user:password" in site.run("flower", expect=2).stderr
