"""The law of one count, given its sum with another."""

from __future__ import annotations

from sympy import Expr, S, binomial, factorial

from derive.core.errors import InputError
from derive.core.exact import substitute
from derive.core.law import Law, Piece, Span
from derive.core.logic import Compare, IsInteger, equation
from derive.core.nodes import (
    Factors,
    Probability,
    Quotient,
)
from derive.core.solution import Prose, Row
from derive.notation.printing import text
from derive.rules.equations import neat
from derive.topics.several import functions
from derive.topics.several.setting import Setting
from derive.topics.several.terms import (
    Given,
    average,
)


def total_given(setting: Setting, variable: Expr, given: Given) -> tuple[Expr, Expr] | None:
    """Y and n, for X given X + Y = n, where both are independent counts with no upper end."""
    if len(given) != 1 or not isinstance(given[0], Compare) or given[0].operators != ("=",):
        return None
    total, value = given[0].operands
    other = total - variable
    laws = [setting.law_of(each) for each in (variable, other) if setting.leaves(each) == {each}]
    are_counts = [law for law in laws if law and law.discrete and len(law.pieces) == 1 and law.high is S.Infinity]
    is_apart = len(are_counts) == 2 and setting.are_independent({variable}, {other})
    return (other, value) if is_apart and not setting.leaves(value) else None


def given_total(setting: Setting, variable: Expr, given: Given, total: tuple[Expr, Expr], whole: Law) -> Law:
    work, (other, value) = setting.work, total
    first, second = (setting.law_under(each, {}).substituted(work.values) for each in (variable, other))
    for need in (IsInteger(value), Compare(value, ">=", first.low + second.low)):
        if (verdict := work.facts.holds(need)) is False:
            raise InputError(f"the condition {text(given[0])} is impossible")
        if not verdict:
            work.need(need)
    point = work.fresh("k j")
    span, events = (
        Span.closed(first.low, value - second.low),
        [equation(variable, point), equation(other, value - point)],
    )
    masses = [
        substitute(law.pieces[0].density, {**work.values, law.variable: at})
        for law, at in ((first, point), (second, value - point), (whole, value))
    ]
    rows = [
        Row(Quotient(Factors(*map(Probability, events)), Probability(given[0])), Prose("definition, and independence")),
        Row(Quotient(Factors(*masses[:2]), masses[2]), Prose("put in the mass functions")),
    ]
    chosen = factorial(value) / (factorial(point) * factorial(value - point))
    case, subject = first.inside(span, point), average(Probability, events[:1], given)
    rest = neat(masses[0] * masses[1] / masses[2] / chosen, work.facts.assume(case))
    if rest.has(factorial):
        return functions.plain_law(
            variable, point, [Piece(functions.conclude_in(work, subject, rows, [case]), span)], True
        )
    work.say("For {}:", case)
    rows.append(Row(Factors(binomial(value, point), rest), Prose("cancel, and gather the factorials")))
    return functions.plain_law(variable, point, [Piece(work.write(subject, rows, case), span)], True)
