"""What the rows of a batch share: the start of their prompts, their schemas and their wording."""

import json
from datetime import UTC, datetime

import pytest

from orchestra import ContextExplorer, Question, RunResult
from orchestra.answering.pipeline import Pipeline
from orchestra.cluster.ledger.faults import Unreadable
from orchestra.cluster.ledger.spec import BatchSpec
from orchestra.context.prompt import REMINDER, WORDING
from orchestra.providers.responses import read_completion
from orchestra.schemas.calls import sent_bytes
from orchestra.schemas.fields import FieldSpec
from orchestra.sheets.layout import Layout
from tests.support.provider_shapes import completion_body
from tests.support.scripted import CHAINED, SIMPLE, Scripted, reply, small_scenario

NOW = datetime.now(UTC)


def asked(text, *, scenario=None, wording=WORDING, model=None, **brief):
    model = model or Scripted(reply("So.", "new", "turbine", "zephyr"))
    pipeline = Pipeline(scenario or small_scenario(refine_rounds=0), NOW, wording=wording)
    return pipeline.run(Question(id="1", question=text, **brief), lambda _: model), model.requests


def test_rows_share_their_schema_and_all_that_comes_before_their_records():
    brief = {"fields": ["Risk: low|high"], "instruction": "Be brief."}
    (first,) = asked(SIMPLE, context={"Section": "Speed"}, **brief)[1]
    (second,) = asked("Where is Zephyrion's head office?", **brief)[1]
    assert first.context_ids != second.context_ids
    assert (first.response_schema, first.messages[0]) == (second.response_schema, second.messages[0])
    shared, own = (message["content"] for message in first.messages)
    assert all(words in shared for words in ("JSON", '"Risk"', "You look things up.", "Be brief."))
    assert own.startswith("<records>\n[")
    assert own.endswith(f"Context (Section): Speed\nQuestion: {SIMPLE}\n{REMINDER}")


def test_planning_answering_and_writing_have_one_schema_each():
    scenario = small_scenario(planner="model", writer="model")
    requests = [request for text in (SIMPLE, CHAINED) for request in asked(text, scenario=scenario)[1]]
    assert {request.subtask.id for request in requests} == {"plan", "q1", "q2", "write"}
    assert len({json.dumps(request.response_schema) for request in requests}) == 3


def test_many_fields_stay_within_the_vendors_limits_and_are_read_back():
    class Model(Scripted):
        def complete(self, request):
            self.requests.append(request)
            values = {f"F{at}": [] for at in range(100)} | {"F0": ["c0-1"], "F1": None, "F98": ["no"], "F99": "c99-2"}
            written = json.dumps({"answer": "So.", "found": True, "claims": [], "fields": values})
            return read_completion(request, "a", completion_body("openai", written, "stop", None), {}, 0)

    fields = [FieldSpec(name=f"F{at}", choices=[f"c{at}-{n}" for n in range(20)]) for at in range(100)]
    run, (request,) = asked(SIMPLE, fields=fields, model=Model())
    schemas = request.response_schema["properties"]["fields"]["properties"].values()
    assert "anyOf" not in json.dumps(request.response_schema)
    assert sum(len(schema["items"].get("enum", ())) for schema in schemas) == 1000
    assert "empty list" in request.messages[0]["content"]
    assert {name: value for name, value in run.fields.items() if value is not None} == {"F0": "c0-1", "F99": "c99-2"}
    assert [reason.split()[1] for reason in run.synthesis.review if reason.startswith("field:")] == ["F98"]


@pytest.mark.parametrize("wording", range(1, WORDING + 1))
def test_a_run_is_rebuilt_in_its_own_wording(wording):
    run, (request,) = asked(SIMPLE, wording=wording)
    call = ContextExplorer(small_scenario(), RunResult.from_json(run.to_json())).call()
    assert (call["as_sent"], call["response_schema"]) == (True, request.response_schema)
    assert ("enum" in json.dumps(request.response_schema)) == (wording == 1)
    assert (REMINDER in request.messages[-1]["content"]) == (wording >= 3)


def test_the_first_two_wordings_share_their_cached_replies():
    assert sent_bytes(asked(SIMPLE, wording=1)[1][0]) == sent_bytes(asked(SIMPLE, wording=2)[1][0])


def test_a_batch_in_a_later_wording_waits():
    with pytest.raises(Unreadable, match="wording"):
        BatchSpec.from_json(BatchSpec("", "", NOW.isoformat(), (), Layout(), True, WORDING + 1).to_json())
