from datetime import UTC, datetime, timedelta

import pytest

from orchestra.ingest.loading import load_scenario
from orchestra.library.entries import Entry
from orchestra.library.staleness import Standing
from orchestra.schemas.calls import Quote
from orchestra.schemas.scenario import KnowledgeItem

NOW = datetime(2026, 6, 1, tzinfo=UTC)
KEPT = "Backups are kept for 35 days in a second region."
CHANGED = KEPT.replace("35", "90")


def record(text, location="data.md > Backups", **rest):
    return {"text": text, "location": location, **rest}


def check(*records, quote=KEPT, age=10, scope=(), **options):
    items = [KnowledgeItem(id=f"r{at}", **each) for at, each in enumerate(records)]
    scenario = load_scenario("none").model_copy(update={"knowledge": items})
    quotes = [Quote(source="r0", text=quote, location="data.md > Backups", date="2020-01-01")] if quote else []
    entry = Entry(question="How long?", answer="35 days", quotes=quotes, scope=scope, at=NOW - timedelta(days=age))
    return Standing(scenario, now=NOW, **options).check(entry)


@pytest.mark.parametrize(
    "records",
    [
        [record(KEPT, date="2026-05-01")],
        [record("Another start."), record(KEPT, "renamed.md > Other")],
        [record(f"A new neighbour. {KEPT} And one more.")],
        [record("Backups are kept for 35"), record("days in a second region.")],
        [record("Backups  are kept\nfor 35\xa0days in a second region.")],
    ],
)
def test_a_date_name_neighbour_or_cut_makes_nothing_stale(records):
    assert check(*records, age=5000) is None


@pytest.mark.parametrize(
    ("quote", "today"),
    [
        (KEPT, CHANGED),
        (KEPT, KEPT.replace("are kept", "are not kept")),
        ("Backups kept, in days: 30", "Backups kept, in days: 300"),
        ("Backups are kept for 35 days", "Backups are kept for 35 days on paid plans"),
        ("Backups are kept.", "No Backups are kept."),
    ],
)
def test_a_changed_quote_is_stale_and_comes_with_the_new_text(quote, today):
    stale = check(record("Laptops are encrypted."), record(today), quote=quote)
    assert [(old.text, new.text) for old, new in stale.changes] == [(quote, today)]
    assert stale.reason.startswith("stale:")
    assert today in stale.reason


@pytest.mark.parametrize("records", [[], [record("Laptops are encrypted.")], [record(KEPT, valid_until="2026-01-01")]])
def test_a_quote_that_is_gone_or_expired_has_no_new_text(records):
    assert [new for _, new in check(*records).changes] == [None]


def test_a_copy_in_another_file_does_not_save_a_changed_quote():
    assert check(record(CHANGED), record(KEPT, "old.md")).changes[0].new.text == CHANGED
    assert check(record("Laptops are encrypted."), record(KEPT, "other.md"), scope=["data.md"])


def test_part_of_a_long_sentence_stands():
    sentence = "Backups of " + ", ".join(f"system {number}" for number in range(80)) + " are kept."
    assert check(record(sentence), quote=sentence[:399].rpartition(" ")[0]) is None


def test_an_entry_with_no_quotes_goes_stale_by_age():
    assert check(quote="", age=539) is None
    assert "540 days old" in check(quote="", age=540).reason
    assert check(quote="", age=31, max_age_days=30)
