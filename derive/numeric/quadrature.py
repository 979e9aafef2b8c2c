"""Integrals and sums in floating point, with an estimate of the error.

A function's value is a pair (m, e) that stands for m·exp(e), so that neither a far tail nor a sharp peak
underflows. Its argument is (anchor, offset), so that 1 − x stays exact beside an end of the range.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Scaled = tuple[Any, Any]
Function = Callable[[Any, Array], Scaled]

_STEPS_PER_UNIT = 32
_REACH = 6
_TOLERANCE = 1e-11
_MOST_SPLITS = 40
_BLOCK = 4096
_FARTHEST_TERM = 1e11


class Unevaluable(Exception):
    """No trustworthy value could be found at this point."""


class NotReal(Unevaluable):
    """The function has no real value somewhere in the range."""


@dataclass(frozen=True)
class Total:
    """(value ± error) · exp(scale). An error of nan marks a series that was still growing where it was cut off."""

    value: float = 0.0
    error: float = 0.0
    scale: float = -math.inf

    def __add__(self, other: Total) -> Total:
        scale = max(self.scale, other.scale)
        parts = [(part, math.exp(part.scale - scale) if part.scale < scale else 1.0) for part in (self, other)]
        value = sum(part.value * weight if math.isfinite(part.value) else part.value for part, weight in parts)
        return Total(value, sum(part.error * weight for part, weight in parts), scale)

    def __float__(self) -> float:
        return float(self.value * np.exp(self.scale)) if math.isfinite(self.value) else self.value


@cache
def _nodes(is_finite: bool, steps: int) -> tuple[Array, Array]:
    """Double-exponential nodes on (0, 1), as offsets from the nearer end, or on (0, ∞); and their log-weights."""
    t = np.arange(-_REACH * steps, _REACH * steps + 1) / steps
    u, log_stretch = np.pi / 2 * np.sinh(t), np.log(np.pi / 2 * np.cosh(t) / steps)
    if not is_finite:
        return np.exp(u), u + log_stretch
    offsets = np.where(t <= 0, 1, -1) / (1 + np.exp(2 * np.abs(u)))
    return offsets, log_stretch + math.log(2) - 2 * np.logaddexp(u, -u)


@cache
def fixed_rule(infinite_ends: int, steps: int) -> tuple[Array, Array, Array]:
    """Offsets and weights for a range with so many infinite ends, and which of the nodes are far out."""
    t = np.arange(-_REACH * steps, _REACH * steps + 1) / steps
    offsets, log_weights = _nodes(infinite_ends == 0, steps)
    weights, kept = np.exp(log_weights), np.abs(t) <= 4
    if infinite_ends == 2:
        offsets, weights, kept = (offsets - offsets[::-1]) / 2, (weights + weights[::-1]) / 2, np.abs(t) <= 3.5
    return offsets[kept], weights[kept], np.abs(t[kept]) > 1.5


@dataclass(frozen=True)
class Segment:
    low: float
    high: float

    def sample(self, function: Function, steps: int = _STEPS_PER_UNIT) -> tuple[Array, Array, Array, Array]:
        """(x, the sign there, log |f|, the log-weight), from the finite end outwards if the other is infinite."""
        is_finite = math.isfinite(self.high - self.low)
        offsets, log_weights = _nodes(is_finite, steps)
        if is_finite:
            anchor: Any = np.where(offsets > 0, self.low, self.high)
            offsets, log_weights = offsets * (self.high - self.low), log_weights + math.log(self.high - self.low)
        else:
            anchor, offsets = (self.low, offsets) if math.isfinite(self.low) else (self.high, -offsets)
        return anchor + offsets, *_signs_and_logs(function, anchor, offsets), log_weights


def _signs_and_logs(function: Function, anchor: Any, offsets: Array) -> tuple[Array, Array]:
    mantissa, exponent = (np.broadcast_to(part, offsets.shape) for part in function(anchor, offsets))
    # A weight of exactly 0 wins over any factor, as in 0 · log 0.
    logs = np.where((exponent == -np.inf) | (mantissa == 0), -np.inf, np.log(np.abs(mantissa)) + exponent)
    return np.where(logs == -np.inf, 0.0, np.sign(mantissa)), logs


def _estimate(function: Function, segment: Segment) -> tuple[Total, float | None]:
    """The integral over one segment, and where to split it if that is not yet accurate."""
    x, signs, logs, log_weights = segment.sample(function)
    core = slice(len(x) // 2 - 2 * _STEPS_PER_UNIT, len(x) // 2 + 2 * _STEPS_PER_UNIT)
    if np.isnan(logs[core]).any():
        raise NotReal("the integrand is not real")
    if (logs[core] == np.inf).any():
        return Total(float(np.sum(signs[core][logs[core] == np.inf] * np.inf)), 0.0, 0.0), None
    if (logs[core] == -np.inf).all():
        # An event that is false throughout can be true by rounding at its very edge.
        logs = np.where(
            np.isclose(x, segment.low, 1e-12, 1e-12) | np.isclose(x, segment.high, 1e-12, 1e-12), -np.inf, logs
        )
    # Rounding can put the outermost nodes on a singularity.
    usable = np.flatnonzero(logs < np.inf)
    terms = np.where(logs < np.inf, logs + log_weights, -np.inf)
    scale = float(terms.max())
    if scale == -np.inf:
        return Total(), None
    growing = [end for end, way in ((usable[0], 1), (usable[-1], -1)) if terms[end] > terms[end + 16 * way] > -np.inf]
    if growing:
        return Total(float(np.sum(signs[growing] * np.inf)), 0.0, 0.0), None
    values = np.nan_to_num(signs) * np.exp(terms - scale)
    fine, size = float(values.sum()), float(np.abs(values).sum())
    roughness = abs(fine - 2 * float(values[::2].sum()))
    cut_off = 4 * _STEPS_PER_UNIT * float(np.abs(values[usable[[0, -1]]]).sum())
    total = Total(fine, roughness + cut_off + 1e-14 * size * (10 + abs(scale)), scale)
    if roughness <= max(_TOLERANCE * size, cut_off, 1e-15 * abs(scale) * size):
        return total, None
    top = int(np.clip(np.argmax(terms), 1, len(x) - 2))
    peak = _zoom(function, float(x[top - 1]), float(x[top + 1]))
    return total, peak if segment.low < peak < segment.high else None


def _zoom(function: Function, first: float, second: float) -> float:
    for _ in range(5):
        grid = np.linspace(first, second, 65)
        top = int(np.argmax(np.fmax(_signs_and_logs(function, 0.0, grid)[1], -np.inf)))
        first, second = grid[max(top - 1, 0)], grid[min(top + 1, 64)]
    return float(grid[top])


@np.errstate(all="ignore")
def segments(function: Function, low: float, high: float, breaks: Iterable[float] = ()) -> dict[Segment, Total]:
    """The range cut at the breaks, and then at peaks until the whole is resolved."""
    cuts = sorted({low, high, *(point for point in breaks if low < point < high)})
    cuts = [low, 0.0, high] if cuts == [-math.inf, math.inf] else cuts
    # A stretch no wider than rounding is an end and a break that are really one point.
    stretches = (Segment(*ends) for ends in pairwise(cuts) if not math.isclose(*ends, rel_tol=1e-13))
    found = {segment: _estimate(function, segment) for segment in stretches}
    for _ in range(_MOST_SPLITS):
        rough = {segment: (total, split) for segment, (total, split) in found.items() if split is not None}
        if not rough:
            break
        worst = max(rough, key=lambda segment: rough[segment][0].scale + math.log(rough[segment][0].error))
        del found[worst]
        for half in (Segment(worst.low, rough[worst][1]), Segment(rough[worst][1], worst.high)):
            found[half] = _estimate(function, half)
    return {segment: found[segment][0] for segment in sorted(found, key=lambda segment: segment.low)}


def integrate(function: Function, low: float, high: float, breaks: Iterable[float] = ()) -> Total:
    if low > high:
        raise Unevaluable("the limits are in the wrong order")
    return sum(segments(function, low, high, breaks).values(), Total())


def _terms(function: Function, low: float, high: float) -> Total:
    signs, logs = _signs_and_logs(function, 0.0, np.arange(low, high + 1))
    if np.isnan(logs).any():
        raise NotReal("a term has no real value")
    scale = float(logs.max(initial=-np.inf))
    if not math.isfinite(scale):
        return Total() if scale < 0 else Total(float(np.sum(signs[logs == np.inf] * np.inf)), 0.0, 0.0)
    values = signs * np.exp(logs - scale)
    return Total(float(values.sum()), _rounding(high, scale) * float(np.abs(values).sum()), scale)


def _rounding(index: float, scale: float) -> float:
    """A term's logarithm is a difference of numbers as large as log k!."""
    return 1e-14 * (10 + abs(scale)) + 1e-14 * max(0.0, abs(index) - 2 * _BLOCK)


