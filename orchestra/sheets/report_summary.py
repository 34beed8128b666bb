"""What a report says of its batch as a whole, from the batch's status."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from orchestra.text.money import dollars

Status = Mapping[str, Any]
_MOCK = "The offline mock calls no model: it only quotes the documents. Give --model or --providers for real answers."


def heading_of(status: Status | None) -> str:
    answers = "Mock answers" if status and status["mock"] else "Answers"
    return f"{answers} to {status['questions_file']}" if status and status["questions_file"] else answers


def title_of(status: Status | None) -> str:
    """For the browser's tab, which is also the name of a printed PDF."""
    known = [*_models(status), (status["submitted_at"] or "")[:10]] if status else []
    return " · ".join(filter(None, [heading_of(status), *known, "Orchestra"]))


def summary_of(status: Status | None, rows: int, cost: float, unpriced: int) -> dict[str, Any]:
    """The numbers are those of the rows on the page."""
    if status and status["cost_usd"] is not None:
        cost = status["cost_usd"]  # with what was spent on unfinished rows
    cap = status["max_cost_usd"] if status else None
    note = f"plus {unpriced:,} unpriced" if unpriced else "" if cap is None else f"of a {dollars(cap)} cap"
    return {
        "total": status["total"] if status else rows,
        "cost": ["Unpriced"] if unpriced and not cost else [dollars(cost), note],
        "facts": list(_facts(status)) if status else [],
        "notices": list(_notices(status, rows)) if status else [],
    }


def _models(status: Status) -> list[str]:
    return list(dict.fromkeys(status["models"].values()))


def _facts(status: Status) -> Iterator[tuple[str, str]]:
    yield "Documents", status["scenario"]
    yield "Model" + "s" * (len(_models(status)) > 1), ", ".join(_models(status))
    if status["submitted_at"]:
        yield "Asked", f"{datetime.fromisoformat(status['submitted_at']):%Y-%m-%d %H:%M} UTC"
    yield "Calls", f"{status['calls']:,}"
    yield "Cache hits", f"{status['cached_calls']:,}"
    yield "Batch", status["id"]


def _notices(status: Status, rows: int) -> Iterator[tuple[str, str]]:
    if status["mock"]:
        yield f"{'Some of these' if len(_models(status)) > 1 else 'These'} are not real answers.", _MOCK
    total, counts = status["total"], status["rows"]
    if rows < total:
        yield "Unfinished.", f"This page has {rows:,} of {total:,} rows: the batch was {status['state']} at the time."
    if wording := _ENDINGS.get(status.get("ending") or ""):
        name, kind, fate = wording
        yield name, f"{counts[kind]:,} of {total:,} rows {fate}."


_ENDINGS = {
    "cancelled": ("Cancelled.", "cancelled", "were left unanswered"),
    "capped": ("Stopped at the cost cap.", "over_budget", "were left unanswered"),
    "failed": ("Failed.", "failed", "failed; each gives its reason"),
}
