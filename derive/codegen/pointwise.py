"""Running a function of one point over a long array of them."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

# So many floats leave a formula's intermediate arrays in the cache, and off the allocator's slow path.
BLOCK = 16_000


def by_table(function: Callable[[Any], Any], points: Any) -> Any:
    """function(points). Counts repeat, so for them it is worked out once for each whole number in their range."""
    if points.ndim > 1 or not points[0].is_integer():
        return function(points)
    low, high = points.min(), points.max()
    if not high - low < len(points) / 2 or (np.floor(points) != points).any():
        return function(points)
    return function(low + np.arange(high - low + 1)).take((points - low).astype(np.intp))


def in_blocks(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """The same function, which takes a long first argument a block at a time if the others are single numbers."""

    @wraps(function)
    def run(*values: Any, **named: Any) -> Any:
        points: Any = values[0] if values else named.get(name)
        if getattr(points, "size", 0) <= BLOCK:
            return function(*values, **named)
        if any(map(np.ndim, (*values[1:], *(value for key, value in named.items() if key != name)))):
            return function(*values, **named)

        def at(block: Any) -> Any:
            found = function(block, *values[1:], **named) if values else function(**named | {name: block})
            return np.broadcast_to(found, block.shape)

        flat = np.asarray(points, dtype=float).ravel()
        result = np.empty(flat.shape)
        for start in range(0, len(flat), BLOCK):
            result[start : start + BLOCK] = by_table(at, flat[start : start + BLOCK])
        return result.reshape(np.shape(points))

    return run
