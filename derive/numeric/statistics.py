"""A mean that holds an iid sample only through its sum or an extreme, as a mean under the law of that statistic.

A joint grid over the sample is slow, and too coarse for an event or a pole.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from sympy import Basic, Expr, S, Symbol, exp, log

from derive.core.exact import substitute
from derive.core.forms import Element, Optimum
from derive.core.law import Law
from derive.core.logic import AllOf, Compare
from derive.core.model import INDICES, MOMENTS, Model, key_of, stem_of
from derive.core.nodes import (
    Absolute,
    Binder,
    Cases,
    Extremum,
    Factors,
    Indicator,
    Integral,
    Maximum,
    Minimum,
    Probability,
    Sum,
    Variance,
    contains,
    divisors,
    subexpressions,
)
from derive.distributions.catalogue import law_of_family
from derive.numeric.dependence import are_independent

_STATISTIC, _POINT, _EARLIER = map(Symbol, ("#statistic", "#extreme", "#earlier"))
# The law of the sum of n draws. The engine derives these from the densities, and never looks here.
_SUMS: dict[str, Callable[..., tuple[str, tuple[Expr, ...]]]] = {
    "Normal": lambda n, mean, variance: ("Normal", (n * mean, n * variance)),
    "Exponential": lambda n, rate: ("Gamma", (n, rate)),
    "Gamma": lambda n, shape, rate: ("Gamma", (n * shape, rate)),
    "Poisson": lambda n, rate: ("Poisson", (n * rate,)),
    "Bernoulli": lambda n, chance: ("Binomial", (n, chance)),
    "Binomial": lambda n, trials, chance: ("Binomial", (n * trials, chance)),
}


class Reduced(NamedTuple):
    # With one variable in the statistic's place.
    mean: Basic
    # Of each of the `size` draws.
    law: Law
    size: Expr
    # 1 for the greatest, −1 for the least, and None for the sum.
    way: Expr | None


def in_one_statistic(mean: Basic, model: Model) -> Reduced | None:
    found = {node for node in subexpressions(mean) if type(node) in (Sum, Optimum) and _is_of_draws(node)}
    kinds = {(key_of(node.body), *_kind_of(node, model)) for node in found}
    if len(kinds) != 1:
        return None
    ((key, way, count),) = kinds
    law, inner = model.laws.get(key), substitute(mean, dict.fromkeys(found, _STATISTIC))
    if law is None or count is None or law.parameters & set(INDICES) or model.shapes.get(key):
        return None
    names = {key_of(node) for node in subexpressions(inner)} | {symbol.name for symbol in law.parameters}
    if any(map(model.is_random, names)) or not are_independent(model, key.replace("*", "1"), key.replace("*", "2")):
        return None
    return Reduced(inner, law, count, way)


def _is_of_draws(node: Binder) -> bool:
    return isinstance(node.body, Element) and node.body.args[1:] == (node.variable,)


def _kind_of(node: Binder, model: Model) -> tuple[Expr | None, Expr | None]:
    """Its way, and the number of draws."""
    is_sum = isinstance(node, Sum)
    count = (
        node.args[-1] - node.args[-2] + 1 if is_sum or node.args[3:] else model.lengths.get(stem_of(key_of(node.body)))
    )
    return None if is_sum else node.args[2], count


def law_of_sum(reduced: Reduced) -> Law | None:
    """None where the joint grid does well: for a polynomial."""
    mean, origin = reduced.mean, reduced.law.origin
    is_rough = isinstance(mean, Probability) or mean.has(exp, log, Absolute)
    if origin is None or origin.name not in _SUMS or not (is_rough or any(d.has(_STATISTIC) for d in divisors(mean))):
        return None
    law = law_of_family(*_SUMS[origin.name](reduced.size, *origin.sampler_arguments))
    return replace(law, random=_STATISTIC, name=Symbol("#density"))


def of_extreme(reduced: Reduced) -> Expr | None:
    """The mean as integrals. One of the draws is at the point, and all the others lie on one side of it."""
    mean, law, count, way = reduced
    statistic, density = mean.args[0], law.pieces[0].density
    statistic = statistic.args[0] if isinstance(statistic, AllOf) and len(statistic.args) == 1 else statistic
    if law.discrete or law.pieces[1:] or way not in (1, -1) or mean.args[1:]:
        return None

    def side(point: Expr) -> Expr:
        ends = (law.low, point) if way == 1 else (point, law.high)
        return Integral(substitute(density, {law.variable: _EARLIER}), _EARLIER, *ends)

    def average(body: Expr) -> Expr:
        weight = count * substitute(density, {law.variable: _POINT}) * side(_POINT) ** (count - 1)
        return Integral(Factors(substitute(body, {_STATISTIC: _POINT}), weight), _POINT, law.low, law.high)

    if isinstance(mean, Probability):
        name, sign, bound = (
            statistic.links[0] if isinstance(statistic, Compare) and not statistic.links[1:] else [S.NaN] * 3
        )
        if name != _STATISTIC or sign[0] not in "<>" or bound.has(_STATISTIC):
            return None
        every = side(Minimum(Maximum(bound, law.low), law.high)) ** count
        return every if (sign[0] == "<") == (way == 1) else 1 - every
    if contains(statistic, *MOMENTS, Indicator, Absolute, Extremum, Cases):
        return None
    return average(statistic**2) - average(statistic) ** 2 if isinstance(mean, Variance) else average(statistic)
