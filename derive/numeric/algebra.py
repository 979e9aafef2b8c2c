"""The evaluator extended to arithmetic, conditions and functions on arrays as well as on numbers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from sympy import Basic, Expr, S, Symbol

from derive.core.exact import substitute
from derive.core.forms import Dotted, Identity, Listed, Negated, Ones, Raised, Transpose
from derive.core.logic import AllOf, Compare, IsInteger
from derive.core.nodes import Binder, Factors, Quotient
from derive.numeric import tensors
from derive.numeric.arrays import COMPARISONS, on_arrays
from derive.numeric.named import NamedEvaluator, Value
from derive.numeric.quadrature import Array, Unevaluable
from derive.numeric.tensors import lift

# The size that an identity matrix takes from its neighbours.
NEIGHBOUR = Symbol("#size")
_LARGEST_EXPONENT, _DEEPEST_DIGITS = 1e300, 300
_MOST_TERMS = 5000
_ELEMENTWISE_LETTERS = ("g", "h", "phi", "sigma", "psi")


@dataclass
class AlgebraEvaluator(NamedEvaluator):
    def _apply(self, name: str, values: list[Value]) -> Value:
        if any(isinstance(value, np.ndarray) for value in values) or not self._function(name):
            operation = tensors.OPERATIONS.get(name) or on_arrays(name)
            return operation(*map(lift, values))
        return super()._apply(name, values)

    def added(self, terms: Iterable[Value]) -> Value:
        """Terms that came from floats and cancel to within rounding add up to 0."""
        before = self.trace.rough
        values = list(terms)
        total = self._apply("Terms", values) if values else self.mp.zero
        is_noisy = self.trace.rough > before and not isinstance(total, np.ndarray)
        return self.mp.zero if is_noisy and abs(total) < tensors.CANCELLED * max(map(abs, values)) else total

    def _log(self, node: Expr) -> Value:
        before = self.trace.rough
        value = self._apply("log", [self._value(node.args[0])])
        is_noisy = self.trace.rough > before and not isinstance(value, np.ndarray)
        return self.mp.zero if is_noisy and abs(value) < tensors.CANCELLED else value

    def _Decimal(self, node: Expr) -> Value:
        return self.point[node] if node in self.point else self.mp.mpf(node.args[0].name)

    def _Labelled(self, node: Expr) -> Value:
        return self._value(node.args[1])

    def _Enclosed(self, node: Expr) -> Value:
        return self._value(node.args[0])

    def _At(self, node: Binder) -> Value:
        return self.bound({node.variable: self._value(node.args[2])})._value(node.body)

    def _exp(self, node: Expr) -> Value:
        return self._exponential(node.args[0])

    def _exponential(self, exponent: Expr) -> Value:
        z = self._value(exponent)
        is_in_limit = self.digits > _DEEPEST_DIGITS
        if not isinstance(z, np.ndarray) and _LARGEST_EXPONENT < z < self.mp.inf and not is_in_limit:
            raise Unevaluable("a number in it is too large to work with")
        return np.exp(z) if isinstance(z, np.ndarray) else self.exponential(z)

    def _Raised(self, node: Expr) -> Value:
        if node.args[0] is S.Exp1:
            return self._exponential(node.args[1])
        return self._apply("Raised", [self._value(part) for part in node.args])

    def _Mul(self, product: Expr) -> Value:
        factors = [self._value(factor) for factor in product.args]
        return tensors.entrywise(*factors) if any(isinstance(f, np.ndarray) for f in factors) else self.product(factors)

    def _Factors(self, product: Expr) -> Value:
        return self.multiplied([*self._beside_one_another(product.args, True)], isinstance(product, Dotted))

    _Dotted = _Juxtaposed = _Factors

    def multiplied(self, factors: list[Value], is_dotted: bool = False) -> Value:
        is_plain = not any(isinstance(factor, np.ndarray) for factor in factors)
        return self.product(factors) if is_plain else tensors.multiply(factors, is_dotted)

    def _Terms(self, total: Expr) -> Value:
        return self.added(self._beside_one_another(total.args, False))

    def _beside_one_another(self, parts: Sequence[Basic], is_product: bool) -> Iterator[Value]:
        """An I or a 1 with no size takes that of the nearest vector or matrix."""
        if not self.model.shapes:
            yield from map(self._value, parts)
            return
        values = {index: self._value(part) for index, part in enumerate(parts) if not is_sizeless(part)}
        shaped = [index for index, value in values.items() if not tensors.is_scalar(value)]
        for index in set(range(len(parts))) - values.keys():
            near = min(shaped, key=lambda other: abs(other - index), default=None)
            count = None if near is None else tensors.shape_of(values[near])[is_product and near < index]
            count = max(tensors.shape_of(values[near])) if near is not None and count == 1 else count
            values[index] = (self if count is None else self.bound({NEIGHBOUR: count}))._value(parts[index])
        yield from (values[index] for index in range(len(parts)))

    def _Identity(self, node: Expr) -> Value:
        dimensions = [sizes[-1] for sizes in self.model.shapes.values() if sizes]
        if not dimensions:
            name = Symbol("_".join(["I", *map(str, node.args)]))
            return self._symbol(name)
        count = self.whole_number(
            node.args[0] if node.args else NEIGHBOUR if NEIGHBOUR in self.point else dimensions[0]
        )
        return np.ones((count, 1)) if isinstance(node, Ones) else np.eye(count)

    _Ones = _Identity

    def _Absolute(self, node: Expr) -> Value:
        value = self._value(node.args[0])
        if 1 in tensors.shape_of(value) and not tensors.is_scalar(value):
            self.trace.doubts["bars around a vector may mean its length; write \\|x\\|"] = None
        return self._apply("Absolute", [value])

    def each(self, node: Binder) -> list[Self]:
        """An evaluator for each value of a finite range."""
        low, high = self.whole_number(node.low), self._value(node.high)
        if isinstance(high, np.ndarray) or not high - low < _MOST_TERMS:
            raise Unevaluable("this range is too long to go through")
        return [self.bound({node.variable: index}) for index in range(low, int(self.mp.floor(self._snapped(high))) + 1)]

    def _Product(self, node: Binder) -> Value:
        return self.multiplied([each._value(node.body) for each in self.each(node)])

    def _Listed(self, node: Binder) -> Value:
        return tensors.joined([lift(each._value(node.body)) for each in self.each(node)], -2)

    def truth(self, condition: Basic) -> Any:
        """A bool, or an array of them."""
        if condition is S.true:
            return True
        if isinstance(condition, IsInteger):
            value = self._value(condition.args[0])
            return value % 1 == 0 if isinstance(value, np.ndarray) else bool(self.mp.isint(self._snapped(value)))
        if isinstance(condition, Compare):
            values = [self._value(operand) for operand in condition.operands]
            parts = [
                COMPARISONS[sign](self._difference(a, b), 0)
                for sign, a, b in zip(condition.operators, values, values[1:], strict=False)
            ]
            parts = [
                part.all((-2, -1), keepdims=True)
                if isinstance(part, np.ndarray) and self._is_whole(condition)
                else part
                for part in parts
            ]
        elif isinstance(condition, Listed):
            parts = [each.truth(condition.body) for each in self.each(condition)]
        else:
            parts = [self.truth(part) for part in condition.args]
        return reduce(np.logical_and if isinstance(condition, AllOf | Compare | Listed) else np.logical_or, parts)

    @staticmethod
    def _is_whole(condition: Compare) -> bool:
        return condition.operators == ("=",)

    def _difference(self, first: Value, second: Value) -> Value:
        if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
            return np.where(lift(first) == lift(second), 0.0, tensors.add(first, -second))
        return self.difference(first, second)

    def holds(self, condition: Basic) -> bool:
        return bool(np.all(self.truth(condition)))

    def _Indicator(self, node: Expr) -> Value:
        truth = self.truth(node.args[0])
        return truth * 1.0 if isinstance(truth, np.ndarray) else self.mp.mpf(bool(truth))

    def _Cases(self, node: Any) -> Value:
        tests: list[Array] = []
        values: list[Array] = []
        for value, condition in node.branches:
            truth = self.truth(condition)
            if np.all(truth) and not tests:
                return self._value(value)
            if np.any(truth):
                tests.append(np.asarray(truth))
                values.append(lift(self._value(value)))
        if not tests:
            raise Unevaluable("none of the cases applies there")
        return np.select(tests, values, np.nan)

    def _Applied(self, node: Expr) -> Value:
        name, arguments = node.args[0].name, node.args[1:]
        if name not in self.model.functions:
            return super()._Applied(node)
        definition = self.model.functions[name]
        changed = definition.bindings(arguments)
        # A function of a random variable, such as Skew(X), takes the formula and not its value.
        formulas = {
            p: a
            for p, a in changed.items()
            if not p.is_Symbol or (p.name[0].isupper() and self.model.is_random(p.name))
        }
        values = {p: self._value(a) for p, a in changed.items() if p not in formulas}
        return (self.bound(values) if values else self)._value(
            substitute(definition.body, formulas) if formulas else definition.body
        )

    def _Unknown(self, node: Expr) -> Value:
        """An arbitrary smooth function. Of one number, it increases and so has an inverse."""
        name = node.args[0].name.removesuffix("⁻¹")
        self.trace.doubts[f"{name} is not defined"] = None
        values = [lift(self._value(argument)) for argument in node.args[1:]]
        scale, bend, shift = np.abs(self.world.features(name, 3)) / 3 + 0.7
        z = values[0]
        if name != node.args[0].name:
            return np.sinh((np.arcsinh(z / scale) - shift) / bend)
        if len(values) > 1 or not (tensors.is_scalar(z) or name in _ELEMENTWISE_LETTERS):
            z = np.exp(sum(self._mixed(value, f"{name} {index}") for index, value in enumerate(values)) / 3)
        return scale * np.sinh(bend * np.arcsinh(z) + shift)

    def _mixed(self, value: Array, purpose: str) -> Array:
        rows, columns = tensors.shape_of(value)
        weights = np.abs(self.world.features(purpose, rows * columns)).reshape(rows, columns) + 0.3
        return np.asarray(np.arcsinh(weights * value).sum((-2, -1), keepdims=True))


def is_sizeless(part: Basic) -> bool:
    """Whether it is a multiple of an identity matrix that has no stated size."""
    if isinstance(part, Identity):
        return not part.args
    is_wrapper = isinstance(part, Factors | Negated | Quotient | Transpose | Raised)
    return is_wrapper and any(map(is_sizeless, part.args))
