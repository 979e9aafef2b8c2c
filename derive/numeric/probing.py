"""Small numeric questions that a derivation asks along the way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
from sympy import Basic, Expr, Symbol

from derive.core.errors import CannotDerive
from derive.core.law import Law, Span
from derive.numeric.evaluator import Evaluator
from derive.numeric.points import draw_points
from derive.numeric.quadrature import Array, Segment, Unevaluable

Values = Mapping[Symbol, Expr]
_COUNTED_POINTS = 2000


def number(expression: Expr, values: Values, *laws: Law) -> float:
    try:
        return float(Evaluator(values, laws).value(expression))
    except Unevaluable as reason:
        raise CannotDerive(f"a numeric value is needed, but {reason}") from None


def is_always(expression: Expr, expected: Expr, conditions: Sequence[Basic], values: Values) -> bool:
    """Whether the two agree at a few admissible points."""
    agreements = []
    for point in islice(draw_points(expression.free_symbols, conditions, values), 4):
        try:
            gap, error = Evaluator(point).estimate(expression - expected)
        except Unevaluable:
            continue
        agreements.append(abs(gap) <= 10 * error + 1e-20 and error < 1e-6)
    return bool(agreements) and all(agreements)


@np.errstate(all="ignore")
def find_negative(
    density: Expr, x: Symbol, span: Span, discrete: bool, conditions: Sequence[Basic], values: Values
) -> dict[Symbol, float] | None:
    """A point of the span at which the density is negative or not real."""
    symbols = (density.free_symbols | span.low.free_symbols | span.high.free_symbols) - {x}
    for point in islice(draw_points(symbols, conditions, values, fussy=False), 30):
        evaluator = Evaluator(point)
        grid = _grid(float(evaluator.value(span.low)), float(evaluator.value(span.high)), discrete)
        try:
            signs = np.broadcast_to(evaluator.arrays(x).compile(density)(0.0, grid)[0], grid.shape)
        except Unevaluable:
            signs = np.full(grid.shape, np.nan)
        suspects = grid[~(signs >= 0)]
        for at in np.roll(suspects, -(len(suspects) // 2))[:5]:
            if _is_negative(density, {**point, x: float(at)}):
                return {
                    x: float(at),
                    **{s: float(evaluator.value(s)) for s in sorted(symbols - values.keys(), key=str)},
                }
    return None


def _grid(low: float, high: float, discrete: bool) -> Array:
    if discrete:
        start = low if np.isfinite(low) else min(high - _COUNTED_POINTS, -_COUNTED_POINTS / 2)
        return np.arange(start, min(high, start + _COUNTED_POINTS) + 1)
    halves = [Segment(low, 0.0), Segment(0.0, high)] if low < 0 < high else [Segment(low, high)]
    grid: Array = np.concatenate([half.sample(lambda anchor, offset: (1.0, 0.0), 128)[0] for half in halves])
    return grid[
        (grid > low + 1e-9 * min(1, high - low)) & (grid < high - 1e-9 * min(1, high - low)) & (np.abs(grid) < 1e9)
    ]


def _is_negative(density: Expr, point: Mapping[Symbol, object]) -> bool:
    try:
        value, error = Evaluator(point).estimate(density)
    except Unevaluable:
        return True
    return bool(value < -10 * error)


def decimal(expression: Expr, digits: int) -> str | None:
    """The value to so many significant digits, or to as many of them as are sure."""
    evaluator = Evaluator({})
    try:
        value, error = evaluator.estimate(expression)
    except Unevaluable:
        return None
    if value == 0:
        return None
    sure = digits if error == 0 else int(evaluator.mp.log10(abs(value) / error + 1))
    if sure < 2 or not evaluator.mp.isfinite(value):
        return None
    written = evaluator.mp.nstr(value, min(sure, digits), min_fixed=-5, max_fixed=digits + 1)
    return str(written).replace(".0e", "e").removesuffix(".0").replace("e+", "e")
