"""The three steps of answering a question: plan, answer a sub-task, synthesise.

`Orchestrator.run` and the cluster both call them. They do no I/O of their own and are deterministic, so any process
can run any step from a `Progress`, and run it again after a crash. A question is answered in rounds of steps: another
kind of call is another `Aim`, or another round that `plan` or `synthesise` returns.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Protocol

from pydantic import BaseModel, Field

from orchestra.agent.subtask import build_request, check_sources, gather_evidence
from orchestra.evaluation.grading import grade_answer
from orchestra.knowledge.base import KnowledgeBase
from orchestra.planning.graph import chains
from orchestra.planning.planner import plan_question
from orchestra.scenario.model import ControllerPolicy, Scenario
from orchestra.schemas import (
    AgentResponse,
    Claim,
    CompletionRequest,
    Plan,
    Question,
    Row,
    RowStatus,
    RunResult,
    SubTask,
    SynthesisResult,
)
from orchestra.synthesis.refinement import INSTRUCTIONS, Aim, choose_refinements, reply_rank, shortfall
from orchestra.synthesis.replies import NOT_FOUND, has_answer, is_over_budget, is_settled
from orchestra.synthesis.result import synthesize

if TYPE_CHECKING:
    from poincare_memory import Memory

log = logging.getLogger(__name__)


class Step(BaseModel):
    """Work for one provider worker. `subtask.id` is unique in its round."""

    subtask: SubTask
    profile: str
    aim: Aim = "answer"


class Progress(BaseModel):
    """All that is known of a question between rounds. Round 0 asks the plan's sub-tasks; later rounds refine."""

    question: str
    round: int = 0
    steps: list[Step]
    plan: Plan
    replies: dict[str, AgentResponse] = Field(default_factory=dict)  # each sub-task's best, from earlier rounds
    tried: list[tuple[str, Aim]] = Field(default_factory=list)
    spent: float = 0.0  # in the policy's units
    trace: list[str] = Field(default_factory=list)

    def chains(self) -> list[list[Step]]:
        """This round's steps as independent chains, each with prerequisites first."""
        steps = {step.subtask.id: step for step in self.steps}
        return [[steps[task.id] for task in chain] for chain in chains([step.subtask for step in self.steps])]


class Caller(Protocol):
    """Gets a request answered. It may raise to pause the step, which is then run again from its start."""

    def call(self, request: CompletionRequest, profile_name: str) -> AgentResponse: ...


