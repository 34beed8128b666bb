"""Work that can never succeed ends as a failed row with the reason, and takes no other row with it."""

import signal
import sys

import pytest

from orchestra.cluster.client.status import read_batch
from orchestra.cluster.ledger.faults import TRIES
from orchestra.cluster.ledger.spec import ANY_MOCK_QUEUE
from orchestra.cluster.ledger.store import key
from orchestra.cluster.ledger.transitions import Ledger
from orchestra.cluster.ledger.view import Member
from tests.support.cluster import depots, finished_rows, questions
from tests.support.waiting import wait_for

CANCELLING = """
import asyncio

from orchestra.answering.pipeline import Pipeline
from orchestra.plugins.hooks import hook

@hook("before_model_call")
def cancel(call):
    if "1x" in call.question:
        with open("tries.log", "a") as log:
            log.write("x")
        raise asyncio.CancelledError

def synthesise(self, progress, done, original=Pipeline.synthesise):
    if "3x" in progress.question.question:
        raise SystemExit
    return original(self, progress, done)

Pipeline.synthesise = synthesise
"""
HARMED_CONTROLLER = """
import os, runpy, sys
from orchestra.answering.pipeline import Pipeline

def plan(self, question, original=Pipeline.plan):
    if "2x" in question.question:
        exec(harm)
    return original(self, question)

harm, Pipeline.plan, sys.argv[1:] = sys.argv[1], plan, ["controller"]
runpy.run_module("orchestra", run_name="__main__")
"""


def test_a_step_or_callback_that_always_raises_fails_its_row_alone(cluster):
    (cluster.folder / "cancelling.py").write_text(CANCELLING)
    cluster.add_controller()
    worker = cluster.add_worker("--plugin", "cancelling.py")
    rows = cluster.answer(questions(5))

    assert [row.status for row in rows] == ["answered", "failed", "answered", "partial", "answered"]
    assert "a step failed 3 times: CancelledError" in rows[1].review[0]
    assert "a step failed 3 times: SystemExit" in " ".join(rows[3].review)
    assert (cluster.folder / "tries.log").read_text() == "x" * TRIES
    assert worker.poll() is None


def test_rows_whose_scenario_is_gone_fail_and_can_be_retried_once_it_is_back(cluster):
    def lose_scenario(batch):
        cluster.redis.delete(key("scenario", read_batch(cluster.store, batch.id)[1].spec.scenario))

    unseen = cluster.submit(questions(2), depots(total_budget=77))
    lose_scenario(unseen)
    cluster.add_controller()
    # The controller keeps this one's scenario in memory, so only the worker misses it.
    planned = cluster.submit(questions(2))
    worker = Ledger(cluster.store, "absent", lease_s=60)
    worker.heartbeat(Member("absent", "worker", 4, queues=(ANY_MOCK_QUEUE,)))
    wait_for(lambda: cluster.redis.exists(key("batch", planned.id, "open")), "planning")
    lose_scenario(planned)
    cluster.add_worker()

    for batch in (unseen, planned):
        assert [(row.status, "scenario is gone" in row.review[0]) for row in finished_rows(batch)] == [
            ("failed", True)
        ] * 2
    cluster.submit(questions(1), depots(total_budget=77))
    unseen.retry()
    assert [row.status for row in finished_rows(unseen)] == ["answered"] * 2


@pytest.mark.parametrize(
    ("harm", "reason", "deaths"),
    [
        ("os._exit(9)", "kept killing its controller", 3),
        ("while True: pass", "planning took over 1 s", 0),
    ],
)
def test_a_question_that_kills_or_hangs_its_planner_fails_alone(cluster, harm, reason, deaths):
    controllers = []

    def finished():
        if not controllers or controllers[-1].poll() is not None:
            command = sys.executable, "-c", HARMED_CONTROLLER, harm
            controllers.append(cluster.spawn(*command, env={"ORCHESTRA_LEASE_S": "2" if deaths else "1"}))
        return batch.status()["state"] == "finished"

    cluster.add_worker()
    batch = cluster.submit(questions(6))
    wait_for(finished, "the batch", 120)
    rows = list(batch.rows())

    assert [row.status for row in rows] == ["answered"] * 2 + ["failed"] + ["answered"] * 3
    assert reason in rows[2].review[0]
    assert len(controllers) == deaths + 1


def test_a_loop_that_cannot_be_interrupted_ends_the_process_and_says_where(site):
    program = (
        "from orchestra.cluster.scheduling.deadline import *\narm_deadlines()\nwith deadline(0.05): sum(range(10**12))"
    )
    process = site.spawn(sys.executable, "-c", program)
    assert process.wait(60) == -signal.SIGPROF
    assert "line 3" in process.log.read_text()


def test_questions_that_were_only_held_by_dying_controllers_are_not_blamed(cluster):
    batch = cluster.submit(questions(3))
    state = read_batch(cluster.store, batch.id)[1]
    for number in range(6):
        dying = Ledger(cluster.store, f"controller-{number}", lease_s=600)
        leases = dying.take(state, [""], "last", 3)
        assert len(leases) == 3
        cluster.redis.zadd(key("leases"), {f"{lease.ref}:{lease.step}": 0 for lease in leases})
        dying.sweep([])
    cluster.launch()
    assert [row.status for row in finished_rows(batch)] == ["answered"] * 3
