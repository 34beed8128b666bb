"""Every kind of fault at once, in a seeded order, around one command with a cap."""

import json
import os
import random
import signal
import sys
from collections import Counter

from orchestra.cluster.client import upkeep
from orchestra.cluster.ledger.store import key
from tests.support.cluster import depots, kill, questions, read_jsonl
from tests.support.crashes import billed_usd
from tests.support.provider_shapes import tool_results
from tests.support.provider_sim import Asks, quote_records
from tests.support.unruly import UNRULY
from tests.support.waiting import wait_for

CAP_USD = 0.2
FAULTS = ["worker", "worker", "controller", "redis", "full", "command", "command", "unreadable", "flood", "cache"]
RAISING_HOOK = """
from orchestra.plugins.hooks import hook

@hook("before_model_call")
def cancel(call):
    if "zzraise" in call.question:
        raise asyncio.CancelledError
"""
FRAGILE_CONTROLLER = """
import os, runpy, sys
from orchestra.answering.pipeline import Pipeline

def plan(self, question, original=Pipeline.plan):
    return os._exit(1) if "zzdeadly" in question.question else original(self, question)

Pipeline.plan, sys.argv[1:] = plan, ["controller"]
runpy.run_module("orchestra", run_name="__main__")
"""


def model(body):
    prompt = "\n".join(message["content"] or "" for message in body["messages"])
    if "zztool" in prompt and not tool_results(body):
        return Asks([("misbehave", {"how": "freeze"})])
    return quote_records(prompt)


class Chaos:
    """Keeps a controller and two workers alive, as a supervisor would, and causes one fault at a time."""

    def __init__(self, cluster, sim, command, chance):
        self.cluster, self.sim, self.arguments, self.chance = cluster, sim, command, chance
        self.controller_process, self.workers = None, []
        self.supervise()
        cluster.await_members(workers=2)
        self.command_process = cluster.start(*command)

    def supervise(self):
        if self.controller_process is None or self.controller_process.poll() is not None:
            self.controller_process = self.cluster.spawn(sys.executable, "-c", FRAGILE_CONTROLLER)
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < 2:
            self.workers.append(self.cluster.add_worker("--plugin", "unruly.py", slots=3))

    def until(self, condition, what):
        wait_for(lambda: self.supervise() or condition(), what, 180)

    def worker(self):
        kill(self.chance.choice(self.workers))

    def controller(self):
        kill(self.controller_process)

    def redis(self):
        kill(self.cluster.server)
        self.cluster.start_redis()

    def full(self):
        self.cluster.redis.config_set("maxmemory", 1)
        self.until(lambda: not self.cluster.redis.exists(key("cached")), "the cache to give way")
        self.cluster.redis.config_set("maxmemory", 0)

    def command(self):
        self.command_process.send_signal(self.chance.choice([signal.SIGINT, signal.SIGKILL]))
        self.command_process.wait(60)
        self.command_process = self.cluster.start(*self.arguments)

    def unreadable(self):
        name = key("batch", self.cluster.submit(questions(2), max_cost=0).id)
        self.cluster.redis.hset(name, "spec", json.dumps(json.loads(self.cluster.redis.hget(name, "spec")) | {"x": 1}))

    def flood(self):
        self.sim.set("a", error="huge")

    def cache(self):
        upkeep.clear_cache(self.cluster.store)


def test_faults_of_every_kind_leave_one_row_for_each_question_and_a_bill_under_the_cap(cluster, sim):
    chance = random.Random(int(os.environ.get("CHAOS_SEED", 1)))
    sim.set("a", latency_s=1, sigma=0.2, script=model, error="drip", only_if="zzendless")
    cluster.use_providers(sim.config("a", timeout_s=3, max_tokens=100))
    (cluster.folder / "unruly.py").write_text(UNRULY + RAISING_HOOK)
    scenario, asked = depots(refine_rounds=0), questions(600)
    scenario.roles[0].tools = ["misbehave"]
    harmful = dict(zip(chance.sample(range(20), 4), ("zzendless", "zztool", "zzraise", "zzdeadly"), strict=True))
    for index, word in harmful.items():
        asked[index] = asked[index].replace("(order", f"({word}")
    command = ("batch", *cluster.write_inputs(asked, scenario), "-o", "out.jsonl", "--max-cost", CAP_USD)
    chaos = Chaos(cluster, sim, command, chance)

    for fault in chance.sample(FAULTS, len(FAULTS)):
        calls = len(sim.calls) + chance.randint(2, 6)
        chaos.until(lambda calls=calls: len(sim.calls) >= calls, f"the calls before the fault '{fault}'")
        getattr(chaos, fault)()
    sim.set("a", latency_s=0.01)  # slow calls kept the cap from running out before the faults did
    chaos.until(lambda: chaos.command_process.poll() is not None, "the command")

    rows = read_jsonl(cluster.folder / "out.jsonl")
    assert [row["question"] for row in rows] == asked
    others = Counter(row["status"] for index, row in enumerate(rows) if index not in harmful)
    assert set(others) == {"answered", "over_budget"}
    endings = {word: rows[index]["status"] for index, word in harmful.items()}
    assert endings.pop("zzendless") in ("failed", "over_budget")
    assert endings.pop("zztool") in ("answered", "over_budget")
    assert (cluster.folder / "freeze.pids").exists()
    assert endings == {"zzraise": "failed", "zzdeadly": "failed"}
    (status,) = (batch for batch in cluster.client.status()["batches"] if batch["total"] == len(asked))
    assert billed_usd(sim.calls) <= status["cost_usd"] <= CAP_USD
    assert status["held_usd"] == 0
