"""Batches through OpenAI's and Anthropic's batch APIs, on a real cluster.

Most of a case's time is spent waiting for the next poll. So each has a provider of its own, and they all run at once.
"""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestra.cluster.deferring.clerk import GONE_AFTER
from orchestra.cluster.ledger.store import key
from orchestra.providers.config import ProviderConfig
from orchestra.schemas.questions import Question
from tests.answering.test_second_look import STEPS, documents
from tests.cluster.calling.test_tools import ANSWER, QUESTION, quoter
from tests.cluster.test_second_look import model as looks_again
from tests.support.cluster import depots, kill, questions
from tests.support.crashes import billed_usd
from tests.support.provider_sim import quote_records
from tests.support.waiting import wait_for

MODELS = {"openai": "openai/sim", "anthropic": "anthropic/claude-sim"}
CASES = []


class Account:
    """One provider at one vendor: what is asked of it, and what it saw."""

    def __init__(self, cluster, sim, name, vendor):
        self.cluster, self.sim, self.service, self.name, self.vendor = cluster, sim, sim.batches, name, vendor
        self.entry = sim.config(name, model=MODELS[vendor], batch_api=True, max_tokens=4000, api_key_env="SIM_KEY")
        cluster.env["SIM_KEY"] = "key"

    def submit(self, asked, scenario=None, **options):
        options = {"providers": [ProviderConfig(**self.entry)], "batch_api": True, "cache": False} | options
        return self.cluster.client.submit(scenario or depots(), asked, **options)

    def set(self, **changes):
        self.service.set(self.name, **changes)

    def fault(self, operation, fault, times=1):
        self.service.fault(self.name, operation, fault, times)

    def await_out(self, count):
        def out():
            return sum(len(batch.requests) for batch in self.service.open(self.name))

        wait_for(lambda: out() == count, f"{count} calls to be at {self.name}", every_s=0.2)

    def calls(self):
        return [call for call in self.sim.calls if call.provider == self.name]

    def paid(self, live=False):
        return [call for call in self.calls() if call.status == 200 and (call.batch is None) == live]

    def rows(self, batch):
        """`Batch.wait` reads the whole cluster, which is too dear for so many threads."""
        wait_for(lambda: self.cluster.redis.hget(key("batch", batch.id), "state") == b"finished", self.name, 120, 0.2)
        return list(batch.rows())

    def settled_rows(self, batch):
        """The rows, once the books are seen to match the bill, with no call paid twice and nothing left behind."""
        rows = self.rows(batch)
        status, bill = batch.status(), billed_usd(self.paid()) / 2 + billed_usd(self.paid(live=True))
        assert (status["cost_usd"], status["held_usd"]) == (pytest.approx(bill), 0)
        assert sum(row.cost_usd for row in rows) == pytest.approx(bill)
        bodies = [json.dumps(call.body["messages"]) for call in self.calls() if call.status == 200]
        assert len(set(bodies)) == len(bodies)
        self.await_tidy()
        return rows

    def await_tidy(self):
        wait_for(lambda: not self.service.left(self.name), f"{self.name} to hold nothing", every_s=0.2)
        assert not self.service.open(self.name)

    def answers_once(self, batch, count, live=0):
        assert [row.status for row in self.settled_rows(batch)] == ["answered"] * count
        assert (len(self.paid()), len(self.paid(live=True))) == (count - live, live)


def case(function):
    CASES.append(function)
    return function


@case
def each_row_gets_its_own_reply_and_the_cache_answers_a_repeat(account):
    account.sim.set(account.name, reply=lambda prompt: quote_records(prompt, 1))
    batch = account.submit(questions(8), cache=True)
    account.answers_once(batch, 8)
    assert all(row.sources[0].title() in row.question for row in batch.rows())

    again = account.rows(account.submit(questions(8), cache=True))
    assert [(row.answer, row.cost_usd) for row in again] == [(row.answer, 0) for row in batch.rows()]
    assert len(account.calls()) == 8


