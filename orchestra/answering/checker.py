"""A question's last round, under `checker: model`: a call that says whether the quotes support the answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from orchestra.answering.planning.budget import fund_round
from orchestra.answering.progress import Progress, Step
from orchestra.answering.replies import has_answer, is_over_budget, why_unusable
from orchestra.schemas.calls import AgentResponse, Transcript
from orchestra.schemas.plans import SubTask
from orchestra.schemas.results import RunResult, SynthesisResult
from orchestra.schemas.scenario import ControllerPolicy, Scenario
from orchestra.text.lines import one_line

_MAX_CAUSE = 300


class _Verdict(BaseModel):
    supported: bool
    reason: str | None = None


@dataclass(frozen=True)
class Checker:
    """It never changes an answer or its status: it only adds a reason for review."""

    scenario: Scenario
    policy: ControllerPolicy

    def kept_back(self, progress: Progress) -> float:
        """What earlier rounds must leave of the budget."""
        return self._step(progress).subtask.cost if self.policy.checker == "model" else 0

    def begin(self, progress: Progress, result: SynthesisResult) -> Progress | RunResult:
        """The round that checks `result`, or the finished run if there is to be none."""
        if self._is_due(result):
            step = self._step(progress)
            if fund_round([step.subtask], (), self.policy, progress.spent):
                progress.unchecked = result
                return progress.next_round("check", [step])
            self.forgo(progress, result, "total_budget does not cover another call")
        return progress.finish(result)

    def brief(self, start: Transcript, progress: Progress) -> None:
        """Fill in what the call is shown: the answer and its quotes, and nothing else that its author wrote."""
        result = _waiting(progress)
        quotes = (quote for claim in result.claims for quote in claim.quotes)
        lines = (f"{', '.join(filter(None, (each.source, each.location, each.date)))}: {each.text}" for each in quotes)
        values = "".join(f" {name}: {to_json(value).decode()}" for name, value in result.fields.items())
        start.stage, start.findings = "check", [result.answer + values]
        start.facts = list(dict.fromkeys(map(one_line, lines)))

    def end(self, progress: Progress, reply: AgentResponse | None, absence: str = "there is no reply") -> RunResult:
        """The finished run. `absence` says why, if there is no reply."""
        result = _waiting(progress).model_copy(deep=True)
        verdict = _read(reply) if reply else absence
        if isinstance(verdict, str):
            self.forgo(progress, result, verdict)
        elif verdict.supported:
            progress.note("check: the quotes support the answer")
        else:
            cause = one_line(verdict.reason or "").strip()[:_MAX_CAUSE] or "it gave no cause"
            progress.note("check: the quotes do not support the answer")
            result.review.append(f"checker: the quotes do not support the answer: {cause}")
            result.uncertainty = (1 + result.uncertainty) / 2
        return progress.finish(result)

    def forgo(self, progress: Progress, result: SynthesisResult, cause: str) -> None:
        """An answer that was due a check must not look as if it had passed one."""
        if self._is_due(result):
            progress.note(f"check: not made, as {cause}")
            result.review.append(f"checker: not checked, as {cause}")

    def _is_due(self, result: SynthesisResult) -> bool:
        is_quoted = any(claim.quotes for claim in result.claims)
        return self.policy.checker == "model" and result.status in ("answered", "partial") and is_quoted

    def _step(self, progress: Progress) -> Step:
        by_name = {profile.name: profile for profile in self.scenario.profiles}
        profiles = {role.name: by_name[role.profile] for role in self.scenario.roles}
        # Records that only a pinned provider may read must not leave it as quotes.
        role = max((task.role for task in progress.plan.subtasks), key=lambda role: profiles[role].pin_provider)
        cost = profiles[role].cost_per_call
        task = SubTask(id="check", question=progress.plan.query, role=role, cost=cost, budget=cost)
        task.avoid_providers = _authors(progress.responses())
        return Step(subtask=task, profile=profiles[role].name)


def _authors(replies: Sequence[AgentResponse]) -> list[str]:
    return sorted({reply.provider for reply in replies if has_answer(reply)})


def _waiting(progress: Progress) -> SynthesisResult:
    if progress.unchecked is None:
        raise ValueError("a check's round holds no result")
    return progress.unchecked


def _read(reply: AgentResponse) -> _Verdict | str:
    """The verdict, or why there is none."""
    if is_over_budget(reply):
        return "the batch's cap does not cover the call"
    if fault := why_unusable(reply):
        return fault
    text = reply.content
    try:
        return _Verdict.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError:
        return f"the reply is no verdict: {one_line(text)[:_MAX_CAUSE]}"
