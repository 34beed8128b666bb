"""No way of gathering evidence leaves a question's scope."""

import json

import pytest

from orchestra.schemas.questions import Question
from tests.support.scripted import CHAINED, calls, equipped, play, reply

RECORDS = [
    {"id": "own", "text": "The supplier of the turbine is Zephyrion.", "location": "acme.md"},
    {"id": "own-site", "text": "The turbine supplier is based at the site.", "location": "acme.md"},
    {"id": "other-1", "text": "Zephyrion: the supplier of the turbine, based in Oslo.", "location": "globex.md"},
    {"id": "ended", "text": "The turbine costs 900 euros.", "location": "old.md", "valid_until": "2020-05-01"},
]
FOUND = reply("The supplier is Zephyrion.", "own")
PLAN = {"subtasks": [{"id": "q1", "question": "Who is Zephyrion?"}, {"id": "q2", "question": "Is other-1 in Oslo?"}]}
WAYS = {
    "prerequisite": ({}, [FOUND]),
    "tool": ({"tools": ["search"]}, [calls(("search", {"query": "Zephyrion other-1"})), FOUND]),
    "planner": ({"planner": "model"}, [reply(json.dumps(PLAN)), FOUND]),
    "refinement": ({"refine_rounds": 2}, [reply("The records do not say.")]),
}


@pytest.mark.parametrize("way", WAYS)
def test_no_text_from_outside_the_scope_reaches_a_prompt(way):
    options, replies = WAYS[way]
    sent = {}
    for scope in ([], ["acme.md"]):
        _, model = play(equipped(records=RECORDS, **options), Question(id="1", question=CHAINED, scope=scope), *replies)
        sent[bool(scope)] = {id for request in model.requests for id in request.context_ids}
    assert "other-1" in sent[False]
    assert sent[True] == {"own", "own-site"}
    assert not any("based in Oslo" in prompt or "Lyon" in prompt for prompt in model.prompts)


def test_an_expired_document_that_a_scope_names_is_read_and_marked():
    question = Question(id="1", question="What does the turbine cost?", scope=["old.md"])
    run, model = play(equipped(records=RECORDS), question, reply("It costs 900 euros.", "ended"))
    assert "expired on 2020-05-01" in model.prompts[0]
    assert run.synthesis.status == "answered"
    assert [quote.date for claim in run.synthesis.claims for quote in claim.quotes] == ["expired on 2020-05-01"]