@case
def a_chain_takes_a_batch_for_each_step(account):
    (row,) = account.settled_rows(account.submit(["Give the crates of the Arden depot, then recommend something"]))
    first, second = row.run.plan.subtasks
    assert (row.status, second.depends_on) == ("answered", [first.id])
    assert len({call.batch for call in account.paid()}) == len(account.paid()) >= 2


@case
def a_second_look_joins_a_later_batch(account):
    account.sim.set(account.name, reply=looks_again)
    batch = account.submit([Question(id="1", question=STEPS, scope=["a.md"])], documents(second_look_chars=6000))
    (row,) = account.settled_rows(batch)
    assert (row.status, row.sources, row.calls) == ("answered", ["a0"], 2)
    assert len({call.batch for call in account.paid()}) == 2


@case
def tools_run_between_batches(account):
    account.sim.set(account.name, script=quoter)
    (row,) = account.settled_rows(account.submit([QUESTION], "freight_desk"))
    assert (row.answer, len(account.paid())) == (ANSWER, 3)


@case
def fields_are_typed(account):
    account.sim.set(account.name, reply=lambda prompt: quote_records(prompt, 1) | {"fields": {"Crates": 300}})
    (row,) = account.settled_rows(account.submit(questions(1), fields=["Crates: number"]))
    assert (row.fields, len(account.paid())) == ({"Crates": 300}, 1)


@case
def a_creation_whose_reply_is_lost_is_found_among_strangers(account):
    account.set(page=2, ends_after_s=None)
    account.fault("create", "lose_reply")
    account.fault("list", "unavailable")
    batch = account.submit(questions(4))
    (lost,) = wait_for(lambda: account.service.of(account.name), "a batch")[:1]
    look_alike = account.service.add_stranger(account.name, account.vendor, len(lost.requests), ended=True)
    others = [account.service.add_stranger(account.name, account.vendor, 9) for _ in range(3)]
    account.set(ends_after_s=0)
    account.service.release(account.name)

    account.answers_once(batch, 4)
    assert not look_alike.deleted and [each.state for each in others] == ["running"] * 3
    assert all(file in account.service.files for each in (look_alike, *others) for file in each.files.values())


@case
def a_creation_that_never_arrived_is_repeated(account):
    account.fault("create", "drop")
    account.answers_once(account.submit(questions(4)), 4)


@case
def a_download_that_breaks_is_repeated(account):
    account.fault("download", "break")
    account.fault("delete", "unavailable")
    account.answers_once(account.submit(questions(12)), 12)


@case
def a_batch_that_is_unknown_for_a_moment_is_not_given_up(account):
    account.fault("retrieve", "unknown_model")  # a 404
    account.fault("download", "unknown_model")
    account.answers_once(account.submit(questions(4)), 4)


@case
def results_that_are_gone_are_booked_and_asked_for_again(account):
    account.fault("download", "unknown_model", times=GONE_AFTER)
    batch = account.submit(questions(2))

    assert [row.status for row in account.rows(batch)] == ["answered"] * 2
    assert batch.status()["cost_usd"] >= billed_usd(account.paid()) / 2
    account.await_tidy()


@case
def what_expired_is_sent_again(account):
    account.set(expires=1)
    account.answers_once(account.submit(questions(8)), 8)
    assert account.service.of(account.name)[0].state == "expired"


@case
def failed_lines_are_handled_as_live(account):
    once = {"order 0x": "rate_limited", "order 1x": "internal", "order 2x": "missing"}

    def line_error(prompt):
        if "order 3x" in prompt:
            return "filtered"
        return next((once.pop(order) for order in list(once) if order in prompt), None)

    account.set(line_error=line_error)
    rows = account.settled_rows(account.submit(questions(6)))
    assert [row.status for row in rows] == ["answered"] * 3 + ["failed"] + ["answered"] * 2
    assert "filter" in rows[3].model_dump_json() and not account.paid(live=True)


