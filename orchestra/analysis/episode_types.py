"""A run as actions and observations, for fine-tuning and for computing rewards."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from orchestra.analysis.score import intelligence_per_joule

FORMAT_VERSION = 1


@dataclass
class OrchestratorAction:
    """A call of a model or a tool, and what the model said as it asked for the tool."""

    thought: str
    tool_name: str
    tool_input: str
    is_final_answer: bool = False


@dataclass
class OrchestratorObservation:
    """What an action gave and took. A cost of None is unpriced; energy and power are estimates, or None."""

    content: str
    latency_seconds: float = 0.0
    cost_usd: float | None = 0.0
    energy_joules: float | None = None
    power_watts: float | None = None
    tokens: int = 0


@dataclass
class EpisodeStep:
    """An action and its observation. `turn` is its position in the episode, from 0."""

    turn: int
    action: OrchestratorAction
    observation: OrchestratorObservation
    metadata: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """The step as JSON values."""
        action, seen = self.action, self.observation
        return {
            "turn": self.turn,
            "thought": action.thought,
            "tool": action.tool_name,
            "tool_input": action.tool_input,
            "is_final_answer": action.is_final_answer,
            "observation": seen.content,
            "energy_joules": seen.energy_joules,
            "power_watts": seen.power_watts,
            "latency_seconds": seen.latency_seconds,
            "cost_usd": seen.cost_usd,
            "tokens": seen.tokens,
            "metadata": self.metadata,
        }


@dataclass
class Episode:
    """One question's steps and their totals. `correct` is None when it was not graded."""

    task_id: str
    initial_prompt: str
    steps: list[EpisodeStep] = field(default_factory=list)
    final_answer: str = ""
    ground_truth: str = ""
    correct: bool | None = None
    total_energy_joules: float | None = None
    total_cost_usd: float | None = 0.0
    total_latency_seconds: float = 0.0
    total_tokens: int = 0
    max_power_watts: float | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    elapsed_seconds: float | None = None  # calls overlap and wait, so this is not the sum of their latencies

    def add_step(self, action: OrchestratorAction, observation: OrchestratorObservation) -> None:
        """Append a step, and count it in the totals. One unpriced step makes the total cost unknown."""
        self.steps.append(EpisodeStep(self.num_turns(), action, observation))
        self.total_tokens += observation.tokens
        self.total_latency_seconds += observation.latency_seconds
        spent, cost = self.total_cost_usd, observation.cost_usd
        self.total_cost_usd = None if spent is None or cost is None else spent + cost
        if observation.energy_joules is not None:
            self.total_energy_joules = (self.total_energy_joules or 0.0) + observation.energy_joules
        if observation.power_watts is not None:
            self.max_power_watts = max(observation.power_watts, self.max_power_watts or 0.0)
        if action.is_final_answer:
            self.final_answer = observation.content

    def num_turns(self) -> int:
        """How many steps there are."""
        return len(self.steps)

    def compute_ipj(self) -> float | None:
        """Intelligence per joule, an estimate: 0 if wrong or no energy was used, None if ungraded or undeclared."""
        if self.correct is None or self.total_energy_joules is None:
            return None
        return intelligence_per_joule(int(self.correct), self.total_energy_joules) or 0.0

    def to_dict(self) -> dict[str, Any]:
        """The whole episode as JSON values: one line of `orchestra episodes`."""
        return {
            "format_version": FORMAT_VERSION,
            **vars(self),
            "steps": [step.to_dict() for step in self.steps],
            "num_turns": self.num_turns(),
            "ipj": self.compute_ipj(),
        }


@dataclass
class EpisodeState:
    """An episode in the making, for a loop of your own."""

    initial_prompt: str
    history: list[tuple[OrchestratorAction, OrchestratorObservation]] = field(default_factory=list)
    final_answer: str | None = None

    def add_turn(self, action: OrchestratorAction, observation: OrchestratorObservation) -> None:
        """Note an action and what came of it."""
        self.history.append((action, observation))
        self.final_answer = observation.content if action.is_final_answer else self.final_answer

    def num_turns(self) -> int:
        """How many turns have been taken."""
        return len(self.history)

    def to_episode(self, task_id: str, ground_truth: str, correct: bool | None) -> Episode:
        """The turns so far, with their totals."""
        episode = Episode(task_id, self.initial_prompt, [], self.final_answer or "", ground_truth, correct)
        for turn in self.history:
            episode.add_step(*turn)
        return episode


@dataclass
class PolicyOutput:
    """The action that a policy of your own proposes, with the text it was read from."""

    thought: str
    tool_name: str
    tool_input: str
    is_final_answer: bool = False
    raw_text: str = ""
    confidence: float = 1.0
