from importlib import import_module
from importlib.resources import files

import pytest

from orchestra.ingest.loading import BUNDLED, load_scenario
from orchestra.local.orchestrator import Orchestrator
from orchestra.schemas.scenario import Scenario
from orchestra.sheets.questions import QuestionFile

pytestmark = pytest.mark.parametrize("name", BUNDLED)

NEED_TOOLS = {("freight_desk", "q01")}  # the mock calls none, so it quotes what the first search found


def test_the_module_exposes_the_scenario_and_its_parts(name):
    module, scenario = import_module(f"orchestra.scenarios.{name}"), load_scenario(name)
    assert module.SCENARIO is scenario
    parts = [module.KNOWLEDGE, module.PROFILES, module.ROLES, module.TASKS]
    assert parts == [scenario.knowledge, scenario.profiles, scenario.roles, scenario.tasks]
    assert scenario.name == name
    assert len(scenario.knowledge) >= 40
    assert scenario.provider_names == ["provider-a", "provider-b"]


def test_it_survives_each_stored_form(name, tmp_path):
    scenario = load_scenario(name)
    assert Scenario.model_validate_json(scenario.model_dump_json()) == scenario
    for suffix in ("json", "yaml"):
        assert Scenario.from_file(scenario.to_file(tmp_path / f"s.{suffix}")) == scenario


def test_the_mocks_recall_every_facet(name):
    assert Orchestrator(load_scenario(name)).evaluate().facet_recall == 1.0


def test_the_sample_questions_are_answered_but_for_the_last(name):
    orchestrator = Orchestrator(load_scenario(name))
    *answerable, off_topic = QuestionFile(files("orchestra.scenarios") / f"{name}.questions.jsonl")
    for question in answerable:
        synthesis = orchestrator.run(question.question).synthesis
        assert synthesis.status == "answered", question.question
        is_right = (question.expected or "").lower() in synthesis.answer.lower()
        assert is_right == ((name, question.id) not in NEED_TOOLS), question.question
    assert orchestrator.run(off_topic.question).synthesis.status == "not_found"
