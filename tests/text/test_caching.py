import tracemalloc

from orchestra.text.caching import cache_by_text


def test_a_text_is_worked_out_once():
    seen = []
    length = cache_by_text(kilobytes=1)(lambda text: seen.append(text) or len(text))
    assert [length(text) for text in ("a", "bb", "a", "bb")] == [1, 2, 1, 2]
    assert seen == ["a", "bb"]


def test_long_texts_do_not_pile_up():
    shout = cache_by_text(kilobytes=100)(str.upper)
    tracemalloc.start()
    try:
        for number in range(200):
            assert shout(f"{number}{'a' * 40_000}").endswith("A")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 500_000
