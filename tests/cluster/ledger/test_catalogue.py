import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestra import ClusterError
from orchestra.cluster.ledger import indexes
from orchestra.cluster.ledger.catalogue import Catalogue
from orchestra.cluster.ledger.faults import TRIES
from orchestra.cluster.ledger.store import key
from orchestra.cluster.ledger.transitions import Ledger
from orchestra.cluster.ledger.view import Member
from orchestra.errors import OrchestraError
from tests.support.cluster import depots, questions
from tests.support.waiting import wait_for


@pytest.fixture
def before_builds(monkeypatch):
    """Has a function called at the start of each build, with the build's reporter of progress."""

    def install(function, build=indexes.build_here):
        monkeypatch.setattr(indexes, "build_here", lambda *args: (function(args[-1]), build(*args))[1])

    return install


def test_processes_and_batches_with_the_same_records_build_one_index(cluster, before_builds):
    before_builds((built := []).append)
    other_roles = depots()
    other_roles.roles[0].system_prompt = "Answer at length."
    batches = [cluster.submit(questions(1), each) for each in (depots(), depots(total_budget=77), other_roles)]
    processes = [Catalogue(cluster.store) for _ in range(2)]
    with ThreadPoolExecutor(6) as pool:
        jobs = [pool.submit(process.job, batch.id) for process in processes for batch in batches]
    bases = [job.result().pipeline.knowledge for job in jobs]

    assert [knowledge.search("Arden depot", 1)[0].id for knowledge in bases] == ["arden"] * 6
    assert len(built) == 1
    assert len({id(knowledge._ranker().index) for knowledge in bases}) == len(processes)

    for batch in batches:
        indexes.drop_unused_indexes(cluster.store)
        assert cluster.redis.scard(key("indexes")) == 1
        batch.delete()
    indexes.drop_unused_indexes(cluster.store)
    assert cluster.redis.keys(key("index*")) == []


def test_other_batches_load_during_a_build_whose_progress_is_in_the_status(cluster, before_builds):
    catalogue, may_end = Catalogue(cluster.store), threading.Event()
    other_records = depots()
    other_records.knowledge.pop()
    slow, other = cluster.submit(questions(1)), cluster.submit(questions(1), other_records)
    controller = Ledger(cluster.store, "controller", lease_s=60)
    controller.delays = catalogue.delays

    def progress():
        controller.heartbeat(Member("controller", "controller"))
        return slow.status().get("indexing")

    before_builds(lambda report: (report("embedding", 4, 9), may_end.wait(60)))
    assert catalogue.ready(slow.id) is None
    wait_for(lambda: progress() == {"stage": "embedding", "done": 4, "total": 9}, "the progress")
    before_builds(lambda report: None)
    assert catalogue.job(other.id)
    assert catalogue.ready(slow.id) is None
    assert "indexing: embedding records, 4 of 9 done" in cluster.run("status").stdout
    may_end.set()
    assert catalogue.job(slow.id)
    assert progress() is None


def test_a_build_that_always_fails_is_given_up_until_the_batch_is_retried(cluster, before_builds):
    def fail(report):
        tries.append(report)
        raise OrchestraError("no room")

    batch, tries = cluster.submit(questions(1)), []
    before_builds(fail)
    for _ in range(2):
        with pytest.raises(ClusterError, match="indexing failed 3 times: no room"):
            Catalogue(cluster.store).job(batch.id)
    assert len(tries) == TRIES
    before_builds(lambda report: None)
    batch.retry()
    assert Catalogue(cluster.store).job(batch.id)


def test_a_damaged_index_is_built_again(cluster):
    batch = cluster.submit(questions(1))
    Catalogue(cluster.store).job(batch.id)
    (name,) = cluster.redis.smembers(key("indexes"))
    cluster.redis.set(key("index", name.decode()), "garbage")
    assert Catalogue(cluster.store).job(batch.id).pipeline.knowledge.search("Arden depot", 1)[0].id == "arden"
