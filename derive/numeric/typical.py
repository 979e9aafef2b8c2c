"""Values that a lecturer would choose for a picture: round, moderate, unequal and admissible."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sympy import Basic, Expr, Rational, Symbol

from derive.core.facts import Facts
from derive.core.logic import equation
from derive.numeric.points import draw_points

_SHARES = (0.3, 0.6, 0.2, 0.5, 0.8, 0.1)
_STEPS = (2, 3, 1.5, 4, 5, 1, 0.5, 10)
_WHOLE_STEPS = (20, 8, 5, 12, 3, 2, 1)
_REALS = (1, -1, 2, 0.5, 3, -2, 0)
# At the usual first choice, a log-normal law is all tail and a chi-squared one is exponential.
_BY_ROLE = {"log-variance": (0.5, 0.3), "degrees of freedom": (5, 8)}


def typical_point(
    symbols: Sequence[Symbol],
    conditions: Sequence[Basic],
    fixed: Mapping[Symbol, Expr],
    roles: Mapping[Symbol, str],
    hints: Mapping[Symbol, Any],
) -> dict[Symbol, Expr] | None:
    """Each symbol in turn takes the first candidate that leaves the others a value. None if the fixed ones do not."""
    chosen = dict(fixed)

    def completed(values: Mapping[Symbol, Expr]) -> dict[Symbol, Expr] | None:
        return next(draw_points(symbols, conditions, values), None)

    if (point := completed(chosen)) is None:
        return None
    for symbol in (symbol for symbol in symbols if symbol not in fixed):
        facts = Facts().assume(*(equation(*pair) for pair in chosen.items()), *conditions, *conditions)
        usual = [Rational(f"{each:.6g}") for each in _candidates(facts, symbol, roles.get(symbol, ""))]
        usual.sort(key=lambda each: each in chosen.values())
        for value in [Rational(str(hints[symbol])), *usual] if symbol in hints else usual:
            if (found := completed(chosen | {symbol: value})) is not None:
                point = found
                break
        chosen[symbol] = point[symbol]
    return point


def _candidates(facts: Facts, symbol: Symbol, role: str) -> Iterator[float]:
    low, high = map(float, facts.range(symbol)[:2])
    is_whole = facts.is_integer(symbol)
    yield from _BY_ROLE.get(role, ())
    if math.isfinite(low) and math.isfinite(high):
        inside = (low + share * (high - low) for share in _SHARES)
        yield from map(round, inside) if is_whole else inside
    elif math.isfinite(low):
        yield from (step + low * (low > 1) for step in _WHOLE_STEPS) if is_whole else (low + step for step in _STEPS)
    elif math.isfinite(high):
        yield from (high - step for step in _STEPS)
    else:
        yield from _REALS
