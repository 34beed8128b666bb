"""What `status` says of calls that wait at a batch API."""

from datetime import UTC, datetime

import pytest

from orchestra.cli.status import progress
from orchestra.cluster.client.status import batch_status
from orchestra.cluster.ledger.spec import BatchSpec, ProviderSpec
from orchestra.cluster.ledger.view import BatchView, ClusterView, Member
from orchestra.sheets.layout import Layout

PROVIDER = ProviderSpec("a", "openai/x", input_usd_per_mtok=1, output_usd_per_mtok=4, batch_api=True)
WORKER = Member("w", "worker", 8, (PROVIDER,), (PROVIDER.queue,))
SENT = datetime(2026, 3, 1, 9, tzinfo=UTC)
SENT_MS = 1000 * SENT.timestamp()


def status_after_three_hours(trouble="", workers=(WORKER,), **fields):
    spec = BatchSpec("", "depots", SENT.isoformat(), (PROVIDER,), Layout(), use_cache=True, batch_api=True)
    now = SENT_MS + 3 * 3_600_000
    stored = {"state": "running", "spec": spec.to_json(), "lanes": [], "total": 900, "done": 100}
    stored |= {"submitted_at": SENT_MS, "milestones": [(now, 100, now), (now - 2000, 0, now - 2000)]}
    batch = BatchView("b", stored | {"desks": [(PROVIDER.key, 200, 600, 1, SENT_MS, trouble)]} | fields)
    return batch_status(ClusterView(now, [Member("c", "controller"), *workers], {"b": batch}, {}, {}), batch)


def test_the_wait_is_shown_and_a_burst_of_rows_promises_no_time():
    status = status_after_three_hours()
    assert status["batch_api"]["waiting"][0]["since"] == SENT.isoformat()
    assert progress(status) == "600 calls at a for 3 h 0 min, and 200 still to send, $0.00"
    assert status["seconds_left"] is None
    assert status_after_three_hours(deadline_s=3600)["seconds_left"]


@pytest.mark.parametrize(
    ("change", "name", "words"),
    [
        ({}, "batch_api", "calls wait for the batch API of a"),
        ({"unfunded": 5}, "batch_api", "the cap holds back"),
        ({"deadline_s": 3600}, "batch_api", "the deadline has passed"),
        ({"state": "cancelling"}, "batch_api", "the batch is cancelled"),
        ({"state": "cancelling", "workers": ()}, "no_worker", "no live worker serves a"),
        ({"trouble": "HTTP 503"}, "batch_api_error", "a: HTTP 503"),
    ],
)
def test_the_bottleneck_says_why(change, name, words):
    bottleneck = status_after_three_hours(**change)["bottleneck"]
    assert bottleneck["name"] == name
    assert words in bottleneck["detail"]
