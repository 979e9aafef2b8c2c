"""The evaluator extended to a world of names: definitions, data, and the entries of vectors and matrices.

A value is an mpmath number where it can be, and an array in the layout of `tensors` where it must be.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sympy import Basic, Expr, Symbol

from derive.core.forms import CONSTANT, LOG_BASE, Element
from derive.core.model import Model, entry_for, member, split, stem_of
from derive.numeric import tensors
from derive.numeric.evaluator import Evaluator, Number
from derive.numeric.quadrature import NotReal, Unevaluable
from derive.numeric.tensors import lift
from derive.numeric.world import World

Value = Any
_MOST_ENTRIES = 4_000_000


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
class NamedEvaluator(Evaluator):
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

    @np.errstate(invalid="ignore")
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
            is_datum = count == 0 and len(stem) == 1 and (len(indices) == 2 or bool(entry_for(self.model.shapes, name)))
            for whole in [own, own.upper()] if is_datum else [own]:
                if self._is_tensor(whole, indices[count:], own):
                    digits = str(indices[-1])
                    is_pair = (
                        len(indices) == 1
                        and len(digits) == 2
                        and "0" not in digits
                        and own == whole
                        and self._symbol(Symbol(whole)).shape[-1] > 1
                    )
                    return Symbol(whole), tuple(map(int, digits)) if is_pair else indices[count:]
        return None

    def _is_tensor(self, whole: str, indices: Sequence[int], own: str) -> bool:
        if 0 in indices:  # w_0 is a bias, or a starting point
            return False
        shape = entry_for(self.model.shapes, whole)
        if shape is not None:
            is_own_shape = (
                whole == own and len(indices) == 1 and bool(entry_for(self.model.shapes, member(own, (*indices,))))
            )
            return bool(shape) and not is_own_shape and (whole == own or len(shape) == 2)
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
        if not isinstance(named, Element) or not named.args[0].is_Symbol:
            raise Unevaluable("a single name is needed")
        indices = tuple(map(self.whole_number, named.args[1:]))
        if min(indices) < 0:
            raise Unevaluable("an index is negative there")
        return member(named.args[0].name, indices)

    def _Element(self, node: Expr) -> Value:
        if node.args[0].is_Symbol:
            return self._value(Symbol(self.name_of(node)))
        return tensors.entry(lift(self._value(node.args[0])), [self.whole_number(index) for index in node.args[1:]])
