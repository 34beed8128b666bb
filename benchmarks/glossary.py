"""What a shared glossary costs in calls and cache hits, when one batch is run three times."""

import random
import re
import secrets
import tempfile
from contextlib import closing
from pathlib import Path

from orchestra import Scenario
from tests.support.cluster import Cluster, finished_rows
from tests.support.provider_sim import Asks, ProviderSim
from tests.support.sharing import answer_with, text_of

TERMS, QUESTIONS, SLOTS = 40, 200, 8
GLOSSARIES = {"none": [], "the batch's": ["glossary"], "named": ["glossary:parts"]}


def model(body):
    """It words the question's term at random, unless the glossary has it."""
    text = text_of(body)
    term = re.search(r"(part\d+x) weigh \(", text)[1]
    if settled := re.search(rf'"{term}": "(\w+)"', text):
        return answer_with(f"It is a {settled[1]}.", body)
    wording = f"w{secrets.token_hex(4)}"
    if body.get("tools"):
        return Asks([("define_term", {"term": term, "wording": wording})])
    return answer_with(f"It is a {wording}.", body)


def reruns():
    """200 questions on 40 terms, for two workers of 8 slots and a model that takes 50 ms."""
    asked = [f"What does the part{n % TERMS}x weigh (order {n}y)?" for n in range(QUESTIONS)]
    random.Random(0).shuffle(asked)
    # Each record names a second term, so that a prompt depends on when another question settles that.
    texts = (f"The part{n}x weighs {n + 2} kg, and fits the part{(n + 1) % TERMS}x." for n in range(TERMS))
    records = [{"id": f"p{n}", "text": text} for n, text in enumerate(texts)]
    figures = {}
    with tempfile.TemporaryDirectory() as folder, closing(Cluster(Path(folder))) as cluster, ProviderSim() as sim:
        sim.set("a", script=model, latency_s=0.05, sigma=0.5)
        cluster.use_providers(sim.config("a"))
        cluster.launch(workers=2, slots=SLOTS)
        for label, scaffolds in GLOSSARIES.items():
            scenario = Scenario(
                name="parts",
                knowledge=records,
                profiles=[{"name": "quick", "provider": "a"}],
                roles=[{"name": "clerk", "profile": "quick", "system_prompt": label, "scaffolds": scaffolds}],
                policy={"refine_rounds": 0},
            )
            for run in (1, 2, 3):
                rows = finished_rows(cluster.submit(asked, scenario))
                outcomes = [call.outcome for row in rows for call in row.run.calls]
                figures[f"{label}, run {run}: calls paid"] = len(outcomes) - outcomes.count("cached")
                figures[f"{label}, run {run}: cache hits"] = outcomes.count("cached")
                figures[f"{label}, run {run}: wordings"] = len({row.answer for row in rows})
    return figures
