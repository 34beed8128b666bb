"""The HTTP API, as a program meets it: a real dashboard, Redis, controller and worker."""

import io
import json
import re
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx2
import jsonschema
import pytest
from openpyxl import load_workbook

from orchestra.errors import InputError
from orchestra.local.offer import Offer
from orchestra.web.api.handler import MAX_ORDER_BYTES, MAX_OTHER_BYTES
from orchestra.web.api.routes import ROUTES
from tests.support.cluster import Cluster, depots, need, questions
from tests.support.dashboard import Dashboard
from tests.support.provider_sim import ProviderSim, quote_records
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]
TOKEN = "a-token-for-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
LOGIN = ("ops", "sesame")
CEILING = 5
WORKBOOK = ROOT / "examples/customer.xlsx"


class Api:
    """Holds every reply to what openapi.json says of its route."""

    def __init__(self, dashboard):
        self.http = httpx2.Client(base_url=f"{dashboard.url}/api/v1", headers=BEARER, trust_env=False, timeout=60)
        self.document = self.http.get("/openapi.json").json()

    def __call__(self, method, path, status=200, **options):
        reply = self.http.request(method, path, **options)
        assert reply.status_code == status, reply.text
        (responses,) = (
            operations[method.lower()]["responses"]
            for template, operations in self.document["paths"].items()
            if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template.replace(".", r"\.")), path.partition("?")[0])
        )
        described = responses["default" if reply.is_error else str(status)]
        if "content" not in described:
            return reply.content
        if not (schema := described["content"][reply.headers["Content-Type"]].get("schema")):
            return reply.content
        jsonschema.Draft202012Validator(schema | {"components": self.document["components"]}).validate(reply.json())
        return reply.json()["error"] if reply.is_error else reply.json()

    def start(self, asked, headers=None, **options):
        order = {"scenario": "depots", "questions": asked, **options}
        return "/batches/" + self("POST", "/batches", 201, json=order, headers=headers)["id"]

    def finish(self, batch):
        wait_for(lambda: self("GET", batch)["state"] == "finished", "the batch")
        return self("GET", batch)


def upload(name, content, **options):
    return {"files": {"file": (name, content)}, "data": {"options": json.dumps({"scenario": "handbook"} | options)}}


@pytest.fixture(scope="module")
def models():
    with ProviderSim() as simulator:
        yield simulator


@pytest.fixture(scope="module")
def shared(tmp_path_factory, models):
    with closing(Cluster(tmp_path_factory.mktemp("api"))) as cluster:
        cluster.use_providers(models.config("a"))
        cluster.launch()
        depots().to_file(cluster.folder / "depots.json")
        (cluster.folder / "temporary").mkdir()
        cluster.env["TMPDIR"] = str(cluster.folder / "temporary")
        yield cluster


@pytest.fixture(scope="module")
def dashboard(shared):
    offers = "--scenario", "depots=depots.json", "--scenario", f"handbook={ROOT / 'examples/handbook'}"
    env = {"ORCHESTRA_API_TOKEN": TOKEN, "ORCHESTRA_FLOWER_LOGIN": ":".join(LOGIN)}
    return Dashboard(shared, *offers, "--max-batch-cost", CEILING, env=env, auth=LOGIN)


@pytest.fixture(scope="module")
def api(dashboard):
    return Api(dashboard)


@pytest.fixture(scope="module")
def finished(api):
    asked = [{"id": f"q{n}", "question": text, "team": "=1+1"} for n, text in enumerate(questions(7))]
    batch = api.start(asked)
    api.finish(batch)
    return batch


@pytest.fixture
def held(models):
    """No call is answered until this is set."""
    released = threading.Event()
    models.set("a", reply=lambda prompt: released.wait(60) and quote_records(prompt))
    yield released
    released.set()
    models.set("a", reply=quote_records)


