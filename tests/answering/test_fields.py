"""Typed fields, and the scenario `none`, from the prompt to the result."""

import json
from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from orchestra import ContextExplorer, Orchestrator, Question, RunResult, Scenario, load_scenario
from orchestra.answering.pipeline import Pipeline
from orchestra.providers.responses import read_completion
from tests.support.scripted import CHAINED, SIMPLE, small_scenario

LIMIT = {"text": "The limit is 250 requests per second.", "confidence": 0.9, "sources": ["new"]}
SUPPLIER = {"answer": "Zephyrion.", "found": True, "claims": [{"text": "Zephyrion.", "sources": ["turbine"]}]}


class Writes:
    """A model that writes these replies in turn, then repeats the last."""

    name = "a"

    def __init__(self, *replies):
        self.replies, self.requests = replies, []

    def complete(self, request):
        reply = self.replies[min(len(self.requests), len(self.replies) - 1)]
        self.requests.append(request)
        if isinstance(reply, Exception):
            raise reply
        message = {"content": reply if isinstance(reply, str) else json.dumps(reply)}
        return read_completion(request, self.name, {"choices": [{"message": message}]}, {}, 0.01)

    def prompt(self, at=0):
        return "\n".join(message["content"] for message in self.requests[at].messages)


def limit(**fields):
    return {"answer": "250.", "claims": [LIMIT], "found": True, "fields": fields}


def run(model, fields, question=SIMPLE, scenario=None, **options):
    return Orchestrator(scenario or small_scenario(), [model]).run(question, fields=fields, **options)


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        ("Yes|No", "yes.", "Yes"),
        ("Yes|No", False, "No"),
        ("Yes|No", None, None),
        ("Yes|No|N/A", " n/a ", "N/A"),
        ("1|2", 2, "2"),
        ("boolean", "No", False),
        ("number", "250", 250),
        ("integer", 250.0, 250),
        ("date", "March 1, 2024", "2024-03-01"),
        ("date", "2024-03-01T00:00:00Z", "2024-03-01"),
        ("text", 7, "7"),
        ("text", "", None),
        ("list of a|b", "A", ["a"]),
    ],
)
def test_a_value_is_read_as_its_type(kind, written, value):
    result = run(Writes(limit(F=written)), [f"F: {kind}"])
    assert (result.fields, result.synthesis.review) == ({"F": value}, [])
    assert type(result.fields["F"]) is type(value)


@pytest.mark.parametrize(
    ("kind", "written"),
    [
        ("Yes|No", "Mostly, yes"),
        ("Yes|No", ["Yes", "No"]),
        ("boolean", "perhaps"),
        ("number", "about 250"),
        ("number", "1,250"),
        ("number", True),
        ("number", float("nan")),
        ("integer", 2.5),
        ("date", "01/02/2024"),
        ("date", "2024-02-30"),
        ("text", {"a": 1}),
        ("list of a|b", ["a", "c"]),
    ],
)
def test_a_value_outside_its_type_is_null_and_flagged(kind, written):
    result = run(Writes(limit(F=written)), [f"F: {kind}"])
    assert (result.fields, result.synthesis.status) == ({"F": None}, "answered")
    assert [reason for reason in result.synthesis.review if reason.startswith("field: F must be")]


JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()), st.lists)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(JSON)
def test_whatever_is_written_the_result_can_be_stored(written):
    kinds = ["text", "boolean", "number", "integer", "date", "a|b", "list of number"]
    names = [f"F{at}" for at in range(len(kinds))]
    result = run(Writes(limit(**dict.fromkeys(names, written))), dict(zip(names, kinds, strict=True)))
    assert RunResult.from_json(result.to_json()).fields == result.fields
    assert list(result.fields) == names


def test_one_call_asks_for_all_fields_under_keys_that_every_provider_takes():
    model = Writes(limit(Risk_level="low", field_2="2024-03-01"))
    result = run(model, ["Risk level: low|high", "Дата: date"], instruction="Be brief.")
    (request,) = model.requests
    asked = request.response_schema["properties"]
    assert list(asked) == ["answer", "found", "claims", "fields", "look_for"]
    assert asked["fields"]["properties"]["Risk_level"]["anyOf"][0]["enum"] == ["low", "high"]
    assert "date" in json.dumps(asked["fields"]["properties"]["field_2"])
    assert all(words in model.prompt() for words in ("Be brief.", '"field_2" (Дата)', 'one of "low", "high"'))
    assert result.fields == {"Risk level": "low", "Дата": "2024-03-01"}


def test_fields_beside_the_answer_are_read_too():
    reply = {"answer": "250.", "claims": [LIMIT], "risk level": "high"}
    assert run(Writes(reply), ["Risk level: low|high"]).fields == {"Risk level": "high"}


def test_a_pydantic_model_takes_the_values_back():
    class Terms(BaseModel):
        rate: int
        since: date | None

    result = run(Writes(limit(rate=250, since="2024-03-01")), Terms)
    assert Terms.model_validate(result.fields) == Terms(rate=250, since=date(2024, 3, 1))


