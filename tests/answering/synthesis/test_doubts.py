import json

import pytest

from orchestra import Orchestrator
from orchestra.answering.rows import make_row
from orchestra.answering.synthesis.result import synthesize
from orchestra.providers.parsing import read_reply
from orchestra.providers.responses import response_from
from orchestra.schemas.plans import Plan, SubTask
from orchestra.schemas.questions import lone_question
from orchestra.text.verdicts import says_nothing_found
from tests.support.scripted import SIMPLE, Scripted, reply, small_scenario

CLAIM = {"text": "The API rate limit is 250 requests per second.", "confidence": 0.9, "sources": ["new"]}


def row_for(**written):
    class Model:
        name = "a"

        def complete(self, request):
            return response_from(request, "a", read_reply(json.dumps(written), known_ids=request.context_ids))

    return make_row(lone_question(SIMPLE), Orchestrator(small_scenario(), [Model()]).run(SIMPLE))


@pytest.mark.parametrize(
    ("written", "status", "reasons", "confidence"),
    [
        ({"answer": "Yes, 250.", "claims": [CLAIM]}, "answered", [], 0.9),
        ({"answer": "Yes, 250.", "claims": []}, "answered", ["no source"], None),
        ({"answer": "Yes, 250.", "claims": [], "found": True}, "answered", ["no source"], None),
        ({"answer": "Yes", "claims": [CLAIM | {"confidence": 0.05}]}, "answered", ["low confidence"], 0.05),
        ({"answer": "The records do not mention it.", "claims": []}, "not_found", [], None),
        ({"answer": "Asiakirjat eivät kerro.", "claims": [], "found": False}, "not_found", [], None),
        ({"answer": "That is not stated.", "claims": [CLAIM], "found": False}, "not_found", [], None),
        ({"answer": "It is 250.", "claims": [CLAIM], "found": False}, "not_found", ["conflict"], None),
    ],
)
def test_no_answer_is_silently_dropped_or_silently_doubtful(written, status, reasons, confidence):
    row = row_for(**written)
    assert (row.status, [each.split(":")[0] for each in row.review], row.confidence) == (status, reasons, confidence)
    if status == "answered" or reasons:
        assert written["answer"] in row.answer + "".join(row.review)


@pytest.mark.parametrize(
    ("answer", "is_nothing"),
    [
        ("The provided documents don't contain any details on that.", True),
        ("I'm sorry, but there is no information about insurance.", True),
        ("В записях не указано.", True),
        ("Die Dokumente enthalten keine Angaben dazu.", True),
        ("记录中没有提到。", True),
        ("No.", False),
        ("We do not provide refunds.", False),
        ("No personal information is sold.", False),
        ("Yes, though the records do not say when.", False),
        ("It is 14 days. The records do not say who approves.", False),
        ("Нет, возврат не предусмотрен.", False),
    ],
)
def test_finding_nothing_is_told_from_saying_no(answer, is_nothing):
    assert says_nothing_found(answer) == is_nothing


@pytest.mark.parametrize(
    ("questions", "answers", "conflict"),
    [
        (["Are laptops encrypted?"] * 2, ["Yes", "No"], True),
        (["Ноутбуки шифруются?"] * 2, ["Да, все.", "Нет."], True),
        (["How long are logs kept?"] * 2, ["For 30 days.", "We keep logs 90 days in all."], True),
        (["Who approves leave?"] * 2, ["The manager.", "Human Resources."], True),
        (["Are laptops encrypted?", "Are phones encrypted?"], ["Yes", "No"], False),
        (["Are laptops encrypted?"] * 2, ["Yes", "No laptop is left unencrypted."], False),
        (["How long are logs kept?"] * 2, ["For 30 days.", "They stay 30 days, in 2 regions."], False),
        (["What do Arden and Brill store?"] * 2, ["Arden has 300 crates.", "Brill has 7 crates."], False),
    ],
)
def test_parts_that_disagree_are_a_conflict(questions, answers, conflict):
    tasks = [SubTask(id=f"q{at}", question=text, query_text=text) for at, text in enumerate(questions)]
    replies = [reply(text, id=f"q{at}") for at, text in enumerate(answers)]
    review = synthesize(Plan(query="", subtasks=tasks), replies, {}, {}, {}, 1, 6).review
    assert any(reason.startswith("conflict:") for reason in review) == conflict


def test_a_second_look_that_finds_nothing_keeps_the_first_replys_answer_for_review():
    model = Scripted(reply("It is 250.", found=False, meta={"answers_anyway": True}), reply("No idea.", found=False))
    result = Orchestrator(small_scenario(), [model]).run(SIMPLE).synthesis
    assert (len(model.requests), result.status) == (2, "not_found")
    assert result.review == ['conflict: a reply says that it found nothing, yet answers "It is 250."']
