"""Questions through a real Redis, controller and workers."""

from datetime import UTC, datetime

import pytest

from orchestra import InputError, Orchestrator, Plan, SubTask, load_scenario
from orchestra.answering.progress import Progress, Step
from orchestra.cluster.client.status import read_batch
from orchestra.cluster.ledger.catalogue import Catalogue
from orchestra.cluster.ledger.transitions import Ledger
from orchestra.cluster.scheduling.admission import Capacity
from orchestra.cluster.scheduling.dispatch import Dispatcher
from orchestra.ingest.loading import BUNDLED
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from tests.support.cluster import depots, finished_rows, questions, read_jsonl
from tests.support.provider_sim import quote_records
from tests.support.waiting import wait_for


def assert_same(row, alone):
    assert row.run.plan == alone.plan
    assert row.run.synthesis.model_dump(exclude={"objective_scores"}) == alone.synthesis.model_dump(
        exclude={"objective_scores"}
    )
    assert row.run.synthesis.objective_scores == pytest.approx(alone.synthesis.objective_scores)


def test_the_cluster_and_one_process_give_the_same_plan_and_answer(cluster):
    cluster.launch()
    for name in BUNDLED:
        scenario = load_scenario(name)
        asked = [task.question for task in scenario.tasks] + ["Who painted the moon?"]
        batch = cluster.submit(asked, scenario)
        clock = datetime.fromisoformat(read_batch(cluster.store, batch.id)[1].spec.clock).astimezone(UTC)
        for row in finished_rows(batch):
            assert_same(row, Orchestrator(scenario, clock=lambda now=clock: now).run(row.question))


def test_they_also_refine_alike(paid_cluster, sim):
    def refuses_long_prompts(prompt):
        return "I cannot help with that." if prompt.count("depot stores") > 3 else quote_records(prompt)

    for name in "ab":
        sim.set(name, reply=refuses_long_prompts)
    paid_cluster.launch()
    question = "How many crates does a depot store?"
    (row,) = paid_cluster.answer([question])
    providers = [build_provider(ProviderConfig(**sim.config(name))) for name in "ab"]

    assert (row.status, row.run.synthesis.refinements) == ("answered", 1)
    assert [(call.round, call.outcome) for call in row.run.calls] == [(0, "discarded"), (0, "discarded"), (1, "used")]
    assert_same(row, Orchestrator(depots(), providers).run(question))


def dispatch_graph(cluster, graph):
    """Stand in for the controller once, to send a plan that the rules would not make."""
    batch = cluster.submit(questions(1))
    ledger = Ledger(cluster.store, "test", lease_s=60)
    view, state = read_batch(cluster.store, batch.id)
    (lease,) = ledger.take(state, [], "last", 1)
    tasks = [
        SubTask(id=name, question=f"Part {name}?", role="clerk", depends_on=after, evidence_ids=["arden"])
        for name, after in graph.items()
    ]
    progress = Progress(
        question=lease.question.question,
        plan=Plan(query=lease.question.question, subtasks=tasks),
        steps=[Step(subtask=task, profile="first", aim="answer") for task in tasks],
    )
    job = Catalogue(cluster.store).job(batch.id)
    dispatcher = Dispatcher(ledger)
    dispatcher.send(dispatcher.route(lease, job, progress, Capacity(view, job.spec.providers), needs_capacity=False))
    return batch


def test_any_acyclic_graph_runs_in_order_and_a_cycle_is_refused(paid_cluster, sim):
    graph = {"join": ["left", "right"], "left": ["top"], "right": ["top"], "top": [], "apart": []}

    def signed(prompt):
        (name,) = [name for name in graph if f"Part {name}?" in prompt and f"finding-{name}" not in prompt][-1:]
        return {"answer": f"finding-{name}", "claims": [{"text": f"finding-{name}", "sources": ["arden"]}]}

    sim.set("a", reply=signed)
    paid_cluster.add_worker()
    paid_cluster.await_members(workers=1, controllers=0)
    (row,) = finished_rows(dispatch_graph(paid_cluster, graph))

    assert row.status == "answered"
    seen = {signed(call.prompt)["answer"]: call.prompt for call in sim.calls}
    assert len(sim.calls) == len(seen) == len(graph)
    for name, after in graph.items():
        assert all(f"finding-{earlier}" in seen[f"finding-{name}"] for earlier in after)
    with pytest.raises(InputError, match="cycle"):
        dispatch_graph(paid_cluster, {"x": ["y"], "y": ["x"]})


