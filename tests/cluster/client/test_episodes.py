"""Episodes and a batch's grade, on a real cluster."""

import pytest

from orchestra.cluster.client.submission import Submission
from orchestra.cluster.ledger.store import key
from orchestra.sheets.questions import as_questions
from tests.support.cluster import depots, finished_rows, questions, read_jsonl
from tests.support.dashboard import Dashboard

ASKED = [
    {"question": question, "Expected": expected}
    for question, expected in zip([*questions(4), "Who painted Guernica?"], [300, 7, 500, None, None], strict=True)
]
HOOK = """from orchestra import hook

@hook("before_model_call")
def withhold(call):
    call.context.delete(".record")
"""


def test_grade_and_episodes_agree_with_the_rows_through_retry_restore_and_delete(cluster, sim):
    cluster.use_providers(sim.config("a", joules_per_token=0.5))
    cluster.launch()
    sim.set("a", finish_reason="length")
    batch = cluster.submit(ASKED)
    assert batch.wait(120)["grade"]["graded"] == 3
    sim.set("a", finish_reason="stop", latency_s=0.05)
    assert batch.retry() == 4
    rows = finished_rows(batch)

    tokens = [sum(call.input_tokens + call.output_tokens for call in row.run.calls) for row in rows]
    grade, joules = batch.status()["grade"], sum(tokens[:3]) / 2
    each = sum(row.cost_usd for row in rows[:3]) / 2
    assert list(grade.values()) == pytest.approx([3, 2, 2 / 3, each, joules, 2 / joules])
    assert cluster.redis.hlen(key("batch", batch.id, "grades")) == 3
    assert cluster.redis.ttl(key("batch", batch.id, "grades")) > 0
    told = cluster.run("status", batch.id).stdout
    assert f"accuracy 66.7% (2 of 3), ${each:.6f} for each correct answer, intelligence per joule" in told
    card = Dashboard(cluster).http.get(f"/batches/{batch.id}").text
    assert all(figure in card for figure in ("66.7%", "Each correct", f"{2 / joules:.3g}<small>an estimate"))

    cluster.run("episodes", batch.id, "-o", "out.jsonl")
    episodes = read_jsonl(cluster.folder / "out.jsonl")
    assert [episode["ground_truth"] for episode in episodes] == ["300", "7", "500", "", ""]
    assert sum(episode["total_tokens"] for episode in episodes) == batch.status()["tokens"]
    for episode, row in zip(episodes, rows, strict=True):
        assert (episode["task_id"], episode["correct"], episode["num_turns"]) == (row.id, row.correct, row.calls)
        assert sum(step["cost_usd"] for step in episode["steps"]) == pytest.approx(row.cost_usd)
    steps = [step["metadata"] for step in episodes[0]["steps"]]
    assert sorted(step["outcome"] for step in steps) == ["discarded"] * (len(steps) - 1) + ["used"]
    assert next(step["messages"] for step in steps if "reply" in step) in [call.body["messages"] for call in sim.calls]
    assert 0.05 <= episodes[0]["elapsed_seconds"] < 120

    again = Submission(depots(), as_questions(ASKED), use_cache=False)
    again.prepare(cluster.store, pytest.fail)
    restored = cluster.client.batch(again.submit(cluster.store, [*enumerate(rows)] * 2))
    assert restored.status()["grade"] == grade
    batch.delete()
    assert cluster.redis.keys(key("batch", batch.id, "*")) == []

    ungraded = cluster.submit(questions(1))
    assert "grade" not in ungraded.wait(120)
    ((cached,),) = (episode.steps for episode in ungraded.episodes())
    assert (cached.metadata["outcome"], cached.observation.energy_joules) == ("cached", 0)
    assert cached.metadata["messages"]


def test_a_cancelled_row_has_an_episode_and_is_ungraded(cluster):
    batch = cluster.submit(ASKED[:1])
    batch.cancel()
    cluster.add_controller()
    assert "grade" not in batch.wait(120)
    assert [(each.metadata["status"], each.steps, each.correct) for each in batch.episodes()] == [
        ("cancelled", [], None)
    ]


def test_the_command_says_what_it_could_not_export(cluster):
    (cluster.folder / "withhold.py").write_text(HOOK)
    batch = cluster.submit(questions(1))
    assert "only 0 of its 1" in cluster.run("episodes", batch.id, "-o", "out.jsonl", expect=1).stderr
    cluster.add_controller()
    cluster.add_worker("--plugin", "withhold.py")
    batch.wait(120)

    assert "--plugin" in cluster.run("episodes", batch.id, "-o", "out.jsonl", expect=1).stderr
    assert read_jsonl(cluster.folder / "out.jsonl")[0]["steps"][0]["metadata"]["messages"] is None
    cluster.run("episodes", batch.id, "-o", "out.jsonl", "--plugin", "withhold.py")
    for wrong in (("nosuch", "-o", "out.jsonl"), (batch.id, "-o", "out.csv"), (batch.id, "-o", "no/out.jsonl")):
        cluster.run("episodes", *wrong, expect=2)
    assert read_jsonl(cluster.folder / "out.jsonl")[0]["metadata"]["as_sent"]
