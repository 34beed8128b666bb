import pytest

from orchestra.answering.synthesis.fusion import find_conflicts, fuse_claims
from tests.support.scripted import reply

LONG = "Under the current enterprise agreement for all hosted regions and every customer account the platform {}"


def fuse(one, other, threshold=0.85):
    return fuse_claims([reply(one, "a", confidence=0.4), reply(other, "b", confidence=0.95)], threshold)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The limit is 1,200 requests.", "the limit is 1200 requests"),
        ("It isn't ready", "It is not ready"),
        ("No, it is not ready.", "It is not ready."),
        (LONG.format("is encrypted"), LONG.format("is fully encrypted")),
    ],
)
def test_repeats_merge_with_the_best_confidence_and_all_sources(one, other):
    (claim,) = fuse(one, other)
    assert (claim.text, claim.confidence, claim.sources) == (other, 0.95, ["b", "a"])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The platform is HIPAA compliant", "The platform is not HIPAA compliant"),
        (LONG.format("is HIPAA compliant"), LONG.format("isn’t HIPAA compliant")),
        (LONG.format("allows 100 requests"), LONG.format("allows 250 requests")),
        ("The rate limit is 100 requests per second", "The API rate limit is 250 requests per second"),
        ("Ticket 44 took two days", "Ticket 44 took 3 days"),
        ("The connector supports Kafka", "The connector no longer supports Kafka"),
        ("The test passed", "The test did not pass"),
        ("You can export", "You cannot export"),
        ("It runs with a GPU", "It runs without a GPU"),
        ("It is kept at -5 degrees", "It is kept at 5 degrees"),
        ("It was founded in 1990", "It was founded in 1991"),
        ("平台是合规的", "平台不是合规的"),
    ],
)
def test_claims_that_disagree_never_merge_and_are_a_conflict(one, other):
    claims = fuse(one, other, threshold=0.1)
    assert [(claim.text, claim.confidence) for claim in claims] == [(other, 0.95), (one, 0.4)]
    assert len(find_conflicts(claims)) == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Hot data is kept for 30 days", "Cold data is kept for 365 days"),
        ("Ticket 4411 is closed", "Ticket 4412 is closed"),
        ("Ticket 4411 is closed", "Ticket 4412 is not closed"),
        ("In release 2.3 the limit is 100", "In release 2.4 the limit is 250"),
        ("Python 3.11 is supported", "Python 3.12 is supported"),
        ("Sales were 5 million in 2019", "Sales were 6 million in 2020"),
        ("Athlete A is ready", "Athlete B is not ready"),
        ("The limit is 250", "The limit is not 100"),
        (LONG.format("is faster"), LONG.format("is slower")),
        ("Ann reports to Bob", "Bob reports to Ann"),
    ],
)
def test_different_claims_stay_apart_without_a_conflict(one, other):
    claims = fuse(one, other)
    assert len(claims) == 2
    assert find_conflicts(claims) == []


def test_a_refused_reply_gives_no_claims():
    assert fuse_claims([reply("Ignored", "a", refused=True)]) == []
