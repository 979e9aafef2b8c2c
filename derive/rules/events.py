"""An event in one variable, as disjoint spans."""

from __future__ import annotations

from functools import cmp_to_key
from itertools import pairwise

from sympy import Basic, Expr, S, Symbol, ceiling, floor

from derive.core.algebra import linear
from derive.core.exact import substitute
from derive.core.facts import Facts
from derive.core.law import Span
from derive.core.logic import MIRRORED, AllOf, AnyOf, Compare, negate
from derive.core.nodes import Cases, Indicator, contains, depends, subexpressions
from derive.rules.equations import neat, zeros
from derive.rules.powers import resolved
from derive.rules.rule import Stuck


def spans_where(event: Basic, x: Symbol, within: Span, discrete: bool, facts: Facts) -> list[Span]:
    """The parts of `within` in which the event holds. Raises Undecided where that depends on the parameters."""
    if event is S.true:
        return [within]
    if isinstance(event, AnyOf):
        first, *others = event.args
        rest = AllOf(negate(first), AnyOf(*others) if len(others) > 1 else others[0])
        return [*spans_where(first, x, within, discrete, facts), *spans_where(rest, x, within, discrete, facts)]
    if isinstance(event, AllOf) or (isinstance(event, Compare) and len(event.links) > 1):
        spans = [within]
        for part in event.args if isinstance(event, AllOf) else [Compare(*link) for link in event.links]:
            spans = [found for span in spans for found in spans_where(part, x, span, discrete, facts)]
        return spans
    if not isinstance(event, Compare):
        raise Stuck
    if within.is_point or not depends(event, x):
        return [within] if _holds_at(event, x, within.low, facts) else []
    left, operator, right = event.links[0]
    line = linear(left - right, x)
    solutions = _half_lines(*line, operator, facts) if line else _by_cells(event, x, within, discrete, facts)
    return [part for span in solutions if (part := _overlap(span, within, discrete, facts))]


def _holds_at(event: Compare, x: Symbol, point: Expr, facts: Facts) -> bool:
    left, operator, right = event.links[0]
    value = neat(resolved(substitute(left - right, {x: point}), facts), facts)
    if value.has(S.NaN, S.ComplexInfinity, S.ImaginaryUnit) or (value.is_number and not value.is_extended_real):
        raise Stuck
    return facts.decide(Compare(value, operator, 0))


def _half_lines(slope: Expr, intercept: Expr, operator: str, facts: Facts) -> list[Span]:
    if not facts.decide(Compare(slope, ">", 0)):
        if not facts.decide(Compare(slope, "<", 0)):
            return [Span()] if facts.decide(Compare(intercept, operator, 0)) else []
        operator = MIRRORED[operator]
    bound = neat(-intercept / slope, facts)
    below, above = Span(high=bound, high_closed=operator == "<="), Span(bound, low_closed=operator == ">=")
    return {"<": [below], ">": [above], "=": [Span.closed(bound, bound)], "!": [below, above]}[operator[0]]


def _by_cells(event: Compare, x: Symbol, within: Span, discrete: bool, facts: Facts) -> list[Span]:
    """Between neighbouring zeros and poles the comparison cannot change, so one point decides each stretch."""
    left, _, right = event.links[0]
    if contains(event, floor, ceiling, Cases, Indicator):
        raise Stuck
    inside = facts.assume(within.condition(x))
    bases = [node.base for node in subexpressions(left - right) if node.is_Pow and not facts.nonnegative(node.exp)]
    poles = [pole for base in bases for pole in zeros(base, x, inside)]
    interior = points_inside([*zeros(left - right, x, inside), *poles], within.low, within.high, facts)
    points = [within.low, *interior, within.high]

    def includes(point: Expr) -> bool:
        if point in (S.Infinity, S.NegativeInfinity) or not discrete:
            return False  # a single point carries no mass
        try:
            return _holds_at(event, x, point, facts)
        except Stuck:
            # Where the range starts at 0, 1/X and log X take their one-sided limits.
            return bool(point == within.low == 0) and _holds_at(event, x, point_between(*points[:2]), facts)

    spans: list[Span] = []
    for low, high in pairwise(points):
        if _holds_at(event, x, point_between(low, high), facts):
            joins = bool(spans) and spans[-1].high == low and (spans[-1].high_closed or not discrete)
            start = spans.pop() if joins else Span(low, low_closed=includes(low))
            spans.append(Span(start.low, high, start.low_closed, includes(high)))
    covered = {end for span in spans for end in (span.low, span.high)}
    lone = [
        p for p in points if p not in covered and not any(facts.holds(s.condition(p)) for s in spans) and includes(p)
    ]
    return spans + [Span.closed(point, point) for point in lone]


def points_inside(points: list[Expr], low: Expr, high: Expr, facts: Facts) -> list[Expr]:
    """Those strictly between low and high, in increasing order."""
    kept = [point for point in dict.fromkeys(points) if facts.precedes(low, point) and facts.precedes(point, high)]
    return sorted(kept, key=cmp_to_key(lambda a, b: -1 if facts.precedes(a, b) else 1))


def point_between(low: Expr, high: Expr) -> Expr:
    if low is S.NegativeInfinity:
        return S.Zero if high is S.Infinity else high - 1
    return low + 1 if high is S.Infinity else (low + high) / 2


def _overlap(span: Span, within: Span, discrete: bool, facts: Facts) -> Span | None:
    if discrete:
        span = _integers_in(span, facts)
        if facts.decide(Compare(span.high, "<", within.low)) or facts.decide(Compare(span.low, ">", within.high)):
            return None
        if span.is_point:
            return span
        low = span.low if facts.precedes(within.low, span.low) else within.low
        high = span.high if facts.precedes(span.high, within.high) else within.high
        is_own = (low, high) == (span.low, span.high)
        return None if is_own and facts.decide(Compare(high, "<", low)) else Span.closed(low, high)
    if span.is_point or not facts.precedes(within.low, span.high) or not facts.precedes(span.low, within.high):
        return None
    lower = span if facts.precedes(within.low, span.low) else within
    upper = span if facts.precedes(span.high, within.high) else within
    return Span(lower.low, upper.high, lower.low_closed, upper.high_closed)


def _integers_in(span: Span, facts: Facts) -> Span:
    low = ceiling(span.low) if span.low_closed else floor(span.low) + 1
    high = floor(span.high) if span.high_closed else ceiling(span.high) - 1
    return Span.closed(resolved(low, facts), resolved(high, facts))
