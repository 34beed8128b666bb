import pytest

from orchestra.providers.failures import as_provider_error, http_error, remedy


@pytest.mark.parametrize(
    ("status", "body", "kind", "action"),
    [
        (429, "You exceeded your current quota. limit: 15", "rate_limited", "wait"),
        (429, "Quota exceeded for metric, limit: 0, model: x", "no_credit", "park"),
        (429, '{"error": {"code": "project_spend_limit_exceeded"}}', "no_credit", "park"),
        (429, '{"details": {"error_code": "enforced_spend_limit_reached"}}', "no_credit", "park"),
        (429, "Request too large for gpt-4o on tokens per min", "too_long", "fail"),
        (402, "", "no_credit", "park"),
        (400, "Your credit balance is too low", "no_credit", "park"),
        (400, '{"error": {"type": "exceed_context_size_error"}}', "too_long", "fail"),
        (400, "mentions a rate limit", "bad_request", "fail"),
        (403, "", "bad_key", "park"),
        (403, "Input was flagged by moderation", "filtered", "fail"),
        (413, "", "too_long", "fail"),
        (502, "<html>Bad gateway</html>", "unavailable", "wait"),
    ],
)
def test_status_and_body_decide_the_kind(status, body, kind, action):
    error = http_error(status, {}, body, now=0)
    assert (error.kind, remedy(error.kind)) == (kind, action)


@pytest.mark.parametrize(
    ("headers", "body", "wait"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, "", 0.25),
        ({"Retry-After": "1.5"}, '"retryDelay": "9s"', 1.5),
        ({"retry-after": "Thu, 01 Jan 1970 00:02:00 GMT"}, "", 20),
        ({"retry-after": "Thu, 01 Jan 1970 00:00:01 GMT"}, "", 0),
        ({"retry-after": "inf"}, "", 86_400),
        ({}, '{"retryDelay": "3.25s"}', 3.25),
        ({}, "Please try again in 1m30s.", 90),
        ({}, "Please try again in 20ms.", 0.02),
        *(({"retry-after": junk}, "", None) for junk in ("soon", "-1", "nan", "")),
    ],
)
def test_the_wait_comes_from_headers_then_the_body(headers, body, wait):
    assert http_error(429, headers, body, now=100).retry_after_s == wait


def test_messages_are_short_and_hold_nothing_like_a_key():
    error = http_error(400, {}, '{"error": {"message": "bad sk-abc123 at /x?key=zzz %s"}}' % ("word " * 500), now=0)
    assert str(error).startswith("the request was rejected (HTTP 400: bad *** at /x?key=*** word")
    assert len(str(error)) < 200


def test_a_foreign_exception_keeps_only_its_type():
    assert str(as_provider_error(RuntimeError("secret"))) == "unavailable (RuntimeError)"
    assert as_provider_error(TimeoutError()).maybe_billed