class Pipeline:
    """The steps, for one scenario at one moment. It keeps nothing of any question."""

    def __init__(
        self,
        scenario: Scenario,
        now: datetime,
        *,
        policy: ControllerPolicy | None = None,
        memory: Memory | None = None,
        shared_index: Callable[[Callable[[], bytes]], bytes] | None = None,
    ) -> None:
        self.scenario = scenario
        self.policy = policy or scenario.policy
        self.knowledge = KnowledgeBase(scenario, now, policy=self.policy, memory=memory, shared_index=shared_index)
        self._roles = {role.name: role for role in scenario.roles}

    def run(self, question: str, caller_for: Callable[[int], Caller]) -> RunResult:
        """All the steps, one after another. `caller_for` gives the caller of each round."""
        state = self.plan(question)
        while isinstance(state, Progress):
            caller = caller_for(state.round)
            done: dict[str, AgentResponse] = {}
            for chain in state.chains():
                for step in chain:
                    done[step.subtask.id] = self.answer(state, step, done, caller)
            state = self.synthesise(state, done)
        return state

    def plan(self, question: str) -> Progress | RunResult:
        """The first round, or the result if no call is needed."""
        log.info("run: %s", question)
        plan = plan_question(question, self.knowledge, self.scenario.roles, self.scenario.profiles, self.policy)
        steps = [self._step(task, "answer") for task in plan.subtasks if not task.skipped]
        shares = ", ".join(f"{task.id}={'skipped' if task.skipped else f'{task.budget:.2f}'}" for task in plan.subtasks)
        trace = [
            f"analyse: intent={plan.intent} complexity={plan.complexity:.2f} domains={plan.domains}",
            f"allocate: {shares or 'nothing, as no record is relevant'}",
        ]
        progress = Progress(question=question, steps=steps, plan=plan, trace=trace)
        return progress if steps else _finish(progress, self._score(progress, {}))

    def answer(
        self, progress: Progress, step: Step, done: Mapping[str, AgentResponse], caller: Caller
    ) -> AgentResponse:
        """One step's reply. Of `done`, this round's finished steps, only the step's prerequisites are read.

        A step whose prerequisite failed is still asked, since its prompt holds the whole question.
        """
        task = step.subtask
        builds_on = [id_ for id_ in progress.replies if id_ != task.id] if step.aim == "agreement" else task.depends_on
        this_round = {id_: done[id_] for id_ in task.depends_on if id_ in done}
        known = [_higher(progress.replies.get(id_), this_round.get(id_)) for id_ in builds_on]
        earlier = [reply for reply in known if reply and has_answer(reply)]
        records = gather_evidence(task, earlier, self.knowledge, self.policy.retrieval_k)
        if not records and not earlier:
            failed = not all(reply and is_settled(reply) for reply in known)
            content = "not asked, as the part that it builds on failed" if failed else NOT_FOUND
            return AgentResponse(subtask_id=task.id, role=task.role, provider="", content=content, refused=failed)
        if step.aim == "retry":  # the prompt may have been too long, or a weak record may have set off a filter
            records = records[: (len(records) + 1) // 2]
        role = self._roles[task.role]
        request = build_request(progress.question, task, role, records, earlier, INSTRUCTIONS[step.aim])
        log.info("execute %s as %s (profile %s, %d records)", task.id, task.role, step.profile, len(records))
        reply = check_sources(caller.call(request, step.profile), request)
        log.debug("%s via %s: %s", task.id, reply.provider, reply.content)
        return reply

    def synthesise(self, progress: Progress, done: Mapping[str, AgentResponse]) -> Progress | RunResult:
        """End a round: the next one if a paid call could mend a violated constraint, else the result."""
        progress = self._close_round(progress, done)
        result = self._score(progress, progress.replies)
        capped = any(map(is_over_budget, done.values()))
        if result.constraints_met or capped or progress.round >= self.policy.refine_rounds:
            return _finish(progress, result)
        weights = self._weights(progress.replies, lambda reply: reply.meta.get("sent_ids", reply.sources))
        ordered = [task for chain in chains(progress.plan.subtasks) for task in chain]
        chosen = choose_refinements(
            ordered, progress.replies, result.violated, weights, self.policy, progress.spent, progress.tried
        )
        if not chosen:
            _note(progress, f"refine: no call within the budget would mend {result.violated}")
            return _finish(progress, result)
        _note(progress, f"refine: {', '.join(f'{task.id} ({aim})' for task, aim in chosen)} for {result.violated}")
        progress.round += 1
        progress.steps = [self._step(task, aim) for task, aim in chosen]
        return progress

    def abandon(
        self, progress: Progress, done: Mapping[str, AgentResponse], status: RowStatus, reason: str
    ) -> RunResult:
        """End now with `status`, keeping what was answered. Giving up a mere refinement spoils no whole answer."""
        progress = self._close_round(progress, done)
        result = self._score(progress, progress.replies)
        _note(progress, f"abandon: {reason}")
        if progress.round == 0 or result.status != "answered":
            result.status = "partial" if status == "failed" and result.status in ("answered", "partial") else status
            result.review.insert(0, f"error: {reason}")
            if not any(map(has_answer, progress.replies.values())):
                result.answer = ""
        return _finish(progress, result)

    def _step(self, task: SubTask, aim: Aim) -> Step:
        if task.skipped:
            task = task.model_copy(update={"skipped": False, "budget": task.cost})
        return Step(subtask=task, profile=self._roles[task.role].profile, aim=aim)

    def _close_round(self, progress: Progress, done: Mapping[str, AgentResponse]) -> Progress:
        """A copy of `progress` in which this round's calls are paid for and each sub-task has its better reply."""
        closed = progress.model_copy(
            update={"replies": dict(progress.replies), "tried": list(progress.tried), "trace": list(progress.trace)}
        )
        for step in progress.steps:
            id_ = step.subtask.id
            if (reply := done.get(id_)) is None:
                continue
            closed.tried.append((id_, step.aim))
            if reply.provider and not is_over_budget(reply):
                closed.spent += step.subtask.cost
            if progress.round == 0 or self._improves(closed, id_, reply):
                closed.replies[id_] = reply
            else:
                _note(closed, f"refine: the new reply to {id_} is no better, and is dropped")
        return closed

    def _improves(self, progress: Progress, id_: str, reply: AgentResponse) -> bool:
        if (old := progress.replies.get(id_)) is None:
            return not reply.refused
        if not has_answer(reply):
            return False
        if reply_rank(reply) != reply_rank(old):
            return reply_rank(reply) > reply_rank(old)
        before, after = (self._score(progress, progress.replies | {id_: candidate}) for candidate in (old, reply))
        return shortfall(after, self.policy.constraints) < shortfall(before, self.policy.constraints)

    def _score(self, progress: Progress, replies: Mapping[str, AgentResponse]) -> SynthesisResult:
        policy = self.policy
        return synthesize(
            progress.plan,
            _in_plan_order(progress.plan, replies),
            self._weights(replies, lambda reply: reply.sources),
            policy.objectives,
            policy.constraints,
            progress.spent,
            policy.total_budget,
            refinements=progress.round,
        )

    def _weights(
        self, replies: Mapping[str, AgentResponse], ids_of: Callable[[AgentResponse], list[str]]
    ) -> dict[str, float]:
        return {id_: self.knowledge.record(id_).weight for reply in replies.values() for id_ in ids_of(reply)}


def stand_in_reply(request: CompletionRequest) -> AgentResponse:
    """Takes a model's place in a rehearsal, so that later prompts can be built: it cites the first record."""
    claims = [
        Claim(text=text[:200], sources=[id_])
        for id_, text in zip(request.context_ids[:1], request.context, strict=False)
    ]
    content = f"(the answer to {request.subtask.id})"
    return AgentResponse(
        subtask_id=request.subtask.id, role=request.role_name, provider="rehearsal", content=content, claims=claims
    )


def unanswered(question: str, status: RowStatus, reason: str) -> RunResult:
    """The result of a question that was never planned."""
    result = SynthesisResult(
        answer="", constraints_met=False, uncertainty=1.0, status=status, review=[f"error: {reason}"]
    )
    return RunResult(question=question, plan=Plan(query=question), synthesis=result, trace=[f"abandon: {reason}"])


def make_row(question: Question, run: RunResult) -> Row:
    """The row of a result file for `run`. Its cost is None if any call was unpriced."""
    result = run.synthesis
    costs = [call.cost_usd for call in run.calls if call.outcome != "cached"]
    correct = None
    if question.expected and question.expected.strip():
        if result.status == "not_found":
            correct = question.expected.strip() in ("not_found", NOT_FOUND)
        else:
            correct = grade_answer(result.answer, question.expected)
    return Row(
        id=question.id,
        question=question.question,
        input=question.input,
        status=result.status,
        answer=result.answer,
        sources=list(dict.fromkeys(source for claim in result.claims for source in claim.sources)),
        review=result.review,
        correct=correct,
        cost_usd=None if None in costs else sum(cost or 0.0 for cost in costs),
        calls=len(costs),
        run=run,
    )


def _higher(old: AgentResponse | None, new: AgentResponse | None) -> AgentResponse | None:
    return max(filter(None, (old, new)), key=reply_rank, default=None)


def _in_plan_order(plan: Plan, replies: Mapping[str, AgentResponse]) -> list[AgentResponse]:
    return [replies[task.id] for task in plan.subtasks if task.id in replies]


def _note(progress: Progress, decision: str) -> None:
    log.info("%s", decision)
    progress.trace.append(decision)


def _finish(progress: Progress, result: SynthesisResult) -> RunResult:
    _note(
        progress,
        f"synthesise: {result.status} J={result.weighted_score:.3f} constraints_met={result.constraints_met} "
        f"uncertainty={result.uncertainty:.2f} claims={len(result.claims)} refinements={result.refinements}",
    )
    plan = progress.plan
    allocations = {task.id: task.budget for task in plan.subtasks if not task.skipped}
    if funded := {task.id for task in plan.subtasks if task.skipped and task.id in progress.replies}:
        tasks = [task.model_copy(update={"skipped": False}) if task.id in funded else task for task in plan.subtasks]
        plan = plan.model_copy(update={"subtasks": tasks})
    return RunResult(
        question=progress.question,
        plan=plan,
        responses=_in_plan_order(plan, progress.replies),
        synthesis=result,
        allocations=allocations,
        trace=progress.trace,
    )
