import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestra.providers.parsing import information_density, looks_like_refusal, parse_completion, read_reply
from orchestra.schemas.calls import Claim

CLAIM = {"text": "The limit is 250 {a second}.", "confidence": 0.95, "sources": ["a1"]}
REPLY = json.dumps({"answer": "It is 250.", "claims": [CLAIM]})


@pytest.mark.parametrize(
    "content",
    [
        REPLY,
        f"Here:\n```json\n{REPLY}\n```\nUse {{project_id}} next.",
        f'{REPLY} and set {{"retries": 3}}',
        f'<think>{{"answer": "draft"}}</think>{REPLY}',
        f"<think>one</think>\n<think>two {{</think>{REPLY}",
        f'a draft {{"answer": "no </think>\n{REPLY}',
        f'First {{"answer": "draft"}}, finally {REPLY}',
        f"[{REPLY}]",
        f'{{"response": {REPLY}}}',
        REPLY.replace('"', "'"),
        REPLY.replace("]}]}", "],},],}"),
        REPLY.replace('"answer"', "Answer"),
        [{"type": "thinking", "text": "hm"}, {"type": "text", "text": REPLY[:9]}, {"type": "text", "text": REPLY[9:]}],
    ],
)
def test_wrapped_and_malformed_replies_read_as_the_clean_one(content):
    assert read_reply(content)[:3] == ("It is 250.", [Claim(**CLAIM)], "json")


def claim_with(known_ids=(), **fields):
    return read_reply(json.dumps({"answer": "x", "claims": [CLAIM | fields]}), known_ids=known_ids).claims[0]


@pytest.mark.parametrize(
    ("written", "meant"),
    [(95, 0.95), ("90%", 0.9), ("0.7", 0.7), (1, 1), ("High", 0.9), (None, 0.5), (-1, 0.5), ("nan", 0.5), (900, 1)],
)
def test_confidence_is_a_share(written, meant):
    assert claim_with(confidence=written).confidence == meant


@pytest.mark.parametrize(
    ("written", "meant"),
    [("a1", ["a1"]), ("[a1][a2]", ["a1", "a2"]), ("a1, a1", ["a1"]), ([7], ["7"]), ([{"id": "a"}], ["a"]), (None, [])],
)
def test_sources_are_a_list_of_ids(written, meant):
    assert claim_with(sources=written).sources == meant


def test_an_id_that_was_sent_is_never_split():
    assert claim_with(["Paris, Texas"], sources=["[Paris, Texas]"]).sources == ["Paris, Texas"]


@pytest.mark.parametrize("text", ["It is 250.", "Call /v1/{project_id}.", 'Send {"limit": 5} to it.', "42"])
def test_plain_text_is_the_answer(text):
    assert read_reply(text)[:3] == (text, [], "plain")


def test_only_an_empty_list_of_claims_means_not_found():
    assert read_reply('{"answer": "Unknown.", "claims": []}').form == "json"
    assert read_reply('{"answer": 0}')[:3] == ("0", [], "plain")
    assert read_reply('{"answer": "Yes", "claims": [7, {"text": "..."}]}')[:3] == ("Yes", [], "plain")


def test_a_reply_cut_at_any_point_is_marked_and_keeps_only_whole_claims():
    whole = json.dumps({"answer": "It is 250.", "claims": [CLAIM, CLAIM | {"sources": ["a12"]}]})
    for length in range(1, len(whole)):
        answer, claims, form, *_ = read_reply(whole[:length])
        assert form == "cut", whole[:length]
        assert not answer or (answer.endswith("[…]") and '"' not in answer)
        assert claims in ([], [Claim(**CLAIM)])
    assert parse_completion(whole[:-5]) == ("It is 250. […]", [Claim(**CLAIM)])


def test_unfinished_reasoning_is_no_answer():
    assert read_reply('<think>maybe {"answer": "draft"}', cut=True)[:3] == ("", [], "cut")


@pytest.mark.parametrize(
    "piece", ['{"answer":', '{"a":1}', "{ ", '"', "<think>", "</think><think>", '{"answer":[', "\\"]
)
def test_a_huge_degenerate_reply_yields_no_claims(piece):
    assert read_reply('{"answer": ' + piece * 20_000).claims == []


FIELDS = st.sampled_from(["answer", "claims", "text", "sources", "confidence", "id"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "a", "\ud83d", "[", "}"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner, max_size=4),
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(VALUES, VALUES, st.integers(0, 200))
def test_any_reply_reads_as_storable_text(answer, claims, length):
    reply = read_reply(json.dumps({"answer": answer, "claims": claims})[:length])
    for claim in [Claim(text=reply.answer), *reply.claims]:
        assert 0 <= Claim.model_validate_json(claim.model_dump_json()).confidence <= 1


def test_refusals_are_told_from_answers():
    assert looks_like_refusal("Sorry, I can’t assist with that.")
    assert looks_like_refusal("I am unable to comply.")
    assert not looks_like_refusal("I cannot find that in the records.")
    assert not looks_like_refusal("I can't help but notice that it is 250.")


def test_density_falls_with_repetition():
    assert [information_density(text) for text in ("a b c d", "Go go go go", "")] == [1, 0.25, 0]
