"""`orchestra review` on the embedded default, where only files outlast a command."""

import json
import os
import re
from contextlib import closing
from urllib.request import ProxyHandler, build_opener

from orchestra.cluster.client.review import decide
from orchestra.local.archive import ArchivingStore
from orchestra.schemas.decisions import Decision
from tests.support.cluster import free_port, questions, read_jsonl
from tests.support.waiting import wait_for


def test_a_batch_and_its_decisions_outlast_each_command_and_a_kill(site, sim, monkeypatch):
    monkeypatch.chdir(site.folder)
    site.hide_redis_server()
    site.use_providers(sim.config("a"))
    command = ("batch", *site.write_inputs(questions(3)), "-o", "out.jsonl", "--no-cache", "--max-cost")
    said = site.run(*command, 0, expect=1).stderr
    batch = re.search(r"`orchestra review (\w+)`.$", said)[1]

    reviewing = site.start("review", "--no-browser", "--port", free_port())
    page = wait_for(lambda: re.search(rf"(http://\S+/batches/{batch}/review)", reviewing.log.read_text()), "the URL")
    assert build_opener(ProxyHandler({})).open(page[1]).status == 200
    with closing(ArchivingStore(json.loads((site.folder / ".orchestra/running.json").read_text())["url"])) as store:
        decide(store, batch, 2, Decision(verdict="approved", answer="By hand.", by="ana"), 0)
    reviewing.kill()
    wait_for(lambda: not set(site.live_processes()) - {os.getpid()}, "the children to end")
    with (site.folder / f".orchestra/batches/{batch}/rows.jsonl").open("a") as file:
        file.write('\n{"index": 2, "questi')

    assert "decisions: 1, of which 1 not yet exported" in site.run("status").stdout
    assert f"Continuing batch {batch}" in site.run(*command, 1, expect=1).stderr
    rows = read_jsonl(site.folder / "out.jsonl")
    assert ([row["status"] for row in rows], rows[2]["answer"], len(sim.calls)) == (["answered"] * 3, "By hand.", 2)
    assert "with its decisions: 1, of which 0" in site.run("delete", batch).stderr
    assert not list(site.folder.glob(".orchestra/batches/*"))
