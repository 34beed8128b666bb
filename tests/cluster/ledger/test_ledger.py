"""The ledger's transitions, on a real Redis with no Celery."""

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from orchestra import Plan, SubTask
from orchestra.answering.progress import Progress, Step
from orchestra.answering.rows import unanswered
from orchestra.cluster.calling.gate import Gate
from orchestra.cluster.client.status import read_batch
from orchestra.cluster.ledger.store import key
from orchestra.cluster.ledger.transitions import OWN_STEP, Ledger, step_name
from orchestra.schemas.calls import AgentResponse, CompletionRequest
from orchestra.schemas.questions import lone_question
from tests.support.cluster import questions

STEPS = [Step(subtask=SubTask(id=name, question=name, role="clerk"), profile="first") for name in "abc"]
PROGRESS = Progress(question="?", plan=Plan(query="?"), steps=STEPS)
CHAINS = PROGRESS.steps[:2], PROGRESS.steps[2:]
REPLY = AgentResponse(subtask_id="a", role="clerk", provider="a", content="Yes.", input_tokens=9, output_tokens=3)
REQUEST = CompletionRequest.model_construct(messages=[{"role": "user", "content": "?"}], response_schema=None, turn=0)
LEASE_S = 600  # so that only `lapse` ends one
picks = st.integers(0, 99)


class Bench:
    """One batch, with the moves of a controller and its workers."""

    def __init__(self, cluster, count):
        cluster.redis.flushall()
        self.store, self.redis = cluster.store, cluster.redis
        self.batch = cluster.submit(questions(count), cache=False, max_cost=100)
        self.state = read_batch(self.store, self.batch.id)[1]
        self.ledger = Ledger(self.store, "holder", LEASE_S)

    def take(self, count):
        for lane in self.redis.smembers(key("batch", self.batch.id, "lanes")):
            shelved = key("batch", self.batch.id, "lane", lane.decode())
            self.redis.zunionstore(shelved, {shelved: 0})
        return self.ledger.take(self.state, [""], "last", count)

    def send(self, lease, chains=CHAINS):
        """Returns the messages."""
        done = lease.outcomes(PROGRESS)
        names = [[step_name(PROGRESS, step) for step in chain if step.subtask.id not in done] for chain in chains]
        links = [[(name, "queue") for name in chain] for chain in names if chain]
        (epoch,) = self.ledger.send([(lease, PROGRESS, links)])
        steps = [*(name for chain in names for name in chain), OWN_STEP]
        return [] if epoch is None else [(lease.ref, step, epoch) for step in steps]

    def lapse(self, *leases):
        for lease in leases:
            self.redis.zadd(key("leases"), {f"{lease.ref}:{lease.step}": 0}, xx=True)
        self.ledger.sweep(["queue"])


def settle(gate, lease, provider):
    if log := gate.settlement(provider).reply(REPLY.model_copy(deep=True), 8).log:
        lease.update_log(log)


