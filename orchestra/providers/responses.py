"""From a chat completion, in OpenAI's shape, to an AgentResponse."""

from __future__ import annotations

import math
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from orchestra.context.field_prompt import written_values
from orchestra.providers.failures import ProviderError
from orchestra.providers.parsing import Reply, conclusion, looks_like_refusal, read_reply, visible_text
from orchestra.providers.room import PLAIN_ROOM
from orchestra.providers.tool_calls import read_tool_calls
from orchestra.providers.vendors import OTHER, Vendor
from orchestra.schemas.calls import AgentResponse, CompletionRequest, marks
from orchestra.text.verdicts import says_nothing_found

_MOST_TOKENS = 10**8  # a larger count is a fault, and would overflow the ledger's sums
_FRAMING_TOKENS = 32  # that a reply may be billed for around its text
_STOPPED_EARLY = ("length", "error", "malformed_response", "malformed_function_call", "model_context_window_exceeded")


def estimate_tokens(text: str) -> int:
    """A rough count, for where no provider has given one."""
    return math.ceil(len(text.encode(errors="replace")) / 4)


def response_from(request: CompletionRequest, provider: str, reply: Reply, **fields: Any) -> AgentResponse:
    """The response that carries `reply`. `fields` are the AgentResponse fields that only the caller knows."""
    values = written_values(request.fields, reply.values)
    # With no records to cite, an answer without claims is a whole one.
    found = reply.found if request.needs_sources else True
    is_negative = not reply.claims and says_nothing_found(reply.answer) if found is None else not found
    says_not_found = reply.form == "json" and is_negative
    answers_anyway = says_not_found and bool(reply.claims) and not says_nothing_found(reply.answer)
    if says_not_found:
        reply, values = reply._replace(claims=[]), {}
    is_empty = not (reply.answer or values or says_not_found)
    refused = not reply.claims and (looks_like_refusal(reply.answer) or is_empty)
    response = AgentResponse(
        subtask_id=request.subtask.id,
        role=request.role_name,
        provider=provider,
        content=reply.answer,
        claims=reply.claims,
        confidence=fmean([claim.confidence for claim in reply.claims]) if reply.claims else 0.0,
        sources=list(dict.fromkeys(source for claim in reply.claims for source in claim.sources)),
        refused=refused,
        form=reply.form,
        found=found,
        look_for=list(reply.look_for) if says_not_found else [],
        fields=values,
        **fields,
    )
    marks(response).answers_anyway = answers_anyway
    marks(response).no_evidence = (says_not_found or request.raw) and not refused
    return response


