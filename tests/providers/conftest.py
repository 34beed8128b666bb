import pytest

from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.providers.litellm_provider import LiteLLMProvider
from tests.support.provider_requests import KEY, MODELS


@pytest.fixture
def sim(sim, monkeypatch):
    monkeypatch.setenv("SIM_KEY", KEY)
    return sim


@pytest.fixture(params=MODELS)
def client(request):
    return request.param


@pytest.fixture
def connect(sim, client):
    def connect(**fields):
        config = ProviderConfig(**sim.config("a", model=MODELS[client], api_key_env="SIM_KEY", **fields))
        if client == "litellm-openai":
            return LiteLLMProvider(
                "a", config.model, 0.2, config.max_tokens, config.timeout_s, api_base=config.api_base, api_key=KEY
            )
        return build_provider(config)

    return connect
