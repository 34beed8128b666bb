"""The one more call, with wider evidence, that "the records do not say" earns."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from orchestra.answering.approved import searchable
from orchestra.answering.progress import Progress
from orchestra.answering.replies import found_nothing, has_answer
from orchestra.retrieval.reading import Reading
from orchestra.retrieval.search import Search
from orchestra.schemas.calls import marks
from orchestra.schemas.plans import Plan, SubTask
from orchestra.schemas.scenario import ControllerPolicy, Scenario

UNAFFORDABLE = "open sub-question: total_budget does not cover a second look at records that the model has not seen"
_MOST_CALLS = 2  # for a question that the records do not answer


@dataclass(frozen=True)
class SecondLook:
    scenario: Scenario
    policy: ControllerPolicy
    wording: int

    @property
    def is_on(self) -> bool:
        """A batch of the first wording was submitted, and its cost estimated, without second looks."""
        policy = self.policy
        return all((policy.second_look_chars, policy.refine_rounds, policy.evidence == "records", self.wording > 1))

    def comes_first(self, plan: Plan) -> bool:
        """Whether a plan's other parts wait for its first: if that finds nothing, one look replaces them all."""
        return self.is_on and bool(self.policy.evidence_size) and not self._searches(plan.subtasks[0])

    def without_a_match(self, search: Search) -> list[str]:
        """The evidence where no word matched: a scope, or all the documents if they fit."""
        if not (self.is_on and (self.policy.evidence_size or search.question.scope)):
            return []
        return search.wider(search.question.question, [], [], self.policy.second_look_chars)

    def task(self, progress: Progress, search: Search) -> SubTask | None:
        """The first open part with wider evidence, or the whole question if nothing is answered.

        None if no look is due, or the model has seen all that there is to show.
        """
        if not self.is_on or progress.refinements >= self.policy.refine_rounds:
            return None
        replies, tasks = progress.replies, progress.plan.subtasks
        ended = [task for task in tasks if task.id in replies]
        answered = {task.query_text for task in ended if has_answer(replies[task.id])}
        unfound = [task for task in ended if found_nothing(replies[task.id]) and task.query_text not in answered]
        if not unfound or self._searches(unfound[0]) or any(aim == "look" for _, aim in progress.tried):
            return None
        task, reply, whole = unfound[0], replies[unfound[0].id], progress.question.question
        seen, leads = searchable(progress.question, marks(reply).sent_ids), []
        if not answered:
            if sum(bool(each.provider) for each in replies.values()) >= _MOST_CALLS:
                return None
            leads = [each.evidence_ids for each in tasks]
            seen = seen if task.question == whole else []  # what was read for a part may yet answer the whole
            task = task.model_copy(update={"id": "q1", "question": whole, "query_text": whole, "depends_on": []})
        evidence = search.wider(task.query_text, reply.look_for, seen, self.policy.second_look_chars, leads)
        return task.model_copy(update={"evidence_ids": evidence}) if evidence else None

    def most_chars(self, reading: Reading, seen: Collection[str]) -> int:
        """The most evidence that a look could bring after `seen`, whatever the model says to search for."""
        chars = self.policy.second_look_chars
        if not reading.all_fits(chars):
            return chars
        ids = list(reading.everything())
        return 0 if set(ids).issubset(seen) else sum(map(reading.size, ids))

    def _searches(self, task: SubTask) -> bool:
        return any("search" in role.tools for role in self.scenario.roles if role.name == task.role)


def held_back(progress: Progress) -> list[SubTask]:
    """The funded parts that have waited for the first."""
    asked = {step.subtask.id for step in progress.steps} | progress.replies.keys()
    return [
        task for task in progress.plan.subtasks if progress.stage == "answer" and not (task.skipped or task.id in asked)
    ]


def unsplit(progress: Progress, whole: SubTask) -> None:
    """Make the look the plan's only part, so that its reply is the answer and fills the fields."""
    if progress.plan.subtasks[1:]:
        progress.plan = progress.plan.model_copy(update={"subtasks": [whole]})
        progress.replies = {whole.id: next(filter(found_nothing, progress.replies.values()))}
