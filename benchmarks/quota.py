"""How much of a vendor's quota a batch uses."""

from benchmarks.corpus import make_questions, make_scenario
from benchmarks.rig import LONGEST_RUN_S, rig
from tests.support.provider_sim import ProviderSim

TPM = 300_000


def token_quota():
    """A simulated Anthropic with `tpm: 300000` and `max_tokens: 16000`, whose replies take about a second."""
    scenario = make_scenario(200)
    with ProviderSim() as sim, rig() as cluster:
        sim.set("a", latency_s=1, sigma=0.2, tpm=TPM, keep_prompts=False)
        cluster.env["ANTHROPIC_API_KEY"] = "simulated"
        cluster.use_providers(sim.config("a", model="anthropic/claude-haiku-5-5", tpm=TPM, max_tokens=16_000))
        cluster.launch(1, 32)
        cluster.submit(make_questions(scenario, 120, seed=0), scenario).wait(LONGEST_RUN_S)
        paid = [call for call in sim.calls if call.status == 200]
    per_minute = 60 * sum(call.tokens for call in paid[:-1]) / (paid[-1].start - paid[0].start)
    return {
        "quota used from the first call to the last, %": 100 * per_minute / TPM,
        "calls refused with 429": len(sim.calls) - len(paid),
    }
