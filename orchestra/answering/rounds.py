"""Which steps each round of a question has, within its budget."""

from __future__ import annotations

from orchestra.answering.checker import Checker
from orchestra.answering.planning.budget import fund_round
from orchestra.answering.planning.graph import chains
from orchestra.answering.planning.planner import extra_call
from orchestra.answering.progress import Progress, Step
from orchestra.answering.replies import found_nothing, has_answer
from orchestra.answering.scoring import Scorer
from orchestra.answering.synthesis.refinement import Aim, wanted_refinements
from orchestra.answering.synthesis.second_look import UNAFFORDABLE, SecondLook, unsplit
from orchestra.retrieval.base import KnowledgeBase
from orchestra.retrieval.search import Search
from orchestra.schemas.calls import marks
from orchestra.schemas.plans import Plan, SubTask
from orchestra.schemas.questions import Question
from orchestra.schemas.results import SynthesisResult
from orchestra.schemas.scenario import ControllerPolicy, Scenario


class Rounds:
    def __init__(
        self,
        scenario: Scenario,
        policy: ControllerPolicy,
        knowledge: KnowledgeBase,
        scorer: Scorer,
        checker: Checker,
        look: SecondLook,
    ) -> None:
        self._scenario, self._policy, self._knowledge = scenario, policy, knowledge
        self._scorer, self._checker, self._look = scorer, checker, look
        self._roles = {role.name: role for role in scenario.roles}

    def first(self, progress: Progress) -> list[Step]:
        tasks = progress.plan.subtasks
        budgets = ", ".join(f"{task.id}={'skipped' if task.skipped else f'{task.budget:.2f}'}" for task in tasks)
        progress.trace.append(f"allocate: {budgets or 'nothing, as no record is relevant'}")
        funded = [task for task in tasks if not task.skipped]
        if funded[1:] and self._look.comes_first(progress.plan):
            funded = chains(funded)[0][:1]
        return [self.step(progress, task) for task in funded]

    def looking(self, progress: Progress, result: SynthesisResult) -> list[Step]:
        if not any(map(found_nothing, progress.replies.values())):
            return []
        if not (task := self._look.task(progress, self.search(progress.question))):
            return []
        alone = not any(map(has_answer, progress.replies.values()))
        if not (steps := self._funded(progress, [(task, "look")], 0 if alone else self._kept_back(progress))):
            result.review.append(UNAFFORDABLE)
            return []
        progress.note(f"look: {task.id} again, with {len(task.evidence_ids)} record(s)")
        if alone:
            unsplit(progress, task)
        return steps

    def refining(self, progress: Progress, result: SynthesisResult) -> list[Step]:
        if result.constraints_met or progress.refinements >= self._policy.refine_rounds:
            return []
        replies = progress.replies
        weights = self._scorer.weights(progress, (id_ for reply in replies.values() for id_ in marks(reply).sent_ids))
        tasks = [task for chain in chains(progress.plan.subtasks) for task in chain]
        wanted = wanted_refinements(tasks, replies, result.violated, weights, self._policy.constraints, progress.tried)
        steps = self._funded(progress, wanted, self._kept_back(progress))
        chosen = ", ".join(f"{step.subtask.id} ({step.aim})" for step in steps)
        progress.note(f"refine: {chosen or 'no call within the budget would help'} for {result.violated}")
        return steps

    def writing(self, progress: Progress, result: SynthesisResult) -> list[Step]:
        if filler_of(progress) == "write" and any(map(has_answer, progress.replies.values())):
            return [self.step(progress, self.extra_call("write", progress.plan))]  # its cost was kept back
        if not self.wants_writer(progress, result):
            return []
        steps = self._funded(progress, [(self.extra_call("write", progress.plan), "answer")])
        if not steps:
            progress.note("write: the composed answer stays, as total_budget does not cover another call")
        return steps

    def wants_writer(self, progress: Progress, result: SynthesisResult) -> bool:
        if self._policy.writer != "model" or sum(map(has_answer, progress.replies.values())) < 2:
            return False
        # Smooth prose would hide that a part is cut or missing, or that nothing backs it.
        if result.status != "answered" or not any(claim.supported for claim in result.claims):
            progress.note("write: the composed answer stays, as it is partial or has no supported claim")
            return False
        return True

    def search(self, question: Question) -> Search:
        knowledge = self._knowledge.within(question.scope)
        return Search(question, knowledge, self._policy.retrieval_k, self._policy.evidence_size)

    def extra_call(self, id_: str, plan: Plan) -> SubTask:
        return extra_call(id_, plan, self._scenario.roles, self._scenario.profiles)

    def step(self, progress: Progress, task: SubTask, aim: Aim = "answer") -> Step:
        order = self.search(progress.question).order(task.evidence_ids)
        return Step(subtask=task, profile=self._roles[task.role].profile, aim=aim, order=order)

    def _kept_back(self, progress: Progress) -> float:
        return self.extra_call("write", progress.plan).cost if filler_of(progress) == "write" else 0

    def _funded(self, progress: Progress, wanted: list[tuple[SubTask, Aim]], kept_back: float = 0) -> list[Step]:
        kept_back += self._checker.kept_back(progress)
        budgets = fund_round([task for task, _ in wanted], progress.replies, self._policy, progress.spent + kept_back)
        return [
            self.step(progress, task.model_copy(update={"skipped": False, "budget": budgets[task.id]}), aim)
            for task, aim in wanted
            if task.id in budgets
        ]


def filler_of(progress: Progress) -> str | None:
    """The step whose reply gives the question's fields: its only sub-task, or else the writer."""
    if not progress.question.fields:
        return None
    return "write" if progress.plan.subtasks[1:] else "q1"
