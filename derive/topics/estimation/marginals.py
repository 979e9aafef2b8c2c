"""Integrating the parameter out: the evidence, and the predictive law of a new observation."""

from __future__ import annotations

from dataclasses import replace

from sympy import Expr, Mul, S, Symbol, exp, gamma

from derive.core.algebra import separate
from derive.core.data import column_of
from derive.core.errors import InputError
from derive.core.exact import release, substitute
from derive.core.law import Law, Piece, Span
from derive.core.logic import equation
from derive.core.nodes import Applied, Binder, Cases, Factors, Indicator, Terms, contains, depends
from derive.core.solution import Display, Prose, Row, Solution
from derive.rules.powers import grouped, merged
from derive.rules.special import gamma_recurrence
from derive.topics.estimation import bayes
from derive.topics.estimation.kernels import family_of
from derive.topics.estimation.setting import Setting, parts_of
from derive.topics.expectation import as_table


def _integrated(setting: Setting, subject: Expr, first: Row, factors: Expr, over: Law, mark: str) -> Expr:
    """The total of the factors over the law's range. If they are c times a family's density, it is c."""
    work, facts, unknown, span = setting.work, setting.facts, over.variable, over.pieces[0].span
    rows = [first, Row(over.total(factors, span), Prose("put in both"))]
    constant, kernel = bayes.split_off(Mul(*factors.args), unknown, facts)
    match = family_of(kernel, unknown, span, over.discrete, facts)
    if match is None:
        rows.append(Row(Factors(grouped(constant), over.total(kernel, span)), Prose("take out constants")))
        return bayes.total_of(setting, subject, rows, unknown)
    law, named = bayes.named_law(setting, match, unknown, over.name, mark)
    assert law.origin is not None
    bayes.require_proper(setting, match, law, unknown, is_known=True)
    scale, own = separate(merged(law.pieces[0].density, setting.facts), unknown)
    reason = Prose("take out constants, merge powers")
    if (vertex := bayes.vertex_of(law, setting.facts)) is not None:
        constant, reason = constant * substitute(kernel / own, {unknown: vertex}), Prose("complete the square")
    else:
        constant *= exp(match.offset)
    constant = merged(constant, setting.facts)
    if named:
        work.say(f"In {{}}, the integrand below is a multiple of a {law.origin.name} density with", unknown)
        work.blocks += [Display(equation(*pair)) for pair in named.items()]
    rows += [
        Row(Factors(grouped(constant), over.total(own, span)), reason),
        Row(Factors(grouped(constant), 1 / scale), Prose(f"the {law.origin.name} density has total 1")),
    ]
    result = grouped(merged(constant / scale, setting.facts))
    rows.append(Row(result, Prose("multiply"), is_optional=True))
    if named and not any(formula.free_symbols & named.keys() for formula in named.values()):
        result = substitute(result, named)
        rows.append(Row(result, Prose("put in ") + Prose.listing(list(named))))
        step = gamma_recurrence(result)
        if step is not None and not (cancelled := merged(release(step.expression), setting.facts)).has(gamma):
            result = grouped(cancelled)
            rows.append(Row(result, step.reason + ", then cancel"))
    work.write(subject, rows)
    return result


def evidence(setting: Setting) -> Solution:
    if any(prior.is_kernel for prior in setting.priors.values()):
        raise InputError(
            "the evidence needs a proper prior with its constant: one known up to a factor gives it no value"
        )
    joint = bayes.joint_of(setting)
    work, subject = setting.work, Applied(setting.work.fresh("m M"), joint.data)
    if joint.prior.is_table:
        total = Terms(*bayes.weights_of_hypotheses(joint).values())
        work.say("The evidence is their total:")
        result = work.write(subject, [Row(total, Prose("total probability"))])
    else:
        over = replace(joint.prior, pieces=(Piece(joint.density, joint.span),))
        work.say("The evidence {} is the likelihood averaged over the prior.", subject)
        first = Row(over.total(joint.names, joint.span), Prose("definition"))
        result = _integrated(setting, subject, first, Factors(joint.likelihood, joint.density), over, "post")
    return setting.finish("Evidence", subject, result, "evidence", guards=tuple(setting.support_guards(S.Zero, False)))


