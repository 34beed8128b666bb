"""Records as points of the Poincaré ball, placed and compared many at a time."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from poincare_memory import PoincareBall

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int32]

DIMENSIONS = 128
# poincare-memory's defaults.
_BASE_DEPTH = 1.0
_DEPTH_STEP = 0.5
_INHERIT = 0.25
_MAX_DEPTH = 10.0  # deeper points are too near the rim for float64
_BLOCK = 2048
_ball = PoincareBall(1.0)
_SHELL_RADIUS = np.tanh(_BASE_DEPTH / 2)


def _axis(term: str) -> tuple[int, float]:
    """The axis and sign that a term adds its weight to: an embedding that needs no model."""
    hashed = crc32(term.encode())
    return hashed % DIMENSIONS, 1.0 if hashed >> 31 else -1.0


def term_axes(vocabulary: Iterable[str]) -> tuple[Ints, Floats]:
    """The axis and the sign of each term."""
    table = np.fromiter(map(_axis, vocabulary), dtype=[("axis", np.int32), ("sign", np.float64)])
    return table["axis"], table["sign"]


def direction_of(weights: Iterable[tuple[str, float]]) -> Floats:
    """The sum of a few weighted terms, each along its axis."""
    direction = np.zeros(DIMENSIONS)
    for term, weight in weights:
        axis, sign = _axis(term)
        direction[axis] += sign * weight
    return direction


def place(embeddings: NDArray[np.float32], parents: Ints, levels: Ints) -> None:
    """Pull each embedding towards its parent's, in place, as `Memory.add` does: one level at a time."""
    by_level = np.argsort(levels, kind="stable")
    for rows in np.split(by_level, np.flatnonzero(np.diff(levels[by_level])) + 1)[1:]:
        depth = min(_BASE_DEPTH + _DEPTH_STEP * int(levels[rows[0]]), _MAX_DEPTH)
        for start in range(0, len(rows), _BLOCK):
            block = rows[start : start + _BLOCK]
            above = _ball.point_at(embeddings[parents[block]].astype(np.float64), depth - _DEPTH_STEP)
            own = _ball.point_at(embeddings[block].astype(np.float64), depth)
            embeddings[block] = _ball.geodesic(above, own, 1.0 - _INHERIT)


def directions(points: Floats) -> NDArray[np.int8]:
    """A byte for each coordinate. Depth is dropped: distances are taken on one shell."""
    largest = np.maximum(np.abs(points).max(axis=1, keepdims=True), 1e-12)
    scaled: NDArray[np.int8] = np.rint(points * (127 / largest)).astype(np.int8)
    return scaled


def nearest(query: Floats, records: NDArray[np.int8], eligible: NDArray[np.bool_], count: int) -> NDArray[np.intp]:
    """Positions of the nearest eligible records. On one shell, distance grows with the angle, which is cheaper."""
    cosines = np.empty(len(records), dtype=np.float32)
    for start in range(0, len(records), _BLOCK):
        block = records[start : start + _BLOCK].astype(np.float32)
        cosines[start : start + _BLOCK] = block @ query / np.sqrt(np.einsum("ij,ij->i", block, block).clip(min=1))
    found = np.flatnonzero(eligible)
    return found if len(found) <= count else found[np.argpartition(cosines[found], -count)[-count:]]


def closeness(query: Floats, records: NDArray[np.int8]) -> Floats:
    """1 for the query's own direction, 0 for the opposite one, by the memory's "shell" distance."""
    points = np.concatenate([query[None], records], dtype=np.float64)
    points *= _SHELL_RADIUS / np.maximum(np.sqrt(np.einsum("ij,ij->i", points, points)), 1e-12)[:, None]
    return 1.0 - _ball.distance_arcosh(points[:1], points[1:]) / (2 * _BASE_DEPTH)
