import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestra import Component, ContextTree, InputError, ToolCall
from orchestra.schemas.components import coordinate

seeded = settings(derandomize=True, max_examples=60, deadline=None)
small = st.integers(1, 5)


def tree_of(*components, **hooks):
    tree = ContextTree(**hooks)
    for component in components:
        tree.insert(component)
    return tree


def places(component, created=0, turns=14):
    """Where it stands in each turn from its insertion on."""
    tree, found = ContextTree(), []
    for _ in range(created):
        tree.end_turn()
    tree.insert(component)
    for _ in range(turns):
        found.append(next((str(at) for at, _ in tree.placed()), None))
        tree.end_turn()
    return found


def texts(tree, selector="*"):
    return [component.text for component in tree.select(selector)]


def test_a_coordinate_is_read_as_people_type_it():
    assert coordinate(" D-1, 2, -3") == (-1, 2, -3)


@pytest.mark.parametrize("text", ["", "0,0,0", "d0,0", "d-2,0,0", "d0,-1,0", "d0,0,0,0", f"d{'9' * 5000},0,0"])
def test_a_bad_coordinate_is_refused(text):
    with pytest.raises(InputError, match="no coordinate"):
        Component("x", text)


def test_the_order_is_header_then_oldest_to_active_then_position_offset_and_insertion():
    order = ["d-1,0,-1", "d-1,0,0", "d10,0,0", "d2,0,0", "d0,0,-1", "d0,0,0", "d0,0,1", "d0,1,-5", "d0,10,0"]
    tree = tree_of(*(Component(at, at) for at in reversed(order)), Component("later", "d0,10,0"))
    assert texts(tree) == [*order, "later"]
    assert tree.messages() == [
        {"role": "system", "content": "\n".join(order[:2])},
        {"role": "user", "content": "\n".join([*order[2:], "later"])},
    ]


@seeded
@given(small, st.integers(0, 3), st.integers(0, 4), st.integers(-1, 2))
def test_lifetimes_follow_the_table(ttl, gap, created, depth):
    at, cadence, ages = f"d{depth},1,-2", ttl + gap, range(14)
    moved = [at if depth == -1 else f"d{depth + age},1,-2" for age in ages]
    assert places(Component("x", at), created) == moved
    assert places(Component("x", at, ttl), created) == [moved[age] if age < ttl else None for age in ages]
    assert places(Component("x", at, ttl, cadence), created) == [at if age % cadence < ttl else None for age in ages]
    assert places(Component("x", at, 1, 1), created) == [at] * 14


@seeded
@given(st.lists(small, min_size=1, max_size=3), st.booleans(), st.integers(0, 4))
def test_stages_follow_each_other_without_gaps(ttls, stays, created):
    stages = [(f"d0,0,{number}", ttl) for number, ttl in enumerate(ttls)]
    expected = [at for at, ttl in stages for _ in range(ttl)] + ["d-1,0,1" if stays else None] * 14
    assert places(Component("x", stages=stages + [("d-1,0,1", None)] * stays), created) == expected[:14]


@pytest.fixture
def tree():
    tree = tree_of(Component("head", "d-1,0,0", type="rules"), Component("old", key="a.md#2", type="record", rank=2))
    tree.end_turn()
    tree.insert(Component("brief", "d0,0,1", ttl=2, tags=["hot", "x-y"]))
    tree.insert(Component("state", ttl=5, cadence=6, type="scaffold", key="memory", tags=["hot"]))
    return tree


@pytest.mark.parametrize(
    ("selector", "expected"),
    {
        "*": "head old brief state",
        ".record": "old",
        "#a.md#2": "old",
        "+hot": "brief state",
        ".note+hot +x-y": "brief",
        "scaffold[memory]": "state",
        "scaffold[other]": "",
        "*[ttl<5]": "brief",
        "*[ ttl >= 5 ]": "state",
        ".record[rank=2]": "old",
        "*[age>0]": "head old",
        "*[cadence!=1]": "state",
        "d-1": "head",
        "d1-3": "old",
        "d0,1": "state",
        "d0, 0, 1": "brief",
    }.items(),
)
def test_selectors(tree, selector, expected):
    assert texts(tree, selector) == expected.split()


@pytest.mark.parametrize(
    "selector", ["", "record", ".", "#", "+", "*[ttl<]", "*[size<5]", "d3-1", "d1-", ".a, .b", "a["]
)
def test_bad_syntax_is_an_error_even_in_an_empty_tree(selector):
    with pytest.raises(InputError):
        ContextTree().select(selector)


def test_update_and_delete_take_a_selector_or_a_component(tree):
    before = tree.copy()
    assert (tree.update("+hot", text="new"), tree.delete("d-1"), tree.delete("#none")) == (2, 1, 0)
    (old,) = tree.select(".record")
    assert (tree.delete(old), tree.delete(old), tree.update(old, text="back")) == (1, 0, 0)
    with pytest.raises(InputError, match="ttl"):
        tree.update("*", ttl=0)
    assert (texts(tree), len(texts(before))) == (["new", "new"], 4)


def test_hooks_see_each_change_and_raising_before_cancels_it():
    def guard(change):
        if "locked" in (change.previous or change.component).tags and change.operation != "insert":
            raise PermissionError
        if change.component.text == "banned":
            raise PermissionError

    seen = []
    tree = tree_of(Component("a", tags=["locked"]), Component("b"), before=[guard], after=[seen.append])
    assert (tree.insert(Component("banned")), tree.update("*", text="c"), tree.delete("*")) == (None, 1, 1)
    assert texts(tree) == ["a"]
    told = [(change.operation, change.component.text, change.previous and change.previous.text) for change in seen]
    assert told == [("insert", "a", None), ("insert", "b", None), ("update", "c", "b"), ("delete", "c", None)]


def test_a_call_is_never_sent_without_a_result_nor_a_result_as_a_tools_without_its_call():
    asking = Component("", "d0,0,0", type="tool_call", tool_calls=[ToolCall(id="c", name="f")])
    result = Component("42", "d0,0,0", type="tool_result", call_id="c")
    whole = tree_of(asking, Component("between", "d0,0,0"), result)
    assert [message["role"] for message in whole.messages()] == ["assistant", "tool", "user"]
    assert tree_of(asking).messages()[1]["content"] == "(no result)"
    assert tree_of(result).messages() == [{"role": "user", "content": "42"}]
    assert whole.messages(".tool_result") == whole.messages()[1:2]
    assert whole.messages(".tool_call") == whole.messages()[:1]
