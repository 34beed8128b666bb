"""A small completion request for the providers' tests."""

from orchestra.schemas.calls import CompletionRequest
from orchestra.schemas.plans import SubTask

KEY = "hunter2-secret"
MODELS = {
    "direct": "openai/sim",
    "litellm-openai": "openai/sim",
    "litellm-anthropic": "anthropic/claude-haiku-5-5",
    "litellm-gemini": "gemini/gemini-2.5-flash",
}
RECORDS = {
    "limit": "The API allows 250 requests a second. Bursts may last ten seconds.",
    "tokens": "Bearer tokens expire after 60 minutes.",
}


def make_request(question="How many requests does the API allow?", records=RECORDS, **fields):
    return CompletionRequest(
        subtask=SubTask(id="q1", question=question),
        role_name="support",
        context=list(records.values()),
        context_ids=list(records),
        context_weights=[1.0] * len(records),
        **fields,
    )
