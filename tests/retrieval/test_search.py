import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from poincare_memory import Memory

from orchestra.errors import OrchestraError
from orchestra.retrieval import index
from orchestra.retrieval.base import KnowledgeBase
from orchestra.retrieval.sources import MemorySource
from tests.support.indexes import never_indexed, shared_index
from tests.support.knowledge import NOW, SUPPORT, item, knowledge_of, scenario_of


def found(knowledge, query, k=5, **options):
    return [hit.id for hit in knowledge.search(query, k, **options)]


def test_the_best_record_comes_first_and_nothing_irrelevant_follows():
    knowledge = knowledge_of(*SUPPORT)
    assert found(knowledge, "When does a token expire?") == ["tokens"]
    assert found(knowledge, "What is the founder's favourite colour?") == []


def test_a_record_is_found_through_its_headings_which_take_no_place():
    items = []
    for product in ("Postgres", "Redis"):
        items += [
            item(product, product),
            item(f"{product}-net", "Networking", product),
            item(f"{product}-opt", "Options", f"{product}-net"),
            item(f"{product}-port", "The default port is set at install time.", f"{product}-opt"),
        ]
    assert found(knowledge_of(*items), "redis networking port") == ["Redis-port", "Postgres-port"]


def test_a_parent_that_states_a_fact_is_evidence():
    knowledge = knowledge_of(item("cap", "Uploads are capped at 5 GB"), item("split", "Split larger files.", "cap"))
    assert found(knowledge, "How are uploads capped?")[0] == "cap"


def test_a_branch_that_the_top_hit_names_is_followed():
    knowledge = knowledge_of(
        item("novel", "The novel Salt Roads was printed by Heron Press."),
        item("press", "Heron Press"),
        item("town", "Its offices lie in Leeds.", "press"),
        *SUPPORT,
    )
    assert found(knowledge, "Where is the printer of Salt Roads based?") == ["novel", "town"]


def test_a_search_can_be_held_to_a_branch():
    assert found(knowledge_of(*SUPPORT), "rate limit backups", branch_id="storage") == ["retention"]


def test_age_reorders_and_never_hides():
    old, new = (item(id, "The office is in Leeds.", days_ago=days) for id, days in [("old", 5000), ("new", 2)])
    assert found(knowledge_of(old, new), "office") == ["new", "old"]
    assert found(knowledge_of(old, new, decay="none"), "office") == ["old", "new"]


@pytest.mark.parametrize("decay", ["none", "half_life:720+validity"])
def test_a_validity_window_hides(decay):
    knowledge = knowledge_of(
        item("past", "The fee is 5 euros.", valid_until_days_ago=10),
        item("present", "The fee is 7 euros.", valid_from_days_ago=10),
        item("future", "The fee is 9 euros.", valid_from_days_ago=-10),
        decay=decay,
    )
    assert found(knowledge, "fee") == ["present"]


@pytest.mark.parametrize("name", ["ticket #4411", "Ticket 4411's fix", "TICKET 4411", "t4411"])
def test_a_named_record_is_always_among_the_hits(name):
    ranking = knowledge_of(*SUPPORT).rank(f"May a burst of requests pass the rate limit, as in {name}?", 2)
    assert ranking.entities == ["t4411"]
    assert [hit.id for hit in ranking.top(2)] == ["burst", "t4411"]


@pytest.mark.parametrize(
    ("question", "entities"),
    [
        ("Why does the athlete always limp?", []),
        ("Give the athlete a drill", []),
        ("Is Athlete A fit?", ["a"]),
        ("is athlete a fit?", ["a"]),
        ("What did release 2.4.1 fix?", ["patch"]),
        ("Please note the time", []),
        ("北京大学在哪里？", ["school"]),
    ],
)
def test_only_whole_names_match(question, entities):
    knowledge = knowledge_of(
        item("a", "Athlete A: runs 400 m"),
        item("b", "Athlete B: runs 200 m"),
        item("minor", "Release 2.4 (spring): new cursors"),
        item("patch", "Release 2.4.1 (summer): mended cursors"),
        item("school", "北京大学：位于海淀区"),
        *(item(f"n{number}", f"Note: rule {number}") for number in range(9)),
    )
    assert knowledge.rank(question, 5).entities == entities


