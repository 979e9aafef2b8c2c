"""The posterior of a vector: Dirichlet for the probabilities of counts, and Gaussian for a Gaussian's mean."""

from __future__ import annotations

from dataclasses import replace

from sympy import Expr, Rational, S, exp, log

from derive.core.data import Conditional
from derive.core.errors import CannotDerive
from derive.core.forms import Negated, Product, Raised
from derive.core.logic import Compare
from derive.core.nodes import Terms
from derive.core.products import shaped
from derive.core.solution import Prose, Solution
from derive.core.tensors import Blocks, shape_of
from derive.core.vectors import Domain, Maximised, Proportional
from derive.distributions.vectors import DIRICHLET, GAUSSIAN
from derive.notation.vectors.models import VectorModel
from derive.notation.vectors.questions import INDEX, VectorLaw
from derive.topics.calculus.numbers import rounded
from derive.topics.vectors import densities, estimates
from derive.topics.vectors.page import VectorSheet, beside, density_at
from derive.topics.vectors.squares import completed


def _updated(sheet: VectorSheet, model: VectorModel) -> tuple[VectorLaw, Expr, Domain]:
    """The posterior, the logarithm of the joint density, and where the parameter lies."""
    data, prior = model.data, model.prior
    assert prior is not None
    unknown = prior.variable
    is_counted = prior.family is DIRICHLET and data.family.discrete and data.arguments[-1] == unknown
    if not is_counted and not prior.family is data.family is GAUSSIAN:
        raise CannotDerive(
            f"a {prior.family.name} prior is not conjugate to this {data.family.name} model; no rule applies"
        )
    estimates.introduce_data(sheet, data)
    sheet.say("The prior is")
    sheet.introduce_law(prior, None, unknown)
    joint = estimates.definition_of(data) + log(density_at(prior, unknown), evaluate=False)
    counts = estimates.counts_of(sheet, data) if is_counted else None
    sheet.say("By Bayes' rule, the posterior is proportional to the likelihood times the prior.")
    if counts is None:
        return replace(prior, arguments=completed(sheet, unknown, [data, prior], "post")), joint, "free"
    j, alpha = sheet.index(0), prior.arguments[0]

    def powers(*exponent: Expr) -> Expr:
        return sheet.multiplied(Raised(unknown.at(j), Terms(*exponent) if exponent[1:] else exponent[0]), prior.length)

    each, before = powers(data.variable.at(j)), powers(alpha.at(j), Negated(1))
    steps = [(beside(powers(counts.at(j)), before), Prose("add up the exponents of each probability"))]
    steps = [
        *steps * (data.count is not None),
        (powers(alpha.at(j), counts.at(j), Negated(1)), Prose("merge the powers")),
    ]
    sheet.say("Without the factors that are free of {}, that is", unknown)
    sheet.write(beside(each if data.count is None else Product(each, INDEX, 1, data.count), before), steps)
    sheet.say("This is the kernel of a Dirichlet law. The prior's concentrations act as counts that were seen before:")
    updated = sheet.define(f"{alpha.stem.name.partition('_')[0]}_post a b", sheet.in_order(alpha, counts))
    return replace(prior, arguments=(updated,)), joint, "simplex"


def posterior(sheet: VectorSheet, model: VectorModel) -> Solution:
    law, joint, domain = _updated(sheet, model)
    sheet.claim = Proportional(exp(joint, evaluate=False), law.variable, domain)
    shown = densities.with_numbers(sheet, law)
    found = [sheet.on_data(argument) for argument in law.arguments]
    seen: list[Compare] = []
    if all(value is not None for value in found):
        seen = [Compare(name, "approx", rounded(value)) for name, value in zip(law.arguments, found, strict=True)]
        exact = (
            Blocks.of([[Rational(repr(float(entry))) for entry in row] for row in value.reshape(len(value), -1)])
            for value in found
        )
        sheet.outcome = replace(law, arguments=tuple(exact))
    answer = Compare(Conditional(law.variable, model.data.variable.stem), "~", densities.family_call(shown))
    return densities.as_answer(sheet, "Posterior", answer, law, seen)


def map_estimate(sheet: VectorSheet, model: VectorModel) -> Solution:
    law, joint, domain = _updated(sheet, model)
    unknown, estimate = law.variable, law.arguments[0]
    if law.family is GAUSSIAN:
        sheet.say("That term is never negative, and it is 0 only at {}, so the posterior is greatest there.", estimate)
    else:
        sheet.say("The posterior is greatest where the logarithm of that kernel is, whose weights are")
        weights = sheet.define("w v u", sheet.in_order(estimate, -shaped(S.One, shape_of(estimate))))
        sheet.require_entries(weights, "a concentration of the posterior is below 1, so its density has no maximum")
        estimate = estimates.on_simplex(sheet, unknown, weights)
    sheet.claim = Maximised(joint, {unknown: domain})
    return estimates.estimated(sheet, "MAP estimate", [unknown], [estimate])
