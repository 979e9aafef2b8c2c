"""A function of one number, cut into the intervals on which it is one smooth formula."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cmp_to_key
from itertools import pairwise
from typing import NamedTuple

from sympy import Basic, Expr, S, Symbol, ceiling, exp, floor, log

from derive.core import tensors
from derive.core.exact import map_args
from derive.core.facts import Facts
from derive.core.law import Span
from derive.core.logic import Compare
from derive.core.nodes import Absolute, Cases, Extremum, Indicator, Maximum, Sign, depends, divisors, subexpressions
from derive.rules.equations import zeros
from derive.rules.powers import resolved
from derive.rules.rule import Stuck

KINKED = (Absolute, Extremum, Cases, Indicator, Sign, floor, ceiling, tensors.Relu, tensors.Greatest)
_PLAINER: dict[type, Callable[[Expr], Expr]] = {
    tensors.Sigmoid: lambda u: 1 / (1 + exp(-u)),
    tensors.Softplus: lambda u: log(1 + exp(u)),
    tensors.Relu: lambda u: Maximum(u, 0),
    Sign: lambda u: Indicator(Compare(u, ">", 0)) - Indicator(Compare(u, "<", 0)),
}


class Piece(NamedTuple):
    low: Expr
    high: Expr
    formula: Expr
    facts: Facts


def plainer(formula: Basic) -> Expr:
    """With the activation functions spelled out, for the rules that know only ordinary ones."""
    formula = map_args(formula, plainer)
    return _PLAINER[type(formula)](*formula.args) if type(formula) in _PLAINER else formula


def in_order(points: Iterable[Expr], span: Span, facts: Facts) -> list[Expr]:
    """Those strictly inside the span, least first. Raises Undecided where the order is unknown."""
    inside = [point for point in dict.fromkeys(points) if facts.decide(Span(span.low, span.high).condition(point))]
    return sorted(inside, key=cmp_to_key(lambda a, b: -1 if facts.precedes(a, b) else 1))


def pieces_of(formula: Expr, x: Symbol, span: Span, facts: Facts) -> list[Piece]:
    """Also cut where it divides by 0."""
    inside = facts.assume(Span(span.low, span.high).condition(x))
    formula = resolved(formula, inside)
    nodes = [node for node in subexpressions(formula) if depends(node, x)]
    gaps = [node.args[0] for node in nodes if isinstance(node, Absolute)]
    gaps += [a - b for node in nodes if isinstance(node, Compare) for a, _, b in node.links]
    gaps += [a - b for node in nodes if isinstance(node, Extremum) for a, b in pairwise(node.args)]
    simple = [gap for gap in gaps if not gap.has(Extremum, Cases)] or gaps
    cuts = in_order((root for gap in (*simple, *divisors(formula)) for root in zeros(gap, x, inside)), span, facts)
    if cuts:
        ends = pairwise([span.low, *cuts, span.high])
        return [piece for low, high in ends for piece in pieces_of(formula, x, Span(low, high), facts)]
    if any(isinstance(node, KINKED) for node in nodes):
        formula = _as_at(formula, x, inner_point(span.low, span.high), facts)
    return [Piece(span.low, span.high, formula, inside)]


def inner_point(low: Expr, high: Expr) -> Expr:
    if low.is_infinite:
        return S.Zero if high.is_infinite else high - 1
    return low + 1 if high.is_infinite else (low + high) / 2


def _as_at(node: Basic, x: Symbol, point: Expr, facts: Facts) -> Expr:
    """With each branch chosen as it is at the point."""

    def holds(condition: Basic) -> bool:
        return facts.decide(map_args(condition, lambda side: side.xreplace({x: point})))

    node = map_args(node, lambda arg: _as_at(arg, x, point, facts))
    if not isinstance(node, KINKED) or not depends(node, x):
        return node
    if isinstance(node, Absolute):
        return node.args[0] if holds(Compare(node.args[0], ">=", 0)) else -node.args[0]
    if isinstance(node, Extremum):
        sign = ">=" if isinstance(node, Maximum) else "<="
        return next(a for a in node.args if all(holds(Compare(a, sign, b)) for b in node.args))
    if isinstance(node, Indicator):
        return S(int(holds(node.args[0])))
    if isinstance(node, Cases) and (
        values := [value for value, test in node.branches if test is S.true or holds(test)]
    ):
        return values[0]
    raise Stuck
