"""Replies that hold a whole answer in an odd place or spelling, on every client."""

import json

import pytest

from orchestra.context.citations import SentIds
from orchestra.providers.parsing import parse_completion
from tests.support.provider_requests import make_request
from tests.support.provider_shapes import completion_body

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")

RECORDS = {"api-limit": "The API allows 250 requests a second.", "api-tokens": "Tokens expire."}
CLAIM = {"text": "It allows 250.", "confidence": 0.9, "sources": ["api-limit"]}
REPLY = json.dumps({"answer": "250.", "claims": [CLAIM]})
DRAFT = 'Perhaps {"answer": "100", "claims": []}, or {"answer": "no. Let me see.\n'


def ask(provider, **fields):
    return provider.complete(make_request(records=RECORDS, max_tokens=600, **fields))


def thinks_only(sim, client, thoughts, finish="stop", tokens=90):
    vendor = client.removeprefix("litellm-")
    body = completion_body(vendor, None, finish, (50, tokens))
    if vendor == "anthropic":
        body["content"] = [{"type": "thinking", "thinking": thoughts, "signature": "s"}]
    elif vendor == "gemini":
        body["candidates"][0]["content"]["parts"] = [{"text": thoughts, "thought": True}]
    else:
        body["choices"][0]["message"]["reasoning_content"] = thoughts
    sim.set("a", raw=(200, body))


def test_a_source_is_found_however_it_is_spelled(sim, connect):
    provider = connect()
    for cited in ("【api-limit】", "ID: api-limit", "api\u2011limit", "Source: [API-Limit]", "【api-limit†L1-L3】"):
        sim.set("a", reply=lambda _, cited=cited: {"answer": "250.", "claims": [CLAIM | {"sources": [cited]}]})
        assert ask(provider).sources == ["api-limit"], cited


def test_claims_may_be_a_string_of_json(sim, connect):
    provider = connect()
    for claims in (json.dumps([CLAIM]), json.dumps(CLAIM), [json.dumps(CLAIM)]):
        sim.set("a", reply=lambda _, claims=claims: {"answer": "250.", "claims": claims})
        assert [(claim.text, claim.sources) for claim in ask(provider).claims] == [("It allows 250.", ["api-limit"])]


def test_json_after_an_unclosed_think_is_used_unless_the_reply_was_cut(sim, connect):
    provider = connect()
    sim.set("a", reply=lambda _: f"<think>{DRAFT}```json\n{REPLY}\n```")
    reply = ask(provider)
    assert (reply.content, reply.sources, reply.form, len(sim.calls)) == ("250.", ["api-limit"], "json", 1)
    sim.set("a", finish_reason="length")
    assert ask(provider).refused


def test_an_answer_that_is_only_in_the_reasoning_is_used(sim, client, connect):
    thinks_only(sim, client, DRAFT + REPLY)
    reply = ask(connect())
    assert (reply.content, reply.sources, reply.refused, len(sim.calls)) == ("250.", ["api-limit"], False, 1)
    thinks_only(sim, client, 'One will do. {"subtasks": [{"id": "q1"}]}')
    assert ask(connect(), raw=True).content == '{"subtasks": [{"id": "q1"}]}'


def test_a_draft_in_the_reasoning_is_no_answer(sim, client, connect):
    provider = connect()
    for fault in ((REPLY, "length"), (REPLY, "stop", 600), (f"{REPLY} But wait",), (REPLY[:-2],)):
        thinks_only(sim, client, *fault)
        assert ask(provider).refused, fault


def test_parse_completion_reads_past_an_unclosed_think():
    assert parse_completion(f"<think>hm {REPLY}")[0] == "250."


@pytest.mark.parametrize(
    ("cited", "meant"),
    [
        ("【a-1†L2】【b†source】", ["a-1", "b"]),
        ("IDs: a–1， `b`", ["a-1", "b"]),
        ("Source: [a-1], [b]", ["a-1", "b"]),
        ("record id b", ["b"]),
        ("ID: 7", ["ID: 7"]),
        ("id: 7", ["ID: 7"]),
        ("【x, y】", ["x, y"]),
        ("Twin", ["Twin"]),
        ("TWIN", ["TWIN"]),
        ("【a-11】", ["a-11"]),
    ],
)
def test_a_loose_spelling_counts_only_if_it_fits_one_id(cited, meant):
    assert SentIds(["a-1", "b", "7", "ID: 7", "x, y", "Twin", "twin"]).cited(cited) == meant


def test_citations_leave_the_answer_and_other_brackets_stay():
    answer = "Yes【a\u20111†L4】, daily [ID: b] [a-1, b] [sic] [a-1, c] […]."
    assert SentIds(["a-1", "b"]).removed_from(answer) == "Yes, daily [sic] [a-1, c] […]."
