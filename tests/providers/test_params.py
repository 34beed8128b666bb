"""A provider's params reach the vendor, on either client, and set its answers apart."""

import json

import pytest
from pydantic import ValidationError

from orchestra.cluster.calling.caller import HeldProviders
from orchestra.cluster.calling.gate import cache_digest
from orchestra.cluster.ledger.spec import ProviderSpec
from orchestra.errors import InputError
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from tests.support.provider_requests import make_request

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")


def sent(sim, **fields):
    build_provider(ProviderConfig(**sim.config("a", api_key_env="SIM_KEY", **fields))).complete(make_request())
    return sim.calls[-1]


@pytest.mark.parametrize(
    "model", ["openai/sim", "hosted_vllm/sim", "azure/chat", "anthropic/claude-haiku-4-5", "gemini/gemini-2.5-flash"]
)
def test_known_and_unknown_params_are_sent(sim, model):
    params = {"temperature": 0.25, "seed": 7, "house_style": {"terse": True}}
    body = sent(sim, model=model, params=params).body
    assert body.get("generationConfig", body).items() >= params.items()


@pytest.mark.parametrize("model", ["openai/sim", "hosted_vllm/sim", "azure/unlisted"])
def test_a_reasoning_effort_is_sent_to_an_unlisted_model(sim, model):
    assert sent(sim, model=model, params={"reasoning_effort": "low"}).body["reasoning_effort"] == "low"


def test_a_reasoning_deployment_is_called_as_its_base_model(sim):
    body = sent(sim, model="azure/prod-chat", base_model="azure/gpt-5", params={"reasoning_effort": "low"}).body
    assert (body["reasoning_effort"], "max_tokens" in body, body["max_completion_tokens"]) == ("low", False, 8000)


@pytest.mark.parametrize("model", ["openai/prod-chat", "azure/prod-chat"])
@pytest.mark.parametrize("ending", ["", "/chat/completions"])
@pytest.mark.parametrize(("query", "params"), [("?api-version=2031-01-01", {}), ("", {"api_version": "2031-01-01"})])
def test_an_api_version_goes_in_the_query(sim, model, ending, query, params):
    call = sent(sim, model=model, api_base=f"{sim.url}/a/openai/deployments/prod-chat{ending}{query}", params=params)
    assert call.path == "/a/openai/deployments/prod-chat/chat/completions?api-version=2031-01-01"
    assert "api_version" not in call.body


@pytest.mark.parametrize("params", [{"temperature": 0.2}, {"mock_response": "Yes"}])
def test_a_param_that_litellm_would_drop_is_refused_before_any_call(sim, params):
    with pytest.raises(InputError, match=f"params: .*{next(iter(params))}"):
        sent(sim, model="azure/o3", params=params)
    assert not sim.calls


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("max_completion_tokens", "provider's max_tokens"),
        ("api_key", "api_key_env"),
        ("n", "one reply"),
        ("stream", "sets"),
    ],
)
def test_a_param_that_would_break_a_guarantee_is_refused(name, remedy):
    with pytest.raises(ValidationError, match=remedy) as caught:
        ProviderConfig(name="a", model="openai/sim", params={name: "hunter2"})
    assert "hunter2" not in str(caught.value)


def test_other_params_have_another_queue_and_cache_and_only_a_digest_is_stored():
    configs = [ProviderConfig(name="a", model="mock", params=each) for each in ({}, {"x": "low"}, {"x": "high"})]
    plain, low, high = specs = list(map(ProviderSpec.of, configs))
    assert len({each.queue for each in specs}) == len({cache_digest(each, b"?") for each in specs}) == 3
    assert [HeldProviders(configs[1:2]).merged_spec(each) for each in specs] == [None, low, None]
    assert (plain.answerer, "high" in json.dumps(high.to_dict())) == ("mock", False)
    assert ProviderSpec.from_dict(vars(high)) == high