def test_a_record_gives_its_date_and_weight_without_an_index():
    knowledge = KnowledgeBase(scenario_of(*SUPPORT), NOW, shared_index=never_indexed(scenario_of(*SUPPORT)))
    assert [knowledge.record(id).date for id in ("limit", "t44", "burst")] == ["20 days ago", "1 day ago", ""]
    assert knowledge.record("limit").weight == pytest.approx(0.5 ** (20 / 30))


def test_an_index_from_another_process_serves_any_clock():
    share, reports = shared_index(scenario_of(*SUPPORT))
    assert reports == [("reading", 0, len(share.items))]
    expected = knowledge_of(*SUPPORT).search("rate limit in ticket 44", 5)
    for now in (NOW, NOW.replace(year=2030)):
        knowledge = KnowledgeBase(scenario_of(*SUPPORT), now, shared_index=share)
        assert knowledge.search("rate limit in ticket 44", 5) == expected


def test_an_index_of_another_version_is_refused(monkeypatch):
    data = index.build_index(MemorySource(Memory(), NOW)).to_bytes()
    monkeypatch.setattr(index, "FORMAT_VERSION", 0)
    with pytest.raises(OrchestraError, match="another version"):
        index.Index.from_bytes(data)


def test_a_callers_memory_is_the_source_even_after_it_changes():
    memory = Memory(clock=lambda: NOW)
    knowledge = KnowledgeBase(scenario_of(*SUPPORT), NOW, memory=memory)
    assert found(knowledge, "rate limit") == []
    memory.add("The rate limit is 9.", id="mine")
    assert found(knowledge, "rate limit") == ["mine"]
    assert knowledge.record("mine").text == "The rate limit is 9."


def test_a_very_deep_tree_is_searched():
    levels = [item(f"h{n}", f"Level {n}", f"h{n - 1}" if n else "root") for n in range(45)]
    assert found(knowledge_of(*levels, item("leaf", "The pearl lies here.", "h44")), "pearl") == ["leaf"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text(min_size=1).map(lambda text: f"{text}."), max_size=5), st.text())
def test_any_text_gives_distinct_hits_in_order(texts, query):
    items = [item(f"r{n}", text, f"r{n // 2 - 1}" if n > 1 else "root") for n, text in enumerate(texts)]
    hits = knowledge_of(*items).search(" ".join([query, *texts]), 3)
    assert len({hit.id for hit in hits}) == len(hits)
    assert all(hit.score > 0 for hit in hits)
    assert hits == sorted(hits, key=lambda hit: -hit.score)


def test_a_record_gives_its_headings_without_an_index():
    scenario = scenario_of(
        item("fs", "File system"),
        item("dir", "## Class: fs.Dir\n\nA directory stream.", "fs"),
        item("close", "Closes the handle.", "dir"),
        item("titled", "File system: an overview.", "fs"),
        *(item(f"h{n}", f"Level {n} " + "long " * 12, f"h{n - 1}" if n else "root") for n in range(9)),
    )
    knowledge = KnowledgeBase(scenario, NOW, shared_index=never_indexed(scenario))
    headings = [knowledge.record(id).heading for id in ("close", "titled", "fs", "root")]
    assert headings == ["File system > Class: fs.Dir", "", "", ""]
    assert [title[:7] for title in knowledge.record("h8").heading.split(" > ")] == ["Level 6", "Level 7"]


