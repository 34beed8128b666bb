import pytest

from orchestra import Orchestrator
from orchestra.schemas.calls import Claim
from orchestra.schemas.scenario import Scenario
from tests.support.scripted import Scripted, reply, small_scenario

RISK = "The security team of Acme reviews each cyber risk once a year, and reports to the board in Lyon."


@pytest.mark.parametrize(
    ("question", "answer", "claim", "reason"),
    [
        ("Do you carry cyber-risk insurance?", "Yes", RISK, 'question\'s words "carry", "insurance"'),
        ("Does Globex review each cyber risk?", "Yes", RISK, 'question\'s words "Globex"'),
        ("Who reviews each cyber risk?", "An outside auditor.", RISK, 'answer\'s words "outside", "auditor"'),
        ("Where does the security team report?", "It reports to the board in Oslo.", RISK, '"Oslo"'),
        ("Is each cyber risk reviewed?", "Yes", "An insurer covers all the losses.", "few words of"),
        ("Is each cyber risk reviewed?", "Yes, annually.", RISK, None),
        ("How often does Acme assess cyber risks?", "They are looked at once a year.", RISK, None),
        ("Wer prüft bei Acme die Gefahren?", "Das ist die Aufgabe der Abteilung für Sicherheit.", RISK, None),
        ("Кто проверяет риски в Acme?", "Служба безопасности.", "Риски проверяет служба безопасности.", None),
    ],
)
def test_words_that_no_cited_record_has_are_a_reason_for_review(question, answer, claim, reason):
    scenario = Scenario(**small_scenario().to_dict() | {"knowledge": [{"id": "risk", "text": RISK}]})
    written = reply(answer, "risk", claims=[Claim(text=claim, confidence=0.9, sources=["risk"])])
    result = Orchestrator(scenario, [Scripted(written)]).run(question).synthesis

    assert (result.status, result.answer) == ("answered", answer)
    assert [reason in each for each in result.review] == ([True] if reason else [])
    assert 1 - result.uncertainty == pytest.approx(0.45 if reason else 0.9)
