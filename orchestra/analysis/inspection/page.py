"""One file that holds its style, its scripts and the records as JSON, and loads nothing."""

from __future__ import annotations

from datetime import UTC, datetime
from importlib.resources import files
from typing import Any, BinaryIO

from orchestra.analysis.inspection.outline import outline
from orchestra.schemas.scenario import Scenario, Skipped
from orchestra.sheets.standalone import json_block, page_around

_SCRIPTS = ("records.js", "list.js", "detail.js", "disk.js", "page.js")


def write_page(file: BinaryIO, scenario: Scenario) -> None:
    here, now = files("orchestra.analysis.inspection"), datetime.now(UTC)
    scripts = [files("orchestra.sheets") / "report_search.js", *(here / name for name in _SCRIPTS)]
    before, after = page_around(here / "page.html", [here / "page.css"], scripts)
    data = {
        "title": scenario.title or scenario.name,
        "records": list(outline(scenario.knowledge, now)),
        "skipped": None if scenario.skipped is None else _by_file(scenario.skipped),
    }
    file.writelines([before, json_block(data), after])


def _by_file(skipped: list[Skipped]) -> list[dict[str, Any]]:
    reasons: dict[str, list[str]] = {}
    for entry in skipped:
        reasons.setdefault(entry.file, []).append(entry.reason)
    return [{"file": file, "reasons": found} for file, found in reasons.items()]
