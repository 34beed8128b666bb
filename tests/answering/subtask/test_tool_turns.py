import asyncio
import sys
import threading

import pytest

from orchestra import tool
from orchestra.answering.subtask.toolbox import MAX_CALLS, MAX_RESULT_CHARS
from tests.support.scripted import SIMPLE, calls, equipped, play, reply, tool_results

DONE = reply("It is 250.", "new")


def results_of(tools, *asked):
    run, model = play(equipped([each.name for each in tools]), SIMPLE, calls(*asked), DONE, plugins=tools)
    assert run.synthesis.status == "answered"
    return tool_results(model.requests[1])


def test_a_request_has_tools_or_a_schema_and_never_both():
    (plain,), (armed,) = (play(equipped(tools), SIMPLE, DONE)[1].requests for tools in ([], ["search", "calculator"]))
    assert (plain.tools, bool(plain.response_schema), armed.response_schema) == ([], True, None)
    assert [each["function"]["name"] for each in armed.tools] == ["search", "calculator"]


def test_calls_run_at_once_and_results_keep_their_order():
    barrier = threading.Barrier(MAX_CALLS, timeout=10)

    @tool
    def meet(n: int) -> dict:
        barrier.wait()
        return {"n": n}

    *results, extra = results_of([meet], *(("meet", {"n": n}) for n in range(MAX_CALLS + 1)))
    assert results == [f'{{"n":{n}}}' for n in range(MAX_CALLS)]
    assert extra.startswith("Error: at most 8 calls")


@pytest.mark.parametrize("ids", [("a", "b"), ("same", "same"), ("", "")])
def test_each_result_is_paired_with_its_call_whatever_the_ids(ids):
    rounds = [calls(*(("calculator", {"expression": f"{n}+{turn}"}) for n in (10, 20))) for turn in (1, 2)]
    for asking in rounds:
        for call, id_ in zip(asking.tool_calls, ids, strict=True):
            call.id = id_
    request = play(equipped(["calculator"]), SIMPLE, *rounds, DONE)[1].requests[2]
    assert tool_results(request) == ["11", "21", "12", "22"]
    for asking, *answers in (request.messages[2:5], request.messages[5:]):
        sent = [call["id"] for call in asking["tool_calls"]]
        assert sent == [answer["tool_call_id"] for answer in answers]
        assert len(set(sent) - {""}) == 2


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("divide", {"by": 0}, "ZeroDivisionError"),
        ("divide", {"by": -1}, "SystemExit"),
        ("divide", {"by": "many"}, "by: Input should be a valid integer"),
        ("divide", "", "by: Field required"),
        ("divide", {"by": 1, "more": 2}, "more: Extra inputs"),
        ("divide", '{"by": ', "Invalid JSON"),
        ("calculator", {"expression": "1"}, "no such tool; use one of divide"),
    ],
)
def test_an_error_goes_back_to_the_model(name, arguments, said):
    @tool
    def divide(by: int) -> float:
        return sys.exit(3) if by < 0 else 1 / by

    failed, fine = results_of([divide], (name, arguments), ("divide", {"by": 2}))
    assert (failed[:7], said in failed, fine) == ("Error: ", True, "0.5")


def test_an_error_that_is_no_exception_goes_back_too():
    @tool
    def cancelled() -> str:
        raise asyncio.CancelledError("by its loop")

    assert results_of([cancelled], ("cancelled", {})) == ["Error: CancelledError: by its loop"]


def test_a_tool_that_hangs_is_given_up():
    release = threading.Event()
    hang = tool(name="hang", timeout_s=0.05)(lambda: release.wait(30))
    try:
        assert results_of([hang], ("hang", {})) == ["Error: no result within 0.05 s"]
    finally:
        release.set()


def test_a_long_or_unencodable_result_is_cut_and_mended():
    (result,) = results_of([tool(name="flood")(lambda: "\ud800" + "x" * 10**6)], ("flood", {}))
    assert result == "?" + "x" * (MAX_RESULT_CHARS - 1) + " (cut after 8000 characters)"


def test_turns_are_bounded_and_the_last_must_answer():
    used = []
    again = tool(name="again")(lambda: used.append(1))
    run, model = play(equipped(["again"], max_turns=3), SIMPLE, calls(("again", {})), plugins=[again])
    assert [request.must_answer for request in model.requests] == [False, False, True]
    assert (len(used), run.synthesis.status) == (2, "failed")
    assert "max_turns" in " ".join(run.synthesis.review)


def test_a_role_without_tools_runs_none():
    run, model = play(equipped(), SIMPLE, calls(("calculator", {"expression": "1"})))
    assert (len(model.requests), run.transcripts[0].turns[0].tool_results) == (1, [])
    assert "offered none" in " ".join(run.synthesis.review)


def test_what_a_search_finds_can_be_cited_and_is_sent_once():
    searches = calls(*[("search", {"query": query}) for query in ("Zephyrion office", "Zephyrion", "")])
    run, model = play(equipped(["search"]), SIMPLE, searches, reply("The head office is in Lyon.", "zephyr"))
    found, repeated, empty = tool_results(model.requests[1])
    assert "zephyr" not in model.requests[0].context_ids
    assert "\n[zephyr] Zephyrion" in found
    assert "Already given above: zephyr" in repeated
    assert (model.prompts[1].count("[zephyr]"), empty) == (1, "Found 0 record(s).")
    (claim,) = run.synthesis.claims
    assert (claim.supported, claim.quotes[0].text) == (True, "Zephyrion has its head office in Lyon.")


@pytest.mark.parametrize(
    ("asked", "number", "supported"),
    [
        (("calculator", {"expression": "250 * 60"}), "15,000", True),
        (("calculator", {"expression": "250 / 6"}), "41.67", True),
        (("calculator", {"expression": "250 / 6"}), "41.66", False),
        (("calculator", {"expression": "777 +"}), "777", False),
        (("note_finding", {"text": "777"}), "777", False),
    ],
)
def test_a_computed_number_counts_as_supported(asked, number, supported):
    run, _ = play(equipped(["calculator"], ["findings"]), SIMPLE, calls(asked), reply(f"It is {number}.", "new"))
    assert (run.synthesis.claims[0].supported, not run.synthesis.review) == (supported, supported)


def test_a_role_with_tools_is_asked_even_if_no_record_is_relevant():
    _, model = play(equipped(["calculator"]), "What is 17 times 23?", reply("391."))
    assert len(model.requests) == 1
