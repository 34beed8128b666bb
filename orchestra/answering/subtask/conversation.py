"""One step's context tree, from turn to turn. A transcript is all that it takes to build it again."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, cast

from pydantic_core import to_json

from orchestra.answering.approved import record_reader
from orchestra.context import prompt
from orchestra.context.rendering import render
from orchestra.context.tree import ContextTree
from orchestra.errors import InputError
from orchestra.plugins.hooks import ModelCall
from orchestra.plugins.loading import Plugins
from orchestra.plugins.scaffolds import Scaffold, SharedScaffold, operations_of
from orchestra.plugins.tools import Tool
from orchestra.retrieval.base import KnowledgeBase, Record
from orchestra.schemas.calls import CompletionRequest, Transcript, Turn, sent_bytes
from orchestra.schemas.components import MESSAGE, Component
from orchestra.schemas.plans import SubTask
from orchestra.schemas.questions import Question
from orchestra.schemas.scenario import ControllerPolicy, Scenario, component_of, scaffold_and_owner
from orchestra.text.lines import one_line

BYTES_PER_TOKEN = 3  # prose takes about 4, and code, numbers and Chinese fewer
_OUR_WORDS = ("rules", "marker", "instruction", "scaffold")  # types of component


@dataclass(frozen=True)
class Setting:
    """What all the steps of a scenario share."""

    scenario: Scenario
    policy: ControllerPolicy
    knowledge: KnowledgeBase
    plugins: Plugins


def checksum(request: CompletionRequest) -> int:
    return zlib.crc32(to_json(request.messages))


class Conversation:
    """Its methods run the operator's hooks and scaffolds, so they may raise anything."""

    def __init__(self, setting: Setting, question: Question, task: SubTask, transcript: Transcript) -> None:
        self.setting, self.question, self.task, self.transcript = setting, question, task, transcript
        self.knowledge = setting.knowledge.within(question.scope)
        self.role = next(role for role in setting.scenario.roles if role.name == transcript.role)
        fields, policy = question.fields if transcript.fills_fields else [], setting.policy
        cites = policy.evidence == "records"
        self._ask = prompt.Ask(transcript.stage, question, fields, cites, policy.max_subtasks, transcript.wording)
        self.states = transcript.scaffolds
        self.number = 0  # of this turn, within the step
        plugins, is_answer = setting.plugins, transcript.stage == "answer"
        self.tools: dict[str, tuple[Tool, str | None]] = {}  # each with its scaffold's name, if it is an operation
        self.scaffolds = dict(map(scaffold_and_owner, self.role.scaffolds)) if is_answer else {}
        self.shared = {name: owner for name, owner in self.scaffolds.items() if name in plugins.shared}
        self.seen: dict[str, Any] = {}  # of the shared ones
        self._offer([plugins.tools[name] for name in self.role.tools if is_answer], None)
        for name in self.scaffolds:
            self._offer(operations_of(plugins.scaffolds[name]), name)
        self._records: dict[str, Record] = {}
        self.tree = ContextTree(before=plugins.hooks["before_change"], after=plugins.hooks["after_change"])
        self._open()

    @property
    def is_last_turn(self) -> bool:
        return self.number + 1 >= self.setting.policy.max_turns

    def scaffold(self, name: str, states: dict[str, Any]) -> Scaffold:
        return self.setting.plugins.scaffolds[name].model_validate(deepcopy(states.get(name, {})))

    def model_call(self) -> ModelCall:
        return ModelCall(self.question.question, self.task.id, self.role.name, self.tree)

    def look_at(self, states: dict[str, Any]) -> dict[str, Any]:
        """What this turn is to be shown of these shared states."""
        text = "\n".join(each.text for each in self.tree.select() if each.type not in _OUR_WORDS)
        whole = {name: cast(SharedScaffold, self.scaffold(name, states)) for name in states}
        return {name: scaffold.seen_with(text).model_dump(mode="json") for name, scaffold in whole.items()}

    def prepare(self, newly_seen: dict[str, Any]) -> None:
        """Make the tree ready for this turn's call."""
        self.seen |= newly_seen
        for name in self.scaffolds:
            scaffold = self.scaffold(name, self.seen if name in self.shared else self.states)
            self.tree.delete(f"scaffold[{name}]")
            if text := scaffold.render():
                self.tree.insert(Component(text, scaffold.position, ttl=1, cadence=1, type="scaffold", key=name))
        if self.tools and self.is_last_turn:
            self.tree.insert(Component(prompt.LAST_TURN, MESSAGE, type="instruction"))
        for hook in self.setting.plugins.hooks["before_model_call"]:
            hook(self.model_call())

    def fit(self, request: CompletionRequest, window: int | None) -> list[str]:
        """Drop the weakest records until `request` would fit in so many tokens. Returns their ids.

        The best record stays, since only the provider can tell for sure that a prompt is too long.
        """
        excess = 0 if window is None else len(sent_bytes(request)) - window * BYTES_PER_TOKEN
        if excess <= 0:
            return []
        dropped = []
        # Between equal ranks the older goes: the model has read it, and searched on.
        for record in sorted(self.tree.select(".record[rank>0]"), key=lambda each: -(each.rank or 0))[:-1]:
            if excess > 0 and self.tree.delete(record):
                excess -= len(record.text.encode())
                dropped.append(record.key)
        return dropped

    def drop(self, ids: Sequence[str]) -> None:
        for record in self.tree.select(".record"):
            if record.key in ids:
                self.tree.delete(record)

    def request(self) -> CompletionRequest:
        """This turn's call. Its records are those that the tree holds."""
        shown = self.tree.placed()
        lines = {component.key: component.text for _, component in shown if component.type == "record"}
        best_first = [id_ for id_ in self._records if id_ in lines] if self.transcript.order else lines
        records = [self._records[id_] for id_ in best_first if id_ in self._records]
        if self.setting.plugins.hooks["before_model_call"]:  # an id that a hook has hidden must not leak in the schema
            records = [record for record in records if one_line(f"[{record.id}]") in lines[record.id]]
        ids, stage = [record.id for record in records], self.transcript.stage
        return CompletionRequest(
            question=self.question.question,
            subtask=self.task,
            role_name=self.role.name,
            system_prompt=self.role.system_prompt,
            context=[record.text for record in records],
            context_ids=ids,
            context_weights=[record.weight for record in records],
            context_dates=[record.date for record in records],
            context_headings=[record.heading for record in records],
            context_locations=[record.location for record in records],
            findings=self.transcript.findings,
            instruction=self.transcript.instruction,
            budget=self.task.budget,
            messages=render(shown),
            # Many models take tools or a schema, and not both.
            response_schema=None if self.tools else self._ask.schema(ids),
            tools=[tool.schema for tool, _ in self.tools.values()],
            must_answer=bool(self.tools) and self.is_last_turn,
            turn=self.number,
            raw=stage in ("plan", "check"),
            fields=list(self._ask.fields),
            background=self.question.context,
            needs_sources=self._ask.needs_sources and not (stage == "write" and self._ask.fields),
        )

    def advance(self, turn: Turn) -> None:
        """End a turn in which tools were called. Their calls and results are the next active message."""
        self.tree.end_turn()
        self.number += 1
        self.states = turn.scaffolds
        self.tree.insert(Component(turn.reply, MESSAGE, type="tool_call", tool_calls=turn.tool_calls))
        for call, result in zip(turn.tool_calls, turn.tool_results, strict=True):
            shown = {component.key: component for component in self.tree.select(".record")}
            again = [id_ for id_ in result.record_ids if id_ in shown]
            for rank, id_ in enumerate(result.record_ids, start=1):
                if id_ in shown and rank < (shown[id_].rank or 0):  # or what was searched for could be dropped first
                    self.tree.update(shown[id_], rank=rank)
            text = result.content + (f" Already given above: {', '.join(again)}." if again else "")
            tags = ["error"] * result.failed
            self.tree.insert(Component(text, MESSAGE, type="tool_result", key=call.name, tags=tags, call_id=call.id))
            if lines := self._lines([id_ for id_ in result.record_ids if id_ not in shown]):
                prompt.add_records(self.tree, lines, call.id)

    def _open(self) -> None:
        transcript, tree = self.transcript, self.tree
        if transcript.stage in ("answer", "write"):
            for note in self.setting.scenario.notes:
                if not note.roles or self.role.name in note.roles:
                    tree.insert(component_of(note))
        # A sub-task goes on from the turns of those that it builds on, of which only the answers are sent again.
        tree.turn = transcript.first_turn
        prompt.add_header(tree, self._ask, self.role.system_prompt, bool(self.tools))
        if transcript.stage in ("plan", "answer") and self._ask.needs_sources:
            prompt.add_records(tree, self._lines(transcript.record_ids), order=transcript.order)
        prompt.add_task(
            tree, self._ask, self.task.question, transcript.findings, transcript.instruction, transcript.facts
        )
        if not self.tools:  # with them, it should search on
            prompt.add_reminder(tree, self._ask)

    def _lines(self, ids: Sequence[str]) -> dict[str, str]:
        records = list(map(record_reader(self.question, self.knowledge), ids))
        self._records |= {record.id: record for record in records}
        return {each.id: prompt.record_line(each.id, each.text, each.date, each.heading) for each in records}

    def _offer(self, tools: Sequence[Tool], scaffold: str | None) -> None:
        for tool in tools:
            if self.tools.setdefault(tool.name, (tool, scaffold)) != (tool, scaffold):
                raise InputError(f"the role {self.role.name} has two tools named {tool.name}")
