import pytest

from orchestra.providers.mock import MockProvider
from orchestra.schemas.calls import CompletionRequest
from orchestra.schemas.plans import SubTask
from tests.support.provider_requests import make_request


def ask(*args):
    return MockProvider("a", latency_s=0).complete(make_request(*args))


def test_it_quotes_and_cites_the_sentence_that_answers():
    response = ask("How long can a burst last?")
    assert (response.content, response.sources) == ("Bursts may last ten seconds.", ["limit"])
    assert response == ask("How long can a burst last?")


@pytest.mark.parametrize(
    "question", ["What is the founder's favourite colour?", "Which poet named the API mascot?", "?"]
)
def test_it_claims_nothing_when_no_record_bears_on_the_question(question):
    response = ask(question)
    assert (response.claims, response.form, response.refused) == ([], "json", False)


@pytest.mark.parametrize(
    ("question", "text", "answer"),
    [
        ("长城有多长？", "故宫在北京。长城全长两万公里。", "长城全长两万公里。"),
        ("Where is the cafe?", "It rains. The café is on St. John Street.", "The café is on St. John Street."),
    ],
)
def test_it_finds_sentences_across_scripts_and_abbreviations(question, text, answer):
    assert ask(question, {"r": text}).content == answer


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("환불 처리 기간은 얼마인가요?", "환불은 5일 이내에 처리됩니다."),
        ("What is max retries?", "Set maxRetries to 5."),
        ("Where is Lodz?", "Łódź lies in Poland."),
        ("Is it 1200?", "The fee is 1,200 euros."),
    ],
)
def test_it_reads_words_as_the_search_does(question, text):
    assert ask(question, {"r": text}).content == text


def test_characters_in_common_are_not_words_in_common():
    assert ask("大学有多少人？", {"r": "大门外有一个行人。"}).claims == []


def test_it_fails_after_the_given_calls():
    mock = MockProvider("a", latency_s=0, fail_after=1)
    assert mock.complete(make_request()).claims
    with pytest.raises(RuntimeError):
        mock.complete(make_request())


def test_it_quotes_a_second_sentence_only_when_that_also_answers():
    records = {"r": "The depot opens at nine. Its roof is red. Crates cost five euros."}
    both = ask("When does the depot open, and what do crates cost?", records)
    assert both.content == "The depot opens at nine. Crates cost five euros."
    assert ask("When does the depot open?", records).content == "The depot opens at nine."


def test_it_quotes_the_record_without_its_heading():
    response = MockProvider("a", latency_s=0).complete(make_request(context_headings=["API > Limits", ""]))
    assert response.content == "The API allows 250 requests a second."


def quoted(question, records, headings=()):
    request = CompletionRequest(
        subtask=SubTask(id="q1", question=question),
        context=list(records.values()),
        context_ids=list(records),
        context_headings=list(headings),
    )
    return MockProvider("a", latency_s=0).complete(request).content


def test_a_heading_tells_like_records_apart():
    records = {"a": "The default is 2.", "b": "The default is 10."}
    assert quoted("What is the default backoff factor?", records, ["Retries", "Backoff factor"]) == records["b"]


def test_a_lead_in_is_quoted_with_its_list():
    assert "LICENSE" in quoted("Which files are always included?", {"a": "These files are always included:\n- LICENSE"})
