"""Steps through what a question's calls are sent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from datetime import UTC, datetime
from typing import Any, Literal, get_args

from orchestra.analysis.rehearsal import Rehearsal
from orchestra.analysis.replay import replay
from orchestra.answering.pipeline import Pipeline
from orchestra.context.tree import ContextTree
from orchestra.context.views import as_json, text_lines, tree_lines
from orchestra.errors import InputError
from orchestra.plugins.loading import Plugin, Plugins, check_loaded
from orchestra.schemas.questions import Question, lone_question
from orchestra.schemas.results import RunResult
from orchestra.schemas.scenario import Scenario

View = Literal["tree", "text", "messages"]


class ContextExplorer:
    """The calls of a finished run, or those that a question would start with. It calls no model and no tool.

    It stands at the first call. `step` moves on, and iterating gives an explorer at each call.
    `window` is the tokens that a question's prompts may take, for all profiles or by the profile's name.
    """

    def __init__(
        self,
        scenario: Scenario,
        question: str | Question | RunResult,
        *,
        plugins: Iterable[Plugin] = (),
        window: int | Mapping[str, int | None] | None = None,
    ) -> None:
        loaded = Plugins.with_installed(plugins)
        check_loaded(scenario, loaded.names)
        pipeline = Pipeline(scenario, datetime.now(UTC), plugins=loaded)
        self._is_rehearsal = not isinstance(question, RunResult)
        if not isinstance(question, RunResult):
            question = pipeline.run(lone_question(question), lambda _: Rehearsal(window))
        self.run = question
        self._prompts = list(replay(pipeline.setting, self.run))
        self._at = 0

    def __len__(self) -> int:
        return len(self._prompts)

    def __iter__(self) -> Iterator[ContextExplorer]:
        for at in range(len(self)):
            twin = copy(self)
            twin._at = at
            yield twin

    def step(self, calls: int = 1) -> bool:
        """Move forward, or back if `calls` is negative. Returns False, and stays, if there is no such call."""
        if exists := 0 <= self._at + calls < len(self):
            self._at += calls
        return exists

    @property
    def tree(self) -> ContextTree:
        """This call's tree. Changing it changes nothing but the views."""
        if not self._prompts:
            raise InputError("this question makes no call")
        return self._prompts[self._at].tree

    def call(self, select: str = "*") -> dict[str, Any]:
        """This call as JSON values: its place in the run, and what the provider is sent."""
        messages, prompt = self.tree.messages(select), self._prompts[self._at]
        transcript, request = prompt.transcript, prompt.request
        asked = [{"name": call.name, "arguments": call.arguments} for call in prompt.turn.tool_calls]
        return {
            "round": transcript.round,
            "step": transcript.step,
            "role": transcript.role,
            "turn": self.tree.turn,
            "messages": messages,
            "tools": request.tools,
            "response_schema": request.response_schema,
            "dropped": prompt.turn.dropped,
            "as_sent": None if self._is_rehearsal else prompt.is_as_sent,
            "reply": None if self._is_rehearsal else {"content": prompt.turn.reply, "tool_calls": asked},
        }

    def view(self, as_: View = "tree", select: str = "*") -> str:
        """This call for a person to read: one line for each component, their whole text, or the messages' JSON."""
        if as_ not in get_args(View):
            raise InputError(f"there is no view {as_!r}: choose from {', '.join(get_args(View))}")
        call = self.call(select)
        if as_ == "messages":
            return as_json(call)
        lines = [f"=== round {call['round']}, {call['step']} as {call['role']}, turn {call['turn']} ==="]
        if call["as_sent"] is False:
            lines.append("warning: this is not quite what was sent: a plugin or Orchestra has changed since")
        lines += (tree_lines if as_ == "tree" else text_lines)(self.tree.placed(select))
        if call["tools"]:
            lines.append(f"tools: {', '.join(tool['function']['name'] for tool in call['tools'])}")
        if call["dropped"]:
            lines.append(f"dropped to fit the window: {', '.join(call['dropped'])}")
        if reply := call["reply"]:
            asked = (f"{each['name']}({each['arguments']})" for each in reply["tool_calls"])
            lines += (f"reply: {text}" for text in (reply["content"], *asked) if text)
        return "\n".join(lines)
