"""Decisions in the ledger, and the exports that use them."""

import csv
from contextlib import closing
from pathlib import Path

import pytest
from openpyxl import load_workbook

from orchestra import ClusterError, InputError
from orchestra.cli import main
from orchestra.cluster.client.exports import export, workbook_name
from orchestra.cluster.client.review import (
    MAX_ANSWER,
    Conflict,
    approve_many,
    ask_again,
    decide,
    mark_exported,
    read_under_review,
    undo,
)
from orchestra.cluster.client.standings import read_standings
from orchestra.cluster.client.status import read_batch
from orchestra.cluster.ledger.store import key
from orchestra.library.lookup import Library
from orchestra.schemas.decisions import Decision
from tests.support.cluster import Cluster, finished_rows, questions, read_jsonl
from tests.support.provider_sim import ProviderSim

EXAMPLES = Path(__file__).parents[3] / "examples"
APPROVED, REJECTED = Decision(verdict="approved", by="ana"), Decision(verdict="rejected", by="ben")


@pytest.fixture(scope="module")
def sim():
    with ProviderSim() as simulator:
        yield simulator


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, sim):
    with closing(Cluster(tmp_path_factory.mktemp("review"))) as made:
        made.use_providers(sim.config("a"))
        made.launch()
        yield made


def answered(cluster, count, **options):
    batch = cluster.submit(questions(count), **options)
    return batch, finished_rows(batch)


def test_two_reviewers_cannot_overwrite_each_other(cluster):
    (batch, before), store = answered(cluster, 3), cluster.store
    stored = cluster.redis.hgetall(key("batch", batch.id, "rows"))
    first = decide(store, batch.id, 0, Decision(answer="Ours.", note="shorter", by="ana"), 0)

    with pytest.raises(Conflict, match="changed by ana") as refusal:
        decide(store, batch.id, 0, REJECTED, 0)
    assert (refusal.value.decision, first.revision, first.at[:2]) == (first, 1, "20")
    assert approve_many(store, batch.id, {0: 0, 1: 0, 7: 0}, "ben") == [0, 7]
    assert approve_many(store, batch.id, {0: 1}, "ben") == []
    standings = [(each.verdict, each.is_edited, each.revision) for each in read_standings(store, batch.id)]
    assert standings == [("approved", True, 2), ("approved", False, 1), (None, False, 0)]
    assert next(batch.rows()).decision.note == "shorter"

    with pytest.raises(Conflict):
        undo(store, batch.id, 0, 1)
    assert (undo(store, batch.id, 0, 2), next(batch.rows())) == (3, before[0])
    assert cluster.redis.hgetall(key("batch", batch.id, "rows")) == stored


def test_edits_must_fit_their_fields(cluster):
    fields = [{"name": "Size", "choices": ["Small", "Large"]}, "Crates: integer", "Opened: date"]
    batch, _ = answered(cluster, 1, fields=fields)
    misfits = [{"Size": "Huge"}, {"Crates": 1.5}, {"Crates": float("inf")}, {"Opened": "2024-02-30"}, {"Other": 1}]
    for edit in [*({"fields": each} for each in misfits), {"answer": "x" * (MAX_ANSWER + 1)}, {"note": "\ud800"}]:
        with pytest.raises(InputError):
            decide(cluster.store, batch.id, 0, Decision().model_copy(update=edit), 0)

    decide(cluster.store, batch.id, 0, Decision(fields={"Size": "large", "Crates": "12", "Opened": None}), 0)
    assert next(batch.rows()).fields == {"Size": "Large", "Crates": 12, "Opened": None}


def test_every_format_uses_the_decisions(cluster, tmp_path):
    batch, before = answered(cluster, 4)
    decide(cluster.store, batch.id, 0, Decision(verdict="approved", answer="Ours."), 0)
    decide(cluster.store, batch.id, 1, REJECTED, 0)
    decide(cluster.store, batch.id, 2, Decision(answer="A draft."), 0)
    for suffix in ("jsonl", "csv", "xlsx", "html"):
        export(cluster.store, batch.id, tmp_path / f"out.{suffix}")

    expected, rows = ["Ours.", "", "A draft.", before[3].answer], read_jsonl(tmp_path / "out.jsonl")
    assert [row["answer"] for row in rows] == expected
    assert [row["run"]["synthesis"]["answer"] for row in rows] == [row.answer for row in before]
    assert ["decision" in row for row in rows] == [True, True, True, False]
    table = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines(keepends=True)))
    assert [line["answer"] for line in table] == expected
    assert [bool(line["sources"]) for line in table] == [True, False, True, True]
    assert [line["decision"].partition(" on ")[0] for line in table] == [
        "edited and approved",
        "rejected by ben",
        "edited",
        "",
    ]
    header, *lines = load_workbook(tmp_path / "out.xlsx").active.values
    assert [line[header.index("answer")] or "" for line in lines] == expected
    assert all(f'"answer":"{answer}"' in (tmp_path / "out.html").read_text("utf-8") for answer in expected[:3])
    cluster.run("results", batch.id, "-o", "approved.jsonl", "--approved-only")
    assert [row["answer"] for row in read_jsonl(cluster.folder / "approved.jsonl")] == ["Ours.", "", "", ""]


