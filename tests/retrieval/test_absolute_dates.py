from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from orchestra import Scenario
from orchestra.retrieval.base import KnowledgeBase
from orchestra.schemas.scenario import KnowledgeItem

SCENARIO = Scenario(
    name="fees",
    knowledge=[
        {"id": "old", "text": "The fee is 5.", "date": "2024-01-01", "valid_until": "2024-06-30", "location": "a.md"},
        {"id": "new", "text": "The fee is 7.", "date": "2024-06-01", "valid_from": "2024-07-01"},
    ],
    profiles=[{"name": "p", "provider": "a"}],
    roles=[{"name": "r", "profile": "p"}],
)


@pytest.fixture(params=["scenario", "memory"])
def at(request):
    def knowledge(*moment):
        now = datetime(*moment, tzinfo=UTC)
        if request.param == "memory":
            return KnowledgeBase.of_memory(SCENARIO.build_memory(now))
        return KnowledgeBase(SCENARIO, now)

    return knowledge


def test_a_window_holds_through_its_last_day(at):
    assert [hit.id for hit in at(2024, 6, 30, 23, 59).search("fee", 5)] == ["old"]
    assert [hit.id for hit in at(2024, 7, 1).search("fee", 5)] == ["new"]


def test_the_weight_ages_and_the_shown_date_does_not(at):
    first, later = at(2024, 1, 1).record("old"), at(2024, 1, 31).record("old")
    assert (first.weight, later.weight) == pytest.approx((1, 0.5))
    assert (first.date, later.date, later.location) == ("2024-01-01", "2024-01-01", "a.md")


@pytest.mark.parametrize("name", ["s.yaml", "s.json"])
def test_dates_are_written_and_read_back(tmp_path, name):
    assert Scenario.from_file(SCENARIO.to_file(tmp_path / name)) == SCENARIO


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"date": "2024-01-01", "days_ago": 0}, "not both"),
        ({"valid_from": "2024-01-01", "valid_until_days_ago": 0}, "not both"),
        ({"valid_from": "2024-01-02", "valid_until": "2024-01-01"}, "before it starts"),
        ({"date": "01/02/2024"}, "year-month-day"),
        ({"date": 0}, "year-month-day"),
    ],
)
def test_unclear_dates_are_refused(fields, message):
    with pytest.raises(ValidationError, match=message):
        KnowledgeItem(id="a", text="b", **fields)
