"""Drawing admissible values for symbols: small, round, unequal, and the same for the same seed."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache

from sympy import Basic, Expr, Rational, Symbol

from derive.core.facts import Facts
from derive.core.intervals import Interval
from derive.core.logic import AllOf, AnyOf, Compare, IsInteger, equation
from derive.numeric.evaluator import Evaluator
from derive.numeric.quadrature import Unevaluable

_ATTEMPTS = 600
_ROUND = [Rational(n) for n in ("1", "2", "3", "1/2", "1/4", "1/5", "4", "5", "-1", "-2", "3/4", "10")]


def draw_points(
    symbols: Iterable[Symbol],
    conditions: Sequence[Basic],
    values: Mapping[Symbol, Expr],
    seed: int = 0,
    fussy: bool = True,
    is_round: bool = False,
    is_tame: bool = False,
) -> Iterator[dict[Symbol, Expr]]:
    """Points that meet the conditions. If `fussy`, the first few are of moderate size; if `is_tame`, all are."""
    generator = random.Random(seed)
    facts = _facts(*(equation(*pair) for pair in values.items()), *conditions, *conditions)
    formulas = [*conditions, *values.values()]
    free = sorted({*symbols, *(s for formula in formulas for s in formula.free_symbols)} - values.keys(), key=str)
    found = 0
    for attempt in range(_ATTEMPTS if free else 1):
        spread = max(1.0, found - 2) if fussy and attempt < _ATTEMPTS / 3 else math.exp(generator.uniform(-3, 4))
        spread = 1.0 if is_tame else spread
        point = {s: _draw(facts.range(s), facts.is_integer(s), spread, generator) for s in free}
        if is_round and attempt < _ATTEMPTS / 2:
            point = {s: _rounded(facts.range(s), facts.is_integer(s), generator, attempt) or point[s] for s in free}
        for condition in conditions:
            point |= forced(condition, generator)
        point |= values
        try:
            if all(map(Evaluator(point).holds, conditions)):
                found += 1
                yield point
        except Unevaluable:
            continue


@lru_cache(maxsize=256)
def _facts(*conditions: Basic) -> Facts:
    return Facts().assume(*conditions)


def forced(condition: Basic, generator: random.Random) -> dict[Symbol, Expr]:
    """Chance would never meet an equation such as t = 0."""
    if isinstance(condition, AllOf):
        return {symbol: value for part in condition.args for symbol, value in forced(part, generator).items()}
    if isinstance(condition, AnyOf):
        return forced(generator.choice(condition.args), generator)
    if isinstance(condition, Compare) and condition.operators == ("=",) and condition.operands[0].is_Symbol:
        symbol, value = condition.operands
        return {} if symbol in value.free_symbols else {symbol: value}
    if isinstance(condition, IsInteger) and not condition.args[0].is_Symbol:
        return {symbol: Rational(generator.randint(1, 6) * 2) for symbol in condition.free_symbols}
    return {}


def _rounded(bounds: Interval, is_integer: bool, generator: random.Random, attempt: int) -> Expr | None:
    inside = [
        n
        for n in _ROUND
        if (bounds.low < n < bounds.high or (n in bounds[:2] and is_integer)) and (n.is_Integer or not is_integer)
    ]
    return generator.choice(inside[: 3 + attempt // 10]) if inside else None


def _draw(bounds: Interval, is_integer: bool, spread: float, generator: random.Random) -> Expr:
    low, high = bounds.low, bounds.high
    if low == high:
        return Rational(Fraction(low))
    reach = spread * (generator.uniform(1.5, 12) if is_integer else generator.uniform(0.4, 3.5))
    if math.isfinite(low) and math.isfinite(high):
        margin = 0.1 if spread == 1 else 0.002
        value = low + (high - low) * generator.uniform(margin, 1 - margin)
        reach = min(value - low, high - value)
    else:
        value = (
            low + reach
            if math.isfinite(low)
            else high - reach
            if math.isfinite(high)
            else reach * generator.choice((-0.6, 1))
        )
    decimals = 0 if is_integer else max(2, 1 - math.floor(math.log10(max(reach, 1e-300))))
    return Rational(round(value * 10**decimals), 10**decimals)
