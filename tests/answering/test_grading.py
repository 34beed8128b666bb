import pytest

from orchestra.answering.grading import extract_answer, grade_answer, normalize_number


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("The answer is 3.14", "3.14"),
        ("$1,200", "1200"),
        ("50 %", "50%"),
        ("Yes.", "yes"),
        ("**42**", "42"),
        ("Therefore, the answer is approximately 4", "4"),
        ("Result: 4.0", "4"),
        ("The act was passed in 1996.", "1996"),
        ("It was won by the Denver Broncos, at home.", "The Denver broncos"),
        ("It suggests minimality or indecomposability.", "minimality or indecomposability"),
        ("There were four of them.", "4"),
        ("It cost $1.5 million.", "1,500,000"),
        ("No, it is not compliant.", "No"),
        ("The answer is J. K. Rowling.", "Rowling"),
        ("首都是北京。", "北京"),
        ("They are encoded via adjacency matrices, or else by their lists in binary.", "adjacency matrices"),
        ("1,5", "1,5"),
        ("0.3333333", "0.33333333"),
    ],
)
def test_right_answers(answer, expected):
    assert grade_answer(answer, expected)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("The answer is 3.14", "3"),
        ("The answer is $4.99", "$4"),
        ("1,5", "15"),
        ("1,5", "5"),
        ("1000001", "1000002"),
        ("12345678901234567891", "12345678901234567892"),
        ("-5", "5"),
        ("-$5", "$5"),
        ("5 million", "5"),
        ("€4", "$4"),
        ("It is Lyon, not Paris.", "Paris"),
        ("Either Paris or Lyon.", "Paris"),
        ("Paris is larger, but the answer is Lyon.", "Paris"),
        ("A Parisian.", "Paris"),
        ("Yes, there is no limit.", "no"),
        ("It is a dog.", "A"),
        ("", "4"),
        ("", ""),
    ],
)
def test_wrong_answers(answer, expected):
    assert not grade_answer(answer, expected)


def test_a_wider_tolerance_is_relative():
    assert grade_answer("101", "100", tolerance=0.02)
    assert not grade_answer("103", "100", tolerance=0.02)


@pytest.mark.parametrize(
    ("text", "number"),
    [("$1,200.50", 1200.5), ("50 %", 50), ("**42**", 42), ("-.5", -0.5), ("1e3", 1000), ("1,5", None), ("nan", None)],
)
def test_normalize_number(text, number):
    assert normalize_number(text) == number


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("The answer is 3.14. Really.", "3.14"),
        ("So the answer is about 4", "4"),
        ("**Answer:** Lyon", "Lyon"),
        ("4", "4"),
    ],
)
def test_extract_answer(text, answer):
    assert extract_answer(text) == answer
