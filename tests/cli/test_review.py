"""`orchestra review` on the embedded default, where only files outlast a command."""

import re
import signal

import httpx2

from tests.support.cluster import free_port, questions, read_jsonl
from tests.support.waiting import wait_for


def test_a_batch_and_its_decisions_outlast_each_command_and_a_kill(site, sim):
    site.hide_redis_server()
    site.use_providers(sim.config("a"))
    command = ("batch", *site.write_inputs(questions(3)), "-o", "out.jsonl", "--no-cache", "--max-cost")
    said = site.run(*command, 0, expect=1).stderr
    batch = re.search(r"`orchestra review (\w+)`.$", said)[1]

    reviewing = site.start("review", "--no-browser", "--port", free_port())
    page = wait_for(lambda: re.search(rf"(http://\S+/batches/{batch}/review)", reviewing.log.read_text()), "the URL")
    with httpx2.Client(trust_env=False, timeout=60) as http:
        token = {"X-XSRFToken": re.search(r'data-token="(.*?)"', http.get(page[1]).text)[1]}
        reviewing.send_signal(signal.SIGSTOP)  # so that only the dashboard can write the decision down
        change = {"revision": 0, "verdict": "approved", "answer": "By hand."}
        http.post(f"{page[1]}/rows/3", json=change, headers=token).raise_for_status()
    reviewing.kill()
    wait_for(lambda: not site.live_processes(), "the children to end")
    with (site.folder / f".orchestra/batches/{batch}/rows.jsonl").open("a") as file:
        file.write('\n{"index": 2, "questi')

    assert "decisions: 1, of which 1 not yet exported" in site.run("status").stdout
    assert f"Continuing batch {batch}" in site.run(*command, 1, expect=1).stderr
    rows = read_jsonl(site.folder / "out.jsonl")
    assert ([row["status"] for row in rows], rows[2]["answer"], len(sim.calls)) == (["answered"] * 3, "By hand.", 2)
    assert "with its decisions: 1, of which 0" in site.run("delete", batch).stderr
    assert not list(site.folder.glob(".orchestra/batches/*"))
