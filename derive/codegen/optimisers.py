"""What generated code calls to run a descent, or to find a minimum that has no closed form."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from derive.codegen import arrays
from derive.core.errors import InputError
from derive.core.limits import DESCENT_STEPS
from derive.numeric.quadrature import Array

Function = Callable[..., Any]
Shapes = Sequence[tuple[int, ...]]
_SETTLED, _NEARBY, _UNDERFLOW = 1e-10, 1e-5, 1e-290
_NEWTON_STEPS, _SWEEPS = 200, 2000
# A run that ends this many times further out than it was halfway is taken to diverge.
_GROWTH = 1.5


@dataclass
class _Flat:
    """Several variables as one vector."""

    shapes: Shapes

    def __post_init__(self) -> None:
        ends = np.cumsum([0, *(np.prod(shape, dtype=int) for shape in self.shapes)])
        self.slices, self.size = list(map(slice, ends[:-1], ends[1:])), int(ends[-1])

    def parts(self, point: Array) -> list[Any]:
        return [point[part].reshape(shape)[()] for part, shape in zip(self.slices, self.shapes, strict=True)]

    def vector(self, function: Function, point: Array, *more: Any) -> Array:
        parts = function(*self.parts(point), *more)
        return np.concatenate([np.ravel(part) for part in parts]) if parts[1:] else np.ravel(parts[0])

    def matrix(self, function: Function, point: Array) -> Array:
        return np.reshape(function(*self.parts(point)), (self.size, self.size))


@dataclass
class Batches:
    estimate: Function
    data: Sequence[Array]
    size: int

    @property
    def count(self) -> int:
        return -(-len(self.data[0]) // self.size)

    def rows(self, step: int) -> list[Array]:
        start = step % self.count * self.size
        return [array[start : start + self.size] for array in self.data]


@dataclass
class Run:
    """`status` is converged, diverged, cycling, unsettled, or stopped after the steps that were asked for."""

    iterates: list[list[Any]] = field(default_factory=list)
    status: str = ""

    @property
    def last(self) -> list[Any]:
        return [part * np.nan if self.status == "diverged" else part for part in self.iterates[-1]]


def _start(start: Any, shapes: Shapes) -> Array:
    """One number for every entry, or a value for each variable."""
    try:
        parts = start if isinstance(start, tuple) and len(start) == len(shapes) else [start] * len(shapes)
        return np.concatenate(
            [np.broadcast_to(np.asarray(p, float), s).ravel() for p, s in zip(parts, shapes, strict=True)]
        )
    except (TypeError, ValueError):
        raise InputError(f"the start must be numbers of shape {' and '.join(map(str, shapes))}") from None


def descend(
    value: Function,
    gradient: Function,
    shapes: Shapes,
    start: Any,
    method: str,
    rate: float,
    steps: int | None,
    hessian: Function | None = None,
    batches: Batches | None = None,
    momentum: float = 0.0,
) -> Run:
    flat, points = _Flat(shapes), [_start(start, shapes)]
    velocity, period, status = (
        0 * points[0],
        batches.count if batches else 1,
        "unsettled" if steps is None else "stopped",
    )
    for step in range(DESCENT_STEPS if steps is None else steps):
        point = points[-1]
        direction = (
            flat.vector(batches.estimate, point, *batches.rows(step)) if batches else flat.vector(gradient, point)
        )
        if hessian is not None and direction.any():
            direction = arrays.solve(flat.matrix(hessian, point), direction)
        if method == "normalised":
            direction = direction / (np.linalg.norm(direction) or 1)
        velocity = momentum * velocity + direction
        points.append(point - rate * velocity)
        reach = np.abs(points[-1]).max()
        if not reach < 1e100 or np.isnan(value(*flat.parts(points[-1]))):
            status = "diverged"
            break
        if steps is None and (step + 1) % period == 0:
            # With a tiny rate the steps are small too, so it is the slope that must vanish.
            slope = (
                np.abs(direction).max() + np.abs(velocity).max()
                if period == 1
                else np.abs(flat.vector(gradient, points[-1])).max()
            )
            if slope * max(rate, 1) <= _SETTLED * (1 + reach) or (
                slope * rate <= 1e-15 * reach and step > 1 and not np.array_equal(points[0], point)
            ):
                status = "converged" if _has_arrived(partial(flat.vector, gradient), points) else "unsettled"
                break
            if (
                len(points) > 2 * period
                and np.abs(points[-1] - points[-1 - 2 * period]).max() <= 1e-14 * reach
                and np.abs(points[-1] - point).max() > 1e-8 * reach
            ):
                status = "cycling"
                break
    values = [value(*flat.parts(points[at])) for at in (0, len(points) // 2, -1)]
    distances = [np.abs(points[at] - points[0]).max() for at in (len(points) // 2, -1)]
    is_running_off = (
        status == "unsettled" and distances[1] > _GROWTH * distances[0] and values[2] > values[1] > values[0]
    )
    return Run(list(map(flat.parts, points)), "diverged" if is_running_off else status)


def _has_arrived(gradient: Function, points: list[Array]) -> bool:
    """Whether a zero of the gradient is close by. On a plateau, or in a tail, the gradient is only small."""
    slope, reach = gradient(points[-1]), _NEARBY * (1 + np.abs(points[-1]).max())
    if not slope.any():
        # After a long step from where it was already about to underflow, that is all that it has done.
        earlier = next((each for each in points[:-4:-1] if np.abs(each - points[-1]).max() > reach), None)
        return earlier is None or not 0 < np.abs(gradient(earlier)).max() < _UNDERFLOW
    size = np.abs(slope).max()
    return not np.abs(gradient(points[-1] - reach * (slope / size)) - slope).max() < size


def minimum(
    value: Function, gradient: Function, hessian: Function, shapes: Shapes, penalties: Sequence[float] = ()
) -> list[Any]:
    """Of a convex function plus weighted 1-norms, by Newton's method. nan if there is none, or many."""
    flat = _Flat(shapes)
    penalty = np.repeat(penalties or [0.0] * len(shapes), [part.stop - part.start for part in flat.slices])

    def height(point: Array) -> float:
        return float(value(*flat.parts(point)) + penalty @ np.abs(point))

    starts = (np.full(flat.size, level) for level in (0.0, 1.0, 0.5, 0.1, -1.0))
    point = next(
        (each for each in starts if np.isfinite(height(each)) and np.isfinite(flat.vector(gradient, each)).all()), None
    )
    first = None
    for _ in range(_NEWTON_STEPS if point is not None else 0):
        assert point is not None
        slope, bend = flat.vector(gradient, point), flat.matrix(hessian, point)
        if not (np.isfinite(slope).all() and np.isfinite(bend).all()):
            break
        first = np.diag(bend) if first is None else first
        step = (
            _lasso(bend, slope - bend @ point, penalty, point) - point if penalty.any() else _newton_step(bend, slope)
        )
        if np.abs(step).max() <= 1e-9 * np.abs(point).max() + 1e-14:
            # Where the function only flattens out, its slope vanishes by rounding and its curvature with it.
            is_minimum = penalty.any() or (arrays.is_definite(bend) and bool(np.all(np.diag(bend) > 1e-11 * first)))
            return flat.parts(point + step if is_minimum else point * np.nan)
        here = height(point)
        length = next((0.5**k for k in range(60) if height(point + 0.5**k * step) <= here + 1e-13 * abs(here)), 0.0)
        point = point + length * step
    return flat.parts(np.full(flat.size, np.nan))


def _newton_step(bend: Array, slope: Array) -> Array:
    return np.asarray(-np.linalg.solve(bend, slope) if arrays.is_definite(bend) else -slope)


def _lasso(bend: Array, linear: Array, penalty: Array, start: Array) -> Array:
    """The minimum of ½xᵀ bend x + linearᵀx + penaltyᵀ|x|. Sweeps find its signs, and a solve its digits."""
    point = start.copy()
    for _ in range(_SWEEPS):
        before = point.copy()
        for j in np.flatnonzero(np.diag(bend) > 0):
            pull = bend[j, j] * point[j] - bend[j] @ point - linear[j]
            point[j] = np.sign(pull) * max(abs(pull) - penalty[j], 0) / bend[j, j]
        active, exact = point != 0, 0 * point
        exact[active] = arrays.solve(bend[np.ix_(active, active)], -(linear + penalty * np.sign(point))[active])
        if np.all(np.sign(exact) == np.sign(point)) and np.all(
            np.abs(bend @ exact + linear)[~active] <= penalty[~active]
        ):
            return exact
        if np.array_equal(before, point):
            break
    return point
