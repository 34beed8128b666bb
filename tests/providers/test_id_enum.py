import json

import pytest

from orchestra.cluster.calling.gate import cache_digest
from orchestra.cluster.ledger.spec import ProviderSpec
from orchestra.context.prompt import response_schema
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from tests.support.provider_requests import MODELS, RECORDS, make_request

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")


@pytest.mark.parametrize("model", sorted(set(MODELS.values())))
def test_only_a_provider_that_asks_for_it_is_sent_an_enum_of_ids(sim, model):
    request = make_request(response_schema=response_schema())
    for id_enum in (True, False):
        config = ProviderConfig(**sim.config("a", model=model, api_key_env="SIM_KEY", id_enum=id_enum))
        assert build_provider(config).complete(request).sources
        assert (f'"enum": {json.dumps(list(RECORDS))}' in json.dumps(sim.calls[-1].body)) == id_enum


def test_the_setting_is_part_of_the_cache_key():
    specs = (ProviderSpec.of(ProviderConfig(name="a", model="openai/sim", id_enum=each)) for each in (True, False))
    assert len({cache_digest(spec, b"prompt") for spec in specs}) == 2
