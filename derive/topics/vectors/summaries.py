"""The mean, covariance, entropy and divergences of random vectors."""

from __future__ import annotations

from sympy import Expr, S, Symbol, log

from derive.core.errors import CannotDerive, InputError
from derive.core.forms import Negated
from derive.core.logic import equation
from derive.core.nodes import Applied, Divergence, Terms
from derive.core.solution import Prose, Solution
from derive.core.tensors import Named, is_scalar
from derive.core.vectors import Cov, Mean
from derive.distributions.vectors import MULTINOMIAL
from derive.notation.printing import text
from derive.notation.vectors.questions import VectorLaw
from derive.topics.vectors.algebra import Algebra
from derive.topics.vectors.page import VectorSheet
from derive.topics.vectors.validity import entries_of


def spelled_out(sheet: VectorSheet, subjects: list[Expr]) -> list[Expr]:
    for name, formula in sheet.space.definitions.items():
        sheet.say("Let {}.", equation(name, formula))
    return [sheet.space.inlined(subject) for subject in subjects]


def mean(sheet: VectorSheet, subjects: list[Expr]) -> Solution:
    (formula,) = spelled_out(sheet, subjects)
    algebra = Algebra(sheet, [formula])
    value = algebra.mean(formula)
    sheet.claim = algebra.sampled(formula)
    return sheet.answer("Mean", Mean(subjects[0]), value)


def covariance(sheet: VectorSheet, subjects: list[Expr]) -> Solution:
    formulas = spelled_out(sheet, subjects)
    algebra, subject = Algebra(sheet, formulas), Cov(subjects[0], subjects[-1])
    value = algebra.covariance(formulas[0], formulas[-1])
    sheet.claim = algebra.sampled(formulas[0], formulas[-1])
    return sheet.answer("Variance" if is_scalar(subject) and not subjects[1:] else "Covariance", subject, value)


def law_of(sheet: VectorSheet, subject: Expr) -> VectorLaw:
    law = next((law for law in sheet.question.laws if law.variable == subject), None)
    if law is None:
        raise CannotDerive(f"this needs the law of {text(sheet.written(subject))}; give a family, or a vector with one")
    return law


def information(sheet: VectorSheet, subjects: list[Expr], verb: str, base: Expr | None) -> Solution:
    first, last = law_of(sheet, subjects[0]), law_of(sheet, subjects[-1])
    _require_comparable(sheet, first, last)
    title = {"entropy": "Entropy", "kl": "KL divergence"}.get(verb, "Cross-entropy")
    variable, algebra = first.variable, Algebra(sheet, subjects[:1], shows_density=True)
    (p, q), letter = algebra.names, sheet.space.fresh("H h")
    if verb == "entropy":
        q, label = p, Applied(letter, variable)
    else:
        sheet.introduce_law(last, q, sheet.value_of(variable), is_second=True)
        label = Divergence(p, q) if verb == "kl" else Applied(letter, p, q)
        sheet.space.arrays.pop(last.variable.stem if last != first else None, None)
    if (category := _unreached(sheet, first, last)) is not None:
        sheet.say("Category {} is possible under {} and impossible under {}, so the mean is infinite.", category, p, q)
        return sheet.answer(title, Named(label, S.Infinity), S.Infinity)
    own, other = (log(sheet.called(*pair, variable), evaluate=False) for pair in ((p, first), (q, last)))
    statistic = Terms(own, Negated(other)) if verb == "kl" else Negated(other)
    expanded = sheet.log_density(*[(1, first)] * (verb == "kl"), (-1, last), point=variable)
    steps = [
        (Mean(statistic), Prose("definition" + ", with {} drawn from {}" * (q != p), *(variable, p) * (q != p))),
        (Mean(expanded), Prose("take the logarithm of " + ("each density" if verb == "kl" else "the density"))),
    ]
    subject = Named(label, Mean(statistic))
    value, unit = algebra.mean(expanded, subject, steps), "nats"
    if base is not None and base is not S.Exp1:
        subject, value = _in_base(sheet, subject, value, base)
        statistic, unit = statistic / log(base), "bits" if base == 2 else f"in base {text(base)}"
    sheet.claim = algebra.sampled(statistic)
    return sheet.answer(title, subject, value, unit)


def _require_comparable(sheet: VectorSheet, first: VectorLaw, last: VectorLaw) -> None:
    if first.family is not last.family:
        raise CannotDerive(f"no rule compares {first.family.name} with {last.family.name}, whose support differs")
    if first.family is MULTINOMIAL:
        trials = [sheet.space.values.get(law.arguments[0], law.arguments[0]) for law in (first, last)]
        if trials[0] != trials[1]:
            raise InputError("two multinomial laws have no outcome in common unless their trials agree", last.place)


def _unreached(sheet: VectorSheet, first: VectorLaw, last: VectorLaw) -> int | None:
    own, other = (entries_of(law.arguments[-1], sheet.space) for law in (first, last))
    if not first.family.discrete or other is None:
        return None
    # A probability that has no number is taken to be positive.
    return next((at + 1 for at, chance in enumerate(other) if chance == 0 and (own is None or own[at] != 0)), None)


def _in_base(sheet: VectorSheet, subject: Expr, value: Expr, base: Expr) -> tuple[Expr, Expr]:
    label, meaning = subject.args
    if not base.is_Integer:
        label = Named(label, meaning) / log(base)
    elif isinstance(label, Divergence):
        label = Divergence(*label.args, base)
    else:
        label = Applied(Symbol(f"{label.args[0]}_{base}"), *label.args[1:])
    subject, value = Named(label, meaning / log(base)), value / log(base)
    sheet.say("In base {}:", base)
    sheet.write(subject, [(value, Prose("divide by {}", log(base)))])
    return subject, value
