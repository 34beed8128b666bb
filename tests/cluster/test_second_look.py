from orchestra import Orchestrator
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.schemas.questions import Question
from tests.answering.test_second_look import STEPS, documents


def model(prompt):
    if "[a0]" not in prompt:
        return {"answer": "The records do not say.", "claims": [], "found": False, "look_for": ["reimbursement"]}
    return {"answer": "Lorem.", "claims": [{"text": "Lorem.", "confidence": 0.9, "sources": ["a0"]}], "found": True}


def test_the_cluster_looks_again_within_the_scope_as_one_process_does(paid_cluster, sim):
    for name in "ab":
        sim.set(name, reply=model)
    scenario, question = documents(second_look_chars=6000), Question(id="1", question=STEPS, scope=["a.md"])
    paid_cluster.launch()
    (row,) = paid_cluster.answer([question], scenario)

    assert (row.status, row.sources, row.calls) == ("answered", ["a0"], 2)
    assert sorted(row.run.transcripts[1].record_ids) == sorted(f"a{at}" for at in range(40))
    alone = Orchestrator(scenario, [build_provider(ProviderConfig(**sim.config("a")))]).run(question)
    assert (alone.trace, alone.transcripts) == (row.run.trace, row.run.transcripts)
