import json
from pathlib import Path

import pytest

from orchestra import Scenario
from orchestra.cli import main
from tests.support.scripted import CHAINED, SIMPLE, equipped

STEERING = "\x1b[2J\x9b31m\x07\u202e é"


@pytest.fixture
def context(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ORCHESTRA_PROVIDERS", raising=False)
    notes = [{"text": "Be brief.", "key": "rule", "ttl": 1, "cadence": 1}, {"text": STEERING, "ttl": 1}]
    equipped(["calculator"], notes=notes).to_file("s.json")
    return lambda *argv: (main(["context", *argv]), *capsys.readouterr())


def test_the_tree_shows_each_call_of_a_chain(context):
    status, out, _ = context("s.json", CHAINED)
    assert status == 0
    assert [line for line in out.splitlines() if line.startswith("===")] == [
        "=== round 0, q1 as clerk, turn 0 ===",
        "=== round 0, q2 as clerk, turn 1 ===",
    ]
    assert out.count("d0,1,0    .note #rule (sticky, ttl 1, cadence 1)  Be brief.") == out.count("tools: calc") == 2


def test_a_selector_and_a_turn_narrow_each_view(context):
    narrowed = "s.json", CHAINED, "--turn", "1", "--select", "#rule"
    assert context(*narrowed, "--view", "text")[1].splitlines()[1:] == [
        "--- user ---",
        "Be brief.",
        "tools: calculator",
    ]
    (call,) = json.loads(context(*narrowed, "--view", "messages")[1])
    assert (call["step"], call["messages"]) == ("q2", [{"role": "user", "content": "Be brief."}])


@pytest.mark.parametrize("view", ["tree", "text", "messages"])
def test_no_text_can_steer_the_terminal(context, view):
    out = context("s.json", SIMPLE, "--view", view)[1]
    assert (out.replace("\n", "").isprintable(), "é" in out) == (True, True)
    if view == "messages":
        assert json.loads(out)[0]["messages"][1]["content"].endswith(STEERING)


def test_it_says_why_there_is_nothing_to_show(context):
    assert context("s.json", SIMPLE, "--turn", "5") == (0, "", "No call has turn 5.\n")
    status, out, err = context("support_kb", "Who painted Guernica?", "--json")
    assert (status, json.loads(out), err[:8]) == (0, [], "No call:")


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        (["s.json"], "give either"),
        (["--batch", "b"], "give either"),
        (["s.json", SIMPLE, "--row", "1"], "give either"),
        (["s.json", " "], "question"),
        (["s.json", SIMPLE, "--select", "record"], "cannot read the selector"),
        (["s.json", SIMPLE, "--plugin", "absent.py"], "no such file"),
    ],
)
def test_bad_input_is_an_error(context, argv, said):
    status, out, err = context(*argv)
    assert (status, out, said in err) == (2, "", True)


@pytest.mark.parametrize("pinned", [False, True])
def test_it_fits_the_providers_that_may_get_the_call(context, pinned):
    data = equipped().to_dict()
    data["profiles"][0]["pin_provider"] = pinned
    Scenario(**data).to_file("s.json")
    little = "{name: b, model: mock, context_window: 200, max_tokens: 100}"
    Path("p.yaml").write_text(f"providers: [{{name: a, model: mock}}, {little}]")
    assert ("dropped to fit the window: " in context("s.json", SIMPLE, "--providers", "p.yaml")[1]) != pinned


def test_a_finished_row_shows_what_its_provider_received(site, sim):
    site.use_providers(sim.config("a"))
    site.write_inputs([f"{SIMPLE} Ask ann@example.org"], equipped())
    plugin = "--plugin", "orchestra.plugins.redact"
    site.run("batch", "scenario.json", "questions.txt", "-o", "out.jsonl", "--workers", "1", *plugin)
    (batch,) = json.loads(site.run("status", "--json").stdout)["batches"]
    row = "context", "--batch", batch["id"], "--row"
    (call,) = json.loads(site.run(*row, "1", "--json", *plugin).stdout)
    assert (call["as_sent"], "<email>" in call["messages"][1]["content"]) == (True, True)
    assert "orchestra.plugins.redact" in site.run(*row, "1", expect=2).stderr
    assert "no row" in site.run(*row, "9", expect=2).stderr
