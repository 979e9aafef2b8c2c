"""A mean that involves one named law and nothing else, by the quadrature that `verify` uses."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from sympy import Basic, Expr, Symbol

from derive.core import forms
from derive.core.law import Law
from derive.core.model import MOMENTS, Model, key_of
from derive.core.nodes import (
    Decimal,
    Expectation,
    Probability,
    Variance,
    subexpressions,
)
from derive.numeric.arrays import NoArrayForm
from derive.numeric.cells import large_table_of
from derive.numeric.evaluator import Evaluator, Number
from derive.numeric.statistics import in_one_statistic, law_of_sum, of_extreme

if TYPE_CHECKING:
    from derive.numeric.chance import ChanceEvaluator


def under_one_law(evaluator: ChanceEvaluator, node: Expr) -> Number | None:
    """None if the mean needs more than that."""
    if not evaluator.model.laws or (len(node.args) > 1 and not isinstance(node, Probability)):
        return None
    try:
        plain = evaluator.plain(node)
        reduced = in_one_statistic(plain, evaluator.model)
        if reduced and not all(map(_is_scalar_form, list(subexpressions(reduced.mean))[1:])):
            reduced = None
        if reduced and reduced.way is not None:
            formula = None if evaluator.trace.axes else of_extreme(reduced)
            return None if formula is None else evaluator._value(formula)
        plain, law = (reduced.mean, law_of_sum(reduced)) if reduced else (plain, _sole_law(plain, evaluator.model))
        if law is None:
            return None
        law = replace(law, pieces=tuple(replace(piece, density=evaluator.plain(piece.density)) for piece in law.pieces))
        point = {symbol: value for symbol, value in evaluator.point.items() if symbol != law.random}
        scalar = _OneLaw(point, (law,), evaluator.digits, evaluator.careful, outer=replace(evaluator, outcomes=None))
        if len(point) == len(evaluator.point):  # so that the errors of its totals are counted
            scalar.totals, scalar.used = evaluator.totals, evaluator.used
        evaluator.trace.rough += 1
        return scalar._value(plain)
    except NoArrayForm:
        return None


def _sole_law(mean: Basic, model: Model) -> Law | None:
    inner = list(subexpressions(mean))[1:]
    names = {key_of(node) for node in inner if model.is_random(key_of(node))}
    if len(names) != 1 or "*" in min(names) or not all(map(_is_scalar_form, inner)):
        return None
    law = model.law_of(min(names))
    if (
        law is None
        or large_table_of(model, min(names))
        or any(model.is_random(symbol.name) for symbol in law.parameters)
    ):
        return None
    return replace(law, random=Symbol(min(names)), name=Symbol("#density"))


def _is_scalar_form(node: Basic) -> bool:
    if isinstance(node, Expectation | Variance):
        return len(node.args) == 1
    return not isinstance(node, (*MOMENTS, forms.Pinned, forms.Derivative, forms.Optimum))


@dataclass
class _OneLaw(Evaluator):
    """The scalar evaluator, which asks the general one for the value of each name that is not its own."""

    outer: ChanceEvaluator = field(kw_only=True)

    def _value(self, expression: Basic) -> Number:
        is_own = expression in self.point and expression not in self.outer.point
        if is_own or not isinstance(expression, Symbol | forms.Element | Decimal):
            name = type(expression).__name__
            if not (expression.is_Atom or hasattr(self, f"_{name}") or self._function(name)):
                raise NoArrayForm("it is not a plain formula")
            return super()._value(expression)
        value = self.outer._value(expression)
        if isinstance(value, np.ndarray):
            raise NoArrayForm("it varies with an outer variable")
        return self.mp.mpf(value)
