import pytest

from orchestra.text.terms import terms, words


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("cafe", "Café"),
        ("cafe\u0301", "café"),
        ("Lodz", "Łódź"),
        ("STRASSE", "Straße"),
        ("running", "runs"),
        ("Tesla’s", "Tesla"),
        ("1200", "1,200"),
        ("４４１１", "#4411"),
        ("retries", "max_retries"),
        ("pool", "ConnectionPool"),
        ("2.4", "v2.4"),
        ("москва", "Москва"),
        ("الكتاب", "والكتاب"),
        ("البيانات", "بيانات"),
        ("ولاية", "الولايات"),
        ("2015", "٢٠١٥"),
        ("елки", "ёлка"),
        ("首都", "北京是中国的首都。"),
        ("サーバー", "サーバーを再起動する"),
        ("서울", "서울은 수도이다"),
        ("ภาษา", "ภาษาไทยง่าย"),
    ],
)
def test_what_is_typed_finds_what_is_stored(typed, stored):
    assert terms(typed)
    assert set(terms(typed)) <= set(terms(stored))


def test_versions_languages_and_indic_words_stay_whole():
    assert words("Release 2.4.1, C++ or C#. हिन्दी भाषा।") == ["Release", "2.4.1", "C++", "or", "C#", "हिन्दी", "भाषा"]


def test_function_words_are_not_terms():
    assert terms("What is it, and who was there?") == []
