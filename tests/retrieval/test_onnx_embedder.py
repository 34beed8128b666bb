"""Search by meaning, with the real default model."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from orchestra import InputError, load_scenario
from orchestra.cli import main
from orchestra.retrieval import onnx_embedder
from orchestra.retrieval.base import KnowledgeBase
from tests.support.embedder import DOCUMENTS, EMBEDDER, VETTED, model_folder, write_documents
from tests.support.knowledge import NOW

RUSSIAN = {
    "copies.md": "Резервные копии хранятся тридцать дней, а затем они удаляются.",
    "keys.md": "Ключи меняются каждый год, и они хранятся в сейфе.",
}


@pytest.fixture(autouse=True)
def by_default(tmp_path, monkeypatch):
    model_folder()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ORCHESTRA_EMBEDDER")


def files_found(scenario, question):
    knowledge = KnowledgeBase(scenario, NOW)
    return [knowledge.record(hit.id).location.partition(" > ")[0] for hit in knowledge.search(question, 5)]


def ingested(*options):
    assert main(["ingest", "docs", "-o", "docs.json", *map(str, options)]) == 0
    return load_scenario("docs.json")


def test_documents_are_found_by_meaning_unless_it_is_turned_off(tmp_path):
    scenario = load_scenario(write_documents(tmp_path))
    assert scenario.policy.embedder == EMBEDDER == ingested().policy.embedder
    assert files_found(scenario, VETTED)[0] == "screening.md"
    assert files_found(scenario, "Who painted the Mona Lisa?") == []
    assert files_found(scenario, "How long are backups kept \ud83d?")[0] == "backups.md"
    assert files_found(ingested("--embedder", "off"), VETTED) == []


def test_a_language_that_the_model_lacks_is_searched_by_words(tmp_path, capsys):
    write_documents(tmp_path, RUSSIAN)
    assert ingested().policy.embedder is None
    assert "searching by words alone" in capsys.readouterr().err

    write_documents(tmp_path)
    mixed, by_words = ingested(), ingested("--embedder", "off")
    assert files_found(mixed, VETTED)[0] == "screening.md"
    assert not set(files_found(mixed, VETTED)) & set(RUSSIAN)
    question = "Как часто меняются ключи?"
    assert files_found(mixed, question) == files_found(by_words, question) == ["keys.md"]


def test_a_model_in_a_folder_is_read_as_its_own_files_say(tmp_path):
    write_documents(tmp_path)
    own = shutil.copytree(model_folder(), tmp_path / "own")
    (own / "README.md").write_text("---\nlanguage: [en]\n---\n# A model")
    (own / "config_sentence_transformers.json").write_text(json.dumps({"prompts": {"query": "query: "}}))
    scenario = ingested("--embedder", "own")
    assert scenario.policy.embedder == f"onnx:{own}"
    assert files_found(scenario, VETTED)[0] == "screening.md"
    model = onnx_embedder.load(scenario.policy.embedder)
    assert model.english_only
    assert (model.query(VETTED) == onnx_embedder.load(EMBEDDER).query(f"query: {VETTED}")).all()


def test_a_damaged_model_is_left_out_by_ingest_and_refused_by_a_search(tmp_path, capsys):
    write_documents(tmp_path)
    own = shutil.copytree(model_folder(), tmp_path / "own")
    (own / "onnx/model_quantized.onnx").write_bytes(b"not a model")
    scenario = ingested("--embedder", own)
    assert scenario.policy.embedder is None
    assert "searching by words alone: cannot load the embedding model" in capsys.readouterr().err
    scenario.policy.embedder = f"onnx:{own}"
    with pytest.raises(InputError, match="cannot load the embedding model"):
        files_found(scenario, VETTED)


def test_a_cached_model_needs_no_hub_and_without_either_the_search_is_by_words(site):
    model_folder()
    write_documents(site.folder, DOCUMENTS)
    site.env |= {"ORCHESTRA_EMBEDDER": "", "HF_HUB_OFFLINE": "1"}
    site.run("ingest", "docs", "-o", "cached.json")
    assert load_scenario("cached.json").policy.embedder == EMBEDDER

    site.env["HF_HUB_CACHE"] = str(site.folder / "empty")
    assert "searching by words alone" in site.run("ingest", "docs", "-o", "words.json").stderr
    assert load_scenario("words.json").policy.embedder is None


def test_the_runtime_is_not_imported_without_a_model(tmp_path):
    code = (
        "import sys, orchestra; orchestra.Orchestrator(orchestra.load_scenario('docs')).run('Are backups kept?');"
        "print(sorted({'onnxruntime', 'huggingface_hub', 'tokenizers'} & set(sys.modules)))"
    )
    write_documents(tmp_path)
    env = os.environ | {"ORCHESTRA_EMBEDDER": "off"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "[]\n"
