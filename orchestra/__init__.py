"""Answer a file of questions from a knowledge base, with sources, on rate-limited model providers.

What `__all__` lists is public. Each name is imported on first use, so that `import orchestra` stays light.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestra.cluster.client import Client
    from orchestra.context.components import Component
    from orchestra.context.tree import ContextTree
    from orchestra.episodes import to_episodes
    from orchestra.errors import ClusterError, InputError, OrchestraError
    from orchestra.evaluation.episode_types import (
        Episode,
        EpisodeState,
        EpisodeStep,
        OrchestratorAction,
        OrchestratorObservation,
        PolicyOutput,
    )
    from orchestra.evaluation.grading import extract_answer, grade_answer, normalize_number
    from orchestra.evaluation.report import EvalReport
    from orchestra.explorer import ContextExplorer
    from orchestra.ingest.loading import load_scenario
    from orchestra.orchestrator import Orchestrator
    from orchestra.planning.analysis import QueryAnalysis, analyze, branch_of, find_entities
    from orchestra.planning.budget import InvestmentScheduler
    from orchestra.planning.decomposition import decompose
    from orchestra.plugins.hooks import hook
    from orchestra.plugins.scaffolds import Scaffold, operation
    from orchestra.plugins.tools import tool
    from orchestra.providers.base import Provider
    from orchestra.providers.detector import ThrottleDetector
    from orchestra.providers.failures import ProviderError
    from orchestra.providers.litellm_provider import LiteLLMProvider
    from orchestra.providers.mock import MockProvider
    from orchestra.providers.parsing import information_density, looks_like_refusal, parse_completion
    from orchestra.providers.router import Router
    from orchestra.scenario.decay import DECAY_KINDS, parse_decay
    from orchestra.scenario.model import (
        OBJECTIVES,
        AgentRole,
        CapabilityProfile,
        ControllerPolicy,
        KnowledgeItem,
        Note,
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
        ToolCall,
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
    "Component",
    "ContextExplorer",
    "ContextTree",
    "ControllerPolicy",
    "Episode",
    "EpisodeState",
    "EpisodeStep",
    "EvalReport",
    "InputError",
    "InvestmentScheduler",
    "KnowledgeItem",
    "LiteLLMProvider",
    "MockProvider",
    "Note",
    "Objectives",
    "OrchestraError",
    "Orchestrator",
    "OrchestratorAction",
    "OrchestratorObservation",
    "Plan",
    "PolicyOutput",
    "Provider",
    "ProviderError",
    "QueryAnalysis",
    "Question",
    "Router",
    "Row",
    "RunResult",
    "Scaffold",
    "Scenario",
    "SubTask",
    "SynthesisResult",
    "Task",
    "ThrottleDetector",
    "ThrottleEvent",
    "ToolCall",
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
    "hook",
    "information_density",
    "list_scenarios",
    "load_scenario",
    "looks_like_refusal",
    "normalize_number",
    "operation",
    "parse_completion",
    "parse_decay",
    "score_objectives",
    "synthesize",
    "to_episodes",
    "tool",
    "weighted_sum",
]

_EXPORTS = {
    "cluster.client": "Client",
    "context.components": "Component",
    "context.tree": "ContextTree",
    "episodes": "to_episodes",
    "errors": "ClusterError InputError OrchestraError",
    "evaluation.episode_types": (
        "Episode EpisodeState EpisodeStep OrchestratorAction OrchestratorObservation PolicyOutput"
    ),
    "evaluation.grading": "extract_answer grade_answer normalize_number",
    "evaluation.report": "EvalReport",
    "explorer": "ContextExplorer",
    "orchestrator": "Orchestrator",
    "planning.analysis": "QueryAnalysis analyze branch_of find_entities",
    "planning.budget": "InvestmentScheduler",
    "planning.decomposition": "decompose",
    "plugins.hooks": "hook",
    "plugins.scaffolds": "Scaffold operation",
    "plugins.tools": "tool",
    "providers.base": "Provider",
    "providers.detector": "ThrottleDetector",
    "providers.failures": "ProviderError",
    "providers.litellm_provider": "LiteLLMProvider",
    "providers.mock": "MockProvider",
    "providers.parsing": "information_density parse_completion looks_like_refusal",
    "providers.router": "Router",
    "scenario.decay": "DECAY_KINDS parse_decay",
    "ingest.loading": "load_scenario",
    "scenario.model": "OBJECTIVES AgentRole CapabilityProfile ControllerPolicy KnowledgeItem Note Scenario Task",
    "schemas": (
        "AgentResponse Claim CompletionRequest Plan Question Row RunResult SubTask SynthesisResult ThrottleEvent "
        "ToolCall"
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