def test_rows_come_by_cursor_in_input_order_and_status_is_the_commands(api, shared, finished):
    pages, after = [], ""
    while after is not None:
        page = api("GET", f"{finished}/rows?limit=3&after={after}")
        pages.append([row["id"] for row in page["rows"]])
        after = page["next"]
    assert pages == [["q0", "q1", "q2"], ["q3", "q4", "q5"], ["q6"]]
    row = api("GET", f"{finished}/rows/2")
    assert (row["status"], row["input"], row["run"]["question"]) == ("answered", {"team": "=1+1"}, questions(2)[1])
    status = api("GET", finished)
    assert status == shared.client.batch(status["id"]).status()
    assert status["max_cost_usd"] == CEILING


def test_one_key_starts_one_batch_however_the_requests_race(api, shared):
    before, key = len(shared.client.status()["batches"]), {"Idempotency-Key": "once"}
    with ThreadPoolExecutor(3) as pool:
        (batch,) = set(pool.map(lambda _: api.start(questions(2, 10), key), range(3)))
    assert len(shared.client.status()["batches"]) == before + 1
    order = {"scenario": "depots", "questions": questions(2, 10)}
    assert api("POST", "/batches", 422, json=order | {"priority": 1}, headers=key)["field"] == "Idempotency-Key"
    api("DELETE", batch, 204)
    assert api("GET", batch, 404)["field"] == "id"
    assert api("POST", "/batches", 409, json=order, headers=key)["field"] == "Idempotency-Key"


def test_a_batch_is_paused_resumed_cancelled_retried_and_followed(api, held):
    batch = api.start(questions(30, 100))
    assert api("GET", f"{batch}/rows") == {"rows": [], "next": "0"}
    assert api("GET", f"{batch}/rows/1", 409)["field"] == "number"
    assert api("POST", f"{batch}/pause")["state"] == "paused"
    assert api("POST", f"{batch}/resume")["state"] == "running"
    with api.http.stream("GET", f"{batch}/events") as stream:
        lines = filter(None, stream.iter_lines())
        assert next(lines) == "event: status"
        api("POST", f"{batch}/cancel")
        held.set()
        *_, name, data = lines
    ended = json.loads(data.removeprefix("data: "))
    assert (name, ended["ending"]) == ("event: end", "cancelled")
    assert api("POST", f"{batch}/retry")["retried"] == ended["rows"]["cancelled"] > 0
    assert api.finish(batch)["rows"]["answered"] == 30


def test_the_ceiling_holds_for_a_retry(api, shared):
    batch = api.start(questions(2, 200), max_cost=0)
    assert api.finish(batch)["rows"]["over_budget"] == 2
    assert api("POST", f"{batch}/retry", 422, json={"max_cost": CEILING + 1})["field"] == "max_cost"
    assert api("POST", f"{batch}/retry")["max_cost_usd"] == 0
    api.finish(batch)
    assert api("POST", f"{batch}/retry", json={"max_cost": 1})["max_cost_usd"] == 1
    assert api.finish(batch)["rows"]["answered"] == 2
    uncapped = shared.submit(questions(1, 210))
    assert api("POST", f"/batches/{uncapped.id}/retry")["max_cost_usd"] == CEILING


def test_batches_are_listed_newest_first_by_cursor(api, shared, finished):
    shared.submit(questions(1))
    listed, after = [], ""
    while after is not None:
        page = api("GET", f"/batches?limit=1&after={after}")
        listed += [batch["id"] for batch in page["batches"]]
        after = page["next"]
    assert listed == [batch["id"] for batch in shared.client.status()["batches"]]


def test_a_decision_reaches_every_format_and_a_stale_one_is_refused(api, finished):
    decision = {"revision": 0, "verdict": "approved", "answer": "Three hundred crates.", "by": "Sales"}
    assert api("PUT", f"{finished}/rows/1/decision", json=decision)["revision"] == 1
    assert api("PUT", f"{finished}/rows/1/decision", 409, json=decision)["field"] == "revision"
    for kind in ("jsonl", "csv", "html"):
        assert b"Three hundred crates." in api("GET", f"{finished}/rows.{kind}")
    sheet = load_workbook(io.BytesIO(api("GET", f"{finished}/rows.xlsx?approved_only=true"))).worksheets[0]
    answers = next(column[1:] for column in sheet.iter_cols(values_only=True) if column[0].lower() == "answer")
    assert [answer for answer in answers if answer] == ["Three hundred crates."]
    assert api("DELETE", f"{finished}/rows/1/decision?revision=1")["answer"] != "Three hundred crates."
    assert api("GET", f"{finished}/rows.exe", 404)["field"] == "format"
    assert api("GET", f"{finished}/workbook", 404)["field"] == "id"


