"""Small scenarios for the retrieval and planning tests."""

from datetime import UTC, datetime

from orchestra.retrieval.base import KnowledgeBase
from orchestra.schemas.scenario import Scenario

NOW = datetime(2026, 3, 1, tzinfo=UTC)


def item(id, text, parent="root", **fields):
    return {"id": id, "text": text, "parent": parent, **fields}


def scenario_of(*items, **policy):
    return Scenario.model_validate(
        {
            "name": "test",
            "knowledge": [{"id": "root", "text": "Handbook"}, *items],
            "profiles": [
                {"name": "quick", "provider": "a", "cost_per_call": 0.5},
                {"name": "deep", "provider": "b", "reasoning": 0.9},
            ],
            "roles": [
                {"name": "support", "profile": "quick", "domains": ["tickets"]},
                {"name": "engineer", "profile": "deep", "domains": ["api", "storage"]},
            ],
            "policy": policy,
        }
    )


def knowledge_of(*items, **policy):
    return KnowledgeBase(scenario_of(*items, **policy), NOW)


SUPPORT = [
    item("api", "Public API", meta={"domain": "api"}),
    item("limit", "The rate limit is 250 requests a second.", "api", days_ago=20),
    item("burst", "A burst may pass the rate limit by 50 requests.", "api"),
    item("tokens", "Bearer tokens expire after an hour.", "api"),
    item("storage", "Storage", meta={"domain": "storage"}),
    item("retention", "Backups are kept for thirty days.", "storage"),
    item("cipher", "Disks are encrypted with AES-256.", "storage"),
    item("tickets", "Support tickets", meta={"domain": "tickets"}),
    item("t44", "Ticket 44: the invoice showed the wrong address.", "tickets", days_ago=1),
    item("t4411", "Ticket 4411: an export stalled overnight.", "tickets", days_ago=900),
]
