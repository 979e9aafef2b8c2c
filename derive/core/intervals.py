"""Interval arithmetic with open ends: exact on fractions, rounded outwards elsewhere."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

# Whole numbers stay ints, which are many times faster than fractions. A float is inexact, or infinite.
Exact = int | Fraction
Bound = Exact | float
_SLACK = 1e-13
_HUGE = 1e300


class Interval(NamedTuple):
    low: Bound = -math.inf
    high: Bound = math.inf
    low_open: bool = True
    high_open: bool = True

    @classmethod
    def point(cls, value: Bound) -> Interval:
        if isinstance(value, float):
            return cls(_outwards(value, -1), _outwards(value, 1))
        return cls(value, value, False, False)

    def plus(self, other: Interval) -> Interval:
        low, high = _add(self.low, other.low), _add(self.high, other.high)
        return Interval(low, high, self.low_open or other.low_open, self.high_open or other.high_open)

    def negated(self) -> Interval:
        return Interval(-self.high, -self.low, self.high_open, self.low_open)

    def times(self, other: Interval) -> Interval:
        corners = [
            (_multiply(a, b), (a_open or b_open) and not (a == 0 and not a_open) and not (b == 0 and not b_open))
            for a, a_open in ((self.low, self.low_open), (self.high, self.high_open))
            for b, b_open in ((other.low, other.low_open), (other.high, other.high_open))
        ]
        low, low_open = min(corners)
        high, high_closed = max((value, not is_open) for value, is_open in corners)
        return Interval(low, high, low_open, not high_closed)

    def meet(self, other: Interval) -> Interval:
        low, low_open = max((self.low, self.low_open), (other.low, other.low_open))
        high, high_closed = min((self.high, not self.high_open), (other.high, not other.high_open))
        return Interval(low, high, low_open, not high_closed)

    @property
    def is_empty(self) -> bool:
        return self.low > self.high or (self.low == self.high and (self.low_open or self.high_open))

    def integers(self) -> Interval:
        """The tightest interval that holds the same integers."""
        low = self.low if self.low == -math.inf else _first_integer(self.low, self.low_open)
        high = self.high if self.high == math.inf else -_first_integer(-self.high, self.high_open)
        return Interval(low, high, low == -math.inf, high == math.inf)

    def absolute(self) -> Interval:
        if self.low >= 0:
            return self
        if self.high <= 0:
            return self.negated()
        high, high_closed = max((self.high, not self.high_open), (-self.low, not self.low_open))
        return Interval(0, high, False, not high_closed)

    def reciprocal(self) -> Interval:
        if self.high <= 0 and self.low < 0:
            return self.negated().reciprocal().negated()
        if self.low < 0 or self.high == 0:
            return Interval()
        low = 0 if self.high == math.inf else divide(1, self.high)
        return Interval(
            low, divide(1, self.low) if self.low else math.inf, self.high_open, self.low_open or not self.low
        )

    def power(self, exponent: int) -> Interval:
        if exponent < 0:
            return self.power(-exponent).reciprocal()
        base = self if exponent % 2 else self.absolute()
        result = base
        for _ in range(exponent - 1):
            result = result.times(base)
        return result

    def exp(self) -> Interval:
        return self._increasing(lambda v: math.exp(v) if v < 690 else math.inf, {-math.inf: 0, 0: 1}).meet(POSITIVE)

    def log(self) -> Interval:
        return self.meet(POSITIVE)._increasing(lambda v: math.log(v) if v > 0 else -math.inf, {1: 0})

    def _increasing(self, function: Callable[[float], float], exact: dict[Bound, int]) -> Interval:
        def image(value: Bound, direction: int) -> Bound:
            if value in exact:
                return exact[value]
            result = function(_as_float(value))
            return _outwards(result + direction * _SLACK * (function(1.0) == 0), direction)

        return Interval(image(self.low, -1), image(self.high, 1), self.low_open, self.high_open)


POSITIVE = Interval(0)


def divide(top: Bound, bottom: Bound) -> Bound:
    if isinstance(top, float) or isinstance(bottom, float):
        return _as_float(top) / _as_float(bottom)
    return top * bottom if bottom in (1, -1) else Fraction(top, bottom)


def _first_integer(bound: Bound, is_open: bool) -> int:
    return math.floor(bound) + 1 if is_open else math.ceil(bound)


def _as_float(value: Bound) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def _outwards(value: float, direction: int) -> float:
    if math.isinf(value):
        return value if value * direction > 0 else math.copysign(_HUGE, value)
    return value + direction * (abs(value) * _SLACK + 1e-300)


def _add(a: Bound, b: Bound) -> Bound:
    if type(a) is not float and type(b) is not float:
        return a + b
    first, second = _as_float(a), _as_float(b)
    return first if math.isinf(first) and isinstance(a, float) else first + second


def _multiply(a: Bound, b: Bound) -> Bound:
    if a == 0 or b == 0:
        return 0
    return a * b if type(a) is not float and type(b) is not float else _as_float(a) * _as_float(b)