def predictive(setting: Setting) -> Solution:
    joint = bayes.joint_of(setting)
    work, sample, unknown = setting.work, setting.sample, joint.unknown
    posterior = bayes.write_posterior(joint)
    new = work.argument = Symbol(f"{column_of(sample.datum)}_new")
    moved = {datum: Symbol(f"{column_of(datum)}_new") for datum in sample.covariates}
    law = replace(sample.law.substituted({sample.law.variable: new, **moved}), random=new)
    ranges = [substitute(s, moved) for s in work.scope.facts.statements if s.free_symbols & moved.keys()]
    work.scope.facts = work.scope.facts.assume(*ranges)
    fixed = [part for part in parts_of(law.support(new)) if not depends(part, unknown)]
    setting.assume(
        *ranges,
        *(fixed if law.discrete else [Span(law.low, law.high).condition(new)] * (not setting.ends_with(unknown))),
    )
    subject = Applied(work.fresh("q g h"), new)
    work.say("The predictive law {} of a new observation is its density averaged over the posterior.", subject)
    where = Span(
        S.NegativeInfinity if depends(law.low, unknown) else law.low,
        S.Infinity if depends(law.high, unknown) else law.high,
        law.pieces[0].span.low_closed and not depends(law.low, unknown),
        law.pieces[-1].span.high_closed and not depends(law.high, unknown),
    )
    table = as_table(law)
    if table.is_table:
        pieces = [
            Piece(_averaged(setting, Applied(subject.args[0], p.span.low), p.density, posterior, str(index)), p.span)
            for index, p in enumerate(table.pieces)
        ]
    else:
        density = law.pieces[0].density if len(law.pieces) == 1 else law.density_at(new)
        moving = [part for part in parts_of(law.support(new)) if depends(part, unknown)]
        for part in moving:
            density *= Indicator(part)
        pieces = [Piece(_averaged(setting, subject, density, posterior, "next"), where)]
    outcome = Law(new, new, tuple(pieces), law.discrete, subject.args[0])
    outcome = outcome if table.is_table else _as_family(setting, outcome) or outcome
    return bayes.finish_law(setting, "Posterior predictive", subject, outcome, joint.data, "predictive")


def _averaged(setting: Setting, subject: Expr, density: Expr, posterior: Law, mark: str) -> Expr:
    work, unknown = setting.work, posterior.variable
    if posterior.is_table:
        terms = (Factors(bayes.held_powers(density, {unknown: p.span.low}), p.density) for p in posterior.pieces)
        return work.write(subject, [Row(Terms(*terms), Prose("total probability"))])
    own, span = posterior.pieces[0].density, posterior.pieces[0].span
    first = Row(posterior.total(Factors(density, own), span), Prose("the density times the posterior"))
    if posterior.origin is None or density.has(Indicator, Cases) or not depends(subject, work.argument):
        return bayes.total_of(setting, subject, [first], unknown)
    return _integrated(setting, subject, first, Factors(density, own), posterior, mark)


def _as_family(setting: Setting, law: Law) -> Law | None:
    (piece,), variable = law.pieces, law.variable
    formula = piece.density
    for name, value in reversed(setting.definitions.items()):
        formula = (
            substitute(formula, {name: value}) if depends(value, variable) or name.name.endswith("_next") else formula
        )
    if contains(formula, Cases, Binder) or not formula.has(exp) or law.discrete:
        return None
    kernel = separate(formula, variable)[1]
    match = family_of(kernel, variable, piece.span, law.discrete, setting.facts)
    if match is None:
        return None
    named_law, named = bayes.named_law(setting, match, variable, law.name, "pred")
    bayes.write_recognition(setting, named_law, named, S.true)
    return named_law
