"""How a batch ended, and what its rows amount to, in its status and in commands."""

import pytest

from orchestra.cluster.client.history import throughput
from orchestra.cluster.client.status import read_batch
from orchestra.cluster.ledger.store import key
from orchestra.schemas.endings import ending_of
from orchestra.text.money import dollars
from orchestra.text.rates import rate
from tests.support.cluster import questions


@pytest.mark.parametrize(
    ("rows", "ending"),
    [
        ({"answered": 2, "failed": 1}, "complete"),
        ({"answered": 0, "failed": 3}, "failed"),
        ({"answered": 2, "over_budget": 1}, "capped"),
        ({"over_budget": 1, "cancelled": 1}, "cancelled"),
    ],
)
def test_the_rows_tell_the_ending(rows, ending):
    assert ending_of(rows) == ending


def test_small_figures_keep_their_digits():
    assert list(map(dollars, (0.125, 0.3, 0.0000042, 1234.5, 0))) == [
        "$0.125",
        "$0.30",
        "$0.0000042",
        "$1,234.50",
        "$0.00",
    ]
    assert list(map(rate, (0.05, 0, 1234.56))) == ["0.05", "0.0", "1,234.6"]


def test_a_capped_batch_is_named_and_its_unasked_rows_are_neither_graded_nor_charted(paid_cluster):
    cluster = paid_cluster
    batch = cluster.submit([{"question": each, "expected": "crates"} for each in questions(40)], max_cost=0.005)
    cluster.launch(slots=2)
    status = batch.wait(120)
    asked, unasked = status["rows"]["answered"], status["rows"]["over_budget"]
    assert (status["ending"], status["for_review"], status["grade"]["graded"]) == ("capped", unasked, asked)
    for row in (row for row in batch.rows() if row.status == "over_budget"):
        assert row.correct is None
        assert "not asked: the batch's cap" in " ".join(row.review)
        assert "provider error" not in row.model_dump_json()
    assert f"  capped  40/40 rows\n  questions on {status['models']['a']}" in cluster.run("status", batch.id).stdout
    assert "stopped at its cap: " in cluster.run("results", batch.id, "-o", "out.csv", expect=1).stderr

    # As the first release stored it: no marks, and every row graded.
    name = key("batch", batch.id)
    for index in cluster.redis.zrange(f"{name}:unasked", 0, -1):
        cluster.redis.hset(f"{name}:grades", index, "1 0 0 0 0 0")
    cluster.redis.hset(name, "grade:rows", 40)
    cluster.redis.hdel(name, "marked", "doubts:over_budget")
    cluster.redis.delete(f"{name}:unasked", f"{name}:doubts")
    assert batch.status() == status
    assert cluster.redis.ttl(f"{name}:unasked") > 0
    view, stored = read_batch(cluster.store, batch.id)
    chart = throughput(cluster.store, stored, view.now)
    assert sum(chart.rows_per_s) * chart.bar_s == pytest.approx(asked)


def test_a_cancelled_batch_on_mocks_says_both(cluster):
    batch_id = cluster.run("submit", *cluster.write_inputs(questions(2))).stdout.strip()
    cluster.client.batch(batch_id).cancel()
    cluster.add_controller()
    assert cluster.client.batch(batch_id).wait(120)["questions_file"] == "questions.txt"
    said = cluster.run("results", batch_id, "-o", "out.csv", expect=1).stderr
    assert f"Batch {batch_id} was cancelled: 2 cancelled" in said
    assert "mock answers" in said