class Transitions(RuleBasedStateMachine):
    """Any holder may act at any time, however stale, and any message may arrive again."""

    def __init__(self, cluster):
        super().__init__()
        self.bench = Bench(cluster, 2)
        self.ledger, self.provider = self.bench.ledger, self.bench.state.spec.providers[0]
        self.leases, self.messages, self.gates = [], [], []
        self.holders = {}  # (ref, step) -> the one lease that the ledger should honour
        self.completed, self.rows, self.calls = set(), {}, 0
        self.take()

    def hold(self, lease):
        assert (lease.ref, lease.step) not in self.holders
        assert lease.ref not in self.rows
        self.holders[lease.ref, lease.step] = lease
        self.leases.append(lease)

    def give_up(self, lease):
        """Returns whether the lease was still good."""
        is_good = self.holders.get((lease.ref, lease.step)) is lease
        if is_good:
            del self.holders[lease.ref, lease.step]
        return is_good

    def pick(self, at):
        choices = (at % 4 != 3 and list(self.holders.values())) or self.leases
        return choices[at % len(choices)]

    @rule()
    def take(self):
        for lease in self.bench.take(2):
            assert lease.ref not in {ref for ref, _ in self.holders}
            self.hold(lease)

    @precondition(lambda self: self.messages)
    @rule(at=picks)
    def deliver(self, at):
        for message in self.messages[-(at % 8 + 1) :] if at < 80 else self.messages:
            if lease := self.ledger.claim(*message):
                needed = {"0.a": [], "0.b": ["0.a"], "0.c": [], OWN_STEP: ["0.a", "0.b", "0.c"]}[lease.step]
                assert {(lease.ref, step) for step in needed} <= self.completed
                assert (lease.ref, lease.step) not in self.completed
                self.hold(lease)

    @rule(at=picks)
    def advance(self, at):
        self.work_on(self.pick(at))

    @rule()
    def advance_all(self):
        for lease in list(self.holders.values()):
            self.work_on(lease)
        self.deliver(99)

    def work_on(self, lease):
        is_good = self.give_up(lease)
        if lease.step != OWN_STEP and self.complete(lease, is_good):
            return
        if len(lease.outcomes(PROGRESS)) < len(STEPS):
            sent = self.bench.send(lease)
            assert bool(sent) == is_good
            self.messages += sent
        else:
            row = self.ledger.finish(lease, self.bench.state.spec, unanswered(lone_question("?"), "failed", "a test"))
            assert bool(row) == is_good
            if row:
                self.rows[lease.ref] = row

    def complete(self, lease, is_good):
        """The round's last step gets the callback's lease, and gets it again if it asks again.

        Returns False if it has kept its own lease instead, to go on with.
        """
        is_saved, callback = self.ledger.complete(lease, REPLY)
        if callback is lease:
            assert lease.outcomes(PROGRESS) == dict.fromkeys("abc", REPLY)
            return False
        if is_good:
            self.completed.add((lease.ref, lease.step))
            is_last = sum(ref == lease.ref for ref, _ in self.completed) == len(STEPS)
            assert (is_saved, bool(callback)) == (True, is_last)
            if callback:
                assert callback.outcomes(PROGRESS) == dict.fromkeys("abc", REPLY)
                self.hold(callback)
        else:
            held = self.holders.get((lease.ref, OWN_STEP))
            assert is_saved == bool(callback) == bool(held and held.token == lease.token)
        return True

    @rule(at=picks)
    def call(self, at):
        lease = self.pick(at)
        if lease.step != OWN_STEP and not self.bench.redis.hexists(key("holds"), f"{lease.ref}:{lease.step}"):
            gate = Gate(self.bench.store, lease, REQUEST, ())
            goes = gate.ask([self.provider], 0, None).kind == "go"
            assert goes == (self.holders.get((lease.ref, lease.step)) is lease)
            self.calls += goes
            self.gates += [(gate, lease)] * goes

    @precondition(lambda self: self.gates)
    @rule(at=picks)
    def settle(self, at):
        settle(*self.gates[at % len(self.gates)], self.provider)

    @rule(at=picks)
    def shelve(self, at):
        lease = self.pick(at)
        self.give_up(lease)
        self.ledger.shelve(lease, [])

    @rule(at=picks)
    def lapse(self, at):
        lease = self.pick(at)
        if self.give_up(lease):
            self.bench.lapse(lease)

    @invariant()
    def the_books_balance(self):
        status = self.bench.batch.status()
        in_flight = self.bench.redis.hlen(key("holds"))
        assert status["done"] == len(self.rows)
        assert status["calls"] + in_flight == self.calls
        assert (status["held_usd"] > 0) == (in_flight > 0)
        assert self.bench.redis.zcard(key("leases")) == len(self.holders)

    def teardown(self):
        """From any state, ordinary work ends the batch and leaves only its rows."""
        for _ in range(8):
            self.take()
            self.advance_all()
        status = self.bench.batch.status()
        assert (status["state"], status["held_usd"]) == ("finished", 0)
        assert sum(row.calls for row in self.bench.batch.rows()) == self.calls
        for pattern in ("holds", "leases", "suspects", "question:*", "*:load", "*:waiting", "*:open", "*:lane*"):
            assert self.bench.redis.keys(key(pattern)) == []


def test_no_order_of_transitions_loses_or_repeats_a_step_a_row_or_a_hold(paid_cluster):
    quick = settings(
        max_examples=40,
        stateful_step_count=40,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(3)(lambda: Transitions(paid_cluster)), settings=quick)


