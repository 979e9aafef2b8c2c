"""Integrals over a region of the plane that is bounded by inequalities."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

from sympy import Basic, Expr, S, Symbol

from derive.core.algebra import expand, linear, polynomial
from derive.core.errors import CannotDerive
from derive.core.exact import substitute
from derive.core.facts import Facts
from derive.core.joint import JointDensity
from derive.core.law import Law, Piece, Span
from derive.core.logic import AllOf, AnyOf, Compare, negate
from derive.core.nodes import (
    Absolute,
    Binder,
    Cases,
    Extremum,
    Factors,
    Indicator,
    Integral,
    contains,
    depends,
    subexpressions,
)
from derive.core.solution import Chain, Prose, Row
from derive.notation.printing import text
from derive.notation.working.joints import gaps_of
from derive.rules.equations import neat, quadratic_roots, zeros
from derive.rules.events import point_between, points_inside
from derive.rules.powers import resolved
from derive.topics.several.terms import added
from derive.topics.totals import evaluate
from derive.topics.work import Work


@dataclass(frozen=True)
class Strip:
    """The part of a region over one stretch of the outer variable."""

    outer: Span
    inner: Span


def strips(gaps: Sequence[Expr], outer: Symbol, inner: Symbol, facts: Facts) -> list[Strip]:
    """Between neighbouring corners the same two curves bound the region, so one point decides each stretch."""
    own = [gap for gap in gaps if not depends(gap, inner)]
    lows, highs = _bounds([gap for gap in gaps if depends(gap, inner)], inner, own, outer, facts)
    inside = facts.assume(*(Compare(gap, ">", 0) for gap in own if linear(gap, outer)))
    corners = [root for gap in own for root in zeros(gap, outer, facts)]
    corners += [
        root
        for a, b in combinations([*lows, *highs], 2)
        if not _are_conjugate(a, b, gaps, inner)
        for root in zeros(a - b, outer, inside)
    ]
    corners = [corner for corner in corners if not corner.has(S.ImaginaryUnit)]
    ends = [S.NegativeInfinity, *points_inside(corners, S.NegativeInfinity, S.Infinity, facts), S.Infinity]
    found: list[Strip] = []
    for start, stop in pairwise(ends):
        point = {outer: point_between(start, stop)}

        def is_below(first: Expr, second: Expr, point: dict[Symbol, Expr] = point) -> bool:
            return facts.precedes(*(neat(substitute(bound, point), facts) for bound in (first, second)))

        if not all(is_below(S.Zero, gap) for gap in own):
            continue
        low, high = S.NegativeInfinity, S.Infinity
        for bound in lows:
            low = bound if is_below(low, bound) else low
        for bound in highs:
            high = bound if is_below(bound, high) else high
        if is_below(low, high):
            joins = bool(found) and found[-1].inner == Span(low, high) and found[-1].outer.high == start
            found.append(Strip(Span(found.pop().outer.low if joins else start, stop), Span(low, high)))
    return found


def _are_conjugate(first: Expr, second: Expr, gaps: Sequence[Expr], inner: Symbol) -> bool:
    """The two roots of one quadratic meet only where its discriminant is 0, which is a corner already."""
    curves = (polynomial(gap, inner) or {} for gap in gaps)
    return any(max(c, default=0) == 2 and expand(first + second + c.get(1, S.Zero) / c[2]) == 0 for c in curves)


def _bounds(
    gaps: list[Expr], inner: Symbol, own: list[Expr], outer: Symbol, facts: Facts
) -> tuple[list[Expr], list[Expr]]:
    """The lower and upper bounds. What the outer variable needs for them to be real is added to `own`."""
    lows, highs = list[Expr](), list[Expr]()
    inside = facts.assume(*(Compare(gap, ">", 0) for gap in own))
    for gap in gaps:
        coefficients = polynomial(gap, inner) or {0: gap}
        degree = max(coefficients)
        lead = coefficients[degree]
        if degree == 1 and (inside.positive(lead) or inside.negative(lead)):
            (lows if inside.positive(lead) else highs).append(neat(-coefficients.get(0, S.Zero) / lead, facts))
        elif degree == 2 and lead.is_negative:
            own.append(coefficients.get(1, S.Zero) ** 2 - 4 * lead * coefficients.get(0, S.Zero))
            high, low = quadratic_roots(coefficients, facts.assume(Compare(own[-1], ">", 0)), is_real=True)
            lows.append(low)
            highs.append(high)
        else:
            raise CannotDerive(f"cannot solve {text(Compare(gap, '>', 0))} for {text(inner)}, given {text(outer)}")
    return lows, highs


def _alternatives(event: Basic) -> list[list[Basic]]:
    """Disjoint ways for the event to hold, each a list of comparisons."""
    if isinstance(event, AnyOf):
        first, *others = event.args
        rest = AllOf(negate(first), AnyOf(*others) if others[1:] else others[0])
        return [*_alternatives(first), *_alternatives(rest)]
    if isinstance(event, AllOf) or len(event.links) > 1:
        ways: list[list[Basic]] = [[]]
        for part in event.args if isinstance(event, AllOf) else [Compare(*link) for link in event.links]:
            ways = [way + more for way in ways for more in _alternatives(part)]
        return ways
    left, sign, right = event.links[0]
    if kink := next((node for node in subexpressions(event) if isinstance(node, Absolute | Extremum)), None):
        return [[side, *way] for side, value in _sides(kink) for way in _alternatives(substitute(event, {kink: value}))]
    return [] if sign == "=" and left != right else [[]] if sign == "!=" else [[event]]


def _sides(kink: Expr) -> list[tuple[Basic, Expr]]:
    """Each side of a kink, with the formula that holds there."""
    first, second = (kink.args[0], S.Zero) if isinstance(kink, Absolute) else (kink.args[0], kink.func(*kink.args[1:]))
    sides = [Compare(first, ">", second), Compare(first, "<", second)]
    if isinstance(kink, Absolute):
        return list(zip(sides, (first, -first), strict=True))
    return list(zip(sides, (first, second) if kink.pick is max else (second, first), strict=True))


def smooth_parts(body: Expr, conditions: Sequence[Basic] = ()) -> list[tuple[Expr, list[Basic]]]:
    """The body split at its indicators and kinks, each part with the comparisons that it holds under."""
    node = next((n for n in subexpressions(body) if isinstance(n, Indicator | Absolute | Extremum)), None)
    if node is None:
        return [] if body == 0 else [(body, list(conditions))]
    sides = [(node.args[0], S.One), (negate(node.args[0]), S.Zero)] if isinstance(node, Indicator) else _sides(node)
    return [
        part
        for side, value in sides
        if (rest := substitute(body, {node: value})) != 0
        for way in _alternatives(side)
        for part in smooth_parts(rest, [*conditions, *way])
    ]


def inner_rows(work: Work, integral: Binder, case: Basic) -> list[Row]:
    """The working of an integral whose limits or body hold the outer variable, which is in the range `case`."""
    facts = work.facts.assume(case)
    trial = replace(work, blocks=[], conditions=[], tails={}, facts=facts, argument=None)
    value = evaluate(trial, integral, lambda _: [Row(integral, Prose(""))])
    # Two rates that happen to be equal need a formula of their own, which declaring them so gives.
    ties = [own for _, own in value.branches if isinstance(own, Compare)] if isinstance(value, Cases) else []
    ties = [own for own in ties if own.operators == ("=",) and not own.free_symbols & case.free_symbols]
    if len(ties) == 1 and len(value.branches) == 2:
        work.need(negate(ties[0]))
        return inner_rows(work, integral, case)
    chains = [block for block in trial.blocks if isinstance(block, Chain)]
    if trial.conditions or len(chains) > 1 or contains(value, Cases, Binder) or value.is_infinite or value is S.NaN:
        raise CannotDerive(f"the integral {text(integral)} has no single closed form")
    return list(chains[0].rows[1:])


def double_integral(work: Work, subject: Expr, joint: JointDensity, statistic: Expr, rows: list[Row]) -> Expr:
    """The mean of a statistic, which is written in the joint density's own letters."""
    parts = smooth_parts(statistic)
    plans: list[tuple[int, int, Symbol, Symbol, list[tuple[Expr, Strip]]]] = []
    for outer, inner in (joint.points, joint.points[::-1]):
        try:
            regions = [
                (b, s) for b, way in parts for s in strips([*joint.gaps, *gaps_of(way)], outer, inner, work.facts)
            ]
        except CannotDerive:
            if plans or outer == joint.points[1]:
                break
            continue
        plans.append((len(regions), len(plans), outer, inner, regions))
    if not plans:
        raise CannotDerive("cannot find the limits of integration over this region")
    _, _, outer, inner, regions = min(plans, key=lambda plan: plan[:2])
    if not regions:
        return work.write(subject, [*rows, Row(S.Zero, Prose("no mass lies there"))])
    bodies = [joint.density if body == 1 else Factors(body, joint.density) for body, _ in regions]
    current = [
        Integral(body, inner, strip.inner.low, strip.inner.high)
        for body, (_, strip) in zip(bodies, regions, strict=True)
    ]

    def line() -> Expr:
        pairs = zip(current, regions, strict=True)
        return added([Integral(each, outer, strip.outer.low, strip.outer.high) for each, (_, strip) in pairs])

    rows = [*rows, Row(line(), Prose("integrate over the region, {} first", inner))]
    for index, (_, strip) in enumerate(regions):
        for row in inner_rows(work, current[index], strip.outer.condition(outer)):
            current[index] = row.expression
            rows.append(replace(row, expression=line()))
    return evaluate(work, subject, lambda _: rows)


def integrated_out(
    work: Work, subject: Expr, joint: JointDensity, kept: Symbol, opening: Row | None = None
) -> list[Piece]:
    """The density of one of the two points, derived for each stretch of it."""
    (other,) = set(joint.points) - {kept}
    pieces = []
    for strip in strips(joint.gaps, kept, other, work.facts):
        case = strip.outer.condition(kept)
        body = resolved(joint.density, work.facts.assume(case, strip.inner.condition(other)))
        integral = Integral(body, other, strip.inner.low, strip.inner.high)
        reason = Prose("put in the densities, where both are positive") if opening else Prose("integrate out {}", other)
        if case is not S.true:
            work.say("For {}:", case)
        rows = [*filter(None, [opening]), Row(integral, reason), *inner_rows(work, integral, case)]
        pieces.append(Piece(work.write(subject, rows, case), strip.outer))
    return pieces


def gaps_around(law: Law, point: Expr) -> list[Expr]:
    return [gap for gap in (point - law.low, law.high - point) if not gap.has(S.Infinity, S.NegativeInfinity)]