def test_the_stored_workbook_is_filled_with_the_reviewed_answers(cluster, tmp_path):
    cluster.run("fill", EXAMPLES / "handbook", EXAMPLES / "customer.xlsx", "-o", "filled.xlsx")
    batch = cluster.client.batch(cluster.client.status()["batches"][0]["id"])
    first, second, third, *_ = batch.rows()
    decide(cluster.store, batch.id, 1, REJECTED, 0)
    decide(cluster.store, batch.id, 2, Decision(verdict="approved", answer="We wrote this."), 0)

    def cells(**options):
        export(cluster.store, batch.id, tmp_path / "out.xlsx", into=True, **options)
        lines = (line for sheet in load_workbook(tmp_path / "out.xlsx") for line in sheet.values)
        return {question: line for line in lines for question in line}

    everything, approved = cells(), cells(approved_only=True)
    assert workbook_name(cluster.store, batch.id) == "customer.xlsx"
    assert (first.answer in everything[first.question], first.answer in approved[first.question]) == (True, False)
    assert second.answer not in everything[second.question]
    assert "We wrote this." in approved[third.question]


def test_a_batch_does_not_expire_until_its_decisions_are_exported(cluster, tmp_path):
    batch, _ = answered(cluster, 2)
    decide(cluster.store, batch.id, 0, APPROVED, 0)
    _, when_the_export_began = read_batch(cluster.store, batch.id)
    decide(cluster.store, batch.id, 1, APPROVED, 0)
    mark_exported(cluster.store, when_the_export_began)
    names = [*cluster.redis.keys(key("batch", batch.id) + "*"), key("scenario", when_the_export_began.spec.scenario)]

    assert batch.status()["decisions"] == {"total": 2, "unexported": 1}
    assert set(map(cluster.redis.ttl, names)) == {-1}
    decide(cluster.store, batch.id, 1, Decision(answer="A draft."), 1)
    export(cluster.store, batch.id, tmp_path / "out.csv", approved_only=True)
    assert set(map(cluster.redis.ttl, names)) == {-1}
    export(cluster.store, batch.id, tmp_path / "out.csv")
    assert min(map(cluster.redis.ttl, names[:-1])) > 0
    batch.delete()
    assert not cluster.redis.keys(key("batch", batch.id) + "*")


def test_asking_again_sends_the_hint_and_keeps_the_earlier_cost(cluster, sim):
    (batch, before), store = answered(cluster, 2, cache=False, max_cost=1), cluster.store
    decide(store, batch.id, 0, REJECTED, 0)
    for hint, revision in (("Count the pallets too.", 1), ("Give it in words.", 2)):
        made = len(sim.calls)
        ask_again(store, batch.id, 0, hint, revision)
        after = finished_rows(batch)
        assert [hint in call.prompt for call in sim.calls[made:]] == [True]

    assert "pallets" not in sim.calls[-1].prompt
    assert (after[0].calls, after[0].decision, after[1]) == (3, None, before[1])
    assert sum(row.cost_usd for row in after) == pytest.approx(batch.status()["cost_usd"])
    with pytest.raises(Conflict, match="asked again"):
        decide(store, batch.id, 0, APPROVED, 2)
    batch.retry(batch.status()["cost_usd"])
    with pytest.raises(InputError, match="cap"):
        ask_again(store, batch.id, 0, "Once more.")
    assert read_under_review(store, batch.id, [0])[0].row == after[0]


def test_retry_leaves_decided_rows_alone(cluster):
    batch, before = answered(cluster, 3, cache=False, max_cost=0)
    assert {row.status for row in before} == {"over_budget"}
    decide(cluster.store, batch.id, 0, Decision(answer="By hand."), 0)
    decide(cluster.store, batch.id, 1, Decision(note="Needs money."), 0)

    assert batch.retry(1) == 2
    assert [row.run.synthesis.status for row in finished_rows(batch)] == ["over_budget", "answered", "answered"]
    assert next(batch.rows()).status == "answered"
    with pytest.raises(Conflict):
        decide(cluster.store, batch.id, 2, REJECTED, 0)


def test_asking_again_needs_a_worker(cluster):
    batch, before = answered(cluster, 1)
    cluster.workers[0].terminate()
    try:
        cluster.await_members(0)
        with pytest.raises(ClusterError, match="no worker"):
            ask_again(cluster.store, batch.id, 0, "Again.")
    finally:  # the module's other tests share this cluster
        cluster.add_worker()
        cluster.await_members(1)
    assert list(batch.rows()) == before


def test_a_library_takes_only_a_batch_s_approved_rows(cluster, tmp_path):
    (batch, rows), library = answered(cluster, 3), tmp_path / "approved.jsonl"
    add = ["library", "add", str(library), batch.id, "--redis", cluster.url]
    assert (main(add), library.exists()) == (2, False)
    decide(cluster.store, batch.id, 0, Decision(verdict="approved", answer="Ours.", by="ana"), 0)
    decide(cluster.store, batch.id, 1, REJECTED, 0)
    assert main(add) == 0
    (entry,) = Library.load(library).entries
    assert (entry.question, entry.answer, entry.by, entry.added_from) == (rows[0].question, "Ours.", "ana", batch.id)
    assert [quote.source for quote in entry.quotes] == rows[0].sources != []
