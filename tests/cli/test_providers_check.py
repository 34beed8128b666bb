"""`orchestra providers check`, against simulated providers."""

import pytest

from orchestra.cluster.client.provider_check import ProviderCheck
from orchestra.providers.config import ProviderConfig
from tests.support.crashes import billed_usd
from tests.support.provider_requests import KEY


@pytest.mark.parametrize("model", ["openai/sim", "anthropic/claude-haiku-5-5"])
def test_a_sound_provider_takes_one_call_within_the_stated_cost(sim, monkeypatch, model):
    monkeypatch.setenv("SIM_KEY", KEY)
    check = ProviderCheck(ProviderConfig(**sim.config("a", model=model, api_key_env="SIM_KEY"))).run()

    topics = ["key", "model", "schema", "tools", "reasoning", "limits", "price"]
    assert [(finding.topic, finding.level) for finding in check.findings] == [(topic, "ok") for topic in topics]
    assert len(sim.calls) == 1
    assert check.most_usd > check.spent_usd == pytest.approx(billed_usd(sim.calls))


@pytest.mark.parametrize(
    ("behaviour", "entry", "topic", "level", "said"),
    [
        ({"error": "no_credit"}, {}, "key", "failed", "Add credit"),
        ({"error": "unknown_model"}, {}, "model", "failed", "api_base"),
        ({"error": "hang"}, {"timeout_s": 0.3}, "call", "failed", "timeout_s"),
        ({"most_room": 100}, {"max_tokens": 900}, "call", "failed", "max_tokens is too large"),
        ({}, {"api_key_env": "UNSET_KEY"}, "setup", "failed", "UNSET_KEY"),
        ({"rejects": "response_format"}, {}, "schema", "warning", "rejected"),
        ({"reply": lambda prompt: "300 crates."}, {}, "schema", "warning", "not JSON"),
        ({"rejects": "tools"}, {}, "tools", "warning", "roles that have tools"),
        ({"thinks": 900}, {"max_tokens": 200}, "reasoning", "failed", "Remove max_tokens"),
        ({"usage": False}, {}, "model", "warning", "worst cost"),
        ({"headers": {"x-ratelimit-limit-requests": "60"}}, {"rpm": 500}, "limits", "warning", "Lower rpm"),
        ({}, {"input_usd_per_mtok": None, "output_usd_per_mtok": None}, "price", "warning", "base_model"),
        ({}, {"input_usd_per_mtok": 1e6}, "price", "failed", "per million"),
    ],
)
def test_each_fault_is_named_alone_with_its_remedy(sim, behaviour, entry, topic, level, said):
    sim.set("a", **behaviour)
    check = ProviderCheck(ProviderConfig(**sim.config("a", **entry))).run()

    (finding,) = (finding for finding in check.findings if finding.level != "ok")
    assert (finding.topic, finding.level) == (topic, level)
    assert said in finding.text + finding.remedy
    assert sum(call.status == 200 for call in sim.calls) <= 2


def test_the_command_says_the_cost_first_and_names_the_keys_variable_but_not_the_key(site, sim):
    site.env["SIM_KEY"] = KEY
    site.use_providers(sim.config("a"), sim.config("b", api_key_env="SIM_KEY"))
    sim.set("b", error="bad_key")
    assert "At most: a $0.0" in site.run("providers", "check", "--dry-run").stderr
    assert not sim.calls

    done = site.run("providers", "check", expect=1)
    assert "Check SIM_KEY" in done.stdout
    assert KEY not in done.stdout + done.stderr
    assert '"topic": "schema"' in site.run("providers", "check", "a", "--json").stdout
