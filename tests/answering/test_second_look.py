"""Evidence by size, and the second look."""

import re
from datetime import UTC, datetime

import pytest

from orchestra.analysis.replay import replay
from orchestra.answering.pipeline import Pipeline
from orchestra.answering.progress import Progress
from orchestra.cluster.calling.gate import BYTES_PER_TOKEN
from orchestra.cluster.client.estimate import Estimate
from orchestra.cluster.ledger.spec import ProviderSpec
from orchestra.plugins.loading import Plugins
from orchestra.schemas.calls import sent_bytes
from orchestra.schemas.questions import Question
from orchestra.schemas.results import RunResult
from orchestra.schemas.scenario import ControllerPolicy, Scenario
from tests.answering.test_pipeline import play_round
from tests.support.scripted import Scripted, reply

NOW = datetime(2026, 1, 1, tzinfo=UTC)
REFUNDS = "How long do refunds take?"
STEPS = "Say how long refunds take, then name the courier, then give the warranty."
NOTHING = reply("The records do not say.", found=False)
FACTS = {
    "a10": "Refunds take a while.",
    "a30": "The courier is Swift.",
    "a35": "The warranty is short.",
    "b20": "Reimbursement is made within a fortnight.",
}


def documents(**policy):
    """Two files of forty paragraphs, each of which takes about 125 characters of a prompt."""
    knowledge = [{"id": "root", "text": "Documents", "meta": {"kind": "heading"}}]
    for file in "ab":
        knowledge.append({"id": file, "text": f"File{file}", "parent": "root", "meta": {"kind": "heading"}})
        for id_ in (f"{file}{at}" for at in range(40)):
            text = FACTS.get(id_, "Lorem ipsum.").ljust(100, ".")
            knowledge.append({"id": id_, "text": text, "parent": file, "location": f"{file}.md"})
    return Scenario(
        name="documents",
        knowledge=knowledge,
        profiles=[{"name": "general", "provider": "a"}],
        roles=[{"name": "clerk", "profile": "general"}],
        policy={"evidence_chars": 400, "second_look_chars": 1500} | policy,
    )


def ask(text, *replies, scope=(), window=None, wording=3, **policy):
    """The run, and the ids in each prompt, as it shows them."""
    pipeline, model = Pipeline(documents(**policy), NOW, wording=wording), Scripted(*replies)
    model.window = lambda profile_name: window
    question = Question(id="1", question=text, scope=scope)
    run = pipeline.plan(question)
    while isinstance(run, Progress):
        stored = Progress.model_validate_json(run.model_dump_json(), context=question)
        run = pipeline.synthesise(stored, play_round(pipeline, stored, model))
    rebuilt = list(replay(pipeline.setting, RunResult.from_json(run.to_json())))
    assert [prompt.is_as_sent for prompt in rebuilt] == [True] * len(model.requests)
    return run, [re.findall(r"^\[(\w+)\]", prompt, re.MULTILINE) for prompt in model.prompts]


def test_a_hit_comes_between_its_neighbours_as_far_as_the_size_allows():
    answer = reply("A while.", "a10")
    assert ask(REFUNDS, answer)[1] == [["a9", "a10", "a11"]]
    assert ask(REFUNDS, answer, evidence_chars=1)[1] == [["a10"]]


@pytest.mark.parametrize("k", [5, 8])
def test_retrieval_k_counts_records_however_the_scenario_is_stored(k):
    scenario = documents(retrieval_k=k)
    for stored in (scenario.to_dict(), scenario.model_dump()):
        policy = Scenario.model_validate(stored).policy
        assert (policy.retrieval_k, policy.evidence_size) == (k, None)
    assert ask(REFUNDS, reply("A while.", "a10"), retrieval_k=k)[1] == [["a10"]]


def test_a_size_survives_a_full_dump():
    assert ControllerPolicy(**documents().policy.model_dump()).evidence_size == 400


def test_the_second_look_searches_for_what_the_reply_names():
    hint = NOTHING.model_copy(update={"look_for": ["reimbursement"]})
    run, (first, second) = ask(REFUNDS, hint, reply("A fortnight.", "b20"))
    assert (run.synthesis.status, run.synthesis.answer) == ("answered", "A fortnight.")
    assert [reason.split(":")[0] for reason in run.synthesis.review] == ["weak source"]  # it shares no word
    assert "b20" not in first
    assert {"b19", "b20", "b21", "a8", "a10", "a12"} <= set(second)


