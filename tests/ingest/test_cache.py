from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestra import load_scenario
from orchestra.ingest import cache, child
from orchestra.ingest.document import Document, Passage

FILES = {"a.md": "---\nupdated: 2024-02-03\n---\n# A\n## B\nOne.", "b.csv": "id,date,text\n1,2024-01-01,Two\n"}


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache/documents-v1"


@pytest.fixture
def reads(monkeypatch, kept):
    """The names of the files that were read since it was last called."""
    names, read = [], child.read_document
    monkeypatch.setattr(child, "read_document", lambda path, options: names.append(path.name) or read(path, options))
    return lambda: [names.pop(0) for _ in list(names)]


def test_a_rerun_reads_only_what_changed(ingest, reads, kept, tmp_path):
    first = ingest(FILES)
    assert reads() == ["a.md", "b.csv"]
    assert ingest(FILES, folder="moved") == first
    assert load_scenario(tmp_path / "docs").knowledge == first.knowledge
    assert reads() == []
    assert ingest({"a.md": "New."}) != first
    assert reads() == ["a.md"]
    assert not any(path.stat().st_mode & 0o077 for path in (kept, *kept.iterdir()))


def test_other_options_code_or_ocr_read_again(ingest, reads, monkeypatch):
    ingest({"a.md": "One."})
    ingest({}, "--encoding", "cp1252")
    ingest({}, "--no-cache")
    monkeypatch.setattr(cache, "_code", lambda: "another release")
    ingest({})
    monkeypatch.setattr(cache, "_tesseract", lambda: ["another Tesseract"])
    ingest({})
    assert reads() == ["a.md"] * 5


@pytest.mark.parametrize("repeatable", [True, False])
def test_warnings_are_repeated_and_a_passing_failure_is_not_kept(ingest, kept, monkeypatch, capsys, repeatable):
    document = Document([Passage("One.")], "", ["page 2 not read"], ["page 3 read by OCR"], repeatable)
    monkeypatch.setattr(child, "read_document", lambda *_: document)
    ingest({"a.pdf": "x"})
    ingest({})
    said = capsys.readouterr().err
    assert said.count("a.pdf: page 2 not read") == said.count("a.pdf: page 3 read by OCR") == 2
    assert len(list(kept.iterdir())) == repeatable


def test_a_damaged_shared_or_unwritable_cache_is_harmless(ingest, reads, kept, monkeypatch):
    first = ingest(FILES)
    cut, blocked = kept.iterdir()
    cut.write_bytes(cut.read_bytes()[:-3])
    blocked.unlink()
    blocked.mkdir()
    assert ingest({}) == first
    kept.chmod(0o777)
    assert ingest({}) == first
    monkeypatch.setenv(cache.VARIABLE, str(cut))
    assert ingest({}) == first
    assert len(reads()) == 8


def test_nothing_is_kept_among_the_documents(ingest, tmp_path, monkeypatch):
    monkeypatch.setenv(cache.VARIABLE, str(tmp_path / "docs/cache"))
    assert ingest(FILES)
    assert {path.name for path in (tmp_path / "docs").iterdir()} == set(FILES)


def test_runs_at_once_agree_while_the_cache_is_trimmed_to_its_size(ingest, kept, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_MB", 0.02)
    first = ingest({f"{number}.txt": f"Text {number}." for number in range(30)})
    with ThreadPoolExecutor(3) as threads:
        assert all(run.knowledge == first.knowledge for run in threads.map(load_scenario, [tmp_path / "docs"] * 3))
    assert 0 < len(list(kept.iterdir())) <= 4
