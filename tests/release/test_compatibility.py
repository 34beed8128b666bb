"""What programs call and what users store keep working in later releases."""

from pathlib import Path

import pytest

from orchestra import Row, load_scenario
from tests.release.capture import restore
from tests.release.surface import surface
from tests.support.cluster import depots, finished_rows, read_jsonl

HERE = Path(__file__).parent
each_sample = pytest.mark.parametrize("sample", sorted((HERE / "stored").iterdir()), ids=lambda path: path.name)


def holds(new, old):
    """Whether a value has all of an older one. Fields may have been added."""
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_the_public_surface_is_the_listed_one():
    """The list may gain names, flags and optional parameters. It loses none."""
    assert surface() == (HERE / "surface.txt").read_text("utf-8").splitlines()


@each_sample
def test_stored_files_open_whole(sample):
    assert load_scenario(sample / "scenario.yaml") == depots()
    for stored in read_jsonl(sample / "results.jsonl"):
        assert holds(Row.model_validate(stored).model_dump(mode="json"), stored)


@each_sample
def test_a_stored_ledger_gives_its_rows_and_finishes_its_work(sample, paid_cluster, sim):
    cluster = paid_cluster
    restore(cluster.redis, sample / "redis.jsonl")
    batches = {batch["state"]: batch for batch in cluster.client.status()["batches"]}
    for command in ("results", "episodes"):
        cluster.run(command, batches["finished"]["id"], "-o", f"{command}.jsonl")
        assert holds(read_jsonl(cluster.folder / f"{command}.jsonl"), read_jsonl(sample / f"{command}.jsonl"))

    cluster.launch()
    paused = cluster.client.batch(batches["paused"]["id"])
    paused.resume()
    rows = finished_rows(paused)
    assert [(row.status, row.calls) for row in rows] == [("answered", 1)] * 6
    assert len(sim.calls) == 6 - batches["paused"]["done"] == 4
