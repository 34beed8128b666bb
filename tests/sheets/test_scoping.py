import pytest

from orchestra.errors import InputError
from orchestra.schemas.questions import Question
from orchestra.sheets import scoping
from orchestra.sheets.questions import as_questions
from orchestra.sheets.scoping import ScopedQuestions, Scoping
from tests.support.scripted import equipped, small_scenario

FILES = [
    "Acme, Inc.pdf",
    "big_co.md",
    "eu/terms.md",
    "eu/Müller.docx",
    "us/terms.md",
    "us/terms.pdf",
    "us.md",
    "1001.md",
]
SCENARIO = equipped(
    records=[{"id": f"r{at}", "text": "Text", "location": f"{file} > A, page 2"} for at, file in enumerate(FILES)]
)
BY_COLUMN, EACH = Scoping("doc"), Scoping(each_document=True)


def scoped(*cells, how=BY_COLUMN, column="Doc", scenario=SCENARIO):
    return ScopedQuestions(as_questions([{"question": "Why?", column: cell} for cell in cells]), scenario, how)


@pytest.mark.parametrize(
    ("cell", "scope"),
    [
        ("acme, inc", ["Acme, Inc.pdf"]),
        (" .\\EU\\Terms.MD ", ["eu/terms.md"]),
        ("eu/terms", ["eu/terms.md"]),
        ("mu\u0308ller", ["eu/Müller.docx"]),
        ("Big Co", ["big_co.md"]),
        ("EU", ["eu/"]),
        ("us/", ["us/"]),
        (1001, ["1001.md"]),
        ("Acme, Inc.pdf; eu\nbig_co, 1001;", ["Acme, Inc.pdf", "eu/", "big_co.md", "1001.md"]),
        (["us.md", "US.md", "terms.pdf"], ["us.md", "us/terms.pdf"]),
        ("/home/contracts/eu/terms.md", ["eu/terms.md"]),
    ],
)
def test_a_scope_is_named_as_people_name_files(cell, scope):
    assert [question.scope for question in scoped(cell)] == [scope]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["us.md", "bog_co.md"], "row '2': 'bog_co.md' names no document or folder; did you mean 'big_co.md'"),
        (["terms.md"], "could be 'eu/terms.md' or 'us/terms.md'"),
        (["us"], "could be 'us/' or 'us.md'"),
        (["us.md; zzz"], "'zzz' names no document or folder; there are 'Acme, Inc.pdf'"),
        (["eu/big_co.md"], "names no document"),
        (["us.md", "2019/big_co.md"], "'2019/big_co.md' names no document"),
        (["/"], "names no document"),
        ([";"], "names no document"),
        (["x" * 30_000], "longer than"),
    ],
)
def test_a_scope_that_is_unknown_or_ambiguous_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        scoped(*cells)


def test_scopes_need_their_column_and_documents(monkeypatch):
    with pytest.raises(InputError, match="no column 'doc'"):
        scoped("us.md", column="File")
    with pytest.raises(InputError, match="a scope needs documents"):
        scoped("us.md", how=EACH, scenario=small_scenario())
    with pytest.raises(InputError, match="use --scope-column document"):
        scoped("us.md", how=EACH, column="document")
    with pytest.raises(InputError, match=r"row '1'.*unknown type 'Legal'"):
        scoped("Legal", how=EACH, column="Type")
    monkeypatch.setattr(scoping, "MAX_ROWS", 15)
    with pytest.raises(InputError, match="makes 16 rows"):
        scoped("", "", how=EACH)


def test_a_blank_cell_is_said():
    questions = scoped("us.md", " ")
    assert [question.scope for question in questions] == [["us.md"], []]
    assert questions.notes == ["'Doc' is blank in 1 row(s), which see every document: '2'."]


def test_a_column_of_documents_names_earns_a_hint_and_changes_nothing():
    questions = scoped("big_co", "us.md", "terms.md", "n/a", how=Scoping())
    assert "add --scope-column 'Doc'" in questions.notes[0]
    assert not any("scope" in question.model_dump_json() for question in questions)
    assert scoped("Legal", "eu", "Sales", how=Scoping()).notes == []


def test_a_questions_own_scope_is_checked():
    asked = ScopedQuestions(as_questions([Question(id="a", question="Why?", scope=["EU"])]), SCENARIO, Scoping())
    assert [question.scope for question in asked] == [["eu/"]]


def test_each_question_is_asked_of_each_document_in_its_scope():
    everywhere = scoped("date", "", how=EACH, column="type")
    rows = [(each.id, each.input["document"], each.scope, [field.type for field in each.fields]) for each in everywhere]
    assert rows == [(f"{n}:{file}", file, [file], types) for file in FILES for n, types in ((1, ["date"]), (2, []))]
    assert len(everywhere) == len(rows)
    some = scoped("eu", "us.md; eu/terms", how=Scoping("Doc", each_document=True))
    assert [each.id for each in some] == ["1:eu/terms.md", "2:eu/terms.md", "1:eu/Müller.docx", "2:us.md"]
    assert len(some) == 4
