"""Answer a file of questions from a knowledge base, with sources, on rate-limited model providers.

What `__all__` lists is public. Each name is imported on first use, so that `import orchestra` stays light.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestra.cluster.client import Client
    from orchestra.errors import ClusterError, InputError, OrchestraError
    from orchestra.evaluation.grading import extract_answer, grade_answer, normalize_number
    from orchestra.evaluation.report import EvalReport
    from orchestra.orchestrator import Orchestrator
    from orchestra.planning.analysis import QueryAnalysis, analyze, branch_of, find_entities
    from orchestra.planning.budget import InvestmentScheduler
    from orchestra.planning.decomposition import decompose
    from orchestra.providers.base import Provider
    from orchestra.providers.detector import ThrottleDetector
    from orchestra.providers.failures import ProviderError
    from orchestra.providers.litellm_provider import LiteLLMProvider
    from orchestra.providers.mock import MockProvider
    from orchestra.providers.parsing import information_density, looks_like_refusal, parse_completion
    from orchestra.providers.router import Router
    from orchestra.scenario.decay import DECAY_KINDS, parse_decay
    from orchestra.scenario.loading import load_scenario
    from orchestra.scenario.model import (
        OBJECTIVES,
        AgentRole,
        CapabilityProfile,
        ControllerPolicy,
        KnowledgeItem,
        Scenario,
        Task,
    )
    from orchestra.schemas import (
        AgentResponse,
        Claim,
        CompletionRequest,
        Plan,
        Question,
        Row,
        RunResult,
        SubTask,
        SynthesisResult,
        ThrottleEvent,
    )
    from orchestra.synthesis.fusion import fuse_claims
    from orchestra.synthesis.objectives import Objectives, agreement, score_objectives, weighted_sum
    from orchestra.synthesis.result import compose_answer, synthesize

__version__ = "0.1.0"

__all__ = [
    "DECAY_KINDS",
    "OBJECTIVES",
    "AgentResponse",
    "AgentRole",
    "CapabilityProfile",
    "Claim",
    "Client",
    "ClusterError",
    "CompletionRequest",
    "ControllerPolicy",
    "EvalReport",
    "InputError",
    "InvestmentScheduler",
    "KnowledgeItem",
    "LiteLLMProvider",
    "MockProvider",
    "Objectives",
    "OrchestraError",
    "Orchestrator",
    "Plan",
    "Provider",
    "ProviderError",
    "QueryAnalysis",
    "Question",
    "Router",
    "Row",
    "RunResult",
    "Scenario",
    "SubTask",
    "SynthesisResult",
    "Task",
    "ThrottleDetector",
    "ThrottleEvent",
    "__version__",
    "agreement",
    "analyze",
    "branch_of",
    "compose_answer",
    "decompose",
    "extract_answer",
    "find_entities",
    "fuse_claims",
    "grade_answer",
    "information_density",
    "list_scenarios",
    "load_scenario",
    "looks_like_refusal",
    "normalize_number",
    "parse_completion",
    "parse_decay",
    "score_objectives",
    "synthesize",
    "weighted_sum",
]

_EXPORTS = {
    "cluster.client": "Client",
    "errors": "ClusterError InputError OrchestraError",
    "evaluation.grading": "extract_answer grade_answer normalize_number",
    "evaluation.report": "EvalReport",
    "orchestrator": "Orchestrator",
    "planning.analysis": "QueryAnalysis analyze branch_of find_entities",
    "planning.budget": "InvestmentScheduler",
    "planning.decomposition": "decompose",
    "providers.base": "Provider",
    "providers.detector": "ThrottleDetector",
    "providers.failures": "ProviderError",
    "providers.litellm_provider": "LiteLLMProvider",
    "providers.mock": "MockProvider",
    "providers.parsing": "information_density parse_completion looks_like_refusal",
    "providers.router": "Router",
    "scenario.decay": "DECAY_KINDS parse_decay",
    "scenario.loading": "load_scenario",
    "scenario.model": "OBJECTIVES AgentRole CapabilityProfile ControllerPolicy KnowledgeItem Scenario Task",
    "schemas": (
        "AgentResponse Claim CompletionRequest Plan Question Row RunResult SubTask SynthesisResult ThrottleEvent"
    ),
    "synthesis.fusion": "fuse_claims",
    "synthesis.objectives": "Objectives agreement score_objectives weighted_sum",
    "synthesis.result": "compose_answer synthesize",
}

if not TYPE_CHECKING:  # hidden from type checkers, which would otherwise accept any name

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names.split():
                globals()[name] = getattr(import_module(f"orchestra.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'orchestra' has no attribute {name!r}")


def list_scenarios() -> list[str]:
    """The names of the bundled scenarios."""
    from orchestra.scenario.loading import BUNDLED

    return list(BUNDLED)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
