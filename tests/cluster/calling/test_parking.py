"""A provider that someone must mend is named at once, and costs no row."""

import pytest

from orchestra import ClusterError
from orchestra.cli.progress import follow
from tests.support.cluster import finished_rows, questions
from tests.support.provider_fleet import launch_fleet


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with launch_fleet(tmp_path_factory.mktemp("fleet"), ["alone", "picky", "poor", "rich"], {}) as launched:
        yield launched


def test_a_400_for_every_request_parks_the_provider_and_loses_no_row(fleet):
    fleet.set(["alone"], raw=(400, {"error": {"message": "Quux is off"}}))
    batch = fleet.submit(["alone"], questions(12))
    with pytest.raises(ClusterError, match=r"alone is parked .*Quux is off.*params"):
        batch.wait(25)
    assert batch.status()["done"] == 0
    fleet.set(["alone"], raw=None)
    batch.pause()
    batch.resume()
    assert [row.status for row in finished_rows(batch)] == ["answered"] * 12
    assert len(fleet.paid("alone")) == 12
    assert "parked" not in batch.status()


def test_rejected_questions_fail_alone_even_when_they_come_first(fleet):
    fleet.set(["picky"], error="bad_request", only_if="poison")
    poisoned = [f"How many crates does the Arden depot store (poison {number})?" for number in range(10)]
    batch = fleet.submit(["picky"], [*poisoned, *questions(3)])
    assert [row.status for row in finished_rows(batch)] == ["failed"] * 10 + ["answered"] * 3
    assert fleet.health("picky")["cooldowns"] == 0
    assert batch.status()["cost_usd"] == pytest.approx(fleet.bill("picky"))


def test_a_parked_provider_is_named_once_however_soon_the_batch_ends(fleet, capsys):
    fleet.set(["poor"], error="no_credit")
    batch = fleet.submit(["poor", "rich"], questions(3))
    for _ in ("while it runs", "once it has ended"):
        assert follow(batch)["rows"]["answered"] == 3
        said = capsys.readouterr().err
        assert (said.count("poor is parked: out of credit"), said.count("Add credit")) == (1, 1)
