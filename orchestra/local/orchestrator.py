"""Answers questions in this process, by the same pipeline as the cluster."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, MutableMapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from orchestra.analysis.evaluation import Case, EvalReport, build_report, cases_of
from orchestra.answering.pipeline import Pipeline
from orchestra.answering.rows import make_row
from orchestra.answering.subtask.sharing import StatesInMemory
from orchestra.answering.subtask.turns import Caller
from orchestra.errors import InputError
from orchestra.plugins.loading import Plugin, Plugins, check_loaded
from orchestra.providers.base import Provider
from orchestra.providers.detector import ThrottleDetector
from orchestra.providers.mock import MockProvider
from orchestra.providers.router import CallLog, Router
from orchestra.schemas.calls import AgentResponse, CompletionRequest
from orchestra.schemas.declarations import Declarations, declared_fields
from orchestra.schemas.questions import Question, lone_question
from orchestra.schemas.results import RunResult
from orchestra.schemas.scenario import ControllerPolicy, Scenario, scaffold_and_owner
from orchestra.sheets.brief import Brief
from orchestra.sheets.questions import QuestionSource, as_questions

if TYPE_CHECKING:
    from poincare_memory import Memory

_NAMED_STATES: dict[str, Any] = {}


class Orchestrator:
    """Runs questions through a scenario, one call at a time.

    Without `providers`, each provider that the scenario's profiles name is an offline mock. `policy` and `memory`
    replace the scenario's. `clock` is read once, here: as in a batch, every question is answered as of that moment.
    `plugins` are tools, hooks and scaffolds, or modules that hold them. For shared scaffolds, an orchestrator is one
    batch. Named states are kept in `named_states`, or else for as long as the process runs.
    """

    def __init__(
        self,
        scenario: Scenario,
        providers: list[Provider] | None = None,
        policy: ControllerPolicy | None = None,
        memory: Memory | None = None,
        clock: Callable[[], datetime] | None = None,
        detector: ThrottleDetector | None = None,
        *,
        plugins: Iterable[Plugin] = (),
        named_states: MutableMapping[str, Any] | None = None,
    ) -> None:
        if providers is None:
            providers = [MockProvider(name) for name in scenario.provider_names]
        self.scenario = scenario
        self.router = Router(providers, scenario.profiles, detector)
        loaded = Plugins.with_installed(plugins)
        check_loaded(scenario, loaded.names)
        now = clock() if clock else datetime.now(UTC)
        self._shared = StatesInMemory(_NAMED_STATES if named_states is None else named_states)
        self._pipeline = Pipeline(scenario, now, policy=policy, memory=memory, plugins=loaded, shared=self._shared)
        self.policy = self._pipeline.policy

    def run(self, question: str | Question, *, fields: Declarations = (), instruction: str = "") -> RunResult:
        """Answer one question. A provider's failure is never raised: it shows in the result's status and review.

        `fields` is a pydantic model, or declarations such as `"Renews: boolean"`. Their values are `result.fields`.
        """
        asked = Brief(declared_fields(fields), instruction).give(lone_question(question))
        call_log, started = CallLog(), time.monotonic()

        def caller_for(round_number: int) -> _LoggedRouter:
            call_log.round = round_number
            return _LoggedRouter(self.router, call_log)

        result = self._pipeline.run(asked, caller_for)
        result.calls, result.throttle_events = call_log.calls, call_log.events
        result.elapsed_s = round(time.monotonic() - started, 3)
        return result

    def evaluate(self, questions: QuestionSource | None = None) -> EvalReport:
        """Run and measure the scenario's tasks, or a question file or rows with `expected` and, optionally, `gold`."""
        if questions is None:
            tasks = enumerate(self.scenario.tasks, start=1)
            cases = [Case(Question(id=str(n), question=task.question), task.expected_facets) for n, task in tasks]
        else:
            cases = cases_of(as_questions(questions), {item.id for item in self.scenario.knowledge})
        rows = (make_row(case.question, self.run(case.question)) for case in cases)
        return build_report(self.scenario.name, zip(cases, rows, strict=True))

    def shared_state(self, scaffold: str) -> Any:
        """The state of a shared scaffold, given as a role lists it. It is `{}` until an operation has changed it."""
        name, owner = self._listed(scaffold)
        return self._shared.read({name: owner})[name]

    def reset_shared_state(self, scaffold: str) -> None:
        self._shared.reset(*self._listed(scaffold))

    def _listed(self, entry: str) -> tuple[str, str]:
        listed = {each: scaffold_and_owner(each) for role in self.scenario.roles for each in role.scaffolds}
        shared = sorted(each for each in listed if listed[each][0] in self._pipeline.setting.plugins.shared)
        if entry not in shared:
            raise InputError(f"no role has the shared scaffold {entry}; they have {', '.join(shared) or 'none'}")
        return listed[entry]


@dataclass
class _LoggedRouter(Caller):
    router: Router
    call_log: CallLog

    def call(self, request: CompletionRequest, profile_name: str) -> AgentResponse:
        return self.router.call(request, profile_name, journal=self.call_log)

    def window(self, profile_name: str) -> int | None:
        return self.router.window(profile_name)