def test_a_dry_run_calls_no_model(api, shared, models):
    batches = [batch["id"] for batch in shared.client.status()["batches"]]
    found = api("POST", "/dry-runs", **upload("asked.csv", b"Ref,Question\n007,Is a dry run encrypted?\n"))
    assert (found["questions"], found["layout"]["question_column"]) == (1, "Question")
    assert 0 < found["estimate"]["least_cost_usd"] < found["estimate"]["most_cost_usd"]
    assert not any("a dry run" in call.prompt for call in models.calls)
    assert [batch["id"] for batch in shared.client.status()["batches"]] == batches


def test_a_forms_layout_can_be_edited_and_sent_back(api):
    form = WORKBOOK.name, WORKBOOK.read_bytes()
    found = api("POST", "/dry-runs", **upload(*form, fill=True))
    assert found["notes"] == []  # though its sheet Security has the name of a folder
    edited = api("POST", "/dry-runs", **upload(*form, fill=True, layout={"tables": found["layout"]["tables"][:1]}))
    assert 0 < edited["questions"] < found["questions"]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"scenario": "depots.json"}, "scenario"),
        ({"scenario": "none"}, "scenario"),
        ({"questions": "depots.json"}, "questions"),
        ({"questions": [{"id": 1}]}, "questions"),
        ({"fields": "depots.json"}, "fields"),
        ({"providers": "providers.json"}, "providers"),
        ({"plugins": ["json"]}, "plugins"),
        ({"library": "library.jsonl"}, "library"),
        ({"max_cost": CEILING + 0.01}, "max_cost"),
        ({"max_cost": "1"}, "max_cost"),
        ({"batch_api": True}, "batch_api"),
        ({"deadline_s": 60}, "batch_api"),
        ({"batch_api": True, "deadline_s": 0}, "deadline_s"),
        ({"context_columns": ["team"]}, "context_columns"),
    ],
)
def test_a_bad_order_names_its_field_and_starts_nothing(api, shared, change, field):
    before = len(shared.client.status()["batches"])
    error = api("POST", "/batches", 422, json={"scenario": "depots", "questions": ["Why?"]} | change)
    assert error["field"] == field, error
    assert len(shared.client.status()["batches"]) == before


def test_other_bad_requests_get_json_too(api, shared, finished):
    assert "JSON" in api("POST", "/batches", 400, content=b"{")["cause"]
    assert api("GET", f"{finished}/rows?limit=0", 422)["field"] == "limit"
    error = api("POST", "/batches", 422, **upload("../broken.xlsx", b"not a workbook", fill=True))
    assert error["field"] == "file"
    assert error["cause"].count("broken.xlsx") == 1
    assert str(shared.folder) not in error["cause"]
    assert "rot13" in api("POST", "/dry-runs", 422, **upload("asked.csv", b"Why?", encoding="rot13"))["cause"]
    for method, path, status in (("GET", "/nowhere", 404), ("PUT", "/batches", 405)):
        reply = api.http.request(method, path)
        assert (reply.status_code, set(reply.json()["error"])) == (status, {"field", "cause"})
    wait_for(lambda: not list(shared.folder.glob("temporary/**/broken.xlsx")), "the upload to be removed")


