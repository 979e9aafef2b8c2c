"""The evaluator extended to a world of names: definitions, data, vectors and matrices.

A value is an mpmath number where it can be, and an array in the layout of `tensors` where it must be.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from sympy import Basic, Expr, S, Symbol

from derive.core.exact import substitute
from derive.core.forms import CONSTANT, LOG_BASE, Dotted, Identity, Listed, Ones
from derive.core.logic import AllOf, Compare, IsInteger
from derive.core.model import Model, entry_for, member, split, stem_of
from derive.core.nodes import Binder
from derive.numeric import tensors
from derive.numeric.arrays import COMPARISONS, on_arrays
from derive.numeric.evaluator import Evaluator, Number
from derive.numeric.quadrature import Array, NotReal, Unevaluable
from derive.numeric.tensors import lift
from derive.numeric.world import World

Value = Any
# The size that an identity matrix takes from its neighbours.
NEIGHBOUR = Symbol("#size")
_MOST_ENTRIES = 4_000_000
_LARGEST_EXPONENT, _DEEPEST_DIGITS = 1e300, 300
_MOST_TERMS = 5000
_ELEMENTWISE_LETTERS = ("g", "h", "phi", "sigma", "psi")


@dataclass
class Trace:
    """What happened during the evaluations in one world."""

    # How many results came from floats, and not from arbitrary precision.
    rough: int = 0
    # Reasons why a disagreement would prove nothing.
    doubts: dict[str, None] = field(default_factory=dict)
    # The length of each axis in use, and the names whose shapes are being found.
    axes: dict[int, int] = field(default_factory=dict)
    # The evaluator that nothing is bound in.
    root: Any = None
    asking: set[str] = field(default_factory=set)


@dataclass
class AlgebraEvaluator(Evaluator):
    world: World = field(kw_only=True)
    # Each step up makes grids and differences finer, which shows their error.
    fineness: int = 0
    trace: Trace = field(default_factory=Trace)

    def __post_init__(self) -> None:
        super().__post_init__()
        # Each value so far, and whether it came from floats.
        self._known: dict[Basic, tuple[Value, bool]] = {}

    @property
    def model(self) -> Model:
        return self.world.model

    def bound(self, values: Mapping[Any, Value]) -> Self:
        """The same as `replace`, which is too slow for each term of a sum."""
        other = object.__new__(type(self))
        other.__dict__ = self.__dict__ | {"point": {**self.point, **values}, "totals": {}, "used": set(), "_known": {}}
        return other

    @contextmanager
    def axis(self, count: int) -> Iterator[int]:
        axis = self.new_axis(count)
        try:
            yield axis
        finally:
            del self.trace.axes[axis]

    def new_axis(self, count: int) -> int:
        axes = self.trace.axes
        if count * np.prod(list(axes.values()), dtype=float) > _MOST_ENTRIES:
            raise Unevaluable("it has too many nested totals to work out")
        axis = next(axis for axis in range(len(axes) + 1) if axis not in axes)
        axes[axis] = count
        return axis

    @np.errstate(all="ignore")
    def value(self, expression: Basic) -> Value:
        try:
            value = super().value(expression)
        except np.linalg.LinAlgError as error:
            raise Unevaluable("a matrix is singular there") from error
        is_single = isinstance(value, np.ndarray) and value.size == value.shape[-2] * value.shape[-1]
        return value.reshape(value.shape[-2:]) if is_single else value

    def estimate(self, expression: Expr) -> tuple[Value, Number]:
        before = self.trace.rough
        value = self.value(expression)
        if self.trace.rough == before:
            return super().estimate(expression)
        if not self.is_finite(value):
            return value, 0
        finer = replace(self, fineness=self.fineness + 1, totals=dict(self.totals), used=set())
        better = finer.value(expression)
        error = self.distance(value, better)
        for node in finer.used:
            moved = replace(finer, totals=finer.totals | {node: (sum(finer.totals[node]), 0)}, used=set())
            error += self.distance(moved.value(expression), better)
        return better, error

    def carefully(self) -> Self:
        return replace(super().carefully(), fineness=self.fineness + 2)

    @property
    def is_rough(self) -> bool:
        return self.trace.rough > 0

    def size(self, value: Value) -> Number:
        return self.mp.mpf(tensors.size(value))

    def distance(self, first: Value, second: Value) -> Number:
        if not isinstance(first, np.ndarray) and not isinstance(second, np.ndarray):
            return abs(first - second)
        return self.size(lift(first) - lift(second))

    def _recorded(self, node: Hashable, compute: Callable[[], tuple[Number, Number]]) -> Number:
        self.trace.rough += 1
        return super()._recorded(node, compute)

    def _value(self, expression: Basic) -> Value:
        known = self._known.get(expression)
        if known is not None:
            self.trace.rough += known[1]
            return known[0]
        before = self.trace.rough
        value = self._symbol(expression) if expression.is_Symbol else super()._value(expression)
        if isinstance(value, np.ndarray):
            self.trace.rough += 1
            if value.size == 1 and math.isnan(value.item()):
                raise NotReal("it has no real value there")
            value = self.mp.mpf(value.item()) if value.size == 1 else value
        self._known[expression] = value, self.trace.rough > before
        return value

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

    def _symbol(self, symbol: Symbol) -> Value:
        known = self.point.get(symbol)
        if known is None:
            known = self._named(symbol.name)
        return (
            known
            if isinstance(known, np.ndarray)
            else self._value(known)
            if isinstance(known, Basic)
            else self.mp.mpf(known)
        )

    def _named(self, name: str) -> Value:
        if name in (LOG_BASE.name, CONSTANT.name):
            return +self.mp.e if name == LOG_BASE.name else 0
        if definition := entry_for(self.model.definitions, name):
            own = dict(zip(definition.parameters, split(name)[1], strict=False))
            return (self.bound(own) if own else self._outermost(definition.body))._value(definition.body)
        if whole := self.whole_of(name):
            return tensors.entry(self._value(whole[0]), whole[1])
        return self._undefined(name)

    def _outermost(self, formula: Basic) -> Self:
        """A definition that no bound variable enters is worked out once for the whole world."""
        root: Self | None = self.trace.root
        if root is None or (self.digits, self.fineness, self.careful) != (root.digits, root.fineness, root.careful):
            return self
        stems = self.model.stems_in(formula)
        is_apart = stems is not None and all(s.is_Symbol and stem_of(s.name) not in stems for s in self.point)
        return root if is_apart else self

    def _undefined(self, name: str) -> Value:
        return self.world.value(name)

    def whole_of(self, name: str) -> tuple[Symbol, tuple[int, ...]] | None:
        """The vector or matrix that a name such as w_2 or a_1_2 is part of, and its place there."""
        stem, indices = split(name)
        for count in reversed(range(len(indices))):
            own = member(stem, indices[:count])
            is_datum = count == 0 and len(stem) == 1 and (len(indices) == 2 or entry_for(self.model.shapes, name))
            for whole in [own, own.upper()] if is_datum else [own]:
                if self._is_tensor(whole, indices[count:], own):
                    digits = str(indices[-1])
                    is_pair = len(indices) == 1 and len(digits) == 2 and self._symbol(Symbol(whole)).shape[-1] > 1
                    return Symbol(whole), tuple(map(int, digits)) if is_pair else indices[count:]
        return None

    def _is_tensor(self, whole: str, indices: Sequence[int], own: str) -> bool:
        if 0 in indices:  # w_0 is a bias, or a starting point
            return False
        shape = entry_for(self.model.shapes, whole)
        if shape is not None:
            is_own_matrix = (
                len(indices) == 1 and whole == own and entry_for(self.model.shapes, member(own, tuple(indices)))
            )
            return bool(shape) and not is_own_matrix and (whole == own or len(shape) == 2)
        is_known = Symbol(whole) in self.point or entry_for(self.model.definitions, whole) is not None
        if not is_known or whole in self.trace.asking:
            return False
        self.trace.asking.add(whole)  # y = y_1 + y_2 must not ask itself
        try:
            return not tensors.is_scalar(self._value(Symbol(whole)))
        finally:
            self.trace.asking.remove(whole)

    def whole_number(self, expression: Basic) -> int:
        if type(known := self.point.get(expression)) is int:
            return known
        value = self._value(expression)
        if isinstance(value, np.ndarray) or not self.mp.isint(whole := self._snapped(value)):
            raise Unevaluable("an index or a limit is not a whole number there")
        return int(whole)

    def name_of(self, named: Basic) -> str:
        """The name of a symbol, or of an element at the present values of its indices."""
        if named.is_Symbol:
            return str(named.name)
        if type(named).__name__ != "Element" or not named.args[0].is_Symbol:
            raise Unevaluable("a single name is needed")
        indices = tuple(map(self.whole_number, named.args[1:]))
        if min(indices) < 0:
            raise Unevaluable("an index is negative there")
        return member(named.args[0].name, indices)

    def _Element(self, node: Expr) -> Value:
        if node.args[0].is_Symbol:
            return self._value(Symbol(self.name_of(node)))
        return tensors.entry(lift(self._value(node.args[0])), [self.whole_number(index) for index in node.args[1:]])

    def _Decimal(self, node: Expr) -> Value:
        return self.point[node] if node in self.point else self.mp.mpf(node.args[0].name)

    def _Labelled(self, node: Expr) -> Value:
        return self._value(node.args[1])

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

    _Dotted = _Factors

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
        return np.arcsinh(weights * value).sum((-2, -1), keepdims=True)  # type: ignore[no-any-return]


def is_sizeless(part: Basic) -> bool:
    """Whether it is a multiple of an identity matrix that has no stated size."""
    if isinstance(part, Identity):
        return not part.args
    is_wrapper = type(part).__name__ in ("Factors", "Dotted", "Negated", "Quotient", "Transpose", "Raised")
    return is_wrapper and any(map(is_sizeless, part.args))
