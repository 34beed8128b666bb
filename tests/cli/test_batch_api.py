"""--batch-api and --deadline at the command line, on a private cluster that is stopped while the provider works."""

import json
import re
import signal

import pytest

from orchestra.text.durations import read_duration
from tests.support.cluster import need, questions, read_jsonl
from tests.support.crashes import billed_usd, repeats
from tests.support.waiting import wait_for


@pytest.mark.parametrize(
    ("text", "seconds"), [("90m", 5400), ("6H", 21_600), ("1h 30min", 5400), ("1.5d", 129_600), ("20s", 20)]
)
def test_a_duration_is_read(text, seconds):
    assert read_duration(text) == seconds


@pytest.mark.parametrize("text", ["6", "", "0m", "-1h", "1h30", "6 weeks", "1e9s", "infh", "5ms", "9" * 400 + "d"])
def test_a_duration_that_is_unclear_is_refused(text):
    with pytest.raises(ValueError, match="such as 90m"):
        read_duration(text)


@pytest.fixture
def command(site, sim):
    site.use_providers(sim.config("a", batch_api=True))
    sim.batches.set("a", ends_after_s=None)
    return ("batch", *site.write_inputs(questions(12)), "-o", "out.jsonl", "--no-cache")


def test_a_dry_run_gives_both_prices_and_tells_of_waves(site, sim, command):
    def prices(printed, line):
        return [float(each) for each in re.findall(r"\$([\d.]+)", re.search(f"^{line}: .*", printed, re.M)[0])]

    live = site.run(*command, "--dry-run", "--max-cost", 1).stdout
    deferred = site.run(*command, "--dry-run", "--batch-api", "--deadline", "90m", "--max-cost", 0.01).stdout

    assert prices(live, "Dollars") == prices(deferred, "Without --batch-api")
    assert prices(deferred, "Dollars") == prices(live, "With --batch-api")
    assert prices(deferred, "Dollars") == pytest.approx([each / 2 for each in prices(live, "Dollars")], abs=1e-4)
    assert ("several waves" in live, "several waves" in deferred) == (False, True)
    assert "live after 1 h 30 min" in deferred


def test_a_redis_that_keeps_nothing_is_refused_before_anything_is_sent(site, sim, command):
    site.hide_redis_server()
    assert "install redis-server" in site.run(*command, "--batch-api", expect=2).stderr
    assert (sim.batches.of("a"), sim.calls) == ([], [])


def sent(sim):
    return sum(len(batch.requests) for batch in sim.batches.of("a"))


def kill_all(site, process):
    process.kill()
    wait_for(lambda: not site.live_processes(), "the children to end")


def test_the_same_command_picks_up_what_the_provider_did_while_nothing_ran(site, sim, command):
    need("redis-server")
    one_wave = re.search(r"needs a cap of \$([\d.]+)", site.run(*command, "--dry-run", "--max-cost", 0).stdout)[1]
    first = site.start(*command, "--batch-api", "--max-cost", one_wave)
    wait_for(lambda: sent(sim) == 12 and "calls wait for the batch API of a" in first.log.read_text(), "the wait")
    first.send_signal(signal.SIGHUP)
    assert first.wait(60) == 130
    assert "The provider goes on meanwhile: 12 calls at a" in first.log.read_text()
    assert re.search(r"waiting: 12 calls at a for \d+ s \(since 20", site.run("status").stdout)

    second = site.start(*command)
    wait_for(lambda: "it began with --batch-api, and goes on so" in second.log.read_text(), "the note")
    kill_all(site, second)
    assert sim.batches.open("a") == sim.batches.of("a")

    sim.batches.release("a")
    site.run(*command, "--batch-api", "--patience", 1)
    rows = read_jsonl(site.folder / "out.jsonl")
    assert [row["status"] for row in rows] == ["answered"] * 12
    assert (len(sim.calls), repeats(sim.calls), all(call.batch for call in sim.calls)) == (12, 0, True)
    assert sum(row["cost_usd"] for row in rows) == pytest.approx(billed_usd(sim.calls) / 2)
    assert not sim.batches.left("a")


def test_batches_that_a_private_cluster_left_are_named_and_can_be_ended_at_the_provider(site, sim, command):
    need("redis-server")
    for count, flags in ((12, ()), (24, ("--instruction", "Be brief."))):
        process = site.start(*command, "--batch-api", *flags)
        wait_for(lambda count=count: sent(sim) == count, "every call")
        kill_all(site, process)
    earlier = re.search(r"batch (\w+) asked something else, and has \d+ calls? at a", process.log.read_text())[1]

    providers = site.env.pop("ORCHESTRA_PROVIDERS")
    assert "pass the --providers" in site.run("cancel", earlier, expect=2).stderr
    site.run("cancel", earlier, "--providers", providers)
    later, cancelled = json.loads(site.run("status", "--json").stdout)["batches"]
    assert 0 < cancelled["cost_usd"] == pytest.approx(billed_usd(sim.calls) / 2)
    assert [each["calls"] for each in later["batch_api"]["waiting"]] == [12]

    site.run("delete", later["id"], "--providers", providers)
    assert {each.state for each in sim.batches.of("a")} == {"cancelled"}
    assert not sim.batches.left("a")
