"""Shared scaffolds, and a model that uses the glossary. A worker loads this as a plugin."""

import json
import os
import re
import time
from pathlib import Path

from pydantic import Field

from orchestra import AgentRole, Scaffold, SharedScaffold, hook, operation
from tests.support.cluster import depots
from tests.support.provider_shapes import tool_results
from tests.support.provider_sim import Asks


class Tally(SharedScaffold):
    """Would show an operation that was lost, or took effect twice."""

    marks: list[str] = Field(default_factory=list)

    @operation
    def mark(self, text: str) -> int:
        """Add a mark."""
        self.marks.append(text)
        time.sleep(0.005)  # for another worker to come between
        self.send_message("receipts", len(self.marks))
        return len(self.marks)


class Receipts(Scaffold):
    got: list[str] = Field(default_factory=list)

    def on_message(self, sender, body):
        self.got.append(f"{sender} #{body}")


@hook("after_tool_call")
def hold(use):
    """In a worker that is told to, stop between an operation and the saving of its turn."""
    if "held" in use.arguments.get("text", "") and Path(f"hold-{os.getpid()}").exists():
        Path("holding").touch()
        time.sleep(600)


def keeping(*scaffolds):
    role = AgentRole(name="clerk", profile="first", scaffolds=list(scaffolds))
    return depots(refine_rounds=0, second_look_chars=0).model_copy(update={"roles": [role]})


def text_of(body):
    return "\n".join(message["content"] or "" for message in body["messages"])


def answer_with(text, body):
    record = re.search(r"^\[(\w+)\] ", text_of(body), re.MULTILINE)[1]
    return {"answer": text, "claims": [{"text": text, "confidence": 0.9, "sources": [record]}]}


def translator(body):
    """Left alone, it would find another word for "crates" in each answer."""
    if settled := re.search(r'"crates": (".*")', text_of(body)):
        return answer_with(f"It stores {json.loads(settled[1])}.", body)
    assert not tool_results(body)
    order = re.search(r"order (\d+)x", text_of(body))[1]
    return Asks([("define_term", {"term": "Crates", "wording": f"Kisten-{order}x"})])
