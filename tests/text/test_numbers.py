import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestra.text.numbers import unstated_numbers

SAME = [
    ("1,200", "1200"),
    ("1\u202f200", "1.200"),
    ("2.50", "2,5"),
    ("0.5", ".5"),
    ("0,125", "0.125"),
    ("twenty-five", "25"),
    ("two hundred and fifty", "250"),
    ("$1.2 million", "1,200,000"),
    ("5k", "five thousand"),
    ("3rd", "third"),
    ("10-20", "between 10 and 20"),
    ("four and five", "4 or 5"),
    ("2024-03-05", "March 5, 2024"),
    ("05.03.2024", "5 March 2024"),
    ("３０万", "300,000"),
    ("v2.1.3", "release 2.1.3"),
]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_a_number_is_the_same_however_written(one, other):
    assert unstated_numbers(one, [other]) == unstated_numbers(other, [one]) == []


@pytest.mark.parametrize(
    ("said", "source"),
    [
        ("25", "250"),
        ("5", "5,000"),
        ("200", "1,200"),
        ("3", "3.14"),
        ("15", "1,5"),
        ("2.1.4", "2.1.3 and 4"),
        ("nine", "five"),
    ],
)
def test_another_number_is_found(said, source):
    assert unstated_numbers(f"It is {said}.", [source]) == [said]


def test_counting_words_and_list_marks_are_no_figures():
    assert unstated_numbers("One of the two plans:\n1. Rest\n2) Run, or (3) walk", ["Rest"]) == []


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*"019.,- ²٣万k", "000", "9" * 50, "ten", " and ", "million"])).map("".join))
def test_a_text_states_its_own_numbers(text):
    assert unstated_numbers(f"x {text}", [f"x {text}"]) == []


def test_a_small_count_needs_no_source_unless_it_is_part_of_a_larger_number():
    assert unstated_numbers("One of the two plans costs 7.", ["7"]) == []
    assert unstated_numbers("One of the plans costs two hundred.", ["200 plans"]) == []
    assert unstated_numbers("One of the plans costs two hundred.", ["100 plans"]) == ["two hundred"]
    assert unstated_numbers("There are 2 plans.", ["two plans"]) == []
