import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from poincare_memory import Ebbinghaus, HalfLife, NoDecay, Product
from pydantic import ValidationError

from orchestra.errors import InputError
from orchestra.ingest.loading import load_scenario
from orchestra.schemas.decay import parse_decay
from orchestra.schemas.scenario import KnowledgeItem, Scenario
from orchestra.schemas.yaml_text import YamlReader, to_yaml

CAST = "name: s\nprofiles: [{name: p, provider: a}]\nroles: [{name: r, profile: p}]\n"


@pytest.fixture
def load(tmp_path):
    def load(content, name="s.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_scenario(tmp_path / name)

    return load


def scenario_of(knowledge):
    return Scenario(**YamlReader(CAST).read(), knowledge=knowledge)


def test_every_problem_is_reported_at_once_with_position_and_line(load):
    with pytest.raises(InputError) as raised:
        load(
            """name: s
knowledge:
  - {id: child, text: t, parent: root}
  - {id: root, text: t, valid_untill_days_ago: 5}
  - {id: root, text: t, parent: chlid}
  - {id: bare}
  - {id: w, text: t, valid_from_days_ago: 1, valid_until_days_ago: 9}
profiles: [{name: deep, provider: a, reasoning: 3}]
roles: [{name: r, profile: deeep}]
tasks: [{question: q}]
policy:
  total_budgte: 9
  objectives: {covrage: 1}
  decay: half_life:-1
name: again
"""
        )
    expected = [
        "knowledge[0].parent (line 3): parent 'root' is knowledge[1]",
        "knowledge[1].valid_untill_days_ago (line 4): unknown key; did you mean 'valid_until_days_ago'?",
        "knowledge[2].id (line 5): duplicate id 'root', first used by knowledge[1]",
        "knowledge[2].parent (line 5): unknown parent 'chlid'; did you mean 'child'?",
        "knowledge[3].text (line 6): this key is required",
        "knowledge[4].valid_until_days_ago (line 7): the window ends",
        "profiles[0].reasoning (line 8)",
        "roles[0].profile (line 9): unknown profile 'deeep'; did you mean 'deep'?",
        "tasks[0].expected_facets (line 10)",
        "policy.total_budgte (line 12): unknown key; did you mean 'total_budget'?",
        "policy.objectives.covrage (line 13): unknown objective; did you mean 'coverage'?",
        "policy.decay (line 14): half_life takes a positive number",
        "name (line 15): this key is given twice, first on line 1",
    ]
    for line, start in zip(str(raised.value).splitlines()[1:], expected, strict=True):
        assert line.strip().startswith(start)
    assert isinstance(raised.value, ValidationError)
    assert raised.value.error_count() == len(expected)


def test_construction_checks_references_between_built_entries():
    with pytest.raises(ValidationError, match=r"knowledge\.1\.id\s+duplicate id"):
        scenario_of([KnowledgeItem(id="a", text="t")] * 2)


@pytest.mark.parametrize(
    "typed", ["007", "7", "no", "On", "true", "2.10", "2.5", "1e3", "12:30", "2024-01-05", "0x1F", "1_000", "-0"]
)
def test_yaml_scalars_stay_as_typed(load, typed):
    entry = f"  - id: {typed}\n    text: {typed}\n    meta:\n      domain: {typed}\n"
    first, child = load(f"{CAST}knowledge:\n{entry}  - id: c\n    text: t\n    parent: {typed}\n").knowledge
    assert first.id == first.text == first.meta["domain"] == child.parent == typed


def test_a_saved_file_reads_like_a_clean_one(load):
    clean = load(CAST + "knowledge: [{id: a, text: é, days_ago: 1.5}]\n")
    saved = "\ufeff---\n" + CAST + "knowledge: [{id: a, text: é, days_ago: 1.50}] # one\ntasks:\npolicy:"
    assert load(saved.replace("\n", "\r\n"), "S.YML") == clean
    assert load("\ufeff" + clean.to_text("json"), "s.json") == clean


def test_anchors_and_merges_work(load):
    scenario = load(CAST + "knowledge:\n  - &a {id: a, text: t, days_ago: 3}\n  - {<<: *a, id: b}\n")
    assert scenario.knowledge[1] == KnowledgeItem(id="b", text="t", days_ago=3)


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
UNUSABLE = [
    ("s.yaml", "", "it is empty"),
    ("s.yaml", "- a", "top level: expected keys and values"),
    ("s.yaml", "a: 1\n---\nb: 2", "several documents"),
    ("s.yaml", "a: 1\ntext: Ticket 4: slow", "line 2"),
    ("s.yaml", "text: é see ticket #4411 first", "#4411 starts a comment"),
    ("s.yaml", "text: !important note", "quote text that starts with !"),
    ("s.yaml", "a:\n\tb: 1", "line 2 is indented with a tab"),
    ("s.yaml", "name:\xa0s\nroles: []", "line 1 has a no-break space"),
    ("s.yaml", "```yaml\nname: s\n```", "line 1 is a Markdown fence"),
    ("s.json", " ", "it is empty"),
    ("s.yaml", "a: &a [*a]", "no anchor"),
    ("s.yaml", "a: \x00", "control characters"),
    ("s.yaml", "[" * 100_000, "nest"),
    ("s.yaml", "- " * 100_000, "nest"),
    ("s.yaml", "[" * 60 + "]" * 60, "nested more than 50"),
    ("s.yaml", ALIAS_BOMB, "aliases"),
    ("s.yaml", "name: é".encode("utf-16"), "not UTF-8"),
    ("s.yaml", "format_version: 2", "format_version"),
    ("s.yaml", "policy: {total_budget: inf}", "finite"),
    ("s.json", "[" * 100_000, "recursion limit"),
    ("s.json", '{\n"name": "s",\n}', "line 3"),
    ("s.json", '{"name": "\\ud800"}', "not valid JSON"),
    ("s.json", '{"knowledge": [{"id": "a", "id": "b"}]}', r"knowledge\[0\].id: this key is given twice"),
    ("s.toml", "", "must end in"),
]


@pytest.mark.parametrize(("name", "content", "cause"), UNUSABLE, ids=[cause for *_, cause in UNUSABLE])
def test_an_unusable_file_is_refused_with_its_cause(load, name, content, cause):
    with pytest.raises(InputError, match=cause):
        load(content, name)


@pytest.mark.parametrize("id", ["", " a", "a]b", "[a", "a\nb", "a\u2028b", "a\u200b", "a" * 201])
def test_an_id_must_fit_a_prompt_line(id):
    with pytest.raises(ValidationError, match="id"):
        KnowledgeItem(id=id, text="t")


def test_a_hierarchy_has_a_limited_depth():
    chain = [{"id": n, "text": "t", "parent": n - 1 if n else None} for n in range(51)]
    assert scenario_of(chain[:50]).build_memory().level("49") > 40
    with pytest.raises(ValidationError, match="50 levels"):
        scenario_of(chain)


def test_missing_scenarios_raise_the_documented_types(tmp_path):
    with pytest.raises(KeyError, match="did you mean 'support_kb'"):
        load_scenario("suport_kb")
    with pytest.raises(FileNotFoundError):
        load_scenario(str(tmp_path / "none.yaml"))


LOOKALIKES = st.sampled_from(["007", "7", "no", "true", "null", "~", "1e-07", "<<", "a #1", "a\x85b", "!a", ""])
TEXT = st.text(max_size=12) | LOOKALIKES
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
@settings(derandomize=True, max_examples=300, deadline=None, database=None)
def test_written_yaml_reads_back_the_same(value):
    assert json.dumps(YamlReader(to_yaml({"value": value})).read()) == json.dumps({"value": value})


def test_memory_is_dated_from_now():
    now = datetime(2030, 1, 31, tzinfo=UTC)
    dated = {"id": "b", "text": "u", "parent": "a", "days_ago": 30, "valid_until_days_ago": -1}
    memory = scenario_of([{"id": "a", "text": "t"}, dated]).build_memory(now)
    record = memory.get("b")
    assert (record.parent_id, record.t, record.valid_until) == ("a", now - timedelta(30), now + timedelta(1))
    assert memory.get("a").t == memory.clock() == now


def test_decay_specs():
    assert parse_decay("none") == NoDecay()
    assert parse_decay("half_life") == HalfLife(720)
    assert parse_decay("ebbinghaus: 24") == Ebbinghaus(24)
    assert isinstance(parse_decay("half_life:2160 + validity"), Product)
    for spec in ("", "linear", "half_life:0", "half_life:nan", "half_life:30d", "validity:3", "none+"):
        with pytest.raises(InputError):
            parse_decay(spec)
