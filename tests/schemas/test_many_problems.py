"""A file with the same mistake in every entry."""

import json

import pytest

from orchestra.errors import InputError
from orchestra.forms.layout_file import load_layout
from orchestra.providers.config import load_providers
from orchestra.schemas import config_files
from orchestra.schemas.declarations import declared_fields
from orchestra.schemas.scenario import Scenario

MANY = 2000
CAST = {"name": "s", "profiles": [{"name": "p", "provider": "a"}], "roles": [{"name": "r", "profile": "p"}]}
RECORD = {"id": "a", "text": "t"}


def refusal(tmp_path, read, data):
    (tmp_path / "f.json").write_text(json.dumps(data))
    with pytest.raises(InputError) as refused:
        read(tmp_path / "f.json")
    return refused.value


def test_a_typo_in_every_record_gives_the_first_few_and_a_count_and_hides_no_other_problem(tmp_path):
    records = [{"id": f"r{n}", "txet": "t"} for n in range(MANY)]
    error = refusal(tmp_path, Scenario.from_file, CAST | {"knowledge": records, "policy": {"total_budgte": 1}})

    first, *shown, last = str(error).splitlines()
    assert first.endswith("has 4,001 problems:")
    assert shown[:2] == [
        "  knowledge[0].text: this key is required",
        "  knowledge[0].txet: unknown key; did you mean 'text'?",
    ]
    assert shown[6:] == ["  policy.total_budgte: unknown key; did you mean 'total_budget'?"]
    assert last == "  and 3,994 more"
    assert len(error.errors()) == 4001


@pytest.mark.parametrize(
    ("read", "fixed", "section", "entry"),
    [
        (Scenario.from_file, CAST, "knowledge", lambda n: {"id": f"r{n}", "text": "t", f"key{n}": 1}),
        (Scenario.from_file, CAST, "knowledge", lambda n: {"id": f"r{n}", "text": "t", "parent": f"q{n}"}),
        (Scenario.from_file, CAST, "knowledge", lambda n: RECORD),
        (Scenario.from_file, CAST | {"knowledge": [RECORD]}, "notes", lambda n: {"text": "t", "roles": [f"q{n}"]}),
        (load_providers, {}, "providers", lambda n: {"name": f"p{n}", "modle": "mock"}),
        (load_providers, {}, "providers", lambda n: {"name": f"p{n // 2}", "model": "mock"}),
        (declared_fields, {}, "fields", lambda n: {"name": f"f{n}", "tpye": "text"}),
        (lambda path: load_layout(path, path), {}, "tables", lambda n: {"shete": f"s{n}"}),
    ],
    ids=["keys", "parents", "ids", "notes", "providers", "provider-names", "fields", "layout"],
)
def test_any_file_full_of_problems_gives_a_short_report_and_seeks_few_hints(
    tmp_path, monkeypatch, read, fixed, section, entry
):
    sought = []
    monkeypatch.setattr(config_files, "get_close_matches", lambda word, choices, n: sought.append(word))

    report = str(refusal(tmp_path, read, fixed | {section: [entry(n) for n in range(MANY)]}))

    assert section in report.splitlines()[1]
    assert len(report.splitlines()) <= 22
    assert len(report) < 4000
    assert len(sought) <= 20