def test_a_question_is_convicted_only_by_the_death_of_a_worker_that_ran_nothing_else(cluster):
    bench = Bench(cluster, 3)

    def on_a_doomed_worker(number, count):
        worker = Ledger(cluster.store, f"worker-{number}", LEASE_S)
        messages = [bench.send(lease, [STEPS[:1]])[0] for lease in bench.take(count)]
        return worker, [lease for message in messages if (lease := worker.claim(*message))]

    def marked(field):
        return [bool(cluster.redis.hexists(key("question", bench.batch.id, at), field)) for at in range(3)]

    for number in range(2):
        bench.lapse(*on_a_doomed_worker(number, 2)[1])
    _, held = on_a_doomed_worker(2, 3)
    assert [lease.ref[-1] for lease in held] == ["0", "2"]  # one suspect, beside a newcomer
    bench.lapse(*held)
    assert marked("on_trial") == [True, False, False]

    _, held = on_a_doomed_worker(3, 3)
    assert len(held) == 1
    bench.lapse(*held)
    assert not any(marked("convicted"))

    worker, (lease,) = on_a_doomed_worker(4, 3)
    worker.wait_until_alone(lease)
    bench.lapse(lease)
    assert marked("convicted") == [True, False, False]


def last_step(bench, worker):
    (lease,) = bench.take(1)
    return worker.claim(*bench.send(lease, [STEPS[:1]])[0])


def test_a_callback_whose_worker_dies_is_sent_again_without_its_steps(cluster):
    bench = Bench(cluster, 1)
    step = last_step(bench, bench.ledger)
    callback = bench.ledger.complete(step, REPLY).callback
    assert bench.ledger.complete(step, REPLY).callback == callback  # as when Redis's reply is lost
    bench.lapse(callback)
    assert bench.ledger.complete(step, REPLY) == (False, None)

    (message,) = bench.send(*bench.take(1), [STEPS[:1]])
    assert bench.ledger.claim(*message).outcomes(PROGRESS) == {"a": REPLY}


def called(bench, lease):
    gate, provider = Gate(bench.store, lease, REQUEST, ()), bench.state.spec.providers[0]
    assert gate.ask([provider], 0, None).kind == "go"
    return gate, lease, provider


def test_a_last_step_that_dies_in_its_callback_has_its_reply_and_every_call_reaches_the_row(cluster):
    bench = Bench(cluster, 1)
    first = last_step(bench, bench.ledger)
    settle(*called(bench, first))
    assert bench.ledger.complete(first, REPLY).callback is first
    bench.lapse(first)
    run = unanswered(lone_question("?"), "failed", "a test")
    assert bench.ledger.finish(first, bench.state.spec, run) is None

    second = last_step(bench, bench.ledger)
    assert second.reply(second.step, 0)
    settle(*called(bench, second))
    assert bench.ledger.complete(second, REPLY).callback is second
    assert bench.ledger.finish(second, bench.state.spec, run).calls == 2
    for pattern in ("holds", "leases", "question:*", "*:load", "*:waiting"):
        assert cluster.redis.keys(key(pattern)) == []


def test_a_last_step_that_has_not_seen_its_whole_log_reads_it(cluster):
    bench = Bench(cluster, 1)
    step = last_step(bench, bench.ledger)
    settle(*called(bench, step))
    called(bench, step)  # and never settled
    callback = bench.ledger.complete(step, REPLY).callback
    assert [call.outcome for call in callback.calls(bench.state.spec)] == ["used", "lost"]


def test_a_suspect_stays_one_through_its_callback(cluster):
    bench = Bench(cluster, 1)
    for number in range(2):
        bench.lapse(last_step(bench, Ledger(cluster.store, f"worker-{number}", LEASE_S)))
    worker = Ledger(cluster.store, "worker-2", LEASE_S)
    bench.lapse(worker.complete(last_step(bench, worker), REPLY).callback)
    assert bench.take(1)[0].count("on_trial")
    assert not cluster.redis.exists(key("suspects"))


def test_a_settled_call_gets_the_latest_samples_and_the_stored_ones_stay_few(cluster):
    bench = Bench(cluster, 1)
    provider = bench.state.spec.providers[0]
    lease = bench.ledger.claim(*bench.send(*bench.take(1), [STEPS[:1]])[0])
    samples, sizes = key("provider", provider.key, "samples"), []
    for latency_s in range(1, 21):
        gate = Gate(bench.store, lease, REQUEST, ())
        assert gate.ask([provider], 0, None).kind == "go"
        settled = gate.settlement(provider).reply(REPLY.model_copy(update={"latency_s": latency_s}, deep=True), 3)
        assert [sample[0] for sample in settled.history] == list(range(1, latency_s + 1))[-3:]
        assert bench.redis.pttl(samples) > 0
        sizes.append(bench.redis.strlen(samples))
    assert max(sizes) == 6 * sizes[0]
