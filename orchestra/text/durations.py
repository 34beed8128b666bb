"""Lengths of time, as people type and read them."""

from __future__ import annotations

import re

UNITS = {"d": 86_400, "h": 3600, "min": 60, "m": 60, "s": 1}
_PART = rf"([0-9]{{1,9}}(?:\.[0-9]{{1,9}})?) ?({'|'.join(UNITS)}) ?"


def read_duration(text: str) -> float:
    """The seconds in 90m, 6h or 1h30m. A bare number is a ValueError: six hours must not pass for six seconds."""
    plain = text.strip().lower()
    seconds = sum(float(count) * UNITS[unit] for count, unit in re.findall(_PART, plain))
    if not (seconds and re.fullmatch(f"(?:{_PART})+", plain)):
        raise ValueError(f"expected a time above zero, with its unit (s, m, h or d), such as 90m, not {text[:40]!r}")
    return seconds


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    minutes = round(seconds) // 60
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{round(seconds / 60)} min" if minutes >= 2 else f"{round(seconds)} s"