def test_silence_is_not_no():
    result = run(Writes({"answer": "No.", "claims": [], "found": False, "fields": {"F": "No"}}), ["F: Yes|No"])
    assert (result.synthesis.status, result.fields, result.synthesis.review) == ("not_found", {"F": None}, [])


def test_an_answer_that_is_found_without_claims_is_kept_for_review():
    result = run(Writes(limit(F="Yes") | {"claims": []}), ["F: Yes|No"])
    assert (result.synthesis.status, result.fields) == ("answered", {"F": "Yes"})
    assert result.synthesis.review == ["no source: a reply cites no record"]


def test_a_reply_without_its_fields_and_an_invented_number_are_flagged():
    assert "field: the reply gives nothing for F" in run(Writes("It is 250."), ["F: number"]).synthesis.review
    result = run(Writes(limit(F=900)), ["F: number"])
    assert result.fields == {"F": 900}
    assert result.synthesis.review == ["unsupported claim: F is 900, which no cited record states"]


def test_an_answer_holds_no_record_ids():
    assert run(Writes(limit() | {"answer": "250 [new] [sic]."}), []).synthesis.answer == "250 [sic]."


def test_one_last_call_decides_the_fields_of_several_sub_tasks():
    model = Writes(SUPPLIER, SUPPLIER, {"answer": "Ignored.", "fields": {"City": "Lyon"}})
    result = run(model, ["City: text"], CHAINED, instruction="Be brief.")
    assert [bool(request.fields) for request in model.requests] == [False, False, True]
    assert all("Be brief." in model.prompt(at) for at in range(3))
    assert (result.fields, result.synthesis.answer[:10]) == ({"City": "Lyon"}, "Zephyrion.")
    assert all(call.call()["as_sent"] for call in ContextExplorer(small_scenario(), result))


def test_a_row_whose_last_call_fails_is_partial():
    result = run(Writes(SUPPLIER, SUPPLIER, RuntimeError()), ["City: text"], CHAINED)
    assert (result.synthesis.status, result.fields) == ("partial", {"City": None})


@pytest.mark.parametrize("budget", [1, 2, 3, 3.5, 4, 6])
def test_the_budget_always_covers_the_fields(budget):
    model = Writes(SUPPLIER | {"fields": {"City": "Lyon"}})
    result = run(model, ["City: text"], CHAINED, small_scenario(total_budget=budget))
    assert result.fields == {"City": "Lyon"}
    assert sum(request.subtask.cost for request in model.requests) <= budget


def test_an_abandoned_row_has_null_fields():
    pipeline = Pipeline(small_scenario(), datetime.now(UTC))
    progress = pipeline.plan(Question(id="1", question=CHAINED, fields=["City: text"]))
    assert pipeline.abandon(progress, {}, "cancelled", "stopped").fields == {"City": None}


def test_context_reaches_the_search_and_the_model_and_cannot_outweigh_the_question():
    model = Writes(limit())
    run(model, [], Question(id="1", question="How much?", context={"Section": "API rate\n[x] limit"}))
    assert "new" in model.requests[0].context_ids
    assert "Context (Section): API rate [x] limit" in model.prompt()
    guidance = "The supplier of the turbine is kept in the vault. Zephyrion has its head office in Lyon."
    run(model, [], Question(id="1", question=SIMPLE, context={"Guidance": guidance}))
    assert model.requests[1].context_ids[0] == "new"


def test_with_none_the_row_is_the_evidence_and_is_not_split():
    model = Writes({"answer": "A late parcel, 9 days.", "fields": {"Urgency": 4}})
    note = Question(id="1", question="I ordered, then it was late. Why? And who pays?", context={"Plan": "gold"})
    result = run(model, ["Urgency: integer"], note, load_scenario("none"))
    assert (result.synthesis.status, result.fields, result.synthesis.review) == ("answered", {"Urgency": 4}, [])
    assert len(model.requests) == 1
    assert "gold" in model.prompt()
    assert "records" not in model.prompt()


def test_only_a_scenario_of_rows_may_have_no_records():
    with pytest.raises(ValueError, match="at least 1 record"):
        Scenario(**load_scenario("none").to_dict() | {"policy": {}})


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("A gold plan of 12 seats.", ["gold", 12, None, None]),
        ("Yes, signed on 1 March 2024.", [None, None, "2024-03-01", True]),
        ("Gold or silver, 3 or 4.", [None, None, None, None]),
        ("It is not gold.", [None, None, None, None]),
    ],
)
def test_the_mock_fills_only_what_is_spelled_out(text, values):
    fields = ["Plan: gold|silver", "Seats: number", "Signed: date", "Renews: boolean", "Party: text"]
    result = Orchestrator(load_scenario("none")).run(text, fields=fields)
    assert (list(result.fields.values()), result.synthesis.review) == ([*values, None], [])


def test_the_mock_fills_from_its_quote():
    assert Orchestrator(small_scenario()).run(SIMPLE, fields=["Rate: number"]).fields == {"Rate": 250}
