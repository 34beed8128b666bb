"""The README and docs, run as they are written.

`bash` and `python` blocks are run, page by page, with OpenAI's address pointing at the simulator. An `sh` block needs
Docker, make or a terminal of its own, so its `orchestra` commands are only parsed.
"""

import ast
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from openpyxl import load_workbook

from orchestra.cli import build_parser
from tests.support.provider_sim import quote_records

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_GUIDES = [ROOT / "CONTRIBUTING.md", ROOT / "docs/architecture.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


def prepare(site, sim):
    for folder in ("examples", "scenarios"):
        (site.folder / folder).symlink_to(ROOT / folder)
    site.env |= {"OPENAI_BASE_URL": f"{sim.url}/openai/v1", "OPENAI_API_KEY": "simulated"}
    site.env["PATH"] = f"{Path(sys.executable).parent}:{site.env['PATH']}"


def run(site, *command):
    done = subprocess.run(command, cwd=site.folder, env=site.env, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pages_with("bash")
def test_its_commands_run(page, site, sim):
    prepare(site, sim)
    # No word of this question is in the handbook, so it is sent all of it.
    sim.set("openai", reply=lambda prompt: quote_records(prompt, 0 if "Who underwrites" in prompt else 2))
    said = run(site, "bash", "-e", "-c", "".join(blocks(page, "bash")))
    if page.name == "README.md":
        assert_questionnaire_answered(site.folder / "answers.xlsx")
        assert "99.9%" in load_workbook(site.folder / "filled.xlsx")["Service"]["C5"].value
        assert len(sim.calls) >= 22
        assert_report_is_of_the_run(site, sim, said)


def test_the_demo_answers_offline(site, sim):
    prepare(site, sim)
    recipe = re.search(r"^demo:.*\n((?:\t.*\n)+)", (ROOT / "Makefile").read_text("utf-8"), re.MULTILINE)[1]
    run(site, "bash", "-e", "-c", recipe.replace("$(BIN)/", ""))
    sheet = load_workbook(site.folder / "filled.xlsx")["Security"]
    assert [cell.value for cell in sheet[6][2:4]] == ["AES-256", "Customer data is encrypted at rest with AES-256."]
    assert "data.md" in (site.folder / "review.html").read_text("utf-8")
    assert sim.calls == []


def assert_report_is_of_the_run(site, sim, said):
    command = re.search(r"^orchestra results BATCH -o report.html", PAGES[0].read_text("utf-8"), re.MULTILINE)[0]
    paid = len(sim.calls)
    run(site, "bash", "-c", command.replace("BATCH", re.findall(r"^Batch (\w+):", said, re.MULTILINE)[-1]))
    report = (site.folder / "report.html").read_text("utf-8")
    assert "<title>Answers to questionnaire.xlsx · openai/" in report
    assert (report, len(sim.calls)) == ((site.folder / "answers.html").read_text("utf-8"), paid)


def assert_questionnaire_answered(path):
    header, *rows = load_workbook(path).worksheets[0].iter_rows(values_only=True)
    first, last = (dict(zip(map(str.lower, header), row, strict=True)) for row in (rows[0], rows[-1]))
    assert header[:3] == ("ID", "Section", "Question")
    assert (len(rows), first["id"], first["status"], last["status"]) == (12, "001", "answered", "not_found")
    assert "AES-256" in first["answer"]
    assert "data.md" in first["sources"]


@pages_with("python")
def test_its_python_runs(page, site, sim, request):
    code = "".join(blocks(page, "python"))
    if "Client(" in code:
        site = request.getfixturevalue("cluster")
        site.launch()
    prepare(site, sim)
    (site.folder / "page.py").write_text(code, "utf-8")
    run(site, sys.executable, "page.py")


@pages_with("sh")
def test_its_other_commands_parse(page):
    for command in re.findall(r"^(?:\w+=\S+ )*orchestra (.*)", "".join(blocks(page, "sh")), re.MULTILINE):
        assert build_parser().parse_args(shlex.split(command, comments=True)).run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_anchors_are_headings(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text("utf-8"))
    assert [(path, name) for path, name in links if name not in anchors(page.parent / (path or page.name))] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_leads_to_every_page():
    linked = {ROOT / target for target in re.findall(r"\]\(([^)#]+)", PAGES[0].read_text("utf-8"))}
    assert [page.name for page in PAGES[1:] if page not in linked] == []


def located(path):
    return next((base / path for base in (ROOT / "orchestra", ROOT) if (base / path).exists()), None)


def defined_in(path):
    """A file's top-level names, and its methods as `Class.method`."""
    source = path.read_text("utf-8")
    if path.suffix == ".lua":
        return set(re.findall(r"^local function (\w+)", source, re.MULTILINE))
    names = set(re.findall(r"^(\w+)(?::.*)? = ", source, re.MULTILINE))
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names |= {node.name, *(f"{node.name}.{each.name}" for each in node.body if hasattr(each, "name"))}
    return names


@pytest.mark.parametrize("page", [PAGES[0], *CODE_GUIDES], ids=lambda page: page.name)
def test_the_paths_that_it_names_exist(page):
    paths = re.findall(r"`([\w./]+(?:/|\.py|\.lua|\.md))`", page.read_text("utf-8"))
    assert paths
    assert [path for path in paths if not located(path)] == []


@pytest.mark.parametrize("page", CODE_GUIDES, ids=lambda page: page.name)
def test_the_functions_that_it_names_are_in_their_files(page):
    """These pages write a function as `name` (`file`), and several as `one`, `two` and `three` (`file`)."""
    places = re.findall(r"((?:`[\w.]+`(?:,|\s+and|\s+or)?\s+)+)\(`([\w./]+)`\)", page.read_text("utf-8"))
    named = [(name, path) for names, path in places for name in re.findall(r"`(.+?)`", names)]
    assert named
    assert [(name, path) for name, path in named if name not in defined_in(located(path))] == []


def test_each_guarantee_names_a_test():
    sources = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    cells = re.findall(r"\| (`.*`) \|$", (ROOT / "docs/guarantees.md").read_text("utf-8"), re.MULTILINE)
    names = [name for cell in cells for name in re.findall(r"`(\w+)`", cell.rpartition("|")[2])]
    assert names
    assert [name for name in names if f"def test_{name}(" not in sources] == []
