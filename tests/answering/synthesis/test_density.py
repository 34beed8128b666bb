from orchestra.answering.synthesis.objectives import density
from orchestra.schemas.calls import AgentResponse, Claim


def reply(answer, claim, tokens):
    claims = [Claim(text=claim, confidence=0.9, sources=["a"])]
    return AgentResponse(subtask_id="q1", role="r", provider="p", content=answer, claims=claims, tokens=tokens)


def test_an_alphabet_that_takes_many_tokens_is_not_wordy_but_a_long_reply_in_it_is():
    fact = "Резервные копии хранятся тридцать дней."
    assert density([reply(fact, fact, tokens=400)]) == 1
    assert density([reply(fact * 50, fact, tokens=4000)]) < 0.2
