from concurrent.futures import ThreadPoolExecutor

from orchestra.cluster.ledger.catalogue import Catalogue
from tests.support.cluster import questions


def test_processes_that_search_at_once_build_one_index(cluster):
    batch, built = cluster.submit(questions(1)), []

    def aside(work):
        result = work()
        if isinstance(result, bytes):
            built.append(result)
        return result

    bases = [Catalogue(cluster.store, aside).job(batch.id).pipeline.knowledge for _ in range(6)]
    with ThreadPoolExecutor(len(bases)) as pool:
        hits = list(pool.map(lambda knowledge: knowledge.search("Arden depot", 1), bases))
    assert [hit.id for (hit,) in hits] == ["arden"] * 6
    assert len(built) == 1
