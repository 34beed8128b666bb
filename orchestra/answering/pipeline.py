"""The three phases of answering a question: plan, answer a sub-task, synthesise.

`Orchestrator.run` and the cluster both call them. Tools and shared scaffolds apart, they do no I/O and are
deterministic, so any process can run any step from a `Progress`, and run it again after a crash. A question is answered
in rounds of steps, and a round's stage says whether its calls plan, answer, refine, write or check.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from orchestra.answering.approved import cite_through, precedents, record_reader, show_precedents
from orchestra.answering.checker import Checker
from orchestra.answering.planning.planner import Planner
from orchestra.answering.planning.roles import Roster
from orchestra.answering.progress import Progress, Step
from orchestra.answering.replies import NOT_FOUND, found_nothing, has_answer, is_over_budget, is_settled
from orchestra.answering.rounds import Rounds, filler_of
from orchestra.answering.scoring import Scorer
from orchestra.answering.subtask.conversation import Setting
from orchestra.answering.subtask.evidence import gather_evidence, scaffolds_after, turn_after
from orchestra.answering.subtask.sharing import SharedStates, StatesInMemory
from orchestra.answering.subtask.turns import Caller, converse, unasked
from orchestra.answering.subtask.writer import writing_fault, writing_material
from orchestra.answering.synthesis.field_values import fill_fields
from orchestra.answering.synthesis.grounding import doubt_ungrounded
from orchestra.answering.synthesis.refinement import INSTRUCTIONS, reply_rank
from orchestra.answering.synthesis.second_look import SecondLook, held_back
from orchestra.context.prompt import WORDING
from orchestra.errors import InputError
from orchestra.plugins.loading import Plugins, check_loaded
from orchestra.providers.parsing import encodable
from orchestra.retrieval.base import KnowledgeBase, SharedIndex
from orchestra.schemas.calls import AgentResponse, Transcript, marks
from orchestra.schemas.plans import Plan
from orchestra.schemas.questions import Question
from orchestra.schemas.results import RowStatus, RunResult, SynthesisResult
from orchestra.schemas.scenario import ControllerPolicy, Scenario

if TYPE_CHECKING:
    from poincare_memory import Memory

log = logging.getLogger(__name__)


class Pipeline:
    """The phases, for one scenario at one moment. It keeps nothing of any question."""

    def __init__(
        self,
        scenario: Scenario,
        now: datetime,
        *,
        policy: ControllerPolicy | None = None,
        memory: Memory | None = None,
        shared_index: SharedIndex | None = None,
        plugins: Plugins | None = None,
        wording: int = WORDING,
        shared: SharedStates | None = None,
    ) -> None:
        self.scenario = scenario
        self.wording = wording
        self._shared = shared or StatesInMemory()
        self.policy = policy or scenario.policy
        self.knowledge = KnowledgeBase(scenario, now, policy=self.policy, memory=memory, shared_index=shared_index)
        self.setting = Setting(scenario, self.policy, self.knowledge, plugins or Plugins())
        self._roles = {role.name: role for role in scenario.roles}
        self._roster = Roster(scenario.roles, scenario.profiles)
        self._scorer = Scorer(self.knowledge, self.policy)
        self._checker = Checker(scenario, self.policy)
        self.look = SecondLook(scenario, self.policy, wording)
        self._rounds = Rounds(scenario, self.policy, self.knowledge, self._scorer, self._checker, self.look)

    def run(self, question: Question, caller_for: Callable[[int], Caller]) -> RunResult:
        """All the rounds, one after another. `caller_for` gives the caller of each round."""
        if not question.question.strip():
            raise InputError("the question is empty")
        if encodable(question.question) != question.question:
            raise InputError("the question is not valid Unicode: give it in UTF-8")
        state = self.plan(question)
        while isinstance(state, Progress):
            caller = caller_for(state.round)
            done: dict[str, AgentResponse] = {}
            for chain in state.chains():
                for step in chain:
                    done[step.subtask.id] = self.answer(state, step, done, caller)
            state = self.synthesise(state, done)
        return state

    def plan(self, question: Question) -> Progress | RunResult:
        """The first round, or the result if no call is needed."""
        log.info("run: %s", question.question)
        planner = self._planner(question)
        plan = planner.by_rules()
        trace = [f"analyse: intent={plan.intent} complexity={plan.complexity:.2f} domains={plan.domains}"]
        progress = Progress(question=question, steps=[], plan=plan, trace=trace)
        if not plan.subtasks and (evidence := self.look.without_a_match(planner.search)):
            progress.plan = planner.unsearched(evidence)
            progress.note(f"look: no word matched, so {len(evidence)} record(s) are sent as they stand")
            progress.steps = [self._rounds.step(progress, progress.plan.subtasks[0], "look")]
            return progress
        if not plan.subtasks and precedents(question):
            progress.plan = planner.unsearched([])
        if plan.subtasks and self.policy.planner == "model" and self.policy.evidence == "records":
            task = self._rounds.extra_call("plan", plan)
            if task.cost + max(plan.subtasks[0].cost, self.policy.min_budget) <= self.policy.total_budget:
                task.evidence_ids = list(dict.fromkeys(id_ for each in plan.subtasks for id_ in each.evidence_ids))
                progress.stage, progress.steps = "plan", [self._rounds.step(progress, task)]
                return progress
            progress.note("plan: by the rules, as total_budget does not cover a planning call and an answer")
        progress.steps = self._rounds.first(progress)
        return (
            progress
            if progress.steps
            else progress.finish(self._completed(progress, self._scorer.score(progress), None))
        )

    def answer(
        self,
        progress: Progress,
        step: Step,
        done: Mapping[str, AgentResponse],
        caller: Caller,
        shared: SharedStates | None = None,
    ) -> AgentResponse:
        """One step's reply. Of `done`, this round's finished steps, only the step's prerequisites are read.

        A step whose prerequisite failed is still asked, since its prompt holds the whole question.
        """
        task = step.subtask
        if self._lack_of_plugins:
            return unasked(task, self._lack_of_plugins)
        part = "" if task.question == progress.question.question else task.question
        start = Transcript(round=progress.round, step=task.id, role=task.role, part=part, wording=self.wording)
        start.fills_fields = task.id == filler_of(progress) and progress.stage != "plan"
        if progress.stage == "plan":
            start.stage, start.record_ids = "plan", task.evidence_ids
        elif progress.stage == "write":
            start.stage, start.first_turn = "write", turn_after(progress.responses())
            start.facts, start.findings = writing_material(progress.responses())
        elif progress.stage == "check":
            self._checker.brief(start, progress)
        elif outcome := self._gather(start, progress, step, done):
            return outcome
        log.info("execute %s as %s (profile %s, %d records)", task.id, task.role, step.profile, len(start.record_ids))
        reply = converse(self.setting, progress.question, task, start, caller, step.profile, shared or self._shared)
        log.debug("%s via %s: %s", task.id, reply.provider, reply.content)
        return reply

    def synthesise(self, progress: Progress, done: Mapping[str, AgentResponse]) -> Progress | RunResult:
        """End a round: the next one if a paid call could better the answer, else the result."""
        progress = self._scorer.close_round(progress, done)
        if progress.stage == "plan":
            progress.plan = self._adopt_plan(progress, done.get("plan"))
            return progress.next_round("answer", self._rounds.first(progress))
        if progress.stage == "check":
            return self._checker.end(progress, done.get("check"))
        result = self._scorer.score(progress)
        if progress.stage != "write" and not any(map(is_over_budget, done.values())):
            waiting = held_back(progress)
            may_look = not waiting or all(map(found_nothing, done.values()))
            if may_look and (steps := self._rounds.looking(progress, result)):
                return progress.next_round("refine", steps)
            if waiting:
                return progress.next_round("answer", [self._rounds.step(progress, task) for task in waiting])
            if steps := self._rounds.refining(progress, result):
                return progress.next_round("refine", steps)
            if steps := self._rounds.writing(progress, result):
                return progress.next_round("write", steps)
        elif progress.stage == "write" and self._rounds.wants_writer(progress, result):
            result.answer = self._written_answer(progress, done.get("write")) or result.answer
        return self._checker.begin(progress, self._completed(progress, result, done.get("write")))

    def abandon(
        self, progress: Progress, done: Mapping[str, AgentResponse], status: RowStatus, reason: str
    ) -> RunResult:
        """End now with `status`, keeping what was answered. Giving up a later round spoils no whole answer."""
        progress = self._scorer.close_round(progress, done)
        if progress.stage == "check":
            return self._checker.end(progress, done.get("check"), reason)
        result = self._scorer.score(progress)
        progress.note(f"abandon: {reason}")
        lacks_fields = filler_of(progress) == "write" and "write" not in done
        if progress.stage == "answer" or result.status != "answered" or lacks_fields:
            result.status = "partial" if status == "failed" and result.status in ("answered", "partial") else status
            result.review.insert(0, f"error: {reason}")
            if not any(map(has_answer, progress.replies.values())):
                result.answer = ""
        self._checker.forgo(progress, result, reason)
        return progress.finish(self._completed(progress, result, done.get("write")))

    @cached_property
    def _lack_of_plugins(self) -> str:
        try:
            check_loaded(self.scenario, self.setting.plugins.names, "this worker")
        except InputError as lack:
            return str(lack)
        return ""

    def _completed(self, progress: Progress, result: SynthesisResult, written: AgentResponse | None) -> SynthesisResult:
        if written and (cut := marks(written).cut_prompt):
            result.review.append(f"error: {cut}")
        record = record_reader(progress.question, self.knowledge)
        cite_through(result, progress.question)
        doubt_ungrounded(result, progress.question, progress.responses(), progress.transcripts, record)
        if filler := filler_of(progress):
            reply = written if filler == "write" else progress.replies.get(filler)
            cited = [record(id_).text for claim in result.claims for id_ in claim.sources]
            fill_fields(result, progress.question, reply, cited if self.policy.evidence == "records" else None)
        return result

    def _planner(self, question: Question, spent: float = 0) -> Planner:
        return Planner(self._rounds.search(question), self._roster, self.policy, spent)

    def _gather(
        self, start: Transcript, progress: Progress, step: Step, done: Mapping[str, AgentResponse]
    ) -> AgentResponse | None:
        """Fill in what a sub-task starts from. Returns its outcome if there is nothing to ask a model about."""
        task = step.subtask
        builds_on = [id_ for id_ in progress.replies if id_ != task.id] if step.aim == "agreement" else task.depends_on
        this_round = {id_: done[id_] for id_ in task.depends_on if id_ in done}
        known = {id_: _higher(progress.replies.get(id_), this_round.get(id_)) for id_ in builds_on}
        earlier = [reply for reply in known.values() if reply and has_answer(reply)]
        ids, order = task.evidence_ids, step.order
        if earlier and step.aim != "look":
            search = self._rounds.search(progress.question)
            ids = gather_evidence(task, earlier, search)
            order = search.order(ids)
        has_evidence = ids or earlier or precedents(progress.question)
        if not (has_evidence or self._roles[task.role].tools or self.policy.evidence == "row"):
            if all(reply and is_settled(reply) for reply in known.values()):
                return unasked(task, NOT_FOUND, refused=False)
            return unasked(task, "not asked, as the part that it builds on failed")
        # The prompt may have been too long, or a weak record may have set off a filter.
        start.record_ids = ids[: (len(ids) + 1) // 2] if step.aim == "retry" else ids
        start.order = [place for place in order if place < len(start.record_ids)]
        show_precedents(start, progress.question)
        start.findings, start.instruction = [reply.content for reply in earlier], INSTRUCTIONS[step.aim]
        before = [reply for id_ in task.depends_on if (reply := known.get(id_))]
        start.first_turn = turn_after(before)
        try:
            start.scaffolds = scaffolds_after(before, self.setting.plugins)
        except Exception as error:  # a scaffold's `merge` is the operator's code
            return unasked(task, f"stopped by a plugin: {type(error).__name__}: {error}")
        return None

    def _adopt_plan(self, progress: Progress, reply: AgentResponse | None) -> Plan:
        """The model's plan or else the rules', within what the planning call has left of the budget."""
        planner = self._planner(progress.question, progress.spent)
        try:
            plan = planner.by_model(reply)
        except InputError as fault:
            progress.note(f"plan: by the rules, as the model's failed: {str(fault)[:300]}")
            return planner.by_rules()
        progress.note(f"plan: by the model, {len(plan.subtasks)} sub-task(s)")
        return plan

    def _written_answer(self, progress: Progress, reply: AgentResponse | None) -> str | None:
        fault = writing_fault(reply, progress.question.question, progress.responses()) if reply else "there is no reply"
        progress.note(f"write: the composed answer stays, as {fault}" if fault else "write: by the model")
        return reply.content.strip() if reply and not fault else None


def _higher(old: AgentResponse | None, new: AgentResponse | None) -> AgentResponse | None:
    return max(filter(None, (old, new)), key=reply_rank, default=None)
