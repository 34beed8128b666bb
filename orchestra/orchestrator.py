"""Answers questions in this process, by the steps that the cluster runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from orchestra.errors import InputError
from orchestra.evaluation.report import EvalReport, build_report
from orchestra.providers.base import Provider
from orchestra.providers.detector import ThrottleDetector
from orchestra.providers.mock import MockProvider
from orchestra.providers.router import CallLog, Router
from orchestra.scenario.model import ControllerPolicy, Scenario
from orchestra.schemas import AgentResponse, CompletionRequest, RunResult
from orchestra.steps import Pipeline

if TYPE_CHECKING:
    from poincare_memory import Memory


class Orchestrator:
    """Runs questions through a scenario, one call at a time.

    Without `providers`, each provider that the scenario's profiles name is an offline mock. `policy` and `memory`
    replace the scenario's. `clock` is read once, here: as in a batch, every question is answered as of that moment.
    """

    def __init__(
        self,
        scenario: Scenario,
        providers: list[Provider] | None = None,
        policy: ControllerPolicy | None = None,
        memory: Memory | None = None,
        clock: Callable[[], datetime] | None = None,
        detector: ThrottleDetector | None = None,
    ) -> None:
        if providers is None:
            providers = [MockProvider(name) for name in scenario.provider_names]
        self.scenario = scenario
        self.router = Router(providers, scenario.profiles, detector)
        self._pipeline = Pipeline(scenario, clock() if clock else datetime.now(UTC), policy=policy, memory=memory)
        self.policy = self._pipeline.policy

    def run(self, question: str) -> RunResult:
        """Answer one question. A provider's failure is never raised: it shows in the result's status and review."""
        if not question.strip():
            raise InputError("The question is empty.")
        journal = CallLog(round=0, calls=[], events=[])

        def caller_for(round_number: int) -> _JournalledRouter:
            journal.round = round_number
            return _JournalledRouter(self.router, journal)

        result = self._pipeline.run(question, caller_for)
        result.calls, result.throttle_events = journal.calls, journal.events
        return result

    def evaluate(self) -> EvalReport:
        """Run the scenario's tasks, and measure how many of their expected facets the replies hold."""
        return build_report(self.scenario.name, [(task, self.run(task.question)) for task in self.scenario.tasks])


@dataclass
class _JournalledRouter:
    router: Router
    journal: CallLog

    def call(self, request: CompletionRequest, profile_name: str) -> AgentResponse:
        return self.router.call(request, profile_name, self.journal)
