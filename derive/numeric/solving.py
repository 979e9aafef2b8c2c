"""Finding values at which equations hold: every root along a line, or the nearest one in several unknowns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from sympy import Basic, Expr, Symbol, exp, log

from derive.core.forms import Density, Derivative, Distributed, Product, ProductOver, Raised
from derive.core.nodes import Binder, Factors
from derive.numeric import tensors
from derive.numeric.algebra import AlgebraEvaluator
from derive.numeric.quadrature import Array, Unevaluable
from derive.numeric.tensors import lift

E = TypeVar("E", bound=AlgebraEvaluator)
_POSITIVE = np.unique(np.concatenate([np.geomspace(1e-6, 1e7, 131), np.linspace(0, 1, 41), np.linspace(0, 12, 49)]))
# Nudged, so that no node falls on a round root or a pole.
_LINE = np.concatenate([-_POSITIVE[:0:-1], _POSITIVE[1:], 1 - np.geomspace(1e-6, 1e-2, 9)]) * (1 + 1e-9)
_LINE.sort()
_MOST_ROOTS = 6
FAR_OUT = 1e3
_NEWTON_STEPS = 50
_LENGTHS = 0.5 ** np.arange(12)
_SOLVED = 1e-11
_VANISHED = 1e-14


def along(evaluator: AlgebraEvaluator, formula: Basic, unknown: Symbol, grid: Array, is_ranged: bool = True) -> Array:
    """A number at each point of the grid; nan where it has none, or the point is not admissible."""
    ranges = [c for c, keys in evaluator.model.conditions.items() if unknown.name in keys and "*" not in "".join(keys)]
    with evaluator.axis(len(grid)) as axis:
        at = evaluator.bound({unknown: tensors.spread(grid, axis)})
        values = lift(at.value(formula))
        if not tensors.is_scalar(values):
            raise Unevaluable("one number is needed")
        for condition in ranges if is_ranged else ():
            values = np.where(at.truth(condition), values, np.nan)
        return tensors.gathered(values, axis, len(grid)).ravel()


@np.errstate(all="ignore")
def roots(evaluator: AlgebraEvaluator, residual: Basic, unknown: Symbol, is_ranged: bool = True) -> list[float]:
    """Where the residual changes sign, other than through a pole."""
    values = along(evaluator, residual, unknown, _LINE, is_ranged)
    usable = np.flatnonzero(values != 0)
    changes = np.flatnonzero(np.sign(values[usable[:-1]]) * np.sign(values[usable[1:]]) < 0)[:_MOST_ROOTS]
    low, high = _LINE[usable[changes]], _LINE[usable[changes + 1]]
    signs, start = (
        np.sign(values[usable[changes]]),
        np.abs(values[usable[changes]]) + np.abs(values[usable[changes + 1]]),
    )
    rows = np.arange(len(changes))
    for _ in range(7 * bool(len(changes))):
        grid = np.linspace(low, high, 65, axis=1)
        values = along(evaluator, residual, unknown, grid.ravel(), is_ranged).reshape(grid.shape)
        after = np.maximum(np.argmax(np.sign(values) != signs[:, None], axis=1), 1)
        low, high = grid[rows, after - 1], grid[rows, after]
    # Far out, a residual that dies away changes sign by rounding alone.
    is_noise = (np.abs(high) > FAR_OUT) & (start < 1e-7)
    is_root = [abs(values[row, after[row]]) < 1e-4 * start[row] and not is_noise[row] for row in rows]
    return list(map(float, high[is_root]))


@np.errstate(all="ignore")
def project(evaluator: E, residuals: Sequence[Basic], unknowns: Sequence[Symbol], may_vanish: bool = False) -> E:
    """The evaluator at a nearby point where every residual is 0, by damped Gauss-Newton steps.

    A residual that `may_vanish` need only die away, as a probability does. The tail of a density is no root.
    """
    starts = [lift(evaluator.value(unknown)) for unknown in unknowns]
    cuts = np.cumsum([start.size for start in starts])[:-1]

    def parts(points: Array) -> list[Array]:
        pieces = np.split(points, cuts, axis=1)
        return [piece.reshape(-1, *start.shape[-2:]) for piece, start in zip(pieces, starts, strict=True)]

    def misses(points: Array) -> Array:
        with evaluator.axis(len(points)) as axis:
            at = evaluator.bound(
                {u: tensors.spread(part, axis) for u, part in zip(unknowns, parts(points), strict=True)}
            )
            values = (tensors.gathered(at.value(residual), axis, len(points)) for residual in residuals)
            return np.concatenate([value.reshape(len(points), -1) for value in values], axis=1)

    point = np.concatenate([start.ravel() for start in starts])
    for _ in range(_NEWTON_STEPS):
        nudges = 1e-6 * np.maximum(np.abs(point), 0.1)
        found = misses(np.vstack([point, point + np.diag(nudges)]))
        slopes = ((found[1:] - found[0]) / nudges[:, None]).T
        if not np.isfinite(slopes).all():
            break
        step = np.linalg.lstsq(slopes, -found[0], rcond=1e-7)[0]
        matrix, rows, columns = tensors.balanced(slopes)
        if slopes.shape[0] == slopes.shape[1] and np.linalg.cond(matrix) < 1e6:
            step = np.linalg.solve(matrix, -found[0] / rows[:, 0]) / columns[0]
        scale = np.abs(slopes) @ np.maximum(np.abs(point), 0.1)
        floor = _VANISHED * (may_vanish and np.abs(point).max() < 100)
        if np.all(np.abs(found[0]) <= np.maximum(_SOLVED * scale, floor)):
            return evaluator.bound({u: part[0] for u, part in zip(unknowns, parts((point + step)[None]), strict=True)})
        trials = point + _LENGTHS[:, None] * step
        sizes = np.nan_to_num(np.linalg.norm(misses(trials), axis=1), nan=np.inf)
        if sizes.min() >= np.linalg.norm(found[0]) or np.abs(point).max() > 1e7:
            break
        point = trials[np.argmin(sizes)]
    raise Unevaluable("no solution was found")


@np.errstate(all="ignore")
def optimum(evaluator: E, node: Binder) -> E:
    """The evaluator at the best point: the stationary one nearest to the best of a scan."""
    body: Expr = node.body
    unknown, sign = node.variable, int(node.args[2])
    if tensors.is_scalar(evaluator.value(unknown)):
        values = sign * along(evaluator, body, unknown, _LINE)
        usable = np.flatnonzero(np.isfinite(values) & (_LINE > 0 if np.isnan(values[0]) else True))
        best = usable[np.argmax(values[usable])] if len(usable) else 0
        if best == len(_LINE) - 1 or (best == 0 and len(usable)):
            return evaluator.bound({unknown: np.inf if best else -np.inf})
        if best in (*usable[:1], *usable[-1:], 0):
            raise Unevaluable("the optimum lies at an end of the range")
        evaluator = evaluator.bound({unknown: float(_LINE[best])})
    # Far from its peak a likelihood is flat, and its logarithm is not.
    is_positive = (
        sign > 0
        and isinstance(body, Factors | Product | ProductOver | Raised | exp | Density | Distributed)
        and evaluator.value(body) > 0
    )
    body = log(body, evaluate=False) if is_positive else body
    found = project(evaluator, [Derivative(body, unknown, 1)], [unknown])
    start, end = evaluator.value(body), found.value(body)
    if sign * (end - start) < -1e-9 * abs(end) or (sign > 0 and 0 < abs(end) < 1e-100):
        raise Unevaluable("the stationary point is not the optimum")
    return found
