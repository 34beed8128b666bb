import pytest

from orchestra.answering.planning.graph import chains, check_graph
from orchestra.errors import InputError
from orchestra.schemas.plans import SubTask


def graph(*specs):
    """Each spec is an id, then the ids that it depends on."""
    return [SubTask(id=spec[0], question="?", depends_on=list(spec[1:])) for spec in specs]


def test_each_connected_part_is_one_chain_with_prerequisites_first():
    parts = chains(graph("dbc", "x", "ba", "ca", "a", "yz"))
    assert ["".join(subtask.id for subtask in part) for part in parts] == ["abcd", "x", "y"]


@pytest.mark.parametrize(
    ("specs", "message"),
    [(["ab", "ba"], "cycle"), (["aa"], "cycle"), (["az"], "unknown 'z'"), (["a", "a"], "used 2 times")],
)
def test_a_bad_graph_is_refused(specs, message):
    with pytest.raises(InputError, match=message):
        check_graph(graph(*specs))
