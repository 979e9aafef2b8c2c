"""Whether a sum or an integral converges, judged from its tails and poles before any rule splits it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sympy import Basic, Expr, S, Symbol, cos, exp, log, tan

from derive.core.algebra import expand, separate
from derive.core.exact import release, substitute
from derive.core.facts import NEGATIVE, PLUS, ZERO, Facts
from derive.core.logic import Compare, IsInteger
from derive.core.nodes import Binder, Sum, depends, subexpressions
from derive.rules.equations import zeros
from derive.rules.events import points_inside
from derive.rules.growth import BOUNDED, Approach, Growth
from derive.rules.rule import Stuck, facts_inside

NEVER = Compare(0, "<", 0)


class UnknownTail(Stuck):
    """The body has no pole inside the range, but its behaviour at an end is unknown."""


@dataclass(frozen=True)
class Tail:
    """A place where the total may fail to be finite."""

    point: Expr
    # How the body behaves there, up to a constant; None for a single term of a sum that has no finite value.
    shape: Expr | None
    condition: Basic
    # What this part adds up to where the condition fails: ∞, −∞, or nan if its sign is unknown.
    otherwise: Expr
    # 1 if the point is approached from above, and −1 if from below.
    side: int = 1


def doubtful_tails(node: Binder, facts: Facts) -> list[Tail]:
    """The tails that the facts do not show to converge. Raises Stuck where their behaviour is unknown."""
    body = release(node.body)
    inside = facts_inside(node, facts)
    ends = [(node.low, 1), (node.high, -1)]
    poles = _singular_points(body, node, inside)
    if isinstance(node, Sum):
        tails = [tail for pole in poles if (tail := _undefined_term(body, node, pole, facts))]
        ends = [(end, side) for end, side in ends if end in (S.Infinity, S.NegativeInfinity)]
    else:
        tails = []
        ends = [end for end in ends if not _is_bounded(body, end[0], node, facts)]
        ends += [(pole, side) for pole in poles for side in (-1, 1)]
    try:
        return tails + _doubtful_ends(body, node.variable, ends, facts)
    except Stuck:
        if poles:
            raise
        raise UnknownTail from None


def _doubtful_ends(body: Expr, x: Symbol, ends: list[tuple[Expr, int]], facts: Facts) -> list[Tail]:
    tails = []
    constant, moving = separate(body, x)
    for point, side in ends:
        approach = Approach(x, point, side, facts)
        growth = approach.growth(moving)
        if growth.coefficient == 0:
            continue
        weighted = growth.times(Growth(S.One, S(-2))) if approach.is_finite else growth
        condition, is_sharp = _integrable(weighted, approach)
        verdict = facts.holds(condition)
        if not verdict:
            if growth.coefficient.has(BOUNDED) and growth.coefficient.as_coeff_Mul()[1] != BOUNDED:
                raise Stuck
            signs = facts.signs(constant * growth.coefficient)
            otherwise = {PLUS: S.Infinity, NEGATIVE: S.NegativeInfinity}.get(signs, S.NaN) if is_sharp else S.NaN
            if verdict is False and otherwise is S.NaN and not growth.coefficient.has(BOUNDED):
                raise Stuck
            tails.append(Tail(point, approach.shape(growth), NEVER if verdict is False else condition, otherwise, side))
    return tails


def _is_bounded(body: Expr, end: Expr, node: Binder, facts: Facts) -> bool:
    """A quick look at a finite end: nothing is divided by 0 there, and no logarithm is taken of 0."""
    if end in (S.Infinity, S.NegativeInfinity):
        return False
    for part in subexpressions(body):
        if (part.is_Pow or part.is_Function) and not isinstance(part, exp) and depends(part, node.variable):
            if part.is_Pow and facts.nonnegative(part.exp):
                continue
            if (
                not (part.is_Pow or isinstance(part, log))
                or facts.signs(substitute(part.args[0], {node.variable: end})) & ZERO
            ):
                return False
    return True


def _integrable(growth: Growth, approach: Approach) -> tuple[Basic, bool]:
    """(when ∫ growth dy converges at ∞, whether it diverges wherever that fails)."""
    facts = approach.facts
    if growth.rates:
        if all(facts.negative(rate.coefficient) for rate in growth.rates):
            return S.true, True
        leader, *others = approach.dominant_first(growth.rates)
        deciding, rest = leader.coefficient, replace(growth, rates=tuple(others))
        if facts.signs(deciding) == ZERO and leader.exact:
            return _integrable(rest, approach)
        if facts.signs(deciding) in (NEGATIVE, PLUS):
            return Compare(deciding, "<", 0), True
        on_the_edge = facts.holds(_integrable(rest, approach)[0]) if leader.exact else None
    else:
        deciding = expand(growth.power + 1)
        on_the_edge = facts.holds(Compare(growth.log_power, "<", -1))
    return Compare(deciding, "<=" if on_the_edge else "<", 0), on_the_edge is not None


def _singular_points(body: Expr, node: Binder, inside: Facts) -> list[Expr]:
    x, is_sum = node.variable, isinstance(node, Sum)
    points: dict[Expr, None] = {}
    for part in subexpressions(body):
        if isinstance(part, tan) and depends(part, x) and not inside.positive(cos(part.args[0])):
            raise Stuck
        is_pole = part.is_Pow and not inside.nonnegative(part.exp)
        if (is_pole or (is_sum and isinstance(part, log))) and depends(part.args[0], x):
            if is_sum and not is_pole and part.args[0].is_Function:
                continue
            points |= dict.fromkeys(zeros(part.args[0], x, inside))
    if not is_sum:
        return points_inside(list(points), node.low, node.high, inside)
    possible = [point for point in points if inside.holds(IsInteger(point)) is not False]
    reached = [point for point in possible if inside.decide(Compare(node.low, "<=", point, "<=", node.high))]
    if not all(inside.holds(IsInteger(point)) for point in reached):
        raise Stuck
    return reached


def _undefined_term(body: Expr, node: Binder, point: Expr, facts: Facts) -> Tail | None:
    """1/X or log X at X = 0. Where the range starts at 0 it has a one-sided value; elsewhere it has none."""
    value = Approach(node.variable, point, 1, facts).limit(body)
    if value not in (S.Infinity, S.NegativeInfinity):
        if value != 0 or not body.has(log):
            raise Stuck
        return None  # 0 log 0 counts as 0
    return Tail(point, None, NEVER, value if point == node.low == 0 else S.NaN)
