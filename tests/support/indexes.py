"""Shared indexes, without a cluster."""

import pytest

from orchestra.retrieval.base import SharedIndex
from orchestra.retrieval.builder import build_apart
from orchestra.retrieval.index import Index


def never_indexed(scenario):
    return SharedIndex({item.id: item for item in scenario.knowledge}, lambda: pytest.fail("built the index"))


def shared_index(scenario):
    """One that another process has built, and its reports of progress."""
    items, reports = {item.id: item for item in scenario.knowledge}, []
    index = Index.from_bytes(build_apart(items, scenario.policy.embedder, lambda *report: reports.append(report)))
    return SharedIndex(items, lambda: index), reports
