"""The likelihood of a sample of vectors, and where it is greatest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sympy import Expr, S, Symbol, exp, log

from derive.core.calculation import Definite
from derive.core.errors import CannotDerive, InputError
from derive.core.forms import Negated
from derive.core.logic import AllOf, Compare, equation
from derive.core.nodes import Quotient, Sum, Terms
from derive.core.products import inverse, product, total, trace, transposed
from derive.core.solution import Prose, Solution
from derive.core.tensors import Array, Partial, Trace, names_in, shape_of
from derive.core.vectors import Domain, Maximised
from derive.distributions.vectors import DIRICHLET, GAUSSIAN, squared_distance
from derive.notation.printing import text
from derive.notation.vectors.models import VectorModel
from derive.notation.vectors.questions import INDEX, VectorLaw
from derive.topics.calculus.numbers import rounded
from derive.topics.calculus.slopes import Slopes
from derive.topics.vectors.page import VectorSheet, beside, density_at, over_sample


def introduce_data(sheet: VectorSheet, law: VectorLaw) -> Symbol:
    """Returns the name of its density."""
    name = sheet.space.fresh("f g")
    sheet.introduce_law(law, name, law.variable)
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
        unknown = others - space.sizes - {getattr(name, "stem", name) for name in space.values}
        if unknown and law.family is GAUSSIAN:
            raise CannotDerive(f"no rule estimates {text(min(unknown, key=str))}; give it a value, or use wrt")
    if not free:
        raise InputError("this model has no unknown parameter", law.place)
    return [name for name in free if name in model.named or not model.named]


def mle(sheet: VectorSheet, model: VectorModel) -> Solution:
    law, unknowns = model.data, _unknowns(sheet, model)
    if law.family is DIRICHLET:
        raise CannotDerive("the maximum of a Dirichlet likelihood has no closed form, and no rule searches for it")
    name, formula = log_likelihood(sheet, law)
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
    solution = {p: weights / whole, multiplier: whole}
    steps = [
        (equation(slope, 0), Prose("set to 0")),
        (equation(p.at(k), Quotient(weights.at(k), multiplier)), Prose("solve for {}", p.at(k))),
    ]
    case = AllOf(*(sheet.written(equation(*pair)) for pair in solution.items()))
    sheet.write(None, steps, sheet.written(p), case)
    shares = Sum(Quotient(weights.at(j), multiplier), j, 1, length)
    sheet.say("These must add up to 1. Their sum is")
    sheet.write(shares, [(Quotient(whole, multiplier), Prose("take out the multiplier"))])
    sheet.say("so the multiplier is {}, and the probabilities are {}.", whole, solution[p])
    sheet.say("The function is concave and the constraint is linear, so this is the maximum.")
    sheet.say("A category of weight 0 adds nothing to it, and is best given probability 0, as the formula does.")
    sheet.guards.append(Compare(whole, ">", 0))
    return solution[p]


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
        sheet.say("The Hessian {} is negative definite, so this is the maximum for every covariance.", -count * precision)
    if covariance not in unknowns:
        return estimates
    if law.count is None:
        raise InputError("one observation cannot show a covariance: the likelihood has no maximum")
    offset = sheet.in_order(x, -centre)
    sheet.say("Now for {}. Let", covariance)
    scatter = sheet.define("S C V", over_sample(law, product(offset, transposed(offset))) / count)
    sheet.space.traits[scatter.stem] = "symmetric"
    squares, traced = over_sample(law, squared_distance(x, centre, covariance)), count * trace(product(precision, scatter))
    steps = [
        (total(Trace(product(precision, offset, transposed(offset))), INDEX, S.One, count), Prose("a number is its own trace; cycle inside it")),
        (traced, Prose("the trace is linear")),
    ]
    sheet.write(squares, steps)
    kept = [term for term in sheet.written.ordered(formula) if x.stem not in names_in(term) and covariance.stem in names_in(term)]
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
    sheet.say("Up to a constant, {} is {} times the sum of {} over the eigenvalues {} of {}.", sheet.name, count / 2, log(t) - t, t, product(precision, scatter))
    sheet.say("Each term is greatest at 1, so this is the maximum. If {} is singular there is none.", scatter)
    sheet.require(Definite(scatter))
    return [*estimates, scatter]


def estimated(sheet: VectorSheet, title: str, unknowns: Sequence[Expr], estimates: Sequence[Expr]) -> Solution:
    sheet.variables[:] = []
    outputs = {unknown.stem.name: value for unknown, value in zip(unknowns, estimates, strict=True)}
    answers, numbers = [], dict[str, Any]()
    for key, value in outputs.items():
        hat = Array.named(f"{key}_hat", *(length for length in shape_of(value) if length != 1))
        sheet.named[hat] = value
        if (found := sheet.on_data(value)) is not None:
            numbers[key] = found
            sheet.say("For these data, {} is {}.", hat, rounded(found))
        elif (exact := sheet.with_numbers(hat, value)) != value:
            numbers[key] = value = exact
        answers.append(equation(hat, sheet.space.definitions.get(value, value)))
    return sheet.conclude(title, answers, outputs, numbers=numbers)
