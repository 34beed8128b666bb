"""What a reply says beside its answer and claims."""

import json

import pytest

from orchestra.providers.responses import read_completion
from orchestra.schemas.calls import CompletionRequest
from orchestra.schemas.plans import SubTask
from tests.support.provider_shapes import completion_body


def read(**written):
    request = CompletionRequest(subtask=SubTask(id="q1", question="Are new hires vetted?"))
    body = completion_body("openai", json.dumps({"answer": "Not said.", "claims": []} | written), "stop", None)
    return read_completion(request, "a", body, {}, 0)


@pytest.mark.parametrize(
    ("written", "searches"),
    [
        (["background\ncheck", "", None, "screening", "screening"], ["background check", "screening"]),
        ("screening", ["screening"]),
        (None, []),
        (["x" * 5000], ["x" * 100]),
        (list(range(500)), list("01234567")),
    ],
)
def test_a_reply_that_found_nothing_names_a_few_short_searches(written, searches):
    assert read(found=False, look_for=written).look_for == searches


def test_a_reply_that_found_the_answer_asks_for_no_search():
    reply = read(found=True, look_for=["screening"])
    assert (reply.found, reply.look_for) == (True, [])
    assert "look_for" not in reply.model_dump()
