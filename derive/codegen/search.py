"""What a generated estimator calls where its equations have no closed form."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from derive.numeric.quadrature import Array

# At a point: the objective, its slopes, and for several unknowns the rows of its Hessian.
Local = Callable[..., tuple[Any, Sequence[Any], Sequence[Sequence[Any]]]]
_PILOT_SIZE = 500
_MOST_CANDIDATES = 4000
_STARTS = 4
_MOST_STEPS = 100
_FARTHEST = 650.0
# Beyond this power of e, a change of sign may be only the rounding of two terms that cancel.
_EXTREME = 8.0


@dataclass(frozen=True)
class Range:
    """An unknown's range, mapped onto the real line."""

    low: float
    high: float
    low_closed: bool = False
    high_closed: bool = False

    @property
    def is_line(self) -> bool:
        return math.isinf(self.low) and math.isinf(self.high)

    def value(self, u: Any) -> Any:
        if math.isinf(self.high):
            return u if self.is_line else self.low + np.exp(u)
        return self.high - np.exp(-u) if math.isinf(self.low) else self.low + (self.high - self.low) * special.expit(u)

    def stretch(self, u: float) -> float:
        """The derivative of `value`."""
        if math.isinf(self.high - self.low):
            return 1.0 if self.is_line else float(np.exp(u if math.isinf(self.high) else -u))
        return float((self.high - self.low) * special.expit(u) * special.expit(-u))

    def candidates(self, data: Array, count: int) -> Array:
        if self.is_line:
            return np.unique([0.0, *np.quantile(data, np.linspace(0, 1, count), method="nearest")])
        if math.isfinite(self.high - self.low):
            return np.linspace(-4, 4, 9)
        sizes = np.log([np.median(np.abs(data - np.median(data))), np.mean(np.abs(data))])
        return np.unique([-6, -3, -1, 0, 1, 3, *(sign * s for s in sizes if np.isfinite(s) for sign in (1, -1))])


def maximise(problem: Callable[..., Local], data: Sequence[Array], ranges: Sequence[Range], has_one_peak: bool) -> Any:
    """The highest peak, or nan where none is found. It is located on a part of the data, and refined on all of it."""
    climb = _root if len(ranges) == 1 else _newton
    is_large = len(data[0]) > 2 * _PILOT_SIZE
    chosen = np.random.default_rng(0).integers(len(data[0]), size=_PILOT_SIZE) if is_large else slice(None)
    pilot = [column[chosen] for column in data]
    local = problem(*pilot)
    starts = _best_candidates(local, pilot[0], ranges, 1 if has_one_peak else _STARTS)
    peaks = [peak for start in starts if not np.isnan(peak := climb(local, ranges, start)).any()]
    best = max(peaks, key=lambda peak: np.nan_to_num(local(*_values(ranges, peak))[0], nan=-np.inf), default=None)
    if is_large:
        best = climb(problem(*data), ranges, starts[0] if best is None or not np.isfinite(best).all() else best)
    return [np.float64(np.nan)] * len(ranges) if best is None else _values(ranges, best)


def solve(local: Local, span: Range) -> Any:
    """The one root of a slope that needs no pass over the data."""
    return _values([span], _root(local, [span], np.zeros(1)))


def _values(ranges: Sequence[Range], point: Any) -> list[Any]:
    return [each.value(u) for each, u in zip(ranges, point, strict=True)]


def _best_candidates(local: Local, data: Array, ranges: Sequence[Range], count: int) -> list[Array]:
    each = 3 if count == 1 else min(len(data), 41, round(_MOST_CANDIDATES ** (1 / len(ranges))) - 1)
    axes = np.meshgrid(*(span.candidates(data, max(each, 2)) for span in ranges))
    grid = np.array([axis.ravel() for axis in axes])
    heights = np.nan_to_num(local(*_values(ranges, grid))[0], nan=-np.inf, posinf=-np.inf)
    return list(grid.T[np.argsort(-heights, kind="stable")[:count]])


