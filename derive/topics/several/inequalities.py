"""Inequalities that follow from where a gap is least, or from a mean that cannot be negative."""

from __future__ import annotations

from contextlib import suppress

from sympy import Expr, S

from derive.core.algebra import differentiate
from derive.core.errors import CannotDerive
from derive.core.exact import show_substituted, substitute
from derive.core.facts import Facts, Undecided
from derive.core.forms import Covariance
from derive.core.logic import Compare, all_of, equation
from derive.core.model import AVERAGES
from derive.core.nodes import (
    Binder,
    DerivativeAt,
    Expectation,
    Factors,
    Quotient,
    Terms,
    Variance,
)
from derive.core.solution import Prose, Row
from derive.rules.equations import neat, zeros
from derive.rules.rule import Stuck
from derive.topics.several.averages import work_out
from derive.topics.several.proofs import gap_between, smooth_range
from derive.topics.several.setting import Setting
from derive.topics.several.terms import averages_in


def _ordered(claim: Compare) -> tuple[Expr, Expr] | None:
    """(the greater side, the lesser)"""
    left, sign, right = claim.links[0]
    return {">=": (left, right), "<=": (right, left)}.get(sign)


def by_lowest_point(setting: Setting, claim: Compare) -> bool:
    """A convex gap in one variable is least where its slope is 0."""
    work, sides = setting.work, _ordered(claim)
    if sides is None or claim.has(*AVERAGES, Binder) or len(claim.free_symbols) != 1:
        return False
    (x,), gap = claim.free_symbols, sides[0] - sides[1]
    if (domain := smooth_range(gap, x, work.facts)) is None:
        return False
    facts = work.facts.assume(*domain)
    with suppress(CannotDerive, Stuck, Undecided):
        slope = neat(differentiate(gap, x), facts)
        bend = neat(differentiate(slope, x), facts)
        points = [
            at for at in zeros(slope, x, facts) if all(Facts().holds(substitute(f, {x: at})) for f in facts.statements)
        ]
        if facts.nonnegative(bend) and points and facts.nonnegative(substitute(gap, {x: points[0]})):
            shown, case = Terms(sides[0], -Factors(sides[1])), all_of(domain)
            work.say("The difference of the two sides is convex" + " where it is defined" * bool(domain) + ":")
            work.write(DerivativeAt(shown, x, x, 1), [Row(slope, Prose("differentiate"))], case)
            rows = [Row(bend, Prose("differentiate again")), Row(S.Zero, Prose("throughout the range"), sign=">=")]
            work.write(DerivativeAt(shown, x, x, 2), rows, case)
            work.say("So it is least where its slope is 0, at {}:", equation(x, points[0]))
            rows = [
                Row(show_substituted(gap, {x: points[0]}), Prose("its least value"), sign=">="),
                Row(substitute(gap, {x: points[0]}), Prose("arithmetic")),
            ]
            work.write(shown, rows, case)
            return True
    return False


def by_a_square(setting: Setting, claim: Compare) -> bool:
    """The gap may be a multiple of the variance, or the mean square, that is left of X after regressing it on Y."""
    sides = _ordered(claim)
    variables = sorted(setting.leaves(*(part for node in averages_in(claim) for part in node.args)), key=str)
    if sides is None or len(variables) != 2 or any(map(setting.has_law, variables)):
        return False
    x, y = variables
    for shared, size in ((Covariance(x, y), Variance(y)), (Expectation(x * y), Expectation(y**2))):
        draft, weight = setting.draft(), setting.work.fresh("t s c")
        subject = Variance(x - weight * y) if isinstance(size, Variance) else Expectation((x - weight * y) ** 2)
        draft.work.say("For every {}, this is not negative:", weight)
        value = work_out(draft, subject, [])
        least = substitute(value, {weight: shared / size})
        if gap_between(draft, least * size, sides[0] - sides[1]) == 0:
            draft.work.say("Take {}, and multiply by {}:", equation(weight, Quotient(shared, size)), size)
            rows = [
                Row(Factors(size, show_substituted(value, {weight: Quotient(shared, size)})), Prose("multiply out")),
                Row(S.Zero, Prose("from above"), sign=">="),
            ]
            draft.work.write(Terms(sides[0], -Factors(sides[1])), rows)
            draft.work.say("If {} instead, then {}, and both sides are 0.", equation(size, 0), equation(shared, 0))
            setting.adopt(draft)
            return True
    return False
