"""The value of any expression at a point, from definitions alone.

Arithmetic is in arbitrary precision. Integrals and sums go fast in floats unless the evaluator is `careful`.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import mul
from typing import Any, Self

import mpmath
import numpy as np
from sympy import Basic, Expr, S, Symbol

from derive.core.exact import substitute
from derive.core.law import Law, Piece
from derive.core.logic import AllOf, Compare, IsInteger
from derive.core.nodes import (
    Applied,
    Binder,
    Expectation,
    Factors,
    Indicator,
    Integral,
    LeastInteger,
    Probability,
    Terms,
    Variance,
    contains,
    subexpressions,
)
from derive.numeric import quadrature
from derive.numeric.arrays import COMPARISONS, ArrayFunction
from derive.numeric.quadrature import NotReal, Scaled, Unevaluable

Number = Any
Point = Mapping[Symbol, Any]
_MOST_CAREFUL_TERMS = 3000
_LARGEST_SUMMED = 1e10
_MOST_DIGITS = 450
# In bits. A power or a factorial of anything longer would never finish.
_LARGEST_ARGUMENT = 20_000
_GROWING = ("Pow", "Raised", "factorial", "gamma", "binomial", "beta", "sin", "cos", "tan", "sinh", "cosh", "floor")
_RENAMED = {"Absolute": "fabs", "polygamma": "psi", "Pow": "power", "Raised": "power", "factorial2": "fac2"}
_CONSTANTS = {
    S.Pi: "pi",
    S.Exp1: "e",
    S.EulerGamma: "euler",
    S.Infinity: "inf",
    S.NegativeInfinity: "ninf",
    S.NaN: "nan",
    S.ComplexInfinity: "nan",
}
# Each takes the mpmath context first.
_OWN: dict[str, Any] = {
    "Add": lambda mp, *terms: mp.fsum(terms),
    "Terms": lambda mp, *terms: mp.fsum(terms),
    "Negated": lambda mp, value: -value,
    "Quotient": lambda mp, top, bottom: top / bottom,
    "Unexpanded": lambda mp, value: value,
    "Transpose": lambda mp, value: value,
    "Maximum": lambda mp, *values: max(values),
    "Minimum": lambda mp, *values: min(values),
    "floor": lambda mp, z: mp.floor(_snapped(mp, z)),
    "ceiling": lambda mp, z: mp.ceil(_snapped(mp, z)),
    "Phi": lambda mp, z: mp.ncdf(min(max(z, -1e9), 1e9)),
    "PhiInverse": lambda mp, level: mp.sqrt(2) * mp.erfinv(2 * level - 1),
    "LowerGamma": lambda mp, s, z: mp.gammainc(s, 0, z),
    "UpperGamma": lambda mp, s, z: mp.gammainc(s, z),
    "IncompleteBeta": lambda mp, a, b, z: mp.betainc(a, b, 0, z, regularized=True),
}
_local = threading.local()


def _snapped(mp: Any, value: Number) -> Number:
    """The integer that a value misses only by rounding."""
    whole = mp.nint(value)
    return whole if abs(value - whole) <= abs(whole) * 1000 * mp.eps else value


def context(digits: int) -> Any:
    """mpmath's own context is shared with the user's program and its other threads."""
    contexts = _local.__dict__.setdefault("contexts", {})
    if digits not in contexts:
        contexts[digits] = mpmath.MPContext()
    if contexts[digits].dps != digits:  # an interrupted call may have left it raised
        contexts[digits].dps = digits
    return contexts[digits]


@dataclass
class Evaluator:
    point: Point
    # Expectations are taken under the law of the variable that they mention.
    laws: Sequence[Law] = ()
    digits: int = 30
    careful: bool = False
    # (value, error) of each integral and sum so far.
    totals: dict[Hashable, tuple[Number, Number]] = field(default_factory=dict)
    used: set[Hashable] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.mp = context(self.digits)

    def _at(self, variable: Symbol, value: Number) -> Self:
        return replace(self, point={**self.point, variable: value}, totals={}, used=set())

    @property
    def arguments(self) -> dict[Symbol, Any]:
        """The point, as compiled code takes it."""
        return {symbol: float(self.value(symbol)) for symbol in self.point}

    def carefully(self) -> Self:
        return replace(self, careful=True, totals={}, used=set())

    @property
    def is_rough(self) -> bool:
        """Whether any value so far came from floats."""
        return bool(self.totals)

    def size(self, value: Number) -> Number:
        return abs(value)

    def distance(self, first: Number, second: Number) -> Number:
        return abs(first - second)

    def is_finite(self, value: Number) -> bool:
        return bool(self.mp.isfinite(self.size(value)))

    def estimate(self, expression: Expr) -> tuple[Number, Number]:
        """(value, error). The error is what the value moves by when each total, or the precision, does."""
        self.used.clear()
        try:
            value = self.value(expression)
        except Unevaluable:
            if self.digits >= _MOST_DIGITS or contains(expression, Binder, Expectation, Variance, Probability):
                raise
            value = self.mp.zero  # perhaps a divisor was lost to rounding
        if not self.mp.isfinite(value):
            return value, 0
        variants = [replace(self, digits=2 * self.digits, totals=dict(self.totals), used=set())]
        is_lost = value == 0 or abs(variants[0].value(expression) - value) > abs(value) * 1e-12
        if (
            is_lost
            and self.digits < _MOST_DIGITS
            and not self.used
            and not expression.is_Atom
            and not contains(expression, Binder)
        ):
            # 1 − Φ(30) needs 200 digits to be anything but 0.
            return replace(self, digits=_MOST_DIGITS, used=set()).estimate(expression)
        variants += [
            replace(self, totals=self.totals | {node: (sum(self.totals[node]), 0)}, used=set()) for node in self.used
        ]
        return value, sum(abs(variant.value(expression) - value) for variant in variants)

    def value(self, expression: Basic) -> Number:
        try:
            value = self._value(expression)
        except (ZeroDivisionError, ValueError, OverflowError, mpmath.libmp.NoConvergence) as error:
            raise Unevaluable("it has no value there") from error
        return value

    def value_or_nan(self, expression: Basic) -> Number:
        try:
            return self.value(expression)
        except NotReal:
            return self.mp.nan

    def _value(self, expression: Basic) -> Number:
        mp = self.mp
        if expression.is_Rational:
            return mp.mpf(expression.p) if expression.q == 1 else mp.mpf(expression.p) / expression.q
        if expression.is_Symbol:
            if expression not in self.point:
                raise Unevaluable(f"{expression} has no value")
            known = self.point[expression]
            return self._value(known) if isinstance(known, Basic) else mp.mpf(known)
        if expression.is_Atom:
            if expression not in _CONSTANTS:
                raise NotReal("it is not real there")
            return +getattr(mp, _CONSTANTS[expression])
        name = type(expression).__name__
        method = getattr(self, f"_{name}", None)
        value = method(expression) if method else self._apply(name, [self._value(arg) for arg in expression.args])
        if isinstance(value, mp.mpc):
            raise NotReal("it is not real there")
        return value

    def _apply(self, name: str, values: list[Number]) -> Number:
        function = self._function(name)
        if function is None:
            raise Unevaluable(f"{name} has no numeric meaning")
        if name in _GROWING and _LARGEST_ARGUMENT < self.mp.mag(values[-1]) < self.mp.inf:
            raise Unevaluable("a number in it is too large to work with")
        return function(*values)

    def _function(self, name: str) -> Callable[..., Number] | None:
        own = _OWN.get(name)
        return partial(own, self.mp) if own else getattr(self.mp, _RENAMED.get(name, name), None)

    def _exp(self, node: Expr) -> Number:
        return self.exponential(self._value(node.args[0]))

    def exponential(self, z: Number) -> Number:
        size = self.mp.mag(z)
        # Beyond 600 bits mpmath takes an integer power of e, which is slow for the huge arguments of a limit.
        return self.mp.exp(z) if size < 64 else self.mp.exp(z if size < 4000 else z * self.mp.inf, prec=500)

    def _snapped(self, value: Number) -> Number:
        return _snapped(self.mp, value)

    def _Mul(self, product: Expr) -> Number:
        return self.product([self._value(factor) for factor in product.args])

    def product(self, factors: list[Number]) -> Number:
        return reduce(mul, factors or [self.mp.one]) if all(factors) else self.mp.zero

    _Factors = _Mul

    def holds(self, condition: Basic) -> bool:
        if condition is S.true:
            return True
        if isinstance(condition, IsInteger):
            return bool(self.mp.isint(self._snapped(self.value(condition.args[0]))))
        if isinstance(condition, Compare):
            return all(
                COMPARISONS[sign](self.difference(self.value(a), self.value(b)), 0) for a, sign, b in condition.links
            )
        return (all if isinstance(condition, AllOf) else any)(map(self.holds, condition.args))

    def difference(self, first: Number, second: Number) -> Number:
        """Exactly 0 where the two differ only by rounding."""
        is_close = self.mp.isfinite(first) and abs(first - second) <= abs(first) * 1000 * self.mp.eps
        return 0 if first == second or is_close else first - second

    def _Indicator(self, node: Expr) -> Number:
        return self.mp.mpf(self.holds(node.args[0]))

    def _Cases(self, node: Any) -> Number:
        return self._value(next((value for value, condition in node.branches if self.holds(condition)), S.NaN))

    def _law_of(self, expression: Basic) -> Law:
        return next((law for law in self.laws if law.random in expression.free_symbols), self.laws[0])

    def spelled_out(self, expression: Basic, under: Law | None = None) -> Any:
        """With each named density replaced by its formula. A law of the other kind has no mass under this one."""
        densities = {law.name: law for law in self.laws}
        calls = [node for node in subexpressions(expression) if isinstance(node, Applied) and node.args[0] in densities]
        formulas = {}
        for call in calls:
            law = densities[call.args[0]]
            # A long series is summed as a smooth function of its index.
            is_counted = under is not None and under.discrete and not under.is_table
            is_alike = under is None or under.discrete == law.discrete
            formulas[call] = law.density_at(call.args[1], is_counted) if is_alike else Factors(0)
        return substitute(expression, formulas) if formulas else expression

    def _law_of_call(self, body: Expr) -> Law | None:
        return next((law for law in self.laws if isinstance(body, Applied) and law.name == body.args[0]), None)

    def _Applied(self, node: Expr) -> Number:
        if (formula := self.spelled_out(node)) is node:
            raise Unevaluable(f"{node.args[0]} is not defined")
        return self._value(formula)

    def _Expectation(self, node: Expr) -> Number:
        law = self._law_of(node)
        inner = [part for part in subexpressions(node.args[0]) if isinstance(part, Expectation | Variance)]
        names = {part: Symbol(f"#{index}") for index, part in enumerate(inner)}
        if names:
            known = {name: self._value(part) for part, name in names.items()}
            if not all(map(self.mp.isfinite, known.values())):
                # A mean square about an infinite centre is infinite by convention; nothing else has a value.
                is_even = node.args[0].is_Pow and node.args[0].exp.is_even
                return self.mp.inf if is_even and not any(map(self.mp.isnan, known.values())) else self.mp.nan
            outer = replace(self, point={**self.point, **known}, totals={}, used=set())
            # Recorded by the inner values too, so that an error in them carries through.
            return self._recorded(
                (node, *known.values()), lambda: outer.estimate(Expectation(substitute(node.args[0], names)))
            )
        if law.is_table:
            return self.mp.fsum(self._at_point(law, piece, node.args[0]) for piece in law.pieces)
        x = Symbol("#x")
        statistic = substitute(self.spelled_out(node.args[0], law), {law.random: x})
        law = law.substituted({law.variable: x})
        return self._value(Terms(*(law.total(Factors(piece.density, statistic), piece.span) for piece in law.pieces)))

    def _at_point(self, law: Law, piece: Piece, statistic: Expr) -> Number:
        own = substitute(statistic, {Applied(law.name, law.random): piece.density})
        return self._at(law.random, self._value(piece.span.low))._term(
            Factors(piece.density, self.spelled_out(own, law))
        )

    def _Variance(self, node: Expr) -> Number:
        return self._value(Expectation(Terms(node.args[0], -Expectation(node.args[0])) ** 2))

    def _Probability(self, node: Expr) -> Number:
        chance = self._value(Expectation(Indicator(AllOf(*node.args))))
        return chance / self._value(Expectation(Indicator(node.args[1]))) if len(node.args) > 1 else chance

    def _recorded(self, node: Hashable, compute: Callable[[], tuple[Number, Number]]) -> Number:
        if node not in self.totals:
            self.totals[node] = compute()
        self.used.add(node)
        return self.mp.mpf(self.totals[node][0])

    def _Integral(self, node: Binder) -> Number:
        return self._recorded(node, lambda: self._total(node))

    _Sum = _Integral

    def arrays(self, x: Symbol) -> ArrayFunction:
        return ArrayFunction(x, self._scaled)

    def _scaled(self, constant: Basic) -> Scaled:
        return self.as_scaled(self._value(constant))

    def as_scaled(self, value: Number) -> Scaled:
        if value == 0 or not self.mp.isfinite(value) or abs(self.mp.mag(value)) < 300:
            return np.float64(value), 0.0
        return float(self.mp.sign(value)), float(self.mp.log(abs(value)))

    @np.errstate(all="ignore")
    def _total(self, node: Binder) -> tuple[Number, Number]:
        mp, x = self.mp, node.variable
        body = self.spelled_out(node.body, self._law_of_call(node.body))
        ends = [self._value(node.low), self._value(node.high)]
        low, high = map(float, ends)
        is_integral = isinstance(node, Integral)
        if not is_integral and (low == high or (self.careful and high - low < _MOST_CAREFUL_TERMS)):
            return mp.fsum(self._at(x, ends[0] + step)._term(body) for step in range(round(high - low) + 1)), 0
        arrays = self.arrays(x)
        function = arrays.compile(body)
        if is_integral:
            if low > high:
                raise Unevaluable("the limits are in the wrong order")
            parts = quadrature.segments(function, low, high, arrays.breaks(body, low, high))
            total = sum(parts.values(), quadrature.Total())
            if self.careful and np.isfinite(total.value) and len(parts) < 8:
                cuts = [ends[0], *(segment.low for segment in list(parts)[1:]), ends[1]]
                value, error = mp.quad(lambda at: self._at(x, at)._term(body, at_end=0), cuts, error=True, maxdegree=6)
                if error < total.error * mp.exp(total.scale) and error < abs(value) * 1e-13:
                    return value, error + abs(value) * 1e-13
        else:
            total = quadrature.add_up(function, low, high, arrays.breaks(body, low, high))
            # A term's logarithm is a difference of numbers as large as the logarithm of a parameter's factorial.
            largest = max((float(abs(self._value(symbol))) for symbol in body.free_symbols - {x}), default=0.0)
            if largest > _LARGEST_SUMMED:
                raise Unevaluable("the parameters are too large to sum over")
            total = replace(total, error=total.error + 1e-14 * largest * abs(total.value))
        if not np.isfinite(total.value):
            return mp.mpf(total.value), 0
        return total.value * mp.exp(total.scale), total.error * mp.exp(total.scale)

    def _term(self, body: Expr, at_end: int | None = None) -> Number:
        """A term whose weight is 0 counts as 0, whatever the rest of it is."""
        if isinstance(body, Factors) and self._value(body.args[0]) == 0:
            return self.mp.zero
        try:
            return self._value(body)
        except ZeroDivisionError:
            return self.mp.inf if at_end is None else self.mp.zero

    def _Bracket(self, node: Binder) -> Number:
        return self.mp.mpf(self.nearby(node, node.high, -1)) - self.mp.mpf(self.nearby(node, node.low, 1))

    def nearby(self, node: Binder, end: Expr, side: int) -> Number:
        """The value a very short way from the end; the way shortens with the precision, which shows the error."""
        reach = 10 * self.digits
        near = replace(self, digits=reach + self.digits, totals={}, used=set())
        at, step = near._value(end), near.mp.mpf(10) ** reach
        return near._at(node.variable, at + side / step if near.mp.isfinite(at) else -side * step)._value(node.body)

    def _DerivativeAt(self, node: Binder) -> Number:
        def moved(fine: Self, change: Number) -> Number:
            return fine._at(node.variable, fine._value(node.args[2]) + change)._value(node.body)

        return self.exact_derivative(moved, int(node.args[3]))

    def exact_derivative(self, moved: Callable[[Self, Number], Number], order: int) -> Number:
        """A central difference, at a precision that leaves its digits intact."""
        fine = replace(self, digits=self.digits * (order + 2), totals={}, used=set())
        step = fine.mp.mpf(10) ** -self.digits
        values = (moved(fine, (order - 2 * k) * step / 2) for k in range(order + 1))
        difference = fine.mp.fsum((-1) ** k * math.comb(order, k) * value for k, value in enumerate(values))
        return self.mp.mpf(difference / step**order)

    def _Least(self, node: Binder) -> Number:
        level, is_integer = self._value(node.args[4]), isinstance(node, LeastInteger)
        low, high = float(self._value(node.low)), float(self._value(node.high))

        def search() -> tuple[Number, Number]:
            found = quadrature.least(
                lambda at: self._at(node.variable, at)._value(node.body), level, low, high, is_integer
            )
            return found, 0 if is_integer else abs(found) * 1e-10 + 1e-300

        return self._recorded(node, search)

    _LeastInteger = _Least
