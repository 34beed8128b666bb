"""What Orchestra notes about a reply on its way from the provider to the row."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class _Mark(Generic[T]):
    def __init__(self, empty: Callable[[], T]) -> None:
        self._empty = empty

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, marks: Marks, owner: type) -> T:
        value: T = marks.stored.get(self._name) or self._empty()
        return value

    def __set__(self, marks: Marks, value: T) -> None:
        if value:
            marks.stored[self._name] = value
        else:
            marks.stored.pop(self._name, None)


class Marks:
    """Each is stored under its name in the reply's `meta`, where result files and the ledger have it."""

    def __init__(self, meta: dict[str, Any]) -> None:
        self.stored = meta

    # From the provider's client:
    limits = _Mark[dict[str, int]](dict)  # that the reply's headers state
    cache_read = _Mark(int)  # of its input tokens, those read from the vendor's prompt cache
    cache_write = _Mark(int)  # and those written to it
    no_evidence = _Mark(bool)  # its length says nothing of the provider's health
    empty = _Mark(bool)  # the model wrote no text
    answers_anyway = _Mark(bool)  # it says `found: false`, yet gave an answer with claims
    starved_at = _Mark(int)  # the room that it had, if thinking left too little for the answer
    cut_prompt = _Mark(str)  # the server read only part of the prompt: how much, and the remedy
    # From the gate:
    over_budget = _Mark(bool)  # no call was made, as the cap did not cover it
    # From the check of its sources:
    from_row = _Mark(bool)  # none is due, as the question's row was the evidence
    sent_ids = _Mark[list[str]](list)
    unsent_ids = _Mark[list[str]](list)  # cited, and dropped
    unstated_numbers = _Mark[list[str]](list)
    false_quotations = _Mark[list[str]](list)
    # For the steps that build on it:
    turn = _Mark(int)  # its last, counted along its chain
    scaffolds = _Mark[dict[str, Any]](dict)  # their states, by name
