import json

import pytest

from orchestra import InputError, Orchestrator
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from tests.support.cluster import depots

ASKED = [
    {"question": "How many crates does the Arden depot store?", "expected": "300", "gold": ["arden"]},
    {"question": "How many crates does the Brill depot store?", "expected": "7", "gold": ["brill"]},
    {"question": "Who painted the moon?", "gold": ["holm"]},
]


def test_accuracy_recall_calls_and_cost_on_a_real_client(sim):
    report = Orchestrator(depots(), [build_provider(ProviderConfig(**sim.config("a")))]).evaluate(ASKED)

    assert (report.accuracy, report.evidence_recall, report.calls) == (0.5, pytest.approx(2 / 3), 2)
    assert report.cost_usd == pytest.approx(sum(call.input_tokens + 4 * call.output_tokens for call in sim.calls) / 1e6)
    assert "expected: 7" in report.summary()
    assert "not sent: holm" in report.summary()


@pytest.mark.parametrize("gold", [["arden", "brill"], "arden, brill", "arden;brill", '["arden", "brill"]'])
def test_gold_may_be_a_cell_of_text(gold):
    asked = [{"question": "Do the Arden and Brill depots store crates?", "Gold": gold}]
    assert Orchestrator(depots()).evaluate(asked).evidence_recall == 1


@pytest.mark.parametrize(("row", "cause"), [({"gold": ["ardn"]}, "'ardn'"), ({}, "nothing to measure")])
def test_a_file_that_cannot_be_measured_is_refused_before_any_call(sim, row, cause):
    with pytest.raises(InputError, match=cause):
        Orchestrator(depots(), [build_provider(ProviderConfig(**sim.config("a")))]).evaluate(
            [{"question": "Arden?"} | row]
        )
    assert sim.calls == []


def test_the_command_takes_a_question_file(site):
    scenario, _ = site.write_inputs([])
    (site.folder / "asked.jsonl").write_text("\n".join(map(json.dumps, ASKED)))
    assert json.loads(site.run("eval", scenario, "asked.jsonl", "--json").stdout)["accuracy"] == 0.5


def test_right_answers_unflagged_wrong_ones_and_correct_not_found_are_counted():
    asked = [
        *ASKED,
        {"question": "Who painted the moon?", "expected": "not_found"},
        {"question": "Who painted the sun?", "expected": "Nobody"},
        {"question": "How many crates does the Holm depot store?", "expected": "not_found"},
    ]
    report = Orchestrator(depots()).evaluate(asked)

    tasks = json.loads(report.to_json())["per_task"]
    assert [task["outcome"] for task in tasks] == ["right", "wrong", None, "correct_not_found", "missed", "invented"]
    assert (tasks[0]["review"], tasks[0]["sources"][0]) == ([], "arden")
    assert '3 answerable: 1 right (0 flagged), 1 wrong (1 not flagged), 1 "not found"' in report.summary()
    assert '2 unanswerable: 1 correct "not found", 1 invented (1 not flagged)' in report.summary()
