"""An expression in one variable as a function of arrays, in the scaled form that quadrature takes."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from scipy import special
from sympy import Basic, Expr, S, Symbol

from derive.core.algebra import linear
from derive.core.logic import AllOf, Compare, IsInteger
from derive.core.nodes import Binder, Cases, subexpressions
from derive.numeric.quadrature import Function, Scaled, Unevaluable

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}

_ROUNDING = 1e-14

_PLAIN: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(np, name)
        for name in ("sin", "cos", "tan", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh")
    },
    # Products go through logarithms, so 4/2 may come out a hair below 2.
    "floor": lambda z: np.floor(z + np.abs(z) * _ROUNDING),
    "ceiling": lambda z: np.ceil(z - np.abs(z) * _ROUNDING),
    "cot": lambda z: 1 / np.tan(z),
    "sec": lambda z: 1 / np.cos(z),
    "csc": lambda z: 1 / np.sin(z),
    "erf": special.erf,
    "Sign": np.sign,
    "factorial2": lambda n: special.factorial2(np.rint(n).astype(int)),
    "zeta": special.zeta,
    "polygamma": special.polygamma,
    "Maximum": lambda *args: reduce(np.maximum, args),
    "Minimum": lambda *args: reduce(np.minimum, args),
    "PhiInverse": special.ndtri,
    "IncompleteBeta": special.betainc,
}


class NoArrayForm(Unevaluable):
    """The expression is more than a formula in one variable."""


def _gamma(z: Any) -> Scaled:
    return np.where((z <= 0) & (z == np.floor(z)), 1.0, special.gammasgn(z)), special.gammaln(z)


def _binomial(n: Any, k: Any) -> Scaled:
    (top, top_log), (left, left_log), (right, right_log) = _gamma(n + 1), _gamma(k + 1), _gamma(n - k + 1)
    return top * left * right, top_log - left_log - right_log


_SCALED: dict[str, Callable[..., Scaled]] = {
    "exp": lambda z: (1.0, z),
    "gamma": _gamma,
    "factorial": lambda n: _gamma(n + 1),
    "binomial": _binomial,
    "beta": lambda a, b: (1.0, special.betaln(a, b)),
    "Phi": lambda z: (1.0, special.log_ndtr(z)),
    "sinh": lambda z: (-np.sign(z) * np.expm1(-2 * np.abs(z)) / 2, np.abs(z)),
    "cosh": lambda z: (0.5, np.logaddexp(z, -z)),
    "LowerGamma": lambda s, z: (special.gammainc(s, z), special.gammaln(s)),
    "UpperGamma": lambda s, z: (special.gammaincc(s, z), special.gammaln(s)),
}


def plain(value: Scaled) -> Any:
    mantissa, exponent = value
    return (
        mantissa
        if np.ndim(exponent) == 0 and exponent == 0
        else np.where(mantissa == 0, 0.0, mantissa * np.exp(exponent))
    )


def on_arrays(name: str) -> Callable[..., Any]:
    """The function that a node names, on ordinary arrays."""
    if name in _SCALED:
        return lambda *arguments: plain(_SCALED[name](*arguments))
    if name not in _PLAIN:
        raise Unevaluable(f"{name} has no numeric meaning")
    return _PLAIN[name]


def log_size(value: Scaled) -> Any:
    return np.log(np.abs(value[0])) + value[1]


def _product(*factors: Scaled) -> Scaled:
    logs = [log_size(factor) for factor in factors]
    is_zero = reduce(np.logical_or, (size == -np.inf for size in logs))
    signs = reduce(np.multiply, (np.sign(factor[0]) for factor in factors))
    return np.where(is_zero, 1.0, signs), np.where(is_zero, -np.inf, sum(logs))


def _sum(*terms: Scaled) -> Scaled:
    scale = np.nan_to_num(reduce(np.maximum, (exponent for _, exponent in terms)), neginf=0.0, posinf=0.0)
    return sum(mantissa * np.exp(exponent - scale) for mantissa, exponent in terms), scale


def _power(base: Scaled, exponent: Scaled) -> Scaled:
    power = plain(exponent)
    return np.where(base[0] < 0, (-1.0) ** power, 1.0), np.where(power == 0, 0.0, power * log_size(base))


def _log(value: Scaled) -> Scaled:
    return np.log(value[0]) + value[1], 0.0


_STRUCTURAL: dict[str, Callable[..., Scaled]] = {
    "Mul": _product,
    "Factors": _product,
    "Add": _sum,
    "Terms": _sum,
    "Pow": _power,
    "Quotient": lambda top, bottom: _product(top, _power(bottom, (-1.0, 0.0))),
    "log": _log,
    "Unexpanded": lambda value: value,
    "Absolute": lambda value: (np.abs(value[0]), value[1]),
}


class ArrayFunction:
    """Compiles expressions in `x`. Whatever is free of x is worked out once, by `constant`."""

    def __init__(self, x: Symbol, constant: Callable[[Basic], Scaled]) -> None:
        self.x, self.constant = x, constant

    def _number(self, expression: Expr) -> float:
        return float(plain(self.constant(expression)))

    def _moves(self, expression: Basic) -> bool:
        return self.x in expression.free_symbols

    def compile(self, expression: Basic) -> Function:
        if not self._moves(expression):
            value = self.constant(expression)
            return lambda anchor, offset: value
        if (expression.is_Add or expression.is_Symbol) and (line := self._line(expression)):
            slope, root = line
            return lambda anchor, offset: (slope * ((anchor - root) + offset), 0.0)
        if isinstance(expression, Cases):
            return self._cases(expression)
        name = type(expression).__name__
        if name == "Indicator":
            test = self.test(expression.args[0])
            return lambda anchor, offset: (test(anchor, offset) * 1.0, 0.0)
        if name not in _STRUCTURAL.keys() | _SCALED.keys() | _PLAIN.keys():
            raise NoArrayForm(f"{name} cannot be evaluated on an array")
        parts = [self.compile(arg) for arg in expression.args]
        if name in _STRUCTURAL:
            return lambda anchor, offset: _STRUCTURAL[name](*(part(anchor, offset) for part in parts))
        call = _SCALED.get(name) or (lambda *args: (_PLAIN[name](*args), 0.0))
        return lambda anchor, offset: call(*(plain(part(anchor, offset)) for part in parts))

    def _line(self, expression: Expr) -> tuple[float, float] | None:
        """(slope, root)"""
        line = None if expression.has(Binder) else linear(expression, self.x)
        if line is None or (slope := self._number(line[0])) == 0:
            return None
        return slope, self._number(-line[1] / line[0])

    def _cases(self, node: Cases) -> Function:
        branches = [(self.compile(value), self.test(condition)) for value, condition in node.branches]

        def select(anchor: Any, offset: Any) -> Scaled:
            tests = np.broadcast_arrays(*(test(anchor, offset) for _, test in branches), offset)[:-1]
            mantissas, exponents = zip(*(value(anchor, offset) for value, _ in branches), strict=True)
            return np.select(tests, mantissas, np.nan), np.select(tests, exponents, 0.0)

        return select

    def test(self, condition: Basic) -> Callable[[Any, Any], Any]:
        if condition is S.true:
            return lambda anchor, offset: True
        if isinstance(condition, IsInteger):
            value = self.compile(condition.args[0])
            return lambda anchor, offset: plain(value(anchor, offset)) % 1 == 0
        if isinstance(condition, Compare):
            gaps = [(self._gap(left, right), COMPARISONS[sign]) for left, sign, right in condition.links]
            return lambda a, o: reduce(np.logical_and, (compare(gap(a, o), 0) for gap, compare in gaps))
        tests = [self.test(part) for part in condition.args]
        join = np.logical_and if isinstance(condition, AllOf) else np.logical_or
        return lambda anchor, offset: reduce(join, (test(anchor, offset) for test in tests))

    def _gap(self, left: Expr, right: Expr) -> Callable[[Any, Any], Any]:
        """left − right, and exactly 0 where they differ only by rounding."""
        gap = self.compile(left - right)
        if self._line(left - right):
            return lambda anchor, offset: plain(gap(anchor, offset))
        size = self.compile(left)

        def snapped(anchor: Any, offset: Any) -> Any:
            difference = gap(anchor, offset)
            apart = log_size(difference)
            is_level = (apart == -np.inf) | (apart < log_size(size(anchor, offset)) + np.log(_ROUNDING))
            return np.where(is_level, 0.0, np.sign(difference[0]))

        return snapped

    def breaks(self, expression: Expr, low: float, high: float) -> list[float]:
        """Where the expression may have a kink, a jump, a pole or a peak."""
        watched: dict[Expr, None] = {}
        for node in subexpressions(expression):
            name = type(node).__name__
            if isinstance(node, Compare):
                watched |= dict.fromkeys(left - right for left, _, right in node.links)
            elif name in ("Maximum", "Minimum"):
                watched |= dict.fromkeys(a - b for index, a in enumerate(node.args) for b in node.args[:index])
            elif name in ("Absolute", "Pow", "log"):
                watched[node.args[0]] = None
        return [root for part in watched if self.x in part.free_symbols for root in self._roots(part, low, high)]

    def _roots(self, expression: Expr, low: float, high: float) -> list[float]:
        if line := self._line(expression):
            return [line[1]]
        function = self.compile(expression)
        spread = np.geomspace(1e-9, 1e9, 500)
        grid = np.unique(
            np.clip(np.concatenate([-spread, spread, np.linspace(max(low, -30), min(high, 30), 400)]), low, high)
        )

        def sign(points: Any) -> Any:
            return np.sign(np.broadcast_to(plain(function(0.0, points)), points.shape))

        signs = sign(grid)
        grid, signs = grid[np.abs(signs) == 1], signs[np.abs(signs) == 1]
        changes = np.flatnonzero(signs[:-1] != signs[1:])[:20]
        below, above = grid[changes], grid[changes + 1]
        for _ in range(60 * bool(len(changes))):
            middle = (below + above) / 2
            same = sign(middle) == signs[changes]
            below, above = np.where(same, middle, below), np.where(same, above, middle)
        return list(above)
