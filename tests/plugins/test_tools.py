import threading
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from orchestra import InputError, tool
from orchestra.plugins.calculator import calculator


class Place(BaseModel):
    city: str


@tool
def book(
    place: Place,
    nights: Annotated[int, Field(ge=1, description="How long")],
    json: Annotated[bool, "As JSON"] = False,
    *,
    room: Literal["single", "double"] = "single",
):
    """Book a room."""
    return place.city


def test_the_schema_comes_from_the_hints():
    described = book.schema["function"]
    assert (described["name"], described["description"]) == ("book", "Book a room.")
    assert described["parameters"]["required"] == ["place", "nights"]
    assert described["parameters"]["properties"] == {
        "place": {"$ref": "#/$defs/Place"},
        "nights": {"type": "integer", "minimum": 1, "description": "How long"},
        "json": {"type": "boolean", "default": False, "description": "As JSON"},
        "room": {"type": "string", "enum": ["single", "double"], "default": "single"},
    }


def test_arguments_arrive_as_their_types_and_the_function_can_still_be_called():
    arguments = book.read_arguments('{"place": {"city": "Lyon"}, "nights": "2"}')
    assert arguments == {"place": Place(city="Lyon"), "nights": 2, "json": False, "room": "single"}
    assert book(**arguments) == "Lyon"
    with pytest.raises(InputError, match=r"place\.city: Field required; nights: "):
        book.read_arguments('{"place": {}, "nights": 0}')


def unhinted(x): ...
def starred(*x: int): ...
def opaque(x: threading.Thread): ...
def defaulted(x: int = Field(3)): ...
async def awaited(): ...


@pytest.mark.parametrize("function", [unhinted, starred, opaque, defaulted, awaited, lambda: 1])
def test_a_function_that_cannot_be_a_tool_is_refused_by_name(function):
    with pytest.raises(InputError, match=function.__name__):
        tool(function)


@pytest.mark.parametrize("seconds", [0, float("inf"), float("nan")])
def test_a_senseless_timeout_is_refused(seconds):
    with pytest.raises(InputError, match="timeout_s"):
        tool(name="f", timeout_s=seconds)(lambda: 1)


@pytest.mark.parametrize(
    ("expression", "result"),
    {
        "0.1 + 0.2": "0.3",
        " (1200 - 150)\n* 0.8": "840",
        "2^100": str(2**100),
        "10**40 + 1 - 10**40": "1",
        "1 / 3 * 3": "1",
        "2 ÷ 3": "0." + "6" * 27 + "7",
        "-7 // 2 + -7 % 2": "-3",
        "round(2.675, 2)": "2.68",
        "max(sqrt(16), abs(-3)) * min(1e3, 1_500)": "4000",
        "-0.0": "0",
    }.items(),
)
def test_the_calculator_is_exact(expression, result):
    assert calculator(expression) == result


@pytest.mark.parametrize(
    "expression",
    [
        *("9**9**9**9", "1e999999999", "0.1**1e90", "round(1, 10**50)", "1/0", "5 % 0", "0**-1", "sqrt(-1)"),
        *("pi", "abs", "(1).real", "open('x')", "'a' * 9", "[1][0]", "True + 1", "1j", "1 << 9", "max()", "1\0"),
        *("", "1,200 + 1", "5 km", "(" * 240 + "1" + ")" * 240, "1+" * 10**6),
    ],
    ids=lambda expression: ascii(expression[:20]),
)
def test_the_calculator_refuses_all_else(expression):
    with pytest.raises(InputError):
        calculator(expression)
