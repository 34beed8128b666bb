"""A scenario's records as the page shows them: what each is, where it came from, and when it holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from orchestra.ingest.building import ROOT
from orchestra.schemas.documents import file_of
from orchestra.schemas.scenario import KnowledgeItem, memory_fields


def outline(items: Sequence[KnowledgeItem], now: datetime) -> Iterator[dict[str, Any]]:
    """Parents come first, and are given by position. What a record lacks is left out."""
    by_id = {item.id: item for item in items}
    positions: dict[str | None, int] = {id: position for position, id in enumerate(by_id)}
    paths = _paths(by_id)
    trails = {id: path for id, path in paths.items() if not path.endswith("/")}  # "file > heading", as locations open
    for item in items:
        kind, place, path = "record", item.location, paths.get(item.id)
        trail = trails.get(item.parent or "")
        if path:
            kind = "folder" if path.endswith("/") else "file"
        elif _is_heading(item):
            kind = "heading"
            if trail:
                trails[item.id] = f"{trail} > {item.text}"
        elif trail:
            place = "" if place == trail else place.removeprefix(f"{trail}, ")
        entry = {
            "id": item.id,
            "parent": positions.get(item.parent),
            "kind": kind,
            "text": item.text,
            "path": path,
            "place": place or None,
            "meta": {key: value for key, value in item.meta.items() if (key, value) != ("kind", "heading")} or None,
            **_dates(item, now),
        }
        yield {key: value for key, value in entry.items() if value is not None}


def _is_heading(item: KnowledgeItem) -> bool:
    return item.meta.get("kind") == "heading"


def _paths(items: dict[str, KnowledgeItem]) -> dict[str, str]:
    """By id, for the headings that ingest made of files and folders. A folder's path ends in a slash."""
    paths: dict[str, str] = {}
    for parent, location in {item.parent: item.location for item in items.values() if item.location}.items():
        above: list[str] = []
        # A location names each level above its record, which bounds the climb.
        for _ in range(1 + location.count("/") + location.count(" > ")):
            if parent and parent != ROOT and _is_heading(items[parent]):
                above.append(parent)
                parent = items[parent].parent
        parts = file_of(location).split("/")
        if parent == ROOT and len(above) >= len(parts):
            for depth in range(1, len(parts) + 1):
                paths[above[-depth]] = "/".join(parts[:depth]) + "/" * (depth < len(parts))
    return paths


def _dates(item: KnowledgeItem, now: datetime) -> dict[str, Any]:
    fields = memory_fields(item, now)
    start, end = fields["valid_from"], fields["valid_until"]
    dates = {
        "from": start and start.date().isoformat(),
        "until": end and end.date().isoformat(),
        "lapse": "Expired" if end and end < now else "Not yet valid" if start and start > now else None,
    }
    if item.date or item.days_ago is not None:  # a memory would stamp any other with `now`
        dates |= {"date": fields["t"].date().isoformat(), "age": (now - fields["t"]) // timedelta(days=1)}
    return dates