def test_the_second_look_has_the_whole_scope_in_order_and_nothing_else():
    hint = NOTHING.model_copy(update={"look_for": ["reimbursement"]})
    run, (_, second) = ask(REFUNDS, hint, scope=["a.md"], second_look_chars=6000)
    assert second == [f"a{at}" for at in range(40)]
    assert (run.synthesis.status, run.synthesis.review) == ("not_found", [])


def test_a_small_window_keeps_the_best_of_a_second_look():
    _, (_, second) = ask(REFUNDS, NOTHING, scope=["a.md"], second_look_chars=6000, window=1100)
    assert {"a8", "a10", "a12"} <= set(second)
    assert "a39" not in second


def test_where_no_word_matches_the_scope_is_read_once():
    run, sent = ask("Are hires vetted?", NOTHING, scope=["b.md"], second_look_chars=6000)
    assert (run.synthesis.status, sent) == ("not_found", [[f"b{at}" for at in range(40)]])
    assert ask("Are hires vetted?", NOTHING)[1] == []


@pytest.mark.parametrize("off", [{"second_look_chars": 0}, {"refine_rounds": 0}, {"wording": 1}])
def test_the_second_look_can_be_off(off):
    run, sent = ask(REFUNDS, NOTHING, **off)
    assert (run.synthesis.status, run.synthesis.review, len(sent)) == ("not_found", [], 1)


def test_there_is_no_second_look_at_what_was_seen():
    run, sent = ask("What is in Fileb?", NOTHING, scope=["b.md"], retrieval_k=40)
    assert (run.synthesis.status, list(map(len, sent))) == ("not_found", [40])


def test_a_split_question_with_no_answer_costs_two_calls():
    run, (_, second) = ask(STEPS, NOTHING, refine_rounds=3)
    assert (run.synthesis.status, run.synthesis.review) == ("not_found", [])
    assert {"a10", "a30", "a35"} <= set(second)


def test_a_split_question_goes_on_after_its_first_part_and_looks_again_for_an_open_one():
    replies = reply("A while.", "a10"), reply("Swift.", "a30"), NOTHING, reply("Short.", "a35")
    run, sent = ask(STEPS, *replies)
    assert (run.synthesis.answer, run.synthesis.review, len(sent)) == ("A while.\nSwift.\nShort.", [], 4)


@pytest.mark.parametrize(
    ("second", "policy", "status"),
    [
        (reply("provider error: 500", refused=True), {"refine_rounds": 3}, "failed"),
        (reply("over the cap", refused=True, meta={"over_budget": True}), {}, "over_budget"),
        (NOTHING, {"total_budget": 1.5}, "not_found"),
    ],
)
def test_a_second_look_that_is_prevented_is_no_sure_not_found(second, policy, status):
    run, sent = ask(REFUNDS, NOTHING, second, **policy)
    assert (run.synthesis.status, len(run.synthesis.review)) == (status, 1)
    assert len(sent) == 1 + (status != "not_found")


def test_an_outage_before_the_second_look_fails_the_row():
    pipeline = Pipeline(documents(), NOW)
    looking = pipeline.synthesise(pipeline.plan(Question(id="1", question=REFUNDS)), {"q1": NOTHING})
    result = pipeline.abandon(looking, {}, "failed", "no provider answers").synthesis
    assert (result.status, result.answer, result.review) == ("failed", "", ["error: no provider answers"])


def test_a_dry_run_allows_for_the_second_look():
    def estimate(**policy):
        provider = ProviderSpec(name="a", model="m", input_usd_per_mtok=1, output_usd_per_mtok=1)
        found = Estimate(documents(**policy), (provider,), None)
        found.rehearse([question], Plugins())
        return found

    question, model = Question(id="1", question=REFUNDS), Scripted(NOTHING)
    Pipeline(documents(), NOW).run(question, lambda _: model)
    looking, plain = estimate(), estimate(second_look_chars=0)
    assert 1 <= BYTES_PER_TOKEN * looking.look_tokens / len(sent_bytes(model.requests[1])) < 1.2
    assert (looking.costs.least, plain.looks) == (plain.costs.least, 0)
    assert looking.costs.most > 2 * plain.costs.most
    assert "Second looks: at most 1 more calls" in "\n".join(looking.lines(None))
