from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Literal

import pytest
from pydantic import BaseModel, Field, create_model

from orchestra import InputError
from orchestra.schemas.declarations import declared_fields
from orchestra.schemas.fields import FieldSpec


@pytest.mark.parametrize(
    ("declaration", "meant"),
    [
        ("Party: text", {"name": "Party"}),
        (" Renews :Boolean ", {"name": "Renews", "type": "boolean"}),
        ("Days: int", {"name": "Days", "type": "integer"}),
        ("Risk level: low | high", {"name": "Risk level", "choices": ["low", "high"]}),
        ("Opens: 09:00|10:00", {"name": "Opens", "choices": ["09:00", "10:00"]}),
        ("Dates: list of date", {"name": "Dates", "type": "date", "many": True}),
    ],
)
def test_a_declaration(declaration, meant):
    assert declared_fields([declaration]) == [FieldSpec(**meant)]


@pytest.mark.parametrize(
    ("declarations", "cause"),
    [
        (["Party"], "NAME: TYPE"),
        ([": text"], "NAME: TYPE"),
        (["Days: numbr"], "did you mean 'number'"),
        (["Risk: low,high"], "low|high"),
        (["Risk: low||high"], "none may be empty"),
        (["Risk: low|Low"], "must differ"),
        (["A: text", "A: date"], "'A' is declared twice"),
        ([f"f{n}: text" for n in range(101)], "at most 100"),
        ([{"name": "A", "type": "date", "minimum": 1}], "only a number"),
        ([{"name": "A", "type": "number", "choices": ["few"]}], "must be numbers"),
        (["A: " + "list of " * 5000 + "text"], "unknown type"),
        (["A\udcff: text"], "fields"),
        (7, "list"),
    ],
)
def test_a_bad_declaration_names_its_cause(declarations, cause):
    with pytest.raises(InputError) as refusal:
        declared_fields(declarations)
    assert cause in str(refusal.value)


def test_a_file_adds_descriptions_and_lists(tmp_path):
    path = tmp_path / "fields.yaml"
    path.write_text(
        "fields:\n- 'Days: number'\n- Signed: date\n- name: Audited\n  choices: [Yes, No, true, 3]\n"
        "- name: Regions\n  type: list of text\n  description: Where data is kept\n"
    )
    assert declared_fields(path) == [
        FieldSpec(name="Days", type="number"),
        FieldSpec(name="Signed", type="date"),
        FieldSpec(name="Audited", choices=["Yes", "No", "true", "3"]),
        FieldSpec(name="Regions", many=True, description="Where data is kept"),
    ]
    path.write_text("fields:\n- name: A\n  descripton: x\n")
    with pytest.raises(InputError, match=r"line 3.*did you mean 'description'"):
        declared_fields(path)


def test_a_pydantic_model():
    class Risk(Enum):
        LOW = "low"
        HIGH = "high"

    class Contract(BaseModel):
        risk: Risk | None
        level: Literal[1, 2]
        fee: Decimal
        signed: date | None = Field(None, alias="Signed on", description="By the last party")
        score: int = Field(ge=1, le=5)
        parties: list[str]
        renews: bool

    assert declared_fields(Contract) == [
        FieldSpec(name="risk", choices=["low", "high"]),
        FieldSpec(name="level", type="integer", choices=["1", "2"]),
        FieldSpec(name="fee", type="number"),
        FieldSpec(name="Signed on", type="date", description="By the last party"),
        FieldSpec(name="score", type="integer", minimum=1, maximum=5),
        FieldSpec(name="parties", many=True),
        FieldSpec(name="renews", type="boolean"),
    ]


@pytest.mark.parametrize("kind", [dict[str, int], list[list[int]], datetime, str | bool, create_model("Inner", a=int)])
def test_a_model_with_a_type_that_no_cell_holds(kind):
    with pytest.raises(InputError, match="'odd' must be"):
        declared_fields(create_model("Outer", odd=kind))