@np.errstate(all="ignore")
def add_up(function: Function, low: float, high: float, breaks: Iterable[float] = ()) -> Total:
    """The sum over the integers from low to high. The function is smooth except at the breaks."""
    cuts = sorted({float(np.floor(point)) + step for point in breaks for step in (0, 1) if low < point + step < high})
    starts = [low, *(cut for cut in cuts if cut > low and high - low > 4 * _BLOCK)]
    stops = [*(start - 1 for start in starts[1:]), high]
    return sum((_add_up_smooth(function, *ends) for ends in zip(starts, stops, strict=True)), Total())


def _add_up_smooth(function: Function, low: float, high: float) -> Total:
    """The ends and the peak term by term, and the smooth stretches between them by Euler and Maclaurin."""
    if high < low:
        return Total()
    if high - low <= 4 * _BLOCK:
        return _terms(function, low, high)
    if low == -math.inf:
        middle = min(high, 0.0)
        mirrored = _add_up_smooth(lambda anchor, offsets: function(-anchor, -offsets), -middle, math.inf)
        return mirrored + _add_up_smooth(function, middle + 1, high)
    grid = np.unique(np.floor(low + np.geomspace(1, min(high - low, _FARTHEST_TERM), 400)))
    signs, logs = _signs_and_logs(function, 0.0, grid)
    if np.isnan(logs).any():
        raise NotReal("a term has no real value")
    if not np.isfinite(logs.max()):
        return (
            _terms(function, low, low + _BLOCK)
            if logs.max() < 0
            else Total(float(signs[np.argmax(logs)] * np.inf), 0.0, 0.0)
        )
    weights = logs + np.log(grid - low)
    if high == math.inf and weights[-1] >= weights[-30] - 1e-2 and weights[-1] > -np.inf:
        return Total(float(signs[-1] * np.inf), math.nan, 0.0)
    top = int(np.clip(np.argmax(logs), 1, len(grid) - 2))
    peak = math.floor(_zoom(function, grid[top - 1], grid[top + 1]))
    mattering = np.flatnonzero(weights > weights.max() - 45)
    last = max(grid[min(mattering[-1] + 1, len(grid) - 1)] if len(mattering) else low, peak + _BLOCK)
    last = high if last >= grid[-1] and high < math.inf else min(last, high)
    total, done = Total(), low - 1
    for start, stop in ((low, low + _BLOCK), (peak - _BLOCK, peak + _BLOCK), (last - _BLOCK, last)):
        start, stop = max(start, done + 1), min(stop, last)
        total += _smooth_stretch(function, done + 1, start - 1) + _terms(function, start, stop)
        done = max(done, stop)
    if high == math.inf and last >= grid[-1]:
        decay = (weights[-30] - weights[-1]) / math.log(grid[-1] / grid[-30])
        total += Total(float(signs[-1] / decay), float(1e-2 / decay), float(weights[-1]))
    return total


