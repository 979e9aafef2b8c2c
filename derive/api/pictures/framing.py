"""Where to look: the window that holds a sample's bulk or a peak, and the levels of contours."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from derive.core.picture import Contours, Window
from derive.numeric.quadrature import Array, Unevaluable

POINTS = 401
_TAIL = 0.001
# In interquartile ranges beyond the quartiles. An exponential tail ends inside it, and a heavy one is cut.
_FENCE = 5
_LEVELS = 9
# A curve that rises this many times above nearly all of itself is cut off.
_POLE = 6
_DOUBLINGS, _HALVINGS = 60, 12


def padded(values: Any, share: float = 0.05) -> Window:
    finite = np.ravel(values)[np.isfinite(np.ravel(values))]
    if not finite.size:
        raise Unevaluable("there is no finite value to draw")
    low, high = float(finite.min()), float(finite.max())
    room = share * (high - low) if high - low > 1e-13 * abs(high) else max(1.0, abs(high) / 10)
    return low - room, high + room


def bulk(draws: Array, marked: Iterable[float] = (), reach: float = 2) -> Window:
    """Nearly all of the draws, less a heavy tail; and the marked values that lie within `reach` widths of that."""
    finite = draws[np.isfinite(draws)]
    if len(finite) < 0.9 * len(draws):
        raise Unevaluable("the draws are not finite numbers")
    low, first, third, high = np.quantile(finite, (_TAIL, 0.25, 0.75, 1 - _TAIL), method="nearest")
    if third > first:
        low, high = max(low, first - _FENCE * (third - first)), min(high, third + _FENCE * (third - first))
    room = reach * (high - low or np.inf)
    ends = [low, high, *(at for at in marked if np.isfinite(at) and low - room <= at <= high + room)]
    return float(min(ends)), float(max(ends))


def likely(draws: Array, level: float = 0.7) -> float:
    """A plausible value that is off the centre, with no more digits than the spread calls for."""
    low, value = np.quantile(draws, (0.25, level), method="nearest")
    is_repeated = np.count_nonzero(draws == value) > len(draws) / 100
    return round(float(value), 12 if is_repeated else 1 - int(np.floor(np.log10(value - low or 1) + 0.5)))


def grid(window: Window, breaks: Iterable[float] = (), count: int = POINTS) -> Array:
    """With a point just either side of each break, so that a jump is upright and a corner is sharp."""
    low, high = window
    sides = [at + side * 1e-9 * (high - low) for at in breaks if low <= at <= high for side in (-1, 1)]
    return np.unique([*np.linspace(low, high, count), *sides])


def ceiling(curve: Array, floor: float = 0.0) -> float:
    """The top of the axis: above the whole curve, unless it has a pole. It is never below the `floor`."""
    heights = np.sort(curve[np.isfinite(curve)])
    if not heights.size:
        return 1.08 * floor or 1.0
    usual = max(floor, heights[int(0.98 * (len(heights) - 1))])
    return float(1.08 * (max(floor, heights[-1]) if heights[-1] < _POLE * usual or not usual else 1.2 * usual)) or 1.0


def reach_of(is_inside: Callable[[float], bool], centre: float, side: int) -> float:
    """How far from the centre a test goes on holding, to about three digits; infinite if it always does."""
    near, far = 0.0, 1e-9 * max(abs(centre), 1e-6)
    for _ in range(_DOUBLINGS // 2):
        if not is_inside(centre + side * far):
            break
        near, far = far, 4 * far
    else:
        return np.inf
    for _ in range(_HALVINGS * bool(near)):
        middle = (near + far) / 2
        near, far = (middle, far) if is_inside(centre + side * middle) else (near, middle)
    return near


def around_peak(height: Callable[[float], float], peak: float, top: float, drop: float) -> Window:
    """Out to where the height has fallen by `drop`, or ends. A side that never falls is as long as the other."""
    reaches = [reach_of(lambda at: height(at) > top - drop, peak, side) for side in (-1, 1)]
    shortest = min((each for each in reaches if 0 < each < np.inf), default=max(abs(peak), 1.0))
    longest = max(8 * shortest, 4 * abs(peak)) if all(reaches) else np.inf
    left, right = (min(each, longest) if each < np.inf else 4 * shortest for each in reaches)
    return (peak - left, peak + right) if left + right else padded([peak])


def heights_on(function: Callable[[Array], float], x: Array, y: Array) -> Array:
    return np.array([[function(np.array([across, up])) for across in x] for up in y])


def contours(x: Array, y: Array, heights: Array, levels: Any = None) -> list[Contours]:
    """By default the levels crowd towards the lowest, as those of a bowl must if its rings are to be evenly spaced."""
    finite = heights[np.isfinite(heights)]
    if not finite.size:
        raise Unevaluable("the function has no value there")
    if np.ptp(finite) <= 1e-12 * np.abs(finite).max():
        return []
    if levels is None:
        levels = np.quantile(finite, np.linspace(0.08, 0.97, _LEVELS) ** 2)
    levels = np.unique(levels)
    if len(levels) > 1:  # each is rounded, by much less than the gap to the next
        gaps = np.diff(levels)
        units = 10 ** np.floor(np.log10(np.minimum([*gaps, np.inf], [np.inf, *gaps]) / 1.5))
        levels = np.round(levels / units) * units
    levels = np.unique([level for level in levels if finite.min() < level < finite.max()])
    return [Contours(x, y, heights, levels)] * bool(levels.size)
