"""The evaluator extended to totals, limits and derivatives of anything, nested or not.

A total of a plain formula goes to `quadrature`, which copes with kinks, peaks and far tails. Any other is taken on a
fixed grid along an axis of its own.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from typing import Any

import numpy as np
from sympy import Basic, Expr, Rational, Symbol, finite_diff_weights

from derive.core import forms
from derive.core.exact import map_args, release, substitute
from derive.core.forms import Derivative, Element, Labelled, Raised, Transpose
from derive.core.model import entry_for, key_of, split
from derive.core.nodes import Binder, Integral
from derive.numeric import quadrature, tensors
from derive.numeric.algebra import AlgebraEvaluator
from derive.numeric.arrays import NoArrayForm
from derive.numeric.named import Value
from derive.numeric.quadrature import Array, NotReal, Scaled, Unevaluable
from derive.numeric.tensors import lift

_MATRIX_NODES = (forms.Grid, forms.Identity, forms.Listed, forms.Norm, forms.Trace, forms.Kronecker, forms.Softmax)
_SHORT_SUM = 60
_LONGEST_SERIES = 600
_GRID_STEPS = (12, 16, 24, 32, 40)
_DIFFERENCE_STEPS = (2e-3, 3e-3, 1e-3, 1.5e-3, 1e-3)
_HIGHEST_ORDER = 12
_released = lru_cache(maxsize=1024)(release)


@dataclass
class CalculusEvaluator(AlgebraEvaluator):
    def plain(self, expression: Basic) -> Any:
        """An ordinary SymPy formula in numbers alone, with the definitions put in."""
        return _released(self._inlined(expression, frozenset(self.point)))

    def _inlined(self, node: Basic, bound: frozenset[Symbol]) -> Any:
        if isinstance(node, _MATRIX_NODES):
            raise NoArrayForm("it holds a matrix")
        if (formula := self.formula_for(node, bound)) is not None:
            return self._inlined(formula, bound)
        if self._is_vector(node):
            raise NoArrayForm("it holds a vector")
        if isinstance(node, Element) and node.args[0].is_Symbol:
            return node
        bound |= {node.variable} if isinstance(node, Binder) else set()
        return map_args(node, lambda arg: self._inlined(arg, bound))

    def _is_vector(self, node: Basic) -> bool:
        if node in self.point:
            return not tensors.is_scalar(self.point[node])
        return isinstance(node, Symbol | Element) and bool(entry_for(self.model.shapes, key_of(node)))

    def formula_for(self, node: Basic, bound: frozenset[Symbol] = frozenset()) -> Basic | None:
        """What a defined name, a call of a defined function or a label stands for."""
        if isinstance(node, Labelled | Transpose):
            return node.args[-1]
        definition = None if node in bound else self.model.definition_of(node)
        if definition is None:
            return None
        changed = definition.bindings(tuple(map(Rational, split(node.name)[1])) if node.is_Symbol else node.args[1:])
        return substitute(self._inlined(definition.body, bound | set(changed)), changed) if changed else definition.body

    def _scaled(self, constant: Basic) -> Scaled:
        value = self._value(constant)
        if isinstance(value, np.ndarray):
            raise NoArrayForm("it varies with an outer variable")
        return self.as_scaled(value)

    def _by_quadrature(self, node: Binder) -> Value | None:
        try:
            plain = self.plain(node)
            if any(isinstance(self._value(end), np.ndarray) for end in plain.args[2:]):
                return None
            return super()._Integral(plain)
        except NoArrayForm:
            return None

    def _Integral(self, node: Binder) -> Value:
        low, high = self._value(node.low), self._value(node.high)
        if not isinstance(low, np.ndarray) and not isinstance(high, np.ndarray) and low >= high:
            return self.mp.zero if low == high else -self._Integral(node.over(node.body, node.high, node.low))
        if (value := self._by_quadrature(node)) is not None:
            return value
        return self.on_grid(node.body, node.variable, low, high)

    def grid(
        self, low: Value, high: Value, centre: Value = 0, width: Value = 1, is_coarse: bool = False
    ) -> tuple[int, Array, Array, Array]:
        """A new axis with its nodes and weights, and which of the nodes are far out."""
        low, high = lift(low), lift(high)
        open_below, open_above = bool(np.isinf(low).all()), bool(np.isinf(high).all())
        offsets, weights, outer = quadrature.fixed_rule(
            open_below + open_above, _GRID_STEPS[self.fineness] // (1 + is_coarse)
        )
        axis = self.new_axis(len(offsets))
        offsets, weights, outer = (tensors.spread(part, axis) for part in (offsets, weights, outer))
        if not open_below and not open_above:
            return axis, np.where(offsets > 0, low, high) + offsets * (high - low), weights * (high - low), outer
        start = lift(centre) if open_below and open_above else high if open_below else low
        return axis, start + (-1 if open_below else 1) * offsets * lift(width), weights * lift(width), outer

    def on_grid(self, body: Expr, variable: Symbol, low: Value, high: Value, *placing: Value) -> Value:
        axis, nodes, weights, outer = self.grid(low, high, *placing)
        try:
            values = lift(self.bound({variable: nodes})._value(body))
        finally:
            del self.trace.axes[axis]
        # Far out, a ratio of two underflows is lost, and should have been 0.
        terms = tensors.scale(weights, np.where(outer & ~np.isfinite(values), 0.0, values))
        listed = np.abs(tensors.gathered(terms, axis, outer.size))
        if (listed[[0, -1]].max(0) > 1e-7 * listed.max()).any() and not self.trace.axes:
            raise Unevaluable("an integral does not settle there")
        return tensors.summed(terms, [axis])

    def _Sum(self, node: Binder) -> Value:
        low, high = self._value(node.low), self._value(node.high)
        if isinstance(low, np.ndarray) or isinstance(high, np.ndarray):
            raise Unevaluable("the limit of a sum varies with another variable")
        if high - low > _SHORT_SUM and (value := self._by_quadrature(node)) is not None:
            return value
        if self.mp.isfinite(high):
            return self.added(each._value(node.body) for each in self.each(node))
        terms, sizes = [], []
        for index in range(start := self.whole_number(node.low), start + _LONGEST_SERIES):
            terms.append(self.bound({node.variable: index})._value(node.body))
            sizes.append(self.size(terms[-1]))
            if len(terms) > 20 and max(sizes[-8:]) <= 1e-15 * max(sizes):
                self.trace.rough += 1
                return self._apply("Terms", terms)
        raise Unevaluable("a series converges too slowly there, or not at all")

    def _Antiderivative(self, node: Expr) -> Value:
        body, variable = node.args
        return self._value(Integral(body, variable, Rational(1, 2), variable))

    def _Bracket(self, node: Binder) -> Value:
        return self.added(-side * self._approaching(node, end, side) for end, side in ((node.high, -1), (node.low, 1)))

    def _Limit(self, node: Binder) -> Value:
        before = self.trace.rough
        value = self._approaching(node, node.args[2], int(node.args[3]))
        if self.trace.rough > before:
            self.trace.doubts["floating point cannot take this limit safely"] = None
        return value

    def _approaching(self, node: Binder, end: Expr, side: int) -> Value:
        at = self._value(end)
        if isinstance(node, forms.Limit) or not (isinstance(at, np.ndarray) or self.mp.isfinite(at)):
            side = side if self.mp.isfinite(at) else -1 if at > 0 else 1
        else:
            try:
                value = self.bound({node.variable: at})._value(node.body)
                if isinstance(value, np.ndarray) or self.mp.isfinite(value):
                    return value
            except (ZeroDivisionError, NotReal):
                pass
        value = self.nearby(node, end, side)
        if isinstance(value, np.ndarray):
            return value
        # What is left of a limit of 0 or of infinity is as extreme as the step that was taken.
        size, extreme = self.mp.mag(value) if value and self.mp.isfinite(value) else 0, 5 * self.digits
        return (
            self.mp.zero
            if size < -extreme
            else self.mp.sign(value) * self.mp.inf
            if size > extreme
            else self.mp.mpf(value)
        )

    def _Derivative(self, node: Expr) -> Value:
        body, by, order = node.args[0], node.args[1], self.whole_number(node.args[2])
        exponent = self._value(by.args[1]) if isinstance(by, Raised) or by.is_Pow else None
        name = self.name_of(by if exponent is None else by.args[0])
        whole, place = (None if entry_for(self.model.definitions, name) else self.whole_of(name)) or (Symbol(name), ())
        start = self._symbol(whole)
        if not 0 <= order <= _HIGHEST_ORDER:
            raise Unevaluable("the order of this derivative is out of reach")

        def moved(change: Value, at: CalculusEvaluator = self) -> Value:
            if exponent is None:
                return at.bound({whole: at._apply("Add", [start, change])})._value(body)
            raised = at._apply("Add", [at._apply("Raised", [start, exponent]), change])
            return at.bound({whole: at._apply("Raised", [raised, 1 / exponent])})._value(body)

        if tensors.is_scalar(start):
            return self._along_line(
                moved, order, start if exponent is None else self._apply("Raised", [start, exponent])
            )
        units = np.eye(start.shape[-2] * start.shape[-1]).reshape(-1, *start.shape[-2:])
        if place:
            units = units[np.abs(tensors.entry(units, place)).sum((-2, -1)) > 0]
        if order > 1 and len(units) > 1:
            return self._value(Derivative(Derivative(body, by, order - 1), by, 1))
        return self._along_axes(moved, units, order, (len(units), 1) if place else start.shape[-2:])

    _Gradient = _Derivative

    def _Change(self, node: Expr) -> Value:
        """The derivative along one arbitrary direction, which is the same throughout a world."""
        starts = {name: lift(self._symbol(name)) for name in node.args[1:] or map(Symbol, self.model.varying)}
        ways = {s: self.world.features(f"d{s}", v.size).reshape(v.shape) / 3 for s, v in starts.items()}

        def moved(change: Value, at: CalculusEvaluator = self) -> Value:
            return at.bound({s: start + float(change) * ways[s] for s, start in starts.items()})._value(node.args[0])

        return self._along_line(moved, 1, self.mp.one)

    def _along_line(self, moved: Any, order: int, start: Value) -> Value:
        before = self.trace.rough
        moved(self.mp.zero)
        if self.trace.rough == before and not isinstance(start, np.ndarray):
            return self.exact_derivative(lambda fine, change: moved(change, fine), order)
        offsets, weights = _stencil(order)
        steps = _DIFFERENCE_STEPS[self.fineness] * order**2 * np.where(lift(start) == 0, 1, np.abs(lift(start)))
        step: Value = steps if isinstance(start, np.ndarray) else steps.item()
        terms = [lift(moved(offset * step)) * weight for offset, weight in zip(offsets, weights, strict=True)]
        return _difference(terms) / step**order

    def _along_axes(self, moved: Any, units: Array, order: int, shape: tuple[int, ...]) -> Value:
        """A gradient has the shape of its variable, and a Jacobian is outputs by inputs."""
        offsets, weights = _stencil(order)
        step = _DIFFERENCE_STEPS[self.fineness] * order**2
        changes = (np.array(offsets)[:, None, None, None] * step * units).reshape(-1, *units.shape[1:])
        with self.axis(len(changes)) as axis:
            values = tensors.gathered(moved(tensors.spread(changes, axis)), axis, len(changes))
        values = values.reshape(len(offsets), len(units), *values.shape[1:])
        slopes = _difference([weight * value for weight, value in zip(weights, values, strict=True)]) / step**order
        if len(units) == 1:
            return slopes[0]
        slopes = np.moveaxis(slopes, 0, -1)
        if slopes.shape[-3:-1] == (1, 1):
            return slopes.reshape(*slopes.shape[:-3], *shape)
        if 1 not in shape or 1 not in slopes.shape[-3:-1]:
            raise Unevaluable("the derivative of a matrix, or of a vector by a matrix, has no agreed layout")
        return slopes[..., 0, :] if slopes.shape[-2] == 1 else slopes[..., 0, :, :].mT


def _difference(terms: list[Array]) -> Array:
    """A finite difference cancels far more than other sums do before it is only rounding."""
    return tensors.snapped(reduce(np.add, terms), 1e-3 * reduce(np.add, map(np.abs, terms)))


@cache
def _stencil(order: int) -> tuple[list[int], list[float]]:
    reach = (order + 1) // 2 + 2
    offsets = list(range(-reach, reach + 1))
    pairs = [(at, float(w)) for at, w in zip(offsets, finite_diff_weights(order, offsets, 0)[-1][-1], strict=True) if w]
    return [at for at, _ in pairs], [weight for _, weight in pairs]
