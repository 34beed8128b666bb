"""Shared scaffolds on a real Redis: with workers, without them, and on the private cluster."""

import json
import re
from pathlib import Path

import pytest

from orchestra import Orchestrator
from orchestra.analysis.replay import replay
from orchestra.cli import main
from orchestra.cluster.calling.caller import MustWait
from orchestra.cluster.ledger.store import key
from orchestra.cluster.sharing.steps import StatesInLedger
from orchestra.cluster.sharing.stored import stored_states
from orchestra.local.archive import Archive, save
from orchestra.plugins.invoking import Outcome
from tests.cluster.ledger.test_ledger import Bench
from tests.support.cluster import finished_rows, kill, questions, read_jsonl
from tests.support.provider_shapes import tool_results
from tests.support.provider_sim import Asks
from tests.support.sharing import answer_with, keeping, text_of, translator
from tests.support.waiting import wait_for

PLUGIN = "tests.support.sharing"
OWNERS = {"own": "", "named": "house"}


@pytest.fixture
def command(cluster, capsys):
    def run(*args, expect=0):
        assert main(["scaffolds", *args, "--redis", cluster.url]) == expect
        printed = capsys.readouterr()
        return printed.out or printed.err

    return run


def marker(body):
    if results := tool_results(body):
        return answer_with(f"Mark {results[0]}.", body)
    order = int(re.search(r"order (\d+)x", text_of(body))[1])
    return Asks([("mark", {"text": f"{order}{' held' * (order >= 10)}"})])


def test_two_workers_change_a_state_at_once_and_one_is_killed(paid_cluster, sim, command):
    cluster, scenario = paid_cluster, keeping("tally", "receipts")
    sim.set("a", script=marker, gather=8)
    sim.set("b", script=marker)
    cluster.add_controller()
    env = {"PYTHONPATH": str(Path(__file__).parents[3])}
    victim, _ = (cluster.add_worker("--plugin", PLUGIN, slots=4, env=env) for _ in range(2))
    (cluster.folder / f"hold-{victim.pid}").touch()
    cluster.await_members(2)
    batch = cluster.submit(questions(40), scenario)
    wait_for((cluster.folder / "holding").exists, "an operation whose turn is not saved")
    kill(victim)
    rows = finished_rows(batch)
    marks = json.loads(command("show", "--batch", batch.id))["tally"]["marks"]
    assert sorted(int(mark.split()[0]) for mark in marks) == list(range(40))
    sent = [call.body["messages"] for call in sim.calls]
    setting = Orchestrator(scenario, plugins=[PLUGIN])._pipeline.setting
    for order, row in enumerate(rows):
        first = row.run.transcripts[0].turns[0]
        place = int(first.tool_results[0].content)
        assert (marks[place - 1].split()[0], first.scaffolds) == (
            str(order),
            {"receipts": {"got": [f"tally #{place}"]}},
        )
        assert [prompt.request.messages in sent for prompt in replay(setting, row.run)] == [True, True]
    assert cluster.redis.ttl(key("batch", batch.id, "scaffolds")) > 0
    batch.delete()
    assert cluster.redis.keys("*scaffolds*") == []


def count(states):
    return Outcome("done", states={name: {"n": state.get("n", 0) + 1} for name, state in states.items()})


def claim(bench):
    (lease,) = bench.take(1)
    step = bench.ledger.claim(*bench.send(lease)[0])
    return step, StatesInLedger(bench.store, step)


def test_a_shelved_step_sees_what_it_saw_and_operates_once_and_a_stale_one_not_at_all(cluster, command):
    bench = Bench(cluster, 1)
    lease, first = claim(bench)
    assert first.seen(0, lambda: first.read(OWNERS)) == {"own": {}, "named": {}}
    for _ in range(2):  # as when Redis's reply is lost
        assert first.operate(OWNERS, "0:0", count).text == "done"
    bench.ledger.shelve(lease, ())
    with pytest.raises(MustWait):
        first.operate(OWNERS, "0:1", count)
    _, second = claim(bench)
    assert second.seen(0, lambda: second.read(OWNERS)) == {"own": {}, "named": {}}
    assert second.operate(OWNERS, "0:0", pytest.fail).text == "done"
    assert second.read(OWNERS) == {"own": {"n": 1}, "named": {"n": 1}}

    def reset_meanwhile(states):
        if states["named"]:
            command("reset", "house")
        return count(states)

    second.operate(OWNERS, "1:0", reset_meanwhile)
    assert second.read(OWNERS) == {"own": {"n": 2}, "named": {"n": 1}}
    listed = [(each["name"], each["batch"], each["bytes"]) for each in json.loads(command("list", "--json"))]
    assert listed == [("house", None, 7), (None, bench.batch.id, 7)]
    bench.batch.delete()
    with pytest.raises(MustWait):
        second.operate(OWNERS, "2:0", count)
    assert stored_states(cluster.store, batch=bench.batch.id) == {}
    assert json.loads(command("show", "house")) == {"named": {"n": 1}}


def test_a_batchs_own_state_is_archived_with_it_and_so_is_a_reset(cluster, command, monkeypatch):
    monkeypatch.chdir(cluster.folder)
    bench, archive = Bench(cluster, 1), Archive(cluster.store)
    claim(bench)[1].operate({"own": ""}, "0:0", count)
    save(cluster.store, bench.batch.id, [0])
    for left in ({"own": {"n": 1}}, {}):
        cluster.redis.flushall()
        assert archive.restore(bench.batch.id)
        assert json.loads(command("show", "--batch", bench.batch.id)) == left
        command("reset", "--batch", bench.batch.id)
        archive.catch_up()


def test_the_command_refuses_what_is_not_there_and_resets_what_it_cannot_read(cluster, command):
    cluster.redis.sadd(key("scaffolds"), "house")
    cluster.redis.hset(key("scaffolds", "house"), "glossary", '{"format_version": 2, "state": {}}')
    assert "no state is named" in command("reset", "hose", expect=2)
    assert "either a state's name or --batch" in command("reset", expect=2)
    assert "only of: glossary" in command("reset", "house", "--only", "tally", expect=2)
    assert "nope" in command("show", "--batch", "nope", expect=2)
    assert "from a later Orchestra" in command("show", "house", expect=2)
    assert "Reset glossary" in command("reset", "house", "--only", "glossary")
    assert cluster.redis.keys("*scaffolds*") == []


def test_without_a_redis_server_a_named_glossary_outlives_its_command(site, sim):
    site.hide_redis_server()
    site.use_providers(sim.config("a"), sim.config("b"))
    sim.set("a", script=translator, gather=3)
    site.run("batch", *site.write_inputs(questions(3), keeping()), "-o", "out.jsonl", "--scaffold", "glossary:de")
    (answer,) = {row["answer"] for row in read_jsonl(site.folder / "out.jsonl")}
    assert len(sim.calls) == 6
    assert json.loads(site.run("scaffolds", "show", "de").stdout)["glossary"]["terms"]["crates"] in answer
    site.run("scaffolds", "reset", "de")
    assert list((site.folder / ".orchestra/shared").iterdir()) == []
