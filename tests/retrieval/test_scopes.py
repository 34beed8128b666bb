from datetime import UTC, datetime

import pytest

from orchestra.errors import InputError
from orchestra.ingest.formats import FORMATS
from orchestra.ingest.loading import load_scenario
from orchestra.retrieval.base import KnowledgeBase
from orchestra.schemas.documents import file_of

NOW = datetime(2026, 1, 1, tzinfo=UTC)
FILES = {
    "acme.md": "# Acme\n\n## Refunds\n\nRefunds take 14 days. See Globex Escrow.\n\n## Cookies\n\nAcme sets cookies.",
    "eu/globex.md": "# Globex\n\n## Globex Escrow\n\nRefunds are held in escrow for 90 days.",
    "eu/old.md": "---\nvalid_until: 2020-05-01\n---\n# Old\n\nRefunds took 7 days.",
    "europe.md": "# Europe\n\nRefunds take 30 days.",
}


@pytest.fixture(scope="module")
def knowledge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return KnowledgeBase(load_scenario(folder), NOW)


def files_found(knowledge, query):
    return {file_of(knowledge.record(hit.id).location) for hit in knowledge.search(query, 20)}


def test_no_word_name_id_or_reference_finds_a_record_outside_the_scope(knowledge):
    [escrow] = knowledge.within(["eu/globex.md"]).reading().everything()
    for query in ("refunds", "What does Globex Escrow say of refunds?", f"refunds in {escrow}"):
        assert "eu/globex.md" in files_found(knowledge, query)
        assert files_found(knowledge.within(["acme.md"]), query) == {"acme.md"}
    assert files_found(knowledge.within(["acme.md"]).within(["eu/"]), "refunds") == {"acme.md"}
    assert files_found(knowledge.within(["eu/", "acme.md"]), "refunds") == {"acme.md", "eu/globex.md"}


def test_a_scope_is_listed_in_reading_order(knowledge):
    acme = knowledge.within(["acme.md"])
    assert [acme.record(id).text.split()[0] for id in acme.reading().everything()] == ["Refunds", "Acme"]


def test_an_expired_document_is_seen_only_by_name_and_is_marked(knowledge):
    assert "eu/old.md" not in files_found(knowledge, "refunds") | files_found(knowledge.within(["eu/"]), "refunds")
    old = knowledge.within(["eu/old.md"])
    assert [old.record(hit.id).date for hit in old.search("refunds", 5)] == ["expired on 2020-05-01"]


def test_an_unknown_scope_is_an_error_and_never_the_whole(knowledge):
    with pytest.raises(InputError, match=r"did you mean 'acme\.md'"):
        knowledge.within(["acne.md"])


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("stem", ["a/b", "Acme, Inc. > v1.2, final", "scan.pdf, signed"])
def test_a_location_gives_its_file(stem, suffix):
    for rest in ("", ", page 3", " > Terms, fees > See x.md, page 3"):
        assert file_of(stem + suffix.upper() + rest) == stem + suffix.upper()
