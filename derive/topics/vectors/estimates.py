"""The likelihood of a sample of vectors, and where it is greatest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sympy import Expr, S, Symbol, exp, log, polygamma

from derive.core.calculation import Definite, Search
from derive.core.errors import CannotDerive, InputError
from derive.core.forms import Negated, Said
from derive.core.logic import Compare, equation
from derive.core.nodes import Absolute, Cases, Phrase, Quotient, Sum, Terms
from derive.core.products import added_up, delta, diag, entry, inverse, product, replaced, total, trace, transposed
from derive.core.solution import Prose, Solution
from derive.core.tensors import Array, Chained, Ones, Partial, Trace, names_in, shape_of, stem_of
from derive.core.vectors import Domain, Maximised
from derive.distributions.vectors import DIRICHLET, GAUSSIAN, squared_distance
from derive.notation.printing import text
from derive.notation.vectors.models import VectorModel
from derive.notation.vectors.questions import INDEX, VectorLaw
from derive.topics.calculus.numbers import rounded
from derive.topics.calculus.slopes import Slopes
from derive.topics.vectors import validity
from derive.topics.vectors.numbers import steadied
from derive.topics.vectors.page import VectorSheet, beside, density_at, over_sample


def introduce_data(sheet: VectorSheet, law: VectorLaw) -> Symbol:
    """Returns the name of its density."""
    name = sheet.space.fresh("f g")
    sheet.introduce_law(law, name, law.variable)
    sheet.guards += validity.data_guards(law)
    return name


def log_likelihood(sheet: VectorSheet, law: VectorLaw) -> tuple[Symbol, Expr]:
    density = introduce_data(sheet, law)
    sheet.name = name = sheet.space.fresh("ell L")
    terms = sheet.written.ordered(sheet.log_density((1, law), point=law.variable))
    sheet.named[name] = formula = sheet.in_order(*(over_sample(law, term) for term in terms))
    definition = over_sample(law, log(sheet.called(density, law, law.variable), evaluate=False))
    reason = "definition" if law.count is None else "the observations are independent"
    sheet.say("The log-likelihood is")
    sheet.write(name, [(definition, Prose(reason)), (formula, Prose("take the logarithm of the density"))])
    return name, formula


def definition_of(law: VectorLaw) -> Expr:
    return over_sample(law, log(density_at(law, law.variable), evaluate=False))


def likelihood(sheet: VectorSheet, model: VectorModel, is_logarithm: bool) -> Solution:
    name, formula = log_likelihood(sheet, model.data)
    claim = definition_of(model.data)
    if not is_logarithm:
        name, formula, claim = (exp(each, evaluate=False) for each in (name, formula, claim))
    return sheet.answer("Log-likelihood" if is_logarithm else "Likelihood", name, formula, claim=claim)


def _unknowns(sheet: VectorSheet, model: VectorModel) -> list[Expr]:
    law, space = model.data, sheet.space
    free = [a for a in law.arguments if isinstance(a, Array) and a not in space.values and a not in space.definitions]
    if strays := [name for name in model.named if name not in free]:
        raise InputError(f"{text(sheet.written(strays[0]))} is not an unknown vector or matrix of this model")
    if not model.named and (others := space.uses(Terms(*law.arguments[-2:])) - {a.stem for a in free}):
        unknown = others - space.sizes - {stem_of(name) for name in space.values}
        if unknown and law.family is GAUSSIAN:
            raise CannotDerive(f"no rule estimates {text(min(unknown, key=str))}; give it a value, or use wrt")
    if not free:
        raise InputError("this model has no unknown parameter", law.place)
    return [name for name in free if name in model.named or not model.named]


def mle(sheet: VectorSheet, model: VectorModel) -> Solution:
    law, unknowns = model.data, _unknowns(sheet, model)
    name, formula = log_likelihood(sheet, law)
    if law.family is DIRICHLET:
        return _by_newton(sheet, law, formula)
    if law.family is GAUSSIAN:
        estimates = _gaussian(sheet, law, formula, unknowns)
        domains: list[Domain] = ["free" if unknown == law.arguments[0] else "definite" for unknown in unknowns]
    else:
        counts, p = counts_of(sheet, law), unknowns[0]
        constant = sheet.in_order(*(term for term in sheet.written.ordered(formula) if p.stem not in names_in(term)))
        if law.count is not None:
            moving = sheet.summed(beside(counts.at(sheet.index(0)), log(p.at(sheet.index(0)))), law.length)
            sheet.write(name, [(sheet.in_order(moving, constant), Prose("add up over the observations first"))])
        estimates, domains = [on_simplex(sheet, p, counts)], ["simplex"]
    sheet.claim = Maximised(definition_of(law), dict(zip(unknowns, domains, strict=True)))
    return estimated(sheet, "Maximum-likelihood estimate", unknowns, estimates)


def counts_of(sheet: VectorSheet, law: VectorLaw) -> Expr:
    if law.count is None:
        return law.variable
    sheet.say("The count of each category is an entry of")
    return sheet.define("N M c", over_sample(law, law.variable))


def on_simplex(sheet: VectorSheet, p: Expr, weights: Expr) -> Expr:
    """Where Σ wⱼ log pⱼ is greatest, for probabilities that add up to 1."""
    j, length = sheet.index(0), shape_of(p)[0]
    k, multiplier, name = sheet.free_index(1, length), sheet.space.fresh("lambda nu kappa"), sheet.space.fresh("L F J")
    slack = Terms(1, Negated(sheet.summed(p.at(j), length)))
    sheet.named[name] = Terms(Sum(beside(weights.at(j), log(p.at(j))), j, 1, length), beside(multiplier, slack))
    sheet.say("The probabilities add up to 1, so take the terms in {} with a Lagrange multiplier {}:", p, multiplier)
    sheet.display(equation(name, sheet.named[name]))
    slope, whole = Terms(Quotient(weights.at(k), p.at(k)), Negated(multiplier)), sheet.summed(weights.at(j), length)
    sheet.write(Partial(name, p.at(k)), [(slope, Prose("only the terms with {} are left", equation(j, k)))])
    shares = Sum(Quotient(weights.at(j), multiplier), j, 1, length)
    sheet.say(
        "This is 0 only where {} is {}. Those must add up to 1, and their sum is",
        p.at(k),
        Quotient(weights.at(k), multiplier),
    )
    sheet.write(shares, [(beside(Quotient(1, multiplier), whole), Prose("take out the multiplier"))])
    sheet.say("so the multiplier is {}, and the probabilities are {}.", whole, weights / whole)
    sheet.say("The function is concave and the constraint is linear, so this is the maximum.")
    sheet.say("A category of weight 0 adds nothing to it, and is best given probability 0, as the formula does.")
    sheet.guards.append(Compare(whole, ">", 0))
    return weights / whole


def _gaussian(sheet: VectorSheet, law: VectorLaw, formula: Expr, unknowns: list[Expr]) -> list[Expr]:
    (mean, covariance), x, count = law.arguments, law.variable, law.count or S.One
    estimates, centre, precision = [], mean, inverse(covariance)
    if mean in unknowns:
        estimates.append(centre := sheet.average_of(law))
        sheet.variables[:] = [mean]
        Slopes(sheet).of(sheet.name, formula, mean)
        slope = product(count, precision, sheet.in_order(centre, -mean))
        if law.count is not None:
            sheet.write(Partial(sheet.name, mean), [(slope, Prose("add up over the observations"))])
        sheet.say("The inverse is not singular, so this is 0 only where {} is {}.", mean, centre)
        sheet.say(
            "The Hessian {} is negative definite, so this is the maximum for every covariance.", -count * precision
        )
    if covariance not in unknowns:
        return estimates
    if law.count is None:
        raise InputError("one observation cannot show a covariance: the likelihood has no maximum")
    offset = sheet.in_order(x, -centre)
    sheet.say("Now for {}. Let", covariance)
    scatter = sheet.define("S C V", over_sample(law, product(offset, transposed(offset))) / count)
    sheet.space.traits[scatter.stem] = "symmetric"
    squares, traced = (
        over_sample(law, squared_distance(x, centre, covariance)),
        count * trace(product(precision, scatter)),
    )
    steps = [
        (
            total(Trace(product(precision, offset, transposed(offset))), INDEX, S.One, count),
            Prose("a number is its own trace; cycle inside it"),
        ),
        (traced, Prose("the trace is linear")),
    ]
    sheet.write(squares, steps)
    kept = [
        term
        for term in sheet.written.ordered(formula)
        if x.stem not in names_in(term) and covariance.stem in names_in(term)
    ]
    sheet.name = sheet.space.fresh("J F G")
    sheet.named[sheet.name] = profile = sheet.in_order(*kept, -traced / 2)
    sheet.say("So the terms of the log-likelihood that hold {} come to", covariance)
    sheet.display(equation(sheet.name, profile))
    sheet.variables[:] = [covariance]
    Slopes(sheet).of(sheet.name, profile, covariance)
    slope = product(count / 2, precision, sheet.in_order(scatter, -covariance), precision)
    sheet.write(Partial(sheet.name, covariance), [(slope, Prose("take out the inverse on each side"))])
    sheet.say("This is 0 only where {} is {}.", covariance, scatter)
    t = Symbol("t")
    sheet.say(
        "Up to a constant, {} is {} times the sum of {} over the eigenvalues {} of {}.",
        sheet.name,
        count / 2,
        log(t) - t,
        t,
        product(precision, scatter),
    )
    sheet.say(
        "Each term is greatest at 1, so this is the maximum. There is none if {} is singular. At the maximum,", scatter
    )
    height = sheet.in_order(*(replaced(term, {covariance: scatter}) for term in kept), -count * law.length / 2)
    unreduced = sheet.in_order(height + count * law.length / 2, -count * Trace(Chained(inverse(scatter), scatter)) / 2)
    sheet.write(unreduced, [(height, Prose("the trace of the identity"))])
    sheet.require(Definite(scatter))
    return [*estimates, scatter]


def _by_newton(sheet: VectorSheet, law: VectorLaw, formula: Expr) -> Solution:
    """The concentrations of a Dirichlet law, which have no closed form."""
    if law.count is None:
        raise InputError("one observation cannot show the concentrations: the likelihood has no maximum")
    (alpha,), count, k = law.arguments, law.count, sheet.free_index(1, law.length)
    whole, ones = sheet.total_of(alpha), Ones(law.length, 1)
    sheet.say("The data enter only through the mean of their logarithms,")
    logs = sheet.define("s t u", over_sample(law, log(law.variable)) / count)
    slope = count * sheet.in_order(polygamma(0, whole), -polygamma(0, alpha), logs)
    sheet.write(Partial(sheet.name, alpha.at(k)), [(entry(slope, k), Prose("differentiate each term"))])
    bend = count * sheet.in_order(polygamma(1, whole) * product(ones, transposed(ones)), -diag(polygamma(1, alpha)))
    other = sheet.free_index(2, law.length)
    each = count * sheet.in_order(polygamma(1, whole), -delta(k, other, law.length) * polygamma(1, alpha.at(k)))
    sheet.write(Partial(Partial(sheet.name, alpha.at(k)), alpha.at(other)), [(each, Prose("differentiate again"))])
    sheet.say(
        "That is {} times the covariance of the logarithms of two entries, so the log-likelihood is concave.", -count
    )
    sheet.say("Its slope is 0 at the maximum. No closed form solves that, so Newton's method does.")
    height = Cases(-steadied(formula), equation(added_up(Absolute(alpha) - alpha), 0), S.Infinity, S.true)
    search = {
        "kind": "minimum",
        "formula": -steadied(formula),
        "variables": (alpha,),
        "domain": (Compare(alpha, ">", 0),),
    }
    search["search"] = Search((alpha,), height, (-slope,), -bend)
    hat, found = _hat(alpha.stem.name, alpha), sheet.on_data(alpha, **search)
    if found is None:
        answer = Said(hat, Phrase.of("is where the slope is 0, found by Newton's method"))
    else:
        answer = Compare(hat, "approx", rounded(found))
    sheet.claim, key = Maximised(definition_of(law), {alpha: "positive"}), alpha.stem.name
    numbers = {} if found is None else {key: found}
    return sheet.conclude("Maximum-likelihood estimate", [answer], {key: alpha}, numbers=numbers, **search)


def _hat(key: str, value: Expr) -> Expr:
    return Array.named(f"{key}_hat", *(length for length in shape_of(value) if length != 1))


def estimated(sheet: VectorSheet, title: str, unknowns: Sequence[Expr], estimates: Sequence[Expr]) -> Solution:
    sheet.variables[:] = []
    outputs = {unknown.stem.name: value for unknown, value in zip(unknowns, estimates, strict=True)}
    answers, seen, numbers = [], [], dict[str, Any]()
    for key, value in outputs.items():
        hat = _hat(key, value)
        sheet.named[hat] = value
        if (found := sheet.on_data(value)) is not None:
            numbers[key] = found
            seen.append(Compare(hat, "approx", rounded(found)))
        elif (exact := sheet.with_numbers(hat, value)) != value:
            numbers[key] = value = exact
        answers.append(equation(hat, sheet.space.definitions.get(value, value)))
    return sheet.conclude(title, answers + seen, outputs, numbers=numbers)