def _smooth_stretch(function: Function, low: float, high: float) -> Total:
    if high - low <= 4 * _BLOCK:
        return _terms(function, low, high)
    total = integrate(function, low - 0.5, high + 0.5)
    for index, weight in ((low, 1), (low - 1, -1), (high + 1, -1), (high, 1)):
        term = _terms(function, index, index)
        total += Total(weight * term.value / 24, 0.0, term.scale)
    return total


def least(curve: Callable[[float], Any], level: Any, low: float, high: float, is_integer: bool) -> float:
    """The least point of the range at which the increasing curve reaches the level."""

    def reaches(at: float) -> bool:
        # An exact tie, such as F(2) = 1/2, must not be lost to rounding.
        return bool(curve(at) >= level * (1 - 1e-13 * is_integer))

    if is_integer and low > -math.inf and reaches(low):
        return low
    start = low if low > -math.inf else min(high, 0.0)
    step = 1.0
    while low == -math.inf and math.isfinite(step):
        low, step = (low if reaches(start - step) else start - step), step * 2
    step = 1.0
    while high == math.inf and math.isfinite(step):
        high, step = (start + step if reaches(start + step) else high), step * 2
    while True:
        middle = math.floor((low + high) / 2) if is_integer and math.isfinite(low + high) else (low + high) / 2
        if not low < middle < high:
            return high
        low, high = (low, middle) if reaches(middle) else (middle, high)


def gauss_rule(nodes: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """The rule that has the same first 2·count − 1 moments, by Lanczos' method."""
    nodes, weights = nodes[weights > 1e-40], weights[weights > 1e-40]
    basis = [np.sqrt(weights / weights.sum())]
    while len(basis) < count:
        vector = nodes * basis[-1]
        for earlier in basis * 2:
            vector = vector - (vector @ earlier) * earlier
        basis.append(vector / np.linalg.norm(vector))
    values, vectors = np.linalg.eigh((np.array(basis) * nodes) @ np.array(basis).T)
    return values, vectors[0] ** 2
