"""A model's own quotations are checked against what it was sent."""

from datetime import UTC, datetime

import pytest

from orchestra import Question
from orchestra.answering.pipeline import Pipeline
from orchestra.text.quotations import false_quotations
from tests.support.scripted import SIMPLE, Scripted, reply, small_scenario

RECORD = "Backups are kept for thirty days, in the café's two regions. Копии хранятся тридцать дней в двух регионах."


@pytest.mark.parametrize(
    ("text", "false"),
    [
        ('It says "backups are kept for thirty days".', []),
        ("It says “Backups are kept for thirty … days in the cafe’s two regions.”", []),
        ('It says "[All] backups are kept for thirty days".', []),
        ('Answer "Not applicable".', []),
        ('Racks of 19" are used in both regions, and some of 23".', []),
        ('It says "backups are kept for ever and ever".', ["backups are kept for ever and ever"]),
        ("Сказано: «копии хранятся тридцать дней в двух регионах».", []),
        ("Сказано: «копии хранятся вечно в двух регионах».", ["копии хранятся вечно в двух регионах"]),
    ],
)
def test_only_a_passage_that_no_source_has_is_false(text, false):
    assert false_quotations(text, [RECORD]) == false


def test_a_false_quotation_is_a_reason_for_review():
    def review(answer):
        pipeline = Pipeline(small_scenario(refine_rounds=0), datetime.now(UTC))
        model = Scripted(reply(answer, "new"))
        run = pipeline.run(Question(id="1", question=SIMPLE), lambda _: model)
        return [reason for reason in run.synthesis.review if "quotes" in reason]

    assert review("It has no limit at all.") == []
    assert review('The manual says "it has no limit at all".') == [
        'unsupported claim: the reply quotes "it has no limit at all", which is in no record sent'
    ]


def test_each_quotation_may_come_from_another_source():
    text = 'It says "keys are rotated every year", "backups are kept in two regions" and "nobody may read the logs".'
    sources = ["Backups are kept in two regions.", "Other matters.", "All keys are rotated every year."]
    assert false_quotations(text, sources) == ["nobody may read the logs"]
