"""A small scenario, and a provider whose replies a test writes."""

import json
from datetime import UTC, datetime

from orchestra.answering.pipeline import Pipeline
from orchestra.answering.subtask.turns import Caller
from orchestra.plugins.loading import Plugins
from orchestra.schemas.calls import AgentResponse, Claim, ToolCall
from orchestra.schemas.questions import lone_question
from orchestra.schemas.scenario import Scenario

SIMPLE = "What is the API rate limit?"
CHAINED = "Name the supplier of the turbine, then say where it is based."


def small_scenario(**policy):
    knowledge = [
        {"id": "root", "text": "Handbook"},
        {"id": "api", "text": "Service", "parent": "root"},
        {"id": "old", "text": "The API rate limit is 100 requests per second.", "parent": "api", "days_ago": 200},
        {"id": "new", "text": "The API rate limit is 250 requests per second.", "parent": "api", "days_ago": 20},
        {"id": "plant", "text": "Plant", "parent": "root"},
        {"id": "turbine", "text": "The supplier of the turbine is kept in the vault.", "parent": "plant"},
        {"id": "firms", "text": "Firms", "parent": "root"},
        {"id": "zephyr", "text": "Zephyrion has its head office in Lyon.", "parent": "firms"},
    ]
    return Scenario(
        name="small",
        knowledge=knowledge,
        profiles=[{"name": "general", "provider": "a"}],
        roles=[{"name": "clerk", "system_prompt": "You look things up.", "profile": "general"}],
        tasks=[{"question": SIMPLE, "expected_facets": ["250", "PER SECOND", "burst"]}],
        policy=policy,
    )


def reply(content, *sources, id="q1", confidence=0.9, **fields):
    """A reply whose one claim is its content; without sources, a reply with no claims."""
    claims = [Claim(text=content, confidence=confidence, sources=list(sources))] if sources else []
    fields = {"tokens": 40, "claims": claims, "sources": list(sources)} | fields
    return AgentResponse(subtask_id=id, role="clerk", provider="a", content=content, **fields)


class Scripted(Caller):
    """Gives its replies in turn, then repeats the last. It is both a provider and a pipeline's caller."""

    def __init__(self, *replies, name="a"):
        self.name = name
        self.replies = replies
        self.requests = []

    @property
    def prompts(self):
        return ["\n".join(message["content"] or "" for message in request.messages) for request in self.requests]

    def complete(self, request):
        scripted = self.replies[min(len(self.requests), len(self.replies) - 1)]
        self.requests.append(request)
        if isinstance(scripted, Exception):
            raise scripted
        return scripted.model_copy(update={"provider": self.name}, deep=True)

    def call(self, request, profile_name):
        return self.complete(request)


def calls(*asked, content=""):
    """A reply that calls tools, each given as (name, arguments). Arguments that are no text are written as JSON."""
    tool_calls = [
        ToolCall(id=f"c{at}", name=name, arguments=given if isinstance(given, str) else json.dumps(given))
        for at, (name, given) in enumerate(asked)
    ]
    return reply(content, tool_calls=tool_calls)


def equipped(tools=(), scaffolds=(), notes=(), records=(), **policy):
    """The small scenario, with no refinement, whose role has these tools and scaffolds."""
    data = small_scenario(**{"refine_rounds": 0} | policy).to_dict()
    data["roles"][0] |= {"tools": list(tools), "scaffolds": list(scaffolds)}
    data["knowledge"] += records
    return Scenario(**data, notes=list(notes))


def play(scenario, question, *replies, plugins=(), window=None):
    """The run, and the provider that gave it these replies."""
    model = Scripted(*replies)
    model.window = lambda profile_name: window
    return Pipeline(scenario, datetime.now(UTC), plugins=Plugins(plugins)).run(
        lone_question(question), lambda _: model
    ), model


def tool_results(request):
    return [message["content"] for message in request.messages if message["role"] == "tool"]