def read_completion(
    request: CompletionRequest,
    provider: str,
    completion: Any,
    headers: Mapping[str, str],
    latency_s: float,
    room: int = PLAIN_ROOM,
    vendor: Vendor = OTHER,
) -> AgentResponse:
    """Read the body of an HTTP 200, which may still be a refusal, a filtered or cut reply, or no completion at all."""
    choices = _field(completion, "choices")
    if not isinstance(choices, list):
        raise ProviderError("unavailable", "the reply is not a chat completion", maybe_billed=True)
    choice = choices[0] if choices else None
    message, usage = _field(choice, "message"), completion.get("usage")
    content, finish = _field(message, "content"), _field(choice, "finish_reason")
    input_tokens, output_tokens = _billed_tokens(usage)
    at_limit = finish == "length" or (output_tokens or 0) >= room
    # LiteLLM reports the reasons that it does not know as "stop".
    native_finish = str(_field(_field(choice, "provider_specific_fields"), "native_finish_reason")).lower()
    stopped_early = finish in _STOPPED_EARLY or native_finish in _STOPPED_EARLY
    tool_calls = read_tool_calls(message, request)
    if not (stopped_early or at_limit or tool_calls or visible_text(content)):
        # A server that misses the end of the thinking takes the answer for part of it.
        thoughts = (_field(message, name) for name in ("content", "reasoning_content", "reasoning"))
        content = next(filter(None, (conclusion(each, raw=request.raw) for each in thoughts)), content)
    if request.raw or tool_calls:
        reply = Reply(visible_text(content), [], "cut" if stopped_early else "plain")
    else:
        reply = read_reply(content, cut=stopped_early, known_ids=request.context_ids)

    objection = visible_text(_field(message, "refusal"))
    if finish == "content_filter":
        objection = "The reply was blocked by a content filter."
    if objection:
        reply = Reply(objection, [], "plain")

    visible_tokens = _visible_tokens(message, usage, content, output_tokens, at_limit=at_limit)
    # Tool calls are billed, and are no visible text either.
    reasoning_tokens = _stated_reasoning(usage) if tool_calls else max((output_tokens or 0) - visible_tokens, 0)
    response = response_from(
        request,
        provider,
        reply,
        latency_s=latency_s,
        tokens=0 if objection else visible_tokens,
        reasoning_tokens=0 if objection else reasoning_tokens,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
    )
    response.refused |= bool(objection)
    if tool_calls and not objection:
        response.tool_calls, response.refused, marks(response).no_evidence = tool_calls, False, True
    if at_limit and not objection and _thinking_left_too_little(response):
        marks(response).starved_at = room
    if response.refused and not response.content:
        marks(response).empty = True
        why = f": it spent its {room} tokens on thinking; raise max_tokens." if at_limit else "."
        response.content = f"The model wrote no answer{why}"
    marks(response).limits = vendor.stated_limits(headers)
    _note_cache_use(response, usage)
    return response


def _thinking_left_too_little(response: AgentResponse) -> bool:
    if not (response.content or response.tool_calls or response.form == "json"):
        return True
    # A model that ran on with little thought would only run on further.
    is_brief = response.tokens < max(PLAIN_ROOM, response.reasoning_tokens)
    return response.form == "cut" and response.reasoning_tokens > 0 and is_brief


def _note_cache_use(response: AgentResponse, usage: Any) -> None:
    if response.input_tokens is None:
        return
    details = _field(usage, "prompt_tokens_details")
    read = max(_count(details, "cached_tokens"), _count(usage, "cache_read_input_tokens", "prompt_cache_hit_tokens"))
    written = max(
        _count(details, "cache_write_tokens", "cache_creation_tokens"), _count(usage, "cache_creation_input_tokens")
    )
    marks(response).cache_read, marks(response).cache_write = read, written
    if read + written > response.input_tokens:  # a gateway that, like Anthropic, counts them apart from the prompt
        response.input_tokens += read + written


def _billed_tokens(usage: Any) -> tuple[int | None, int | None]:
    read, written = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    # Some endpoints bill reasoning, yet count it only in the total.
    written = max(written, _count(usage, "total_tokens") - read)
    # No prompt is empty: LiteLLM writes zeros where the provider reported nothing.
    if not read or (not written and _field(usage, "completion_tokens") != 0):
        return None, None
    return read, written


def _visible_tokens(message: Any, usage: Any, content: Any, output_tokens: int | None, *, at_limit: bool) -> int:
    text = visible_text(content)
    if not output_tokens or not text:
        return estimate_tokens(text)
    if 0 < (hidden := _stated_reasoning(usage)) < output_tokens:
        return output_tokens - hidden
    reasoned = message.get("reasoning_content") or message.get("reasoning") or text != str(content).strip()
    # Some endpoints neither show thinking nor count it apart: it is what the text is too short to explain.
    reasoned = reasoned or output_tokens > (1.5 if at_limit else 3) * estimate_tokens(text) + _FRAMING_TOKENS
    return min(output_tokens, estimate_tokens(text)) if reasoned else output_tokens


def _stated_reasoning(usage: Any) -> int:
    return _count(_field(usage, "completion_tokens_details"), "reasoning_tokens")


def _field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def _count(counts: Any, *names: str) -> int:
    """The largest that is under any of these names."""
    most = 0
    for name in names if isinstance(counts, dict) else ():
        if isinstance(count := counts.get(name), int) and most < count <= _MOST_TOKENS:
            most = count
    return most
