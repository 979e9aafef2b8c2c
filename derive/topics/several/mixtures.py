"""A variable whose parameters are random: its marginal law, and what its value says of them."""

from __future__ import annotations

from dataclasses import replace

from sympy import Add, Expr, Mul, S, Symbol, exp, factorial, gamma

from derive.core.errors import CannotDerive
from derive.core.exact import release, substitute
from derive.core.facts import Facts
from derive.core.law import Law, Piece, Span
from derive.core.logic import equation
from derive.core.nodes import (
    Expectation,
    Factors,
    Probability,
    Quotient,
    Terms,
)
from derive.core.solution import Prose, Row
from derive.notation.printing import text
from derive.rules.equations import neat
from derive.rules.powers import merged
from derive.topics.expectation import as_table
from derive.topics.several.algebra import MOST_CASES
from derive.topics.several.functions import Derive, conclude_in, derived_law
from derive.topics.several.setting import Setting
from derive.topics.several.terms import Given, added, average, density_label


def mixture(setting: Setting, variable: Expr, point: Symbol, derive: Derive) -> Law:
    """The marginal law of a variable whose parameters are random."""
    work, law = setting.work, setting.law_of(variable)
    assert law is not None
    if law.is_table:
        points = [piece.span for piece in law.pieces]
        pieces = [Piece(derive(setting, Probability(equation(variable, each.low))), each) for each in points]
        return derived_law(setting, variable, point, pieces, True)
    if law.pieces[1:] or setting.leaves(law.low, law.high):
        raise CannotDerive(
            f"the support of {text(variable)} moves with another variable, so no rule gives its marginal law"
        )
    span = law.pieces[0].span
    case = law.inside(span if law.discrete else Span(span.low, span.high), point)
    subject = Probability(equation(variable, point)) if law.discrete else density_label(variable, point)
    if (rows := _over_cases(setting, variable, point)) is not None:
        return derived_law(
            setting, variable, point, [Piece(conclude_in(work, subject, rows, [case]), span)], law.discrete
        )
    averaged = Expectation(substitute(law.pieces[0].density, {law.variable: point}))
    outside, work.facts, start = work.facts, work.facts.assume(case), len(work.blocks)
    if case is not S.true:
        work.say("For {}:", case)
    value = derive(setting, averaged)
    work.say("So:")
    rows = [Row(averaged, Prose("average the conditional law")), Row(value, Prose("from above"))]
    if value.has(gamma(point + 1)):
        rows.append(
            Row(
                substitute(value, {gamma(point + 1): factorial(point)}),
                Prose("{}", equation(gamma(point + 1), factorial(point))),
            )
        )
    value = work.write(subject, rows)
    work.blocks[start:] = [replace(b, case=case) if hasattr(b, "case") else b for b in work.blocks[start:]]
    work.facts = outside.assume(*(condition.relation for condition in work.conditions))
    return derived_law(setting, variable, point, [Piece(value, span)], law.discrete)


def cases_of(setting: Setting, child: Expr) -> tuple[Expr, dict[Expr, Expr]] | None:
    """Its one parent, with the probability of each value, if that has a few."""
    parent, *others = setting.parents(child)
    law = setting.law_of(parent)
    if others or law is None or setting.parents(parent):
        return None
    table = as_table(law.substituted(setting.work.values), MOST_CASES)
    return (parent, {piece.span.low: piece.density for piece in table.pieces}) if table.is_table else None


def _conditional(setting: Setting, child: Expr, at: Expr, parent: Expr, value: Expr) -> tuple[Expr, Expr]:
    """The label and the formula of the child's density, where the parent has this value."""
    law = setting.law_under(child, {parent: value})
    label = average(Probability, [equation(child, at)], [equation(parent, value)])
    formula = substitute(law.pieces[0].density, {**setting.work.values, law.variable: at})
    return label if law.discrete else density_label(child, at, [(parent, value)]), formula


