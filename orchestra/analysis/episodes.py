"""Turns finished rows into episodes, with each prompt built again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from orchestra.analysis.episode_types import Episode, OrchestratorAction, OrchestratorObservation
from orchestra.analysis.redaction import redacted
from orchestra.analysis.replay import Prompt, replay
from orchestra.analysis.score import energy_of
from orchestra.answering.pipeline import Pipeline
from orchestra.answering.rows import make_row
from orchestra.answering.subtask.conversation import Setting
from orchestra.plugins.loading import Plugin, Plugins, check_loaded
from orchestra.plugins.redact import redact
from orchestra.schemas.calls import CallRecord, Message, Turn
from orchestra.schemas.questions import Question
from orchestra.schemas.results import Row, RunResult
from orchestra.schemas.scenario import Scenario
from orchestra.sheets.headers import plain_name
from orchestra.sheets.result_table import as_text


def to_episodes(
    scenario: Scenario,
    results: Iterable[Row | RunResult],
    *,
    plugins: Iterable[Plugin] = (),
    now: datetime | None = None,
) -> Iterator[Episode]:
    """An episode for each row or run, given the scenario, plugins and moment that it was answered with.

    A run is ungraded, and its id is its position from 1. No model or tool is called. A prompt that does not come out
    as it was sent is left out, and the episode's `metadata["as_sent"]` is then False.
    """
    loaded = Plugins.with_installed(plugins)
    check_loaded(scenario, loaded.names)
    setting = Pipeline(scenario, now or datetime.now(UTC), plugins=loaded).setting
    rows = (
        each if isinstance(each, Row) else make_row(Question(id=str(number), question=each.question), each)
        for number, each in enumerate(results, start=1)
    )
    episodes = (_episode(setting, row) for row in rows)
    return map(redacted, episodes) if redact in loaded.hooks["before_model_call"] else episodes


def _episode(setting: Setting, row: Row) -> Episode:
    run, episode = row.run, Episode(row.id, row.question, correct=row.correct, elapsed_seconds=row.run.elapsed_s)
    for calls, prompt in _turns(setting, run):
        taken = prompt if calls[-1].outcome in ("used", "cached") else None
        for call in calls:
            _add_model_call(episode, call, taken if call is calls[-1] else None)
        if taken:
            _add_tool_calls(episode, calls[-1], taken.turn)
    replies = [step for step in episode.steps if "reply" in step.metadata]
    if replies and row.answer and "tool_calls" not in replies[-1].metadata["reply"]:
        replies[-1].action.is_final_answer = True
    episode.final_answer = row.answer
    episode.total_cost_usd = row.cost_usd  # summed in another order, the last digit could differ
    if energy_of(run.calls) is None:
        episode.total_energy_joules = None
    if row.correct is not None:
        expected = (value for name, value in row.input.items() if plain_name(name) == "expected")
        episode.ground_truth = as_text(next(expected, None)).strip()
    episode.metadata = {
        "status": row.status,
        **({"fields": row.fields} if row.fields else {}),
        "sources": row.sources,
        "review": row.review,
        "input": row.input,
        "calls": row.calls,
        "as_sent": all(step.metadata["messages"] is not None for step in replies),
        "energy": None if episode.total_energy_joules is None else "estimate",
    }
    return episode


def _turns(setting: Setting, run: RunResult) -> Iterator[tuple[list[CallRecord], Prompt | None]]:
    """The attempts at each turn, in plan order. A step that never ended has calls, but no prompts."""
    prompts = {
        (prompt.transcript.round, prompt.transcript.step, prompt.request.turn): prompt
        for prompt in replay(setting, run)
    }
    attempts: dict[tuple[int, str, int], list[CallRecord]] = defaultdict(list)
    for call in run.calls:
        attempts[call.round, call.step, call.turn].append(call)
    position = {task.id: at for at, task in enumerate(run.plan.subtasks)}
    for place in sorted(attempts, key=lambda place: (place[0], position.get(place[1], -1), place[1:])):
        yield attempts[place], prompts.get(place)


def _add_model_call(episode: Episode, call: CallRecord, prompt: Prompt | None) -> None:
    """`prompt` is None unless the row took this call's reply."""
    question, reply = (prompt.request.subtask.question, prompt.turn.reply) if prompt else ("", "")
    tokens = call.input_tokens + call.output_tokens
    cost = 0.0 if call.outcome == "cached" else call.cost_usd
    episode.add_step(
        OrchestratorAction("", call.provider, question),
        OrchestratorObservation(reply, call.latency_s, cost, call.energy_joules, call.power_watts, tokens),
    )
    facts = episode.steps[-1].metadata = _place("model", call)
    facts |= call.model_dump(include={"outcome", "attempt", "model", "input_tokens", "output_tokens"})
    if prompt:
        request, is_as_sent = prompt.request, prompt.is_as_sent
        sent = {"messages": request.messages, "tools": request.tools, "response_schema": request.response_schema}
        facts |= {name: value if is_as_sent else None for name, value in sent.items()}
        facts |= {"role": request.role_name, "reply": _assistant_message(prompt.turn)}
    elif call.outcome == "used":  # its step was cancelled or stopped before it ended
        facts["outcome"] = "discarded"


def _add_tool_calls(episode: Episode, asked_in: CallRecord, turn: Turn) -> None:
    for call, result in zip(turn.tool_calls, turn.tool_results, strict=False):
        episode.add_step(
            OrchestratorAction(turn.reply, call.name, call.arguments),
            OrchestratorObservation(result.content, result.latency_s),
        )
        outcome = {"call_id": call.id, "failed": result.failed, "record_ids": result.record_ids}
        episode.steps[-1].metadata = _place("tool", asked_in) | outcome


def _place(kind: str, call: CallRecord) -> dict[str, Any]:
    return {"kind": kind, "round": call.round, "step": call.step, "step_turn": call.turn}


def _assistant_message(turn: Turn) -> Message:
    if not turn.tool_calls:
        return {"role": "assistant", "content": turn.reply}
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in turn.tool_calls
    ]
    return {"role": "assistant", "content": turn.reply or None, "tool_calls": calls}
