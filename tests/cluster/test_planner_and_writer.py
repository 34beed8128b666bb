import pytest

from orchestra import Orchestrator
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from tests.support.cluster import depots
from tests.support.provider_sim import quote_records

QUESTION = "Which stores more crates, the Arden depot or the Brill depot?"
WRITTEN = "Brill, with 400 against 300."


def model(prompt):
    if '"subtasks"' in prompt:
        parts = {"Arden": [], "Brill": [], "larger": ["Arden", "Brill"]}
        return {"subtasks": [{"id": id, "question": f"The {id} depot?", "depends_on": on} for id, on in parts.items()]}
    return {"answer": WRITTEN} if "Fact: " in prompt else quote_records(prompt)


def test_the_cluster_plans_and_writes_as_one_process_does_and_bills_and_caches_both(paid_cluster, sim):
    for name in "ab":
        sim.set(name, reply=model)
    scenario = depots(planner="model", writer="model")
    paid_cluster.launch()
    (row,) = paid_cluster.answer([QUESTION], scenario)

    assert (row.answer, row.review, row.run.synthesis.refinements) == (WRITTEN, [], 0)
    assert [task.depends_on for task in row.run.plan.subtasks] == [[], [], ["q1", "q2"]]
    assert [call.step for call in row.run.calls] == ["plan", "q1", "q2", "q3", "write"]
    assert row.cost_usd == pytest.approx(sum(call.input_tokens + 4 * call.output_tokens for call in sim.calls) / 1e6)

    (again,) = paid_cluster.answer([QUESTION], scenario)
    assert (again.run.plan, again.answer, again.cost_usd, len(sim.calls)) == (row.run.plan, WRITTEN, 0, 5)

    alone = Orchestrator(scenario, [build_provider(ProviderConfig(**sim.config(name))) for name in "ab"]).run(QUESTION)
    assert (alone.plan, alone.synthesis.answer, alone.trace) == (row.run.plan, row.answer, row.run.trace)
    assert alone.synthesis.claims == row.run.synthesis.claims
