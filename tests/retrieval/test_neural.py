"""The neural extra, with real models. One test uses them, so that one process pays for loading them."""

import os
import sys
from importlib.util import find_spec

import pytest
from poincare_memory import Memory

from orchestra.errors import InputError
from orchestra.retrieval import neural
from orchestra.retrieval.base import KnowledgeBase
from orchestra.schemas.scenario import ControllerPolicy
from tests.support.indexes import shared_index
from tests.support.knowledge import NOW, SUPPORT, item, knowledge_of, scenario_of

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
PETS = item("pets", "Dogs are welcome in the office.")
PUPPY = "Can I bring my puppy to work?"

needs_extra = pytest.mark.skipif(
    find_spec("sentence_transformers") is None and not os.environ.get("CI"), reason="needs the neural extra"
)


def found(knowledge, query, **options):
    return [hit.id for hit in knowledge.search(query, 5, **options)]


@needs_extra
def test_real_models(tmp_path):
    check_meaning_finds_what_words_do_not()
    check_the_shared_index_holds_the_vectors()
    check_the_reranker_puts_the_answer_first()
    with pytest.raises(InputError, match=r"policy\.embedder: cannot load the model"):
        found(knowledge_of(PETS, embedder=str(tmp_path)), PUPPY)
    with pytest.raises(InputError, match="not a cross-encoder"):
        found(knowledge_of(*SUPPORT, reranker=EMBEDDER), "rate limit")


def check_meaning_finds_what_words_do_not():
    assert found(knowledge_of(*SUPPORT, PETS), PUPPY) == []
    expired = item("ban", "Dogs are banned from the office.", valid_until_days_ago=3)
    knowledge = knowledge_of(*SUPPORT, PETS, expired, embedder=EMBEDDER)
    assert found(knowledge, PUPPY) == ["pets"]
    assert found(knowledge, PUPPY, branch_id="api") == []
    assert found(knowledge, "Who painted the Mona Lisa?") == []
    assert found(knowledge, "ticket 4411")[0] == "t4411"

    memory = Memory(clock=lambda: NOW)
    knowledge = KnowledgeBase(None, NOW, memory=memory, policy=ControllerPolicy(embedder=EMBEDDER))
    assert found(knowledge, PUPPY) == []
    memory.add(PETS["text"], id="mine")
    assert found(knowledge, PUPPY) == ["mine"]


def check_the_shared_index_holds_the_vectors():
    scenario = scenario_of(*SUPPORT, PETS, embedder=EMBEDDER)
    expected = KnowledgeBase(scenario, NOW).search(PUPPY, 5)
    shared, reports = shared_index(scenario)
    assert [stage for stage, _, _ in reports] == ["reading", "embedding"]
    second, ran = KnowledgeBase(scenario, NOW, shared_index=shared), []
    second.aside = lambda work: ran.append(work()) or ran[-1]
    assert second.search(PUPPY, 5) == expected == ran[-1].hits


def check_the_reranker_puts_the_answer_first():
    items = [
        item("film", "People Live in Berlin is a song."),
        item("count", "Berlin has a population of 3.5 million registered inhabitants, who live in twelve boroughs."),
    ]
    question = "How many people live in Berlin?"
    assert found(knowledge_of(*SUPPORT, *items), question) == ["film", "count"]
    assert found(knowledge_of(*SUPPORT, *items, reranker=RERANKER), question) == ["count", "film"]


@needs_extra
def test_a_missing_model_folder_is_refused_before_any_work(tmp_path):
    neural.check_available(ControllerPolicy(embedder=EMBEDDER, reranker=str(tmp_path)))
    with pytest.raises(InputError, match="no model folder"):
        neural.check_available(ControllerPolicy(reranker=str(tmp_path / "absent")))


def test_without_the_extra_only_a_search_with_a_model_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    neural.check_available(ControllerPolicy())
    with pytest.raises(InputError, match=r"policy\.reranker needs the neural extra"):
        neural.check_available(ControllerPolicy(reranker=RERANKER))
    knowledge = knowledge_of(PETS, embedder="never-loaded")
    assert knowledge.record("pets").text == PETS["text"]
    for _ in range(2):
        with pytest.raises(InputError, match=r"policy\.embedder needs the neural extra"):
            found(knowledge, PUPPY)
