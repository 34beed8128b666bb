import pytest

from orchestra import Orchestrator
from orchestra.answering.subtask.sources import check_sources
from orchestra.answering.synthesis.fusion import fuse_claims
from orchestra.context.prompt import record_lines
from orchestra.schemas.calls import Claim, Quote
from tests.support.provider_requests import make_request
from tests.support.scripted import SIMPLE, Scripted, reply, small_scenario

RECORDS = {
    "doc_7": "Every paid plan of the public API allows 1,250 requests a second. Bursts may last ten seconds.",
    "tokens": "Bearer tokens expire after 60 minutes.",
}
REQUEST = make_request(records=RECORDS, context_dates=["20 days ago", ""], context_headings=["Release 4", ""])
REQUEST.question = "Is it 900?"


def check(text, *sources, **fields):
    return check_sources(reply(text, *sources, **fields), REQUEST)


def test_a_claim_gets_its_records_sentence_whatever_the_reply_says():
    forged = Claim(text="A burst lasts 10 seconds.", sources=["doc_7"], quotes=[Quote(source="doc_7", text="No.")])
    (claim,) = check("Ten.", claims=[forged]).claims
    assert claim.quotes == [Quote(source="doc_7", text="Bursts may last ten seconds.", date="20 days ago")]


@pytest.mark.parametrize("text", ["1250 a second [doc_7]", "See doc_7: 10 s", "In release 4, as of 20 days ago."])
def test_an_honest_reply_raises_no_alarm(text):
    checked = check(text, "doc_7")
    assert checked.claims[0].supported
    assert "unstated_numbers" not in checked.meta


@pytest.mark.parametrize("mark", ["", "…"])
def test_a_record_quoted_up_to_any_point_is_supported(mark):
    line = record_lines(REQUEST)[0].removeprefix("[doc_7] ")
    for end in range(40, len(line)):
        claims = [Claim(text=line[:end] + mark, sources=["doc_7"])]
        checked = check(f"{claims[0].text} That is all.", claims=claims)
        assert checked.claims[0].supported, line[:end]
        assert "unstated_numbers" not in checked.meta


@pytest.mark.parametrize(
    "text", ["It allows 60.", "It is 900.", "It is 7.", "Every paid plan of the public API allows 1,25."]
)
def test_a_number_must_be_in_the_claims_own_sources(text):
    assert not check(text, "doc_7").claims[0].supported


def test_the_answer_may_use_any_record_sent_and_the_question():
    assert check("Not 900, nor 60, but 75.", form="plain").meta["unstated_numbers"] == ["75"]
    assert "unstated_numbers" not in check("Within 6 […]", form="cut").meta


def test_a_long_sentence_is_quoted_in_part():
    record = "filler " * 500 + "the limit is 42 " + "x" * 900
    request = make_request(records={"r": record}, context_dates=[""])
    (quote,) = check_sources(reply("The limit is 42.", "r"), request).claims[0].quotes
    assert "42" in quote.text
    assert quote.text in record
    assert len(quote.text) <= 400


def test_quotes_survive_fusion():
    (claim,) = fuse_claims([check("It lasts 60 minutes.", source) for source in RECORDS])
    assert ([quote.source for quote in claim.quotes], claim.supported) == (list(RECORDS), True)


def test_a_result_shows_each_quote_once_and_an_invented_number_is_for_review():
    honest, invented = (
        Orchestrator(small_scenario(), [Scripted(reply(f"It is {limit}.", "new"))]).run(SIMPLE) for limit in (250, 300)
    )
    assert 'new, 20 days ago: "The API rate limit is 250 requests per second."' in honest.explain()
    assert honest.to_json().count("250 requests per second") == 1
    assert honest.synthesis.review == []
    assert "UNSUPPORTED" in invented.explain()
    assert ["300" in reason for reason in invented.synthesis.review] == [True, True]
    assert invented.synthesis.uncertainty > honest.synthesis.uncertainty


def test_remarks_copied_from_a_record_line_are_left_out_of_the_answer():
    checked = check("Bursts may last ten seconds. (date: 20 days ago) (under: Release 4)", "doc_7")
    assert checked.content == checked.claims[0].text == "Bursts may last ten seconds."