def _over_cases(setting: Setting, child: Expr, at: Expr) -> list[Row] | None:
    if (cases := cases_of(setting, child)) is None:
        return None
    parent, masses = cases
    parts = {value: _conditional(setting, child, at, parent, value) for value in masses}
    named = [Factors(Probability(equation(parent, value)), label) for value, (label, _) in parts.items()]
    filled = [Factors(masses[value], formula) for value, (_, formula) in parts.items()]
    return [Row(added(named), Prose("law of total probability")), Row(added(filled), Prose("put in the laws"))]


def observed_child(setting: Setting, variable: Expr, given: Given) -> tuple[Expr, Expr] | None:
    """The one variable that is given, and its value, if this is its only parent and its support is fixed."""
    if len(given) != 1 or len(pins := setting.pins(given)) != 1:
        return None
    ((child, value),) = pins.items()
    laws = setting.law_of(variable), setting.law_of(child)
    if not laws[0] or not laws[1] or setting.parents(child) != {variable} or setting.parents(variable):
        return None
    is_plain = not laws[1].pieces[1:] and not setting.leaves(laws[1].low, laws[1].high) and value != child
    return (child, value) if is_plain and (laws[0].is_table or not laws[0].pieces[1:]) else None


def _tidy_ratio(ratio: Expr, facts: Facts) -> Expr:
    """With one exponential, whose exponent is collected."""
    factors = Mul.make_args(merged(ratio, facts))
    return Mul(*(exp(neat(f.args[0], facts)) if isinstance(f, exp) else f for f in factors))


def by_bayes(setting: Setting, variable: Expr, given: Given, derive: Derive) -> Law:
    work, prior, seen = setting.work, setting.law_of(variable), observed_child(setting, variable, given)
    assert prior is not None and seen is not None
    (child, value), point = seen, setting.point_for(variable, given)
    law = setting.law_of(child)
    assert law is not None
    below = Probability(equation(child, value)) if law.discrete else density_label(child, value)
    if (cases := cases_of(setting, child)) is not None:
        opening, pieces = _over_cases(setting, child, value) or [], []
        work.write(below, opening)
        line = opening[-1].expression
        terms = dict(zip(cases[1], line.args if isinstance(line, Terms) else [line], strict=True))
        for each, term in terms.items():
            label = _conditional(setting, child, value, variable, each)[0]
            subject = average(Probability, [equation(variable, each)], given)
            rows = [
                Row(Quotient(Factors(Probability(equation(variable, each)), label), below), Prose("Bayes' rule")),
                Row(Quotient(term, line), Prose("from above")),
            ]
            if line.has(exp) and release(term) != 0:
                odds = [_tidy_ratio(release(other) / release(term), work.facts) for other in terms.values()]
                rows.append(Row(Quotient(1, Add(*odds)), Prose("divide above and below by the numerator")))
            setting.lemmas[subject] = (work.write if rows[2:] else work.conclude)(subject, rows)
            pieces.append(Piece(setting.lemmas[subject], Span.closed(each, each)))
        return derived_law(setting, variable, point, pieces, True)
    averaged = Expectation(substitute(law.pieces[0].density, {law.variable: value}))
    evidence = derive(setting, averaged)
    work.say("So:")
    work.write(below, [Row(averaged, Prose("average the conditional law")), Row(evidence, Prose("from above"))])
    label, formula = _conditional(setting, child, value, variable, point)
    span, weight = prior.pieces[0].span, substitute(prior.pieces[0].density, {**work.values, prior.variable: point})
    own = Probability(equation(variable, point)) if prior.discrete else density_label(variable, point)
    rows = [
        Row(Quotient(Factors(own, label), below), Prose("Bayes' rule")),
        Row(Quotient(Factors(weight, formula), evidence), Prose("from above")),
    ]
    subject = average(Probability, own.args, given) if prior.discrete else density_label(variable, point, [seen])
    case = prior.inside(span if prior.discrete else Span(span.low, span.high), point)
    pieces = [Piece(conclude_in(work, subject, rows, [case]), span)]
    return derived_law(setting, variable, point, pieces, prior.discrete, given)