def test_what_one_worker_is_told_binds_all_and_one_probe_goes_first(cluster, sim):
    cluster.use_providers(sim.config("a"))
    sim.set("a", error="rate_limited", retry_after_s=2, latency_s=0.5)
    cluster.launch(workers=2)
    first = cluster.submit(questions(1))
    wait_for(lambda: cluster.provider("a")["state"] == "cooling", "the cooldown")
    sim.set("a", error=None)
    rows = cluster.answer(questions(20, start=1)) + finished_rows(first)

    assert {row.status for row in rows} == {"answered"}
    refused, probe, following = (
        [call for call in sim.calls if call.status == 429][-1],
        *[call for call in sim.calls if call.status == 200][:2],
    )
    assert probe.start >= refused.start + 2
    assert following.start >= probe.end


def test_failover_crosses_to_the_worker_that_holds_the_other_provider(paid_cluster, sim):
    sim.set("a", error="rate_limited", retry_after_s=600)
    paid_cluster.add_controller()
    for name in "ab":
        paid_cluster.add_worker("--provider", name)
    paid_cluster.await_members(workers=2)
    rows = paid_cluster.answer(questions(30))

    assert {(row.status, row.run.responses[0].provider) for row in rows} == {("answered", "b")}
    assert 0 < sum(call.provider == "a" for call in sim.calls) <= 8


def test_a_mock_worker_never_answers_a_paid_batch(paid_cluster, sim):
    paid_cluster.add_controller()
    paid_cluster.add_worker(env={"ORCHESTRA_PROVIDERS": ""})
    paid_cluster.await_members(workers=1)
    paid = paid_cluster.submit(questions(3))
    finished_rows(paid_cluster.client.submit(depots(), questions(3)))

    assert paid.status()["done"] == 0
    assert paid.status()["bottleneck"]["name"] == "no_worker"
    paid_cluster.add_worker()
    assert {row.run.calls[0].model for row in finished_rows(paid)} == {"openai/sim-a"}


def test_submit_pins_what_the_workers_advertise_and_no_key_reaches_redis(cluster, sim):
    secret = "sk-not-for-redis"
    cluster.use_providers(sim.config("a", api_key_env="SIM_KEY"))
    cluster.env["SIM_KEY"] = secret
    cluster.launch()
    del cluster.env["ORCHESTRA_PROVIDERS"]
    submitted = cluster.run("submit", *cluster.write_inputs(questions(5)))
    cluster.run("results", submitted.stdout.strip(), "--wait", "-o", "out.jsonl")

    assert "mock" not in submitted.stderr
    assert [row["question"] for row in read_jsonl(cluster.folder / "out.jsonl")] == questions(5)
    assert sim.calls[0].headers["authorization"] == f"Bearer {secret}"
    written = b"".join(
        path.read_bytes() for path in cluster.folder.rglob("*") if path.is_file() and path.name != "providers.json"
    )
    assert secret.encode() not in written
    assert sim.url.encode() not in written


def test_rows_stream_as_they_finish(paid_cluster, sim):
    sim.set("a", error="down", only_if="order 0x")
    sim.set("b", error="down", only_if="order 0x")
    paid_cluster.launch()
    stream = paid_cluster.submit(questions(4)).stream(timeout=60)
    early = {next(stream).id for _ in range(3)}
    sim.set("a", error=None)

    assert early == {"2", "3", "4"}
    assert [row.id for row in stream] == ["1"]
