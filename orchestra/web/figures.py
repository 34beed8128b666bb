"""Turns the ledger's numbers into what the pages print and draw."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import accumulate

from orchestra.cluster.ledger.view import ProviderView
from orchestra.schemas.calls import AgentResponse
from orchestra.schemas.results import RunResult
from orchestra.text.durations import duration as duration
from orchestra.text.money import dollars as dollars
from orchestra.text.rates import rate as rate

BOTTLENECKS = {  # name: its heading, and how grave it is
    "no_controller": ("No controller", "bad"),
    "no_worker": ("No worker", "bad"),
    "misconfigured": ("Misconfigured provider", "bad"),
    "redis_full": ("Redis is full", "bad"),
    "unreadable": ("Set aside", "bad"),
    "indexing": ("Indexing", "info"),
    "cooldown": ("Cooldown", "warn"),
    "no_reply": ("No reply", "warn"),
    "batch_api": ("Batch API", "info"),
    "batch_api_error": ("Batch API error", "warn"),
    "cap": ("The cap", "warn"),
    "provider_limit": ("Provider limit", "info"),
    "worker_slots": ("Worker slots", "info"),
    "controller": ("The controller", "info"),
}
ENDINGS = {"complete": "finished", "capped": "stopped at the cap", "failed": "every row failed"}
LATENCY_BOUNDS_MS = (100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000)  # as in settle.lua
NODE_WIDTH, NODE_HEIGHT, COLUMN_WIDTH, LINE_HEIGHT = 250, 92, 300, 108


def moment(iso: str | None) -> str:
    return iso.replace("T", " ").replace("+00:00", " UTC") if iso else "–"


def percent(part: float, whole: float) -> str:
    return f"{min(100 * part / whole, 100) if whole else 0:.2f}%"


def words(name: str) -> str:
    return name.replace("_", " ")


def replies_within(health: ProviderView) -> dict[float, int]:
    """For each bound in seconds, how many replies took no longer."""
    counts = accumulate(health.count(f"latency:{bound}") for bound in LATENCY_BOUNDS_MS)
    return {bound / 1000: count for bound, count in zip(LATENCY_BOUNDS_MS, counts, strict=True)}


def slow_latency(health: ProviderView) -> str:
    within = replies_within(health)
    bound = next((seconds for seconds, count in within.items() if count >= 0.95 * health.count("calls")), None)
    return f"95% within {bound:g} s" if bound else f"5% over {max(within):g} s"


@dataclass(frozen=True)
class Node:
    x: int
    y: int
    title: str
    text: str
    state: str


@dataclass(frozen=True)
class Graph:
    width: int
    height: int
    nodes: list[Node]
    edges: list[str]  # SVG paths


def plan_graph(run: RunResult) -> Graph:
    """The question, each sub-task to the right of those it builds on, and the answer."""
    tasks = {task.id: task for task in run.plan.subtasks}
    needs = {name: [other for other in task.depends_on if other in tasks] for name, task in tasks.items()}
    column: dict[str, int] = {}
    for name in TopologicalSorter(needs).static_order():
        column[name] = 1 + max((column[other] for other in needs[name]), default=0)
    sizes = Counter(column.values())
    tallest, placed = max(sizes.values(), default=1), Counter[int]()

    def node(at: int, title: str, text: str, state: str) -> Node:
        line = placed[at] + (tallest - sizes.get(at, 1)) / 2
        placed[at] += 1
        return Node(at * COLUMN_WIDTH, round(line * LINE_HEIGHT), title, text, state)

    replies = {reply.subtask_id: reply for reply in run.responses}
    nodes = {}
    for name, task in tasks.items():
        note, state = ("skipped", "waiting") if task.skipped else _outcome(replies.get(name))
        nodes[name] = node(column[name], f"{name} · {task.role} · {note}", task.question, state)
    first = node(0, "Question", run.question, "running")
    last = node(len(sizes) + 1, "Answer", run.synthesis.answer, run.synthesis.status)
    built_on = {other for others in needs.values() for other in others}
    links = [(start, nodes[name]) for name in tasks for start in [nodes[other] for other in needs[name]] or [first]]
    links += [(nodes[name], last) for name in tasks if name not in built_on]
    height = (tallest - 1) * LINE_HEIGHT + NODE_HEIGHT
    return Graph(last.x + NODE_WIDTH, height, [first, *nodes.values(), last], [_curve(*link) for link in links])


def _outcome(reply: AgentResponse | None) -> tuple[str, str]:
    if reply is None:
        return "not run", "waiting"
    return ("no usable reply", "failed") if reply.refused else (reply.provider or "no call", "answered")


def _curve(start: Node, end: Node) -> str:
    x, from_y, to_y = start.x + NODE_WIDTH, start.y + NODE_HEIGHT // 2, end.y + NODE_HEIGHT // 2
    middle = (x + end.x) // 2
    return f"M{x},{from_y} C{middle},{from_y} {middle},{to_y} {end.x},{to_y} m-7,-4 l7,4 l-7,4"