@case
def a_missing_key_parks_the_provider(account):
    account.fault("create", "bad_key", times=100)
    batch = account.submit(questions(1))
    wait_for(lambda: account.cluster.provider(account.name)["state"] == "parked", account.name, every_s=1)
    batch.cancel()
    assert [row.status for row in account.settled_rows(batch)] == ["cancelled"]


@case
def a_batch_refused_for_the_queue_is_split(account):
    account.set(queue_tokens=2500, queue_requests=7)
    account.answers_once(account.submit(questions(12)), 12)
    assert len({call.batch for call in account.paid()}) > 1


@case
def the_deadline_keeps_what_finished_and_asks_the_rest_live(account):
    account.set(ends_after_s=None)
    batch = account.submit(questions(8), deadline_s=3600)
    account.await_out(8)
    account.cluster.store.run("control", batch=batch.id, action="resume", settings={"deadline_s": "0.001"})

    unfinished = sum(len(each.requests) - len(each.requests) // 2 for each in account.service.of(account.name))
    account.answers_once(batch, 8, live=unfinished)


@case
def a_cancel_books_what_was_billed(account):
    account.set(ends_after_s=None)
    batch = account.submit(questions(8))
    account.await_out(8)
    batch.cancel()

    assert "cancelled" in {row.status for row in account.settled_rows(batch)}
    assert account.paid() and not account.paid(live=True)
    assert {each.state for each in account.service.of(account.name)} == {"cancelled"}


@case
def a_deleted_batch_is_cancelled_at_the_provider(account):
    account.set(ends_after_s=None)
    batch = account.submit(questions(4))
    account.await_out(4)
    batch.delete()

    account.await_tidy()
    assert {each.state for each in account.service.of(account.name)} == {"cancelled"}


@case
def the_cap_holds(account):
    # A call costs about half of what is held for it, so the cap is reached in a few rounds.
    account.sim.set(account.name, thinks=3000)
    cap = 0.03
    batch = account.submit(questions(8), max_cost=cap)

    assert {row.status for row in account.settled_rows(batch)} == {"answered", "over_budget"}
    assert cap / 2 < batch.status()["cost_usd"] <= cap


def test_every_case_holds_at_both_vendors(cluster, sim, subtests):
    accounts = [
        (each, Account(cluster, sim, f"{vendor}-{number}", vendor))
        for number, each in enumerate(CASES)
        for vendor in MODELS
    ]
    cluster.env = {name: value for name, value in cluster.env.items() if not name.startswith("ANTHROPIC_")}
    for each, account in accounts:
        if each is a_missing_key_parks_the_provider:
            del account.entry["api_key_env"]
    cluster.use_providers(*(account.entry for _, account in accounts))
    cluster.launch(slots=128)

    with ThreadPoolExecutor(len(accounts)) as pool:
        outcomes = {(each.__name__, account.vendor): pool.submit(each, account) for each, account in accounts}
    for (name, vendor), outcome in outcomes.items():
        with subtests.test(name, vendor=vendor):
            outcome.result()


# Where a worker is when it is killed: the request, and how far that has come.
STOPS = [
    ("openai", "upload", "hold_reply"),
    *((vendor, "create", fault) for vendor in MODELS for fault in ("hang", "hold_reply")),
    *((vendor, "download", "stall") for vendor in MODELS),
    *((vendor, "delete", "hang") for vendor in MODELS),
]


def test_nothing_is_paid_twice_or_left_behind_wherever_a_worker_is_killed(cluster, sim):
    accounts = {stop: Account(cluster, sim, "-".join(stop), stop[0]) for stop in STOPS}
    cluster.use_providers(*(account.entry for account in accounts.values()))
    cluster.launch(slots=64)
    batches = {}
    for (_, operation, fault), account in accounts.items():
        account.fault(operation, fault)
        batches[account] = account.submit(questions(6))
    for (_, operation, _), account in accounts.items():
        wait_for(lambda name=account.name, asked=operation: sim.batches.asked(name, asked), account.name)

    kill(cluster.workers[0])
    cluster.add_worker(slots=64)

    for account, batch in batches.items():
        account.answers_once(batch, 6)