def _root(local: Local, ranges: Sequence[Range], start: Array) -> Array:
    """Walk uphill until the slope changes sign, and close in by Brent's method. ±∞ stands for an end of the range."""
    from scipy.optimize import brentq

    (span,), known = ranges, {}

    def slope(u: float) -> float:
        if u not in known:
            known[u] = float(local(span.value(np.float64(u)))[1][0])
        return known[u]

    near = float(start[0])
    step = math.copysign(1e-3 * max(abs(near) * 1e-6, 1) if span.is_line else 0.03, slope(near))
    for _ in range(2 * _MOST_STEPS):
        far = near + step
        if math.isnan(slope(near)) or abs(far) > (1e300 if span.is_line else _FARTHEST):
            break
        if not math.isfinite(slope(far)):
            step /= 4
        elif slope(near) == 0 or (slope(far) > 0) != (step > 0):
            root = brentq(slope, near, far, xtol=1e-300 if span.is_line else 1e-14, rtol=1e-14, maxiter=2000)
            return np.array([root if span.is_line or abs(root) < _EXTREME or _is_clear(slope, root) else np.nan])
        else:
            near, step = far, 3 * step
    is_reached = abs(near) > _EXTREME and (span.high_closed if step > 0 else span.low_closed)
    return np.array([math.copysign(np.inf, step) if is_reached else np.nan])


def _is_clear(slope: Callable[[float], float], root: float) -> bool:
    values = [slope(root + 1e-4 * k) for k in range(-4, 5)]
    return bool(np.all(np.diff(values) < 0))


def _newton_step(here: Any, ranges: Sequence[Range], point: Array) -> tuple[Array, Array, float]:
    """The step, turned uphill where the Hessian is not negative definite; each unknown's scale; and the least bend."""
    gradient, curvature = np.array(here[1], dtype=float), -np.array(here[2], dtype=float)
    scale = np.sqrt(np.abs(np.diag(curvature)))
    if not (np.isfinite(curvature).all() and np.isfinite(gradient).all() and scale.all()):
        return point * np.nan, point, np.nan
    bends, axes = np.linalg.eigh(curvature / np.outer(scale, scale))
    move = axes @ (axes.T @ (gradient / scale) / np.maximum(np.abs(bends), 1e-14)) / scale
    sizes = [abs(u) + min(1 / s, 1.0) if each.is_line else 1 for each, u, s in zip(ranges, point, scale, strict=True)]
    return move / [each.stretch(u) for each, u in zip(ranges, point, strict=True)], np.array(sizes), bends.min()


def _newton(local: Local, ranges: Sequence[Range], start: Array) -> Array:
    point, here = start, local(*_values(ranges, start))
    for _ in range(_MOST_STEPS):
        step, sizes, bend = _newton_step(here, ranges, point)
        if np.isnan(step).any():
            break
        if np.all(np.abs(step) <= 1e-7 * sizes):
            is_peak = bend > 1e-6 or (bend > 0 and _pulls_back(local, ranges, point + step, 1e-5 * sizes))
            return np.asarray(point + step if is_peak else point * np.nan)
        step /= max(1, 1, *(abs(part) / 2 for each, part in zip(ranges, step, strict=True) if not each.is_line))
        for _ in range(40):
            there = local(*_values(ranges, point + step))
            if there[0] >= here[0] - 1e-12 * abs(here[0]):
                break
            step /= 2
        else:
            break
        point, here = point + step, there
    return point * np.nan


def _pulls_back(local: Local, ranges: Sequence[Range], peak: Array, nudge: Array) -> bool:
    """On a ridge that runs off to infinity, the slopes vanish by rounding alone."""
    points = (peak + nudge, peak - nudge)
    returns = (point + _newton_step(local(*_values(ranges, point)), ranges, point)[0] for point in points)
    return all(np.all(np.abs(point - peak) < nudge / 10) for point in returns)