def begin_request(dashboard, path, length, token=TOKEN):
    """A connection that has sent the headers of a POST, and no body."""
    connection = socket.create_connection(("127.0.0.1", dashboard.port), timeout=30)
    headers = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}"
    connection.sendall(f"POST /api/v1{path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
    return connection


def test_a_body_is_refused_before_it_is_sent(api, dashboard, finished):
    assert api("GET", "/scenarios")["max_body_bytes"] == MAX_ORDER_BYTES
    for status, *request in (
        (b"413", "/batches", MAX_ORDER_BYTES + 1),
        (b"413", f"{finished}/retry", MAX_OTHER_BYTES + 1),
        (b"401", "/batches", MAX_ORDER_BYTES, "wrong"),
    ):
        with begin_request(dashboard, *request) as connection:
            assert connection.recv(4096).split()[1] == status


def test_the_pages_answer_while_an_upload_is_under_way_and_one_that_breaks_off_leaves_nothing(dashboard, shared):
    def kept():
        return list(shared.folder.glob("temporary/**/.body"))

    with begin_request(dashboard, "/batches", MAX_ORDER_BYTES) as connection:
        connection.sendall(b" " * 2_000_000)
        wait_for(kept, "the upload to begin")
        assert dashboard.http.get("/batches").status_code == 200
    wait_for(lambda: not kept(), "the upload to be removed")


def test_every_route_is_described_and_needs_the_token_and_not_the_login(api, dashboard):
    described = {(method.upper(), path) for path, methods in api.document["paths"].items() for method in methods}
    assert described == {(route.method, route.path) for route in ROUTES}
    for method, path in described:
        url = "/api/v1" + re.sub(r"\{\w+\}", "1", path)
        assert dashboard.http.request(method, url).status_code == 401, url
        reply = dashboard.http.request(method, url, auth=None, headers=BEARER)
        assert reply.status_code in (200, 400, 404, 422), url
        assert "no such route" not in reply.text
    for page in ("/batches", "/page-api/scenarios", "/api/workers"):
        assert dashboard.http.get(page, auth=None, headers=BEARER).status_code == 401


def test_up_with_no_token_has_the_api_off_lets_the_page_start_batches_and_leaves_no_file(site):
    depots().to_file(site.folder / "depots.json")
    (temporary := site.folder / ("too long for a socket's path " * 4)).mkdir()
    dashboard = Dashboard(site, "--scenario", "depots=depots.json", env={"TMPDIR": str(temporary)}, command="up")
    for headers in ({}, {"Authorization": "Bearer"}, BEARER):
        reply = dashboard.http.get("/api/v1/batches", headers=headers)
        assert (reply.status_code, "the API is off" in reply.json()["error"]["cause"]) == (404, True)
    order = upload("asked.txt", questions(1)[0].encode(), scenario="depots")
    assert dashboard.http.post("/page-api/batches", **order).status_code == 403
    dashboard.http.cookies["_xsrf"] = "abcd"
    headers = {"X-XSRFToken": "abcd"}
    assert dashboard.http.post("/page-api/batches", headers=headers | {"Origin": "null"}, **order).status_code == 403
    wait_for(lambda: dashboard.http.post("/page-api/dry-runs", headers=headers, **order).is_success, "a worker")
    started = dashboard.http.post("/page-api/batches", headers=headers, **order)
    assert (started.status_code, started.json()["questions_file"]) == (201, "asked.txt")
    dashboard.process.terminate()
    dashboard.process.wait(60)
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize("pairs", [["handbook"], ["a/b=none"], ["a=none", "a=none"], ["a=no-such-folder"]])
def test_a_bad_offer_is_refused_at_the_start(pairs):
    with pytest.raises(InputError, match="--scenario"):
        Offer.checked(pairs, None)


def test_the_curl_commands_of_the_manual_run(api, dashboard, shared):
    need("curl")
    page = (ROOT / "docs/api.md").read_text("utf-8")
    script = "".join(re.findall(r"^```shell\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    (shared.folder / "examples").symlink_to(ROOT / "examples")
    command = ["bash", "-e", "-c", script.replace("http://127.0.0.1:5555", dashboard.url)]
    env = shared.env | {"ORCHESTRA_API_TOKEN": TOKEN}
    done = subprocess.run(command, cwd=shared.folder, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Yes, with AES-256." in (shared.folder / "answers.csv").read_text("utf-8")
    assert load_workbook(WORKBOOK)["Service"]["C5"].value is None
    assert "99.9%" in load_workbook(shared.folder / "filled.xlsx")["Service"]["C5"].value
    assert [route.path for route in ROUTES if f"{route.method} {route.path}`" not in page] == []
