"""The simulator's batch APIs, with the vendors' own SDKs as clients, which check each reply against their types."""

import json

import anthropic
import openai
import pytest
from anthropic.types.messages import MessageBatchIndividualResponse
from openai.types.chat import ChatCompletion

from tests.support.provider_sim import ProviderSim

STRICT = {"api_key": "key", "max_retries": 0, "_strict_response_validation": True}


def request(number):
    return {"model": "sim", "max_tokens": 50, "messages": [{"role": "user", "content": f"question {number}"}]}


class OpenAI:
    name, sdk = "openai", openai

    def __init__(self, sim):
        self.client = openai.OpenAI(base_url=f"{sim.url}/a/v1", **STRICT)
        self.batches = self.client.batches

    def create(self, count):
        call = {"method": "POST", "url": "/v1/chat/completions"}
        lines = "\n".join(json.dumps(call | {"custom_id": f"q{n}", "body": request(n)}) for n in range(count))
        file = self.client.files.create(file=("calls.jsonl", lines.encode()), purpose="batch")
        return self.batches.create(input_file_id=file.id, endpoint=call["url"], completion_window="24h").id

    def state(self, batch_id):
        return self.batches.retrieve(batch_id).status

    def results(self, batch_id):
        """Each line's text, or else its error's code."""
        batch, found = self.batches.retrieve(batch_id), {}
        for file_id in filter(None, (batch.output_file_id, batch.error_file_id)):
            for line in map(json.loads, self.client.files.content(file_id).text.splitlines()):
                body = line["response"]["body"] if line["response"] else line
                text = "choices" in body and ChatCompletion.model_validate(body).choices[0].message.content
                found[line["custom_id"]] = text or body["error"]["code"]
        return found

    def delete(self, _):
        for file in list(self.client.files.list()):
            assert self.client.files.delete(file.id).deleted


class Anthropic:
    name, sdk = "anthropic", anthropic

    def __init__(self, sim):
        self.client = anthropic.Anthropic(base_url=f"{sim.url}/a", **STRICT)
        self.batches = self.client.messages.batches

    def create(self, count):
        return self.batches.create(requests=[{"custom_id": f"q{n}", "params": request(n)} for n in range(count)]).id

    def state(self, batch_id):
        return self.batches.retrieve(batch_id).processing_status

    def results(self, batch_id):
        found = {}
        for line in self.batches.results(batch_id):
            result = MessageBatchIndividualResponse.model_validate(line.to_dict()).result
            if result.type == "succeeded":
                found[line.custom_id] = result.message.content[0].text
            else:
                found[line.custom_id] = result.error.error.type if result.type == "errored" else result.type
        return found

    def delete(self, batch_id):
        assert self.batches.delete(batch_id).id == batch_id


@pytest.fixture
def sim():
    with ProviderSim() as sim:
        sim.set("a", reply=str.upper)
        sim.batches.set("a", ends_after_s=None, cancelling_s=None)
        yield sim


@pytest.fixture(params=[OpenAI, Anthropic])
def vendor(request, sim):
    vendor = request.param(sim)
    with vendor.client:
        yield vendor


def test_a_released_batch_gives_its_answers_and_errors_out_of_order_and_can_be_deleted(sim, vendor):
    sim.batches.set("a", line_error={"question 3": "rate_limited", "question 4": "missing"}.get)
    batch_id = vendor.create(10)
    assert vendor.state(batch_id) == "in_progress" and not sim.calls

    sim.batches.release("a")

    assert vendor.state(batch_id) in ("completed", "ended")
    results = vendor.results(batch_id)
    assert list(results) != sorted(results)
    assert results.pop("q3").startswith("rate_limit_e")
    assert results == {f"q{n}": f"QUESTION {n}" for n in range(10) if n not in (3, 4)}
    assert [call.batch for call in sim.calls] == [batch_id] * 9
    assert sim.batches.left("a")
    vendor.delete(batch_id)
    assert not sim.batches.left("a")


@pytest.mark.parametrize("ending", ["expired", "cancel"])
def test_a_batch_that_ends_early_bills_only_what_it_finished(sim, vendor, ending):
    batch_id = vendor.create(6)
    if ending == "cancel":
        vendor.batches.cancel(batch_id)
        assert vendor.state(batch_id) in ("cancelling", "canceling")
    sim.batches.expire("a")

    results = vendor.results(batch_id).values()
    assert sum(ending in text for text in results) == sum("QUESTION" in text for text in results) == len(sim.calls) == 3


def test_a_batch_whose_creation_lost_its_reply_is_found_by_paging_past_a_strangers(sim, vendor):
    sim.batches.set("a", page=2)
    sim.batches.fault("a", "create", "lose_reply")
    with pytest.raises(vendor.sdk.APIConnectionError):
        vendor.create(2)
    strangers = [sim.batches.add_stranger("a", vendor.name, ended=ended).id for ended in (True, False, False)]

    assert [batch.id for batch in vendor.batches.list()] == [*reversed(strangers), sim.batches.of("a")[0].id]
    assert len(sim.batches.asked("a", "list")) == 2


def test_a_download_that_broke_can_be_repeated(sim, vendor):
    batch_id = vendor.create(4)
    sim.batches.release("a")
    sim.batches.fault("a", "download", "break")

    with pytest.raises(Exception, match=r"Connection error|complete message body"):
        vendor.results(batch_id)
    assert len(vendor.results(batch_id)) == len(sim.calls) == 4


def test_too_many_bytes_are_refused(sim, vendor):
    sim.batches.set("a", most_bytes=500)
    with pytest.raises(vendor.sdk.APIStatusError) as refusal:
        vendor.create(10)
    assert refusal.value.status_code == 413 and not sim.batches.of("a")


@pytest.mark.parametrize("vendor", [OpenAI], indirect=True)
def test_openai_fails_a_batch_that_overfills_the_queue(sim, vendor):
    sim.batches.set("a", queue_tokens=10)
    fitting, overfilling = vendor.create(2), vendor.create(2)

    assert vendor.batches.retrieve(overfilling).errors.data[0].code == "token_limit_exceeded"
    assert (vendor.state(fitting), vendor.state(overfilling)) == ("in_progress", "failed")


@pytest.mark.parametrize("vendor", [Anthropic], indirect=True)
def test_anthropic_refuses_a_batch_until_the_queue_has_room(sim, vendor):
    sim.batches.set("a", queue_requests=3)
    vendor.create(2)
    with pytest.raises(anthropic.RateLimitError):
        vendor.create(2)
    sim.batches.release("a")
    assert vendor.state(vendor.create(2)) == "in_progress"
