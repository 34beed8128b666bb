"""The offline provider: it quotes the records, and uses no model."""

from __future__ import annotations

import itertools
import re
import time

from orchestra.providers.config import ProviderConfig
from orchestra.providers.mock_fields import spelled_out
from orchestra.providers.parsing import CUT_MARK, Reply
from orchestra.providers.quoting import best_quotes
from orchestra.providers.responses import estimate_tokens, response_from
from orchestra.schemas.calls import AgentResponse, Claim, CompletionRequest

_ANSWER_STRENGTH = 0.75  # weaker quotes are claims, but stay out of the answer
_ANSWER_SENTENCES = 3
_DEGRADED_DELAY_S = 0.3
_NO_MODEL = "The offline provider uses no model: it can only quote records, and copy values that are spelled out."


class MockProvider:
    """Answers with the sentences of the records that best match the question, the same way every time.

    After `degrade_after` calls its replies are slow and cut short, and every third is a refusal; `seed` shifts which.
    After `fail_after` calls it raises RuntimeError.
    """

    def __init__(
        self,
        name: str,
        degrade_after: int | None = None,
        latency_s: float = 0.01,
        seed: int = 0,
        fail_after: int | None = None,
    ) -> None:
        self.name = name
        self.config = ProviderConfig(name=name, model="mock")
        self.degrade_after = degrade_after
        self.latency_s = latency_s
        self.seed = seed
        self.fail_after = fail_after
        self._calls = itertools.count()

    def complete(self, request: CompletionRequest) -> AgentResponse:
        earlier_calls = next(self._calls)
        if self.fail_after is not None and earlier_calls >= self.fail_after:
            raise RuntimeError(f"{self.name} is down (simulated)")
        reply, latency_s = _quote_records(request), self.latency_s
        if self.degrade_after is not None and earlier_calls >= self.degrade_after:
            reply = _degraded(reply, refuse=(earlier_calls - self.degrade_after + self.seed) % 3 == 0)
            latency_s = 5 * latency_s + _DEGRADED_DELAY_S
        if latency_s:
            time.sleep(latency_s)
        if request.on_chunk:
            for word in re.findall(r"\S+\s*", reply.answer):
                request.on_chunk(self.name, word)
        tokens = estimate_tokens(" ".join(claim.text for claim in reply.claims) or reply.answer)
        prompt = "".join(str(message.get("content")) for message in request.messages) or "".join(request.context)
        return response_from(
            request,
            self.name,
            reply,
            latency_s=latency_s,
            tokens=tokens,
            input_tokens=estimate_tokens(prompt),
            output_tokens=tokens,
        )


def _quote_records(request: CompletionRequest) -> Reply:
    if request.raw:
        return Reply(_NO_MODEL, [], "plain")
    if not request.needs_sources:
        evidence = "\n".join(request.findings or [request.question, *request.background.values()])
        return Reply(_NO_MODEL, [], "json", True, spelled_out(request.fields, evidence))
    question = request.subtask.query_text or request.subtask.question
    headings = dict(zip(request.context_ids, request.context_headings, strict=False))
    quotes = best_quotes(question, zip(request.context_ids, request.context, strict=False), headings)
    if not quotes:
        return Reply("The records do not say.", [], "json")
    claims = [Claim(text=q.text, confidence=round(0.5 + 0.4 * q.strength, 2), sources=[q.record_id]) for q in quotes]
    strongest = dict.fromkeys(q.text for q in quotes[:_ANSWER_SENTENCES] if q.strength >= _ANSWER_STRENGTH)
    answer = " ".join(text + "." if text[-1].isalnum() or text[-1] == ")" else text for text in strongest)
    return Reply(answer, claims, "json", values=spelled_out(request.fields, quotes[0].text))


def _degraded(reply: Reply, refuse: bool) -> Reply:
    if refuse:
        return Reply("I cannot help with that right now.", [], "plain")
    return Reply(f"{reply.answer[:24].rstrip()} {CUT_MARK}", [], "cut")
