"""A cluster and an embedder that it cannot always get."""

import shutil

from orchestra import load_scenario
from tests.support.cluster import finished_rows
from tests.support.embedder import VETTED, model_folder, write_documents
from tests.support.waiting import wait_for


def test_a_host_that_lacks_the_model_says_so_and_waits(cluster):
    files, scenario = model_folder(), load_scenario(write_documents(cluster.folder))
    scenario.policy.embedder = f"onnx:{cluster.folder / 'model'}"
    batch = cluster.submit([VETTED], scenario)
    cluster.launch()
    wait_for(lambda: "cannot load the embedding model" in str(batch.status()), "the reason")
    assert "Give that host the model" in " ".join(cluster.run("status").stdout.split())
    assert list(batch.rows()) == []

    shutil.copytree(files, cluster.folder / "draft").rename(cluster.folder / "model")
    [row] = finished_rows(batch)
    assert row.run.plan.subtasks[0].evidence_ids[0].startswith("screening")
    assert row.status != "failed"


def test_a_rerun_finds_its_batch_though_only_one_run_could_get_the_model(cluster):
    model_folder()
    write_documents(cluster.folder)
    (cluster.folder / "questions.txt").write_text(VETTED)
    command = ("batch", "docs", "questions.txt", "-o", "out.jsonl", "--max-cost", "1")
    offline = {"ORCHESTRA_EMBEDDER": "", "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(cluster.folder / "empty")}
    first = cluster.start(*command, env=offline)
    wait_for(lambda: cluster.client.status()["batches"], "the batch")
    first.kill()
    assert "searching by words alone" in first.log.read_text()

    cluster.launch()
    cluster.env["ORCHESTRA_EMBEDDER"] = ""
    assert "searching by words alone" not in cluster.run(*command).stderr
    assert len(cluster.client.status()["batches"]) == 1