MANUAL = [
    item("flags", "Options"),
    item("e", "-e, --eval", "flags"),
    item("evaluates", "Evaluates its argument.", "e"),
    item("p", "-p, --print", "flags"),
    item("prints", "Like the option above, e.g. for scripts, but prints.", "p"),
    item("server", "Class: net.Server"),
    item("event", "Event: 'close'", "server"),
    item("emitted", "Emitted when all connections end.", "event"),
    item("read", "fs.read(fd, buffer, offset, length, position, encoding, flags, callback)"),
    item("reads", "Fills the buffer.", "read"),
    item("prose", "Read the fs overview before you read about fs streams."),
    item("sync", "Syncing\n\nFlushes data to the disk, and returns when the device reports that it is stored."),
    item("aside", "Syncing is slow."),
]


@pytest.mark.parametrize(
    ("question", "best"),
    [
        ("What does -e do?", "evaluates"),
        ("What does --print do?", "prints"),
        ("When does net.Server send the close event?", "emitted"),
        ("What does fs.read do?", "reads"),
        ("What does syncing do?", "sync"),
    ],
)
def test_a_manual_is_found_by_its_flags_signatures_and_titles(question, best):
    hits = found(knowledge_of(*MANUAL), question)
    assert hits[0] == best
    assert not {"e", "p", "server", "event", "read"} & set(hits)


def test_the_title_of_the_whole_base_counts_for_less():
    knowledge = knowledge_of(item("about", "Handbook editors."), item("leave", "Leave approvals."))
    assert found(knowledge, "What does the handbook say of leave?")[0] == "leave"


@pytest.mark.parametrize("written", ["2025-03-04", "March 4, 2025", "4th of Mar. 2025", "2025年3月4日", "2025/3/4"])
@pytest.mark.parametrize("asked", ["2025-03-04", "4 March 2025", "march 2025"])
def test_a_date_is_found_however_it_is_written(written, asked):
    others = [item(f"d{n}", f"Outage on {day}.") for n, day in enumerate(["2025-04-03", "April 3, 2025", "2025-13-40"])]
    assert found(knowledge_of(*others, item("it", f"Outage on {written}.")), f"outage {asked}")[0] == "it"


def test_a_date_in_the_question_favours_the_records_of_that_time():
    knowledge = knowledge_of(*(item(f"d{days}", "Ran the backup.", days_ago=days) for days in range(100)))
    assert found(knowledge, "Did the backup run on 1 January 2026?")[0] == "d59"
    assert found(knowledge, "backups in January 2026", 1) == ["d29"]


@pytest.mark.parametrize(
    ("question", "best"),
    [("ou est le cafe de Zurich", "fr"), ("退款需要几天？", "zh"), ("パスワードを変更するには？", "ja")],
)
def test_other_languages_are_searched(question, best):
    knowledge = knowledge_of(
        item("fr", "Le café de Zürich ferme à midi."),
        item("zh", "退款会在五天内到账。"),
        item("zh2", "发货需要两周。"),
        item("ja", "パスワードは設定画面で変更できます。"),
        item("ja2", "請求書を印刷する。"),
    )
    assert found(knowledge, question)[0] == best


@settings(max_examples=40, deadline=None)
@given(st.lists(st.lists(st.sampled_from(["fee", "crate", "depot", "ferry"]), min_size=1), min_size=2, max_size=6))
def test_the_bound_on_coverage_is_that_of_the_best_other_record(texts):
    knowledge = knowledge_of(*(item(f"r{at}", " ".join(words)) for at, words in enumerate(texts)))
    query = knowledge.query("Which depot has the crate fee for unicorns?")
    best = max(query.coverage([f"r{at}"]) for at in range(1, len(texts)))
    assert best <= query.coverage_bound(["r0"]) == pytest.approx(best, abs=1e-6)


def test_a_records_age_counts_the_same_whatever_was_searched_before():
    items = [item(f"r{days}", f"The fee for zone{days} is due.", days_ago=days) for days in (1, 300, 900)]
    used = knowledge_of(*items)
    used.search("zone300", 1)
    assert used.search("fee", 3) == used.search("fee", 3) == knowledge_of(*items).search("fee", 3)
