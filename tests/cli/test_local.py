import json
from pathlib import Path

import pytest

from orchestra.cli import main
from orchestra.ingest.loading import BUNDLED, load_scenario
from orchestra.schemas.results import RunResult

QUESTION = "What is the current API rate limit?"


@pytest.fixture
def orchestra(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ORCHESTRA_PROVIDERS", raising=False)
    return lambda *argv: (main(argv), *capsys.readouterr())


def test_list_names_each_bundled_scenario(orchestra):
    status, out, _ = orchestra("list")
    assert (status, tuple(line.split()[0] for line in out.splitlines())) == (0, BUNDLED)


def test_run_answers_from_valid_records_and_says_that_mocks_did(orchestra):
    status, out, err = orchestra("run", "support_kb", QUESTION)
    assert status == 0
    assert "1200 requests" in out
    assert "300 requests" not in out
    assert "offline mocks" in err


def test_run_fails_over_from_a_failing_mock(orchestra):
    run = RunResult.model_validate_json(orchestra("run", "support_kb", QUESTION, "--fail-after", "0", "--json")[1])
    assert {event.provider for event in run.throttle_events} == {"provider-a"}
    assert {response.provider for response in run.responses} == {"provider-b"}


def test_the_providers_option_wins_over_the_environment(orchestra, monkeypatch):
    for name in ("env", "option"):
        Path(f"{name}.yaml").write_text(f"providers: [{{name: {name}, model: mock}}]")
    monkeypatch.setenv("ORCHESTRA_PROVIDERS", "env.yaml")
    for name, options in {"env": (), "option": ("--providers", "option.yaml")}.items():
        _, out, err = orchestra("run", "support_kb", QUESTION, "--json", *options)
        assert json.loads(out)["responses"][0]["provider"] == name
        assert "No providers" not in err


def test_eval_reports_facet_recall(orchestra):
    assert json.loads(orchestra("eval", "support_kb", "--json")[1])["facet_recall"] == 1.0
    assert "facet recall 1.00" in orchestra("eval", "support_kb")[1]


def test_free_answers_are_given_no_price(orchestra):
    Path("q.csv").write_text(f"question,expected\n{QUESTION},1200")
    out = orchestra("eval", "support_kb", "q.csv")[1]
    assert "accuracy 100.0%" in out
    assert "for each correct answer" not in out


def test_export_then_validate(orchestra):
    assert json.loads(orchestra("export", "support_kb", "--format", "json")[1])["name"] == "support_kb"
    assert orchestra("export", "support_kb", "-o", "mine.yaml")[0] == 0
    assert load_scenario("mine.yaml") == load_scenario("support_kb")
    assert orchestra("validate", "mine.yaml")[0] == 0
    assert orchestra("export", "mine.yaml", "-o", "./mine.yaml")[0] == 2

    Path("mine.yaml").write_text(Path("mine.yaml").read_text().replace("max_subtasks", "max_subtask"))
    status, _, err = orchestra("validate", "mine.yaml")
    assert status == 1
    assert "did you mean 'max_subtasks'?" in err
    assert orchestra("run", "mine.yaml", QUESTION)[0] == 2


@pytest.mark.parametrize(
    "argv",
    [
        ("validate", "absent.yaml"),
        ("validate", "absent"),
        ("run", "support_kb", " "),
        ("run", "support_kb", QUESTION, "--providers", "absent.yaml"),
        ("export", "support_kb", "-o", "s.json", "--format", "yaml"),
        ("inspect", "support_kb", "-o", "s.yaml"),
    ],
)
def test_unusable_input_exits_with_2(orchestra, argv):
    status, out, err = orchestra(*argv)
    assert (status, out) == (2, "")
    assert err.startswith("error: ")


def test_validate_names_a_tool_that_is_not_built_in(orchestra):
    scenario = load_scenario("freight_desk").model_copy(deep=True)
    scenario.roles[0].tools = ["calculater"]
    status, _, notes = orchestra("validate", str(scenario.to_file("misspelt.yaml")))
    assert status == 0
    assert "tool calculater" in notes
    assert "calculator" in notes
