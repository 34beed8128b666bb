import re

import pytest

from orchestra import Orchestrator
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from tests.support.cluster import depots
from tests.support.provider_sim import quote_records

QUESTION = "How many crates does the Arden depot store?"


def model(prompt):
    return {"reason": "Wrong depot.", "supported": False} if "Quote: " in prompt else quote_records(prompt, 1)


def test_the_cluster_checks_on_the_other_provider_as_one_process_does(paid_cluster, sim):
    for name in "ab":
        sim.set(name, reply=model)
    scenario = depots(checker="model")
    paid_cluster.launch()
    (row,) = paid_cluster.answer([QUESTION], scenario)

    answering, checking = row.run.calls
    assert (checking.step, {answering.provider, checking.provider}) == ("check", {"a", "b"})
    assert (row.status, row.review) == ("answered", ["checker: the quotes do not support the answer: Wrong depot."])
    assert row.cost_usd == pytest.approx(sum(call.input_tokens + 4 * call.output_tokens for call in sim.calls) / 1e6)

    (again,) = paid_cluster.answer([QUESTION], scenario)
    assert (again.review, again.cost_usd, len(sim.calls)) == (row.review, 0, 2)

    alone = Orchestrator(scenario, [build_provider(ProviderConfig(**sim.config(name))) for name in "ab"]).run(QUESTION)
    assert (alone.synthesis.review, alone.trace) == (row.review, row.run.trace)


def test_a_dry_run_counts_the_check_that_the_command_line_asks_for(site):
    scenario, questions = site.write_inputs([QUESTION])
    dry = site.run("batch", scenario, questions, "-o", "out.csv", "--dry-run", "--checker", "model")
    assert re.search(r"Calls: 2 to pay for", dry.stdout)
