"""A mean that involves one named law and nothing else, by the quadrature that `verify` uses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from sympy import Basic, Expr, Symbol, exp, log

from derive.core import forms
from derive.core.exact import substitute
from derive.core.law import Law
from derive.core.model import INDICES, MOMENTS, Model, key_of
from derive.core.nodes import Absolute, Decimal, Expectation, Probability, Sum, Variance, divisors, subexpressions
from derive.distributions.catalogue import law_of_family
from derive.numeric.arrays import NoArrayForm
from derive.numeric.cells import large_table_of
from derive.numeric.dependence import are_independent
from derive.numeric.evaluator import Evaluator, Number

if TYPE_CHECKING:
    from derive.numeric.chance import ChanceEvaluator

_TOTAL = Symbol("#total")
# The law of the sum of n draws. The engine derives these from the densities, and never looks here.
_SUMS: dict[str, Callable[..., tuple[str, tuple[Expr, ...]]]] = {
    "Normal": lambda n, mean, variance: ("Normal", (n * mean, n * variance)),
    "Exponential": lambda n, rate: ("Gamma", (n, rate)),
    "Gamma": lambda n, shape, rate: ("Gamma", (n * shape, rate)),
    "Poisson": lambda n, rate: ("Poisson", (n * rate,)),
    "Bernoulli": lambda n, chance: ("Binomial", (n, chance)),
    "Binomial": lambda n, trials, chance: ("Binomial", (n * trials, chance)),
}


def under_one_law(evaluator: ChanceEvaluator, node: Expr) -> Number | None:
    """None if the mean needs more than that."""
    if not evaluator.model.laws or (len(node.args) > 1 and not isinstance(node, Probability)):
        return None
    try:
        plain = evaluator.plain(node)
        plain, law = _in_its_total(plain, evaluator.model) or (plain, _sole_law(plain, evaluator.model))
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


def _in_its_total(mean: Basic, model: Model) -> tuple[Basic, Law] | None:
    """A mean that holds an iid sample only through its sum, and for which a joint grid would be too coarse."""
    sums = {
        node
        for node in subexpressions(mean)
        if isinstance(node, Sum) and node.body == forms.Element(*node.body.args[:1], node.variable)
    }
    keys = {(key_of(total.body), total.high - total.low + 1) for total in sums}
    if len(keys) != 1:
        return None
    ((key, count),) = keys
    law, inner = model.laws.get(key), substitute(mean, dict.fromkeys(sums, _TOTAL))
    origin = law and law.origin
    names = {key_of(node) for node in subexpressions(inner)} | {
        symbol.name for symbol in (law.parameters if law else ())
    }
    is_iid = are_independent(model, key.replace("*", "1"), key.replace("*", "2")) and not (
        law and law.parameters & set(INDICES)
    )
    is_rough = (
        isinstance(inner, Probability) or inner.has(exp, log, Absolute) or any(d.has(_TOTAL) for d in divisors(inner))
    )
    is_alone = not any(map(model.is_random, names)) and all(map(_is_scalar_form, list(subexpressions(inner))[1:]))
    if not (origin and origin.name in _SUMS and is_iid and is_rough and is_alone):
        return None
    name, arguments = _SUMS[origin.name](count, *origin.sampler_arguments)
    return inner, replace(law_of_family(name, arguments), random=_TOTAL, name=Symbol("#density"))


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
