"""What users stored with commit 71cbb6c still opens, and its unfinished work is finished and paid for once.

That commit made every sample, with simulated providers. In those of Redis, times were moved ten years back, to be past
on any clock, and the search index, which is rebuilt, was left out. A new format gets a folder of its own.
"""

import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest
from celery import Celery

from orchestra import Row, load_scenario
from tests.release.restore import restore
from tests.support.cluster import depots, finished_rows, read_jsonl
from tests.support.crashes import billed_usd
from tests.support.waiting import wait_for

HERE = Path(__file__).parent
V1, JOURNAL, KILLED = (HERE / "stored" / name for name in ("v1", "v1-journal", "v1-killed"))


def holds(new, old):
    """Whether a value has all of an older one. Fields may have been added."""
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def has_keys(new, old):
    if isinstance(old, dict):
        return all(name in new and has_keys(new[name], value) for name, value in old.items())
    if isinstance(old, list) and old:
        return bool(new) and has_keys(new[0], old[0])
    return True


def orders_asked(sim):
    return sorted(int(number) for call in sim.calls for number in re.findall(r"order (\d)x", call.prompt))


def test_the_frozen_files_are_unchanged():
    """If one of them makes a test fail, mend the code."""
    frozen = [HERE / "surface.txt", HERE / "defaults.json", *filter(Path.is_file, (HERE / "stored").rglob("*"))]
    found = {f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(HERE)}" for path in frozen}
    assert found == set((HERE / "SHA256SUMS").read_text("utf-8").splitlines())


def test_stored_files_open_whole():
    assert load_scenario(V1 / "scenario.yaml") == depots()
    for stored in read_jsonl(V1 / "results.jsonl"):
        assert holds(Row.model_validate(stored).model_dump(mode="json"), stored)


def test_a_stored_ledger_gives_its_rows_and_finishes_its_work(paid_cluster, sim):
    cluster = paid_cluster
    restore(cluster.redis, V1 / "redis.jsonl")
    batches = {batch["state"]: batch for batch in cluster.client.status()["batches"]}
    for command in ("results", "episodes"):
        cluster.run(command, batches["finished"]["id"], "-o", f"{command}.jsonl")
        assert holds(read_jsonl(cluster.folder / f"{command}.jsonl"), read_jsonl(V1 / f"{command}.jsonl"))

    cluster.launch()
    paused = cluster.client.batch(batches["paused"]["id"])
    paused.resume()
    rows = finished_rows(paused)
    assert [(row.status, row.calls) for row in rows] == [("answered", 1)] * 6
    assert len(sim.calls) == 6 - batches["paused"]["done"] == 4
    assert {transcript.wording for row in rows for transcript in row.run.transcripts} == {1}


def test_a_journal_is_found_and_only_its_missing_rows_are_paid_for(site, sim):
    """`batch` ran without redis-server, and was killed with three of six rows done and three calls in flight."""
    shutil.copytree(JOURNAL / "journal", site.folder / ".orchestra" / "journal")
    (journal,) = (site.folder / ".orchestra" / "journal").iterdir()
    entries = [json.loads(line) for line in journal.read_text("utf-8").splitlines() if line]
    site.hide_redis_server()
    site.use_providers(sim.config("a"))

    done = site.run("batch", JOURNAL / "scenario.json", JOURNAL / "questions.txt", "-o", "out.jsonl", "--workers", 1)

    rows = read_jsonl(site.folder / "out.jsonl")
    assert [row["status"] for row in rows] == ["answered"] * 6
    assert holds(rows[:3], [entry["row"] for entry in entries if entry["row"]])
    assert orders_asked(sim) == [3, 4, 5]
    reported = float(re.findall(r"\$([\d.]*\d)", done.stderr)[-1])
    assert reported == pytest.approx(entries[-1]["spent_usd"] + billed_usd(sim.calls), abs=1e-4)
    assert not journal.exists()


def test_a_batch_killed_in_flight_is_finished(paid_cluster, sim):
    """Its controller and worker were killed together, just after status.json was written. Of its nine questions:

    - the first has its reply, and the dead worker leases the task that would end it;
    - the second is a chain whose first step is done, and whose second is a message in a Celery queue;
    - three have calls in flight, with leases and holds;
    - four are not admitted yet, and the reply to the last of them is in the cache.
    """
    cluster = paid_cluster
    restore(cluster.redis, KILLED / "redis.jsonl")
    stored = json.loads((KILLED / "status.json").read_text("utf-8"))
    (before,) = stored["batches"]
    batch = cluster.client.batch(before["id"])
    kept = ("state", "total", "done", "calls", "cost_usd", "held_usd", "max_cost_usd")
    assert holds(batch.status(), {name: before[name] for name in kept})

    # Alone, a worker has only the stored message to go by. A controller would make up for one that it could not read.
    worker = cluster.add_worker()
    wait_for(lambda: sim.calls, "the queued step")
    assert "compare it with the Corvo depot" in sim.calls[0].prompt
    with Celery(broker=cluster.url, set_as_current=False) as app:
        (tasks,) = wait_for(app.control.inspect(limit=1).registered, "the worker's tasks").values()
    assert {"orchestra.answer", "orchestra.synthesise"} <= set(tasks)
    controller = cluster.add_controller()
    rows = finished_rows(batch)

    assert [row.status for row in rows] == ["answered"] * 9
    assert len(rows[1].run.responses) == 2
    assert (orders_asked(sim), len(sim.calls)) == ([1, 2, 3, 4, 5, 6], 7)
    status = json.loads(cluster.run("status", "--json").stdout)
    (after,) = status["batches"]
    assert (after["held_usd"], after["cached_calls"]) == (0, 1)
    assert after["cost_usd"] == pytest.approx(before["cost_usd"] + before["held_usd"] + billed_usd(sim.calls))
    before["bottleneck"] = None  # a finished batch has none
    assert has_keys(status, stored)
    assert not any("Traceback" in process.log.read_text() for process in (worker, controller))
