import json
import sys
from datetime import UTC, datetime

import pytest

from orchestra import InputError, Orchestrator, Scaffold
from orchestra.answering.pipeline import Pipeline
from orchestra.plugins.loading import Plugins, lacking
from orchestra.schemas.questions import lone_question
from tests.support.scripted import SIMPLE, Scripted, equipped

SOURCE = "from orchestra import tool\n@tool\ndef stock(item: str) -> int:\n    return 3\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("depot", None)


@pytest.mark.parametrize(("path", "named"), [("depot.py", "depot"), ("my code/depot.py", "my code/depot.py")])
def test_a_module_or_a_file_is_loaded_once(folder, path, named):
    (folder / path).parent.mkdir(exist_ok=True)
    (folder / path).write_text(SOURCE)
    loaded = Plugins([named, named, "orchestra.plugins.redact", "orchestra.plugins.redact"])
    assert (loaded.tools["stock"]("nut"), len(loaded.hooks["before_model_call"])) == (3, 1)
    assert lacking(equipped(["stock"]).model_copy(update={"plugins": ["depot", path]}), loaded.names) == []


def test_an_entry_point_is_loaded_unasked(site):
    info = site.folder / "depot-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: depot\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[orchestra.plugins]\ndepot = depot\n")
    equipped(["stock"]).to_file(site.folder / "s.json")
    assert "installed plugin depot" in site.run("context", "s.json", SIMPLE, expect=2).stderr
    (site.folder / "depot.py").write_text(SOURCE)
    (call,) = json.loads(site.run("context", "s.json", SIMPLE, "--json").stdout)
    assert call["tools"][0]["function"]["name"] == "stock"


@pytest.mark.parametrize(
    ("named", "source", "said"),
    [
        ("depot", None, "No module named 'depot'"),
        ("depot.py", None, "no such file"),
        ("depot.py", "def f(:", "SyntaxError"),
        ("depot.py", "raise SystemExit(0)", "SystemExit"),
        ("depot.py", "x = 1", "has no @tool"),
        ("depot.py", SOURCE.replace("stock", "search"), "two different plugins are named search"),
        ("depot.v2.py", SOURCE, "rename the file"),
        ("json.py", SOURCE, "rename the file"),
    ],
)
def test_a_bad_plugin_is_refused_with_the_cause(folder, named, source, said):
    if source:
        (folder / named).write_text(source)
    with pytest.raises(InputError, match=said):
        Plugins([named])


def test_a_bad_scaffold_is_refused_when_it_is_loaded():
    class Needy(Scaffold):
        count: int

    class Lost(Scaffold):
        position = "top"

    for scaffold, said in ((Needy, "needs a default"), (Lost, "no coordinate")):
        with pytest.raises(InputError, match=said):
            Plugins([scaffold])


def test_naming_a_plugin_never_imports_it_and_nothing_is_sent_without_it(folder):
    (folder / "depot.py").write_text(SOURCE)
    sys.path.append(str(folder))
    scenario, model = equipped().model_copy(update={"plugins": ["depot"]}), Scripted()
    with pytest.raises(InputError, match=r"needs plugin depot.*--plugin"):
        Orchestrator(scenario)
    run = Pipeline(scenario, datetime.now(UTC)).run(lone_question(SIMPLE), lambda _: model)
    assert (run.synthesis.status, model.requests, "depot" in sys.modules) == ("failed", [], False)
    assert Orchestrator(scenario, plugins="depot").run(lone_question(SIMPLE)).synthesis.status == "answered"


def test_a_misspelt_or_misplaced_name_gets_a_hint():
    assert lacking(equipped(["calculater", "findings", "stock", "search"], ["Finding"]), Plugins().names) == [
        "scaffold Finding (did you mean scaffold findings?)",
        "tool calculater (did you mean tool calculator?)",
        "tool findings (did you mean scaffold findings?)",
        "tool stock",
    ]
