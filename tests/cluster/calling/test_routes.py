"""Signed thinking, /responses and cut prompts, on real workers."""

from tests.support.cluster import depots, finished_rows, kill, questions
from tests.support.provider_routes import DETAILS, Endpoint, gpt, ollama, openrouter
from tests.support.waiting import wait_for

# While the file `hold` exists, it stops the worker between the first turn and the second.
HOLDER = """
import time
from pathlib import Path

from orchestra.plugins.hooks import hook

@hook("before_model_call")
def hold(call):
    while call.context.turn == 1 and Path("hold").exists():
        Path("holding").touch()
        time.sleep(0.02)
"""


def with_calculator(max_turns):
    scenario = depots(pinned=True, max_turns=max_turns)
    scenario.roles[0].tools = ["calculator"]
    return scenario


def launch(cluster, endpoint, *worker_args):
    cluster.use_providers(*({"name": name, "model": "openai/sim", "api_base": endpoint.url} for name in "ab"))
    cluster.add_controller()
    worker = cluster.add_worker(*worker_args)
    cluster.await_members(1)
    return worker


def test_signed_thinking_survives_a_killed_worker_and_the_cache(cluster):
    folder = cluster.folder
    (folder / "holder.py").write_text(HOLDER)
    (folder / "hold").touch()
    with Endpoint(openrouter) as endpoint:
        worker = launch(cluster, endpoint, "--plugin", "holder.py")
        batch = cluster.submit(questions(1), with_calculator(2))
        wait_for((folder / "holding").exists, "the end of the first turn")
        kill(worker)
        cluster.add_worker()
        (resumed,) = finished_rows(batch)
        (again,) = cluster.answer(questions(1), with_calculator(3))  # only its first prompt is the same
    assert [[call.outcome for call in row.run.calls] for row in (resumed, again)] == [["used"] * 2, ["cached", "used"]]
    assert [seen.body["messages"][2]["reasoning_details"] for seen in endpoint.seen[1:]] == [DETAILS] * 2


def test_a_worker_learns_the_way_to_responses_and_caches_no_reply_to_a_cut_prompt(cluster):
    with Endpoint(ollama()) as endpoint:
        launch(cluster, endpoint)
        wordy = depots(pinned=True)
        wordy.roles[0].system_prompt = "Answer in a few words. " * 2000
        for _ in range(2):
            (row,) = cluster.answer(questions(1), wordy)
            assert any("cut the prompt" in reason for reason in row.review)
            assert {call.outcome for call in row.run.calls} == {"used"}

        endpoint.answer = gpt(thinking_off=False)
        rows = cluster.answer(questions(3), with_calculator(2))  # each waits for the one import of LiteLLM
    assert [row.answer for row in rows] == ["700 crates."] * 3
    assert [(call.outcome, call.output_tokens) for row in rows for call in row.run.calls] == [("used", 40)] * 6
