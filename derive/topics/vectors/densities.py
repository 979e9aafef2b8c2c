"""The law of a random vector as an answer: a family's own, or a Gaussian's marginal, conditional, image or product."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sympy import Add, Basic, Expr, Mul, S, Symbol, exp, floor

from derive.core.calculation import Definite
from derive.core.data import Conditional
from derive.core.errors import CannotDerive, InputError
from derive.core.forms import Product
from derive.core.logic import AllOf, Compare, equation
from derive.core.nodes import Absolute, Applied, Cases, Word
from derive.core.products import added_up, inverse, product, transposed
from derive.core.solution import Prose, Solution
from derive.core.tensors import Array, is_scalar, names_in, shape_of, stem_of
from derive.core.vectors import Cov, Mean, Proportional
from derive.distributions.vectors import GAUSSIAN, MULTINOMIAL, squared_distance
from derive.notation.printing import text
from derive.notation.vectors.questions import VectorLaw
from derive.notation.vectors.summaries import Summary
from derive.topics.vectors import validity
from derive.topics.vectors.algebra import Algebra
from derive.topics.vectors.lemmas import lemmas_for
from derive.topics.vectors.numbers import steadied
from derive.topics.vectors.page import VectorSheet, density_at
from derive.topics.vectors.squares import completed
from derive.topics.vectors.summaries import law_of, spelled_out


def derived_law(sheet: VectorSheet, verb: str, summary: Summary) -> Solution:
    if summary.condition is not None and verb in ("density", "mean", "variance", "covariance"):
        return _conditional(sheet, verb, *spelled_out(sheet, [summary.subjects[0], *summary.condition]))
    if verb != "density":
        what = "a product of densities" if summary.is_product else "a conditional law"
        raise CannotDerive(f"{verb} has no rule for {what}; ask for its density, and pass that on")
    if summary.is_product:
        return _product(sheet, [law_of(sheet, subject) for subject in summary.subjects])
    (subject,) = summary.subjects
    if any(law.variable == subject for law in sheet.question.laws):
        return _own(sheet, law_of(sheet, subject))
    return _image(sheet, subject)


def family_call(law: VectorLaw) -> Expr:
    return Applied(Word.of("Normal" if is_scalar(law.variable) else law.family.name), *law.arguments)


def as_answer(
    sheet: VectorSheet, title: str, answer: Basic, law: VectorLaw, seen: Sequence[Basic] = (), **details: Any
) -> Solution:
    """The result is the law's density, at its variable."""
    point, length = law.variable, shape_of(law.variable)[0]
    sheet.guards = [guard for guard in sheet.guards if stem_of(point) not in names_in(guard)]  # there it is 0
    once, each = sheet.powers(law, point)
    entries = Product(Mul(*(base**exponent for base, exponent in each)), sheet.index(0), 1, length) if each else 1
    value = Mul(*(base**exponent for base, exponent in once), entries)
    computable = exp(steadied(sheet.log_density((1, law), point=point)), evaluate=False)
    if law.family is not GAUSSIAN:
        strays = [Absolute(point) - point, *[point - floor(point)] * law.family.discrete]
        whole = law.arguments[0] if law.family is MULTINOMIAL else S.One
        inside = AllOf(*(equation(added_up(stray), 0) for stray in strays), validity.on_simplex(point, whole)[1])
        computable = Cases(computable, inside, 0, S.true)
    details.setdefault("claims", {"": density_at(law, point)})
    if sheet.space.uses(value) & {stem_of(name) for name in sheet.space.values}:
        details.setdefault("numbers", {"": sheet.numbers_in(value, is_short=True)})
    formulas = [
        equation(name, sheet.space.definitions[name])
        for name in answer.args[-1].args
        if name in sheet.space.definitions
    ]
    solution = sheet.conclude(title, [*formulas, *seen, answer], {"": value}, computable={"": computable}, **details)
    return replace(solution, subject=sheet.written(answer.args[0]), result=sheet.written(answer.args[-1]))


def with_numbers(sheet: VectorSheet, law: VectorLaw) -> VectorLaw:
    """It is kept for another verb to go on from."""
    sheet.outcome = replace(law, arguments=tuple(sheet.with_numbers(each, each) for each in law.arguments))
    return sheet.outcome


def _own(sheet: VectorSheet, law: VectorLaw) -> Solution:
    point, name = sheet.value_of(law.variable), sheet.density_names()[0]
    sheet.introduce_law(law, name, point)
    lemmas_for(sheet, law, name, True).normalisation()
    called = sheet.called(name, law, point)
    sheet.outcome = replace(law, arguments=tuple(sheet.space.values.get(each, each) for each in law.arguments))
    return as_answer(sheet, "Density", equation(called, sheet.density(law, point)), replace(law, variable=point))


def _product(sheet: VectorSheet, laws: list[VectorLaw]) -> Solution:
    if len(laws) > 2 or any(law.family is not GAUSSIAN for law in laws):
        raise CannotDerive("only a product of two Gaussian densities has a rule")
    point, names = sheet.value_of(laws[0].variable), sheet.density_names()
    for at, (law, name) in enumerate(zip(laws, names, strict=True)):
        sheet.introduce_law(law, name, point, is_second=at > 0)
    kernel = Mul(*(sheet.called(name, law, point) for law, name in zip(laws, names, strict=True)))
    sheet.say("Take the product {}.", kernel)
    law = replace(
        laws[0], variable=point, arguments=completed(sheet, point, [replace(e, variable=point) for e in laws], "new")
    )
    sheet.say("Normalised, the product is the density of the vector {} below.", laws[1].variable)
    sheet.claim = Proportional(kernel, point, "free")
    answer = Compare(laws[1].variable, "~", family_call(with_numbers(sheet, law)))
    return as_answer(sheet, "Product of densities", answer, law)


def _jointly_gaussian(sheet: VectorSheet, formulas: list[Expr]) -> Algebra:
    algebra = Algebra(sheet, formulas)
    laws = [lemmas.law for lemmas in algebra.lemmas.values()]
    if set(algebra.randoms) <= set(sheet.question.parts):
        sheet.say("These vectors are jointly Gaussian.")
    elif len(laws) < len(algebra.randoms) or any(law.family is not GAUSSIAN for law in laws):
        raise CannotDerive("a function of a random vector has a rule for its law only if the vector is Gaussian")
    elif algebra.sampled() is None:
        raise InputError("Gaussian vectors need not be jointly Gaussian; declare them independent, or their joint law")
    if any(not algebra.slopes(formula) for formula in formulas):
        raise CannotDerive("only an affine function of Gaussian vectors has a rule for its law")
    return algebra


def _write_closure(sheet: VectorSheet, law: VectorLaw) -> None:
    """Why an affine function of a Gaussian is Gaussian."""
    mean, covariance = law.arguments
    if validity.is_singular(covariance, sheet.space):
        return
    x, t = sheet.value_of(law.variable), sheet.space.new_array("t s u", law.length)
    exponent = sheet.in_order(product(transposed(t), mean), product(transposed(t), covariance, t) / 2)
    moved = sheet.in_order(mean, product(covariance, t))
    sheet.in_order(x, -mean), sheet.in_order(x, -moved)
    sheet.say("The moment generating function of {} integrates the exponential of", law.variable)
    sheet.write(
        sheet.in_order(product(transposed(t), x), -squared_distance(x, mean, covariance) / 2),
        [(sheet.in_order(exponent, -squared_distance(x, moved, covariance) / 2), Prose("complete the square"))],
    )
    sheet.say("The last term gives a density that integrates to 1, which leaves {}.", exp(exponent, evaluate=False))
    sheet.say("An affine map, or a sum of independent vectors, keeps that exponent quadratic in {}.", t)


def _gaussian(sheet: VectorSheet, point: Expr, mean: Expr, covariance: Expr) -> VectorLaw:
    _require_definite(sheet, covariance, CannotDerive("its covariance is singular, so it has no density"))
    return VectorLaw(point, GAUSSIAN, (mean, covariance), None)


def _require_definite(sheet: VectorSheet, matrix: Expr, refusal: Exception) -> None:
    if matrix == 0 or validity.is_singular(matrix, sheet.space):
        raise refusal
    whole = sheet.space.inlined(matrix)
    is_known = isinstance(whole, Array) and whole in {law.arguments[-1] for law in sheet.question.laws}
    condition = Compare(matrix, ">", 0) if is_scalar(matrix) else Definite(matrix)
    if is_known or validity.entries_of(matrix, sheet.space) is not None:
        sheet.guards.append(condition)
    else:
        sheet.require(condition)


def _named(sheet: VectorSheet, subject: Expr) -> tuple[Expr, Expr]:
    """A name for the subject, and one for its value."""
    if isinstance(subject, Array) and subject.indices:
        return subject, sheet.space.fresh(f"{subject.stem.name.lower()}_{subject.indices[0]} y z u")
    if not isinstance(subject, Symbol | Array):
        name = sheet.define("Y Z W U", subject, is_shown=False)
        sheet.say("Write {}.", equation(name, subject))
        subject = name
    return subject, sheet.value_of(subject)


def _image(sheet: VectorSheet, subject: Expr) -> Solution:
    (formula,) = spelled_out(sheet, [subject])
    algebra = _jointly_gaussian(sheet, [formula])
    subject, point = _named(sheet, subject)
    if algebra.lemmas and not isinstance(formula, Array):
        _write_closure(sheet, next(iter(algebra.lemmas.values())).law)
    sheet.say("An affine function of a Gaussian is Gaussian, so its mean and covariance fix its law:")
    law = _gaussian(sheet, point, algebra.mean(formula), algebra.covariance(formula, formula))
    moments = Mean(formula), Cov(formula, formula)
    sheet.outcome = replace(law, arguments=tuple(map(sheet.with_numbers, moments, law.arguments)))
    claim = density_at(replace(law, arguments=moments), point)
    return as_answer(sheet, "Density", Compare(subject, "~", family_call(sheet.outcome)), law, claims={"": claim})


def _conditional(sheet: VectorSheet, verb: str, subject: Expr, known: Expr, value: Expr) -> Solution:
    """What is left of the subject, once its regression on the known part is taken off, is independent of that part."""
    algebra = _jointly_gaussian(sheet, [subject, known])
    if algebra.is_random(value) or (value != 0 and shape_of(value) != shape_of(known)):
        raise InputError(f"the value of {text(sheet.written(known))} must be fixed, and of the same shape")
    own, cross, other = (algebra.spread(*pair) for pair in ((subject, subject), (subject, known), (known, known)))
    _require_definite(sheet, other, InputError("what is conditioned on has a singular covariance"))
    if not {subject, known} <= set(sheet.question.parts):
        sheet.say("By linearity,")
        for pair, block in (((subject, subject), own), ((subject, known), cross), ((known, known), other)):
            sheet.write(Cov(*pair), [(block, Prose("take the coefficients outside"))])
    sheet.say("Take off the part of {} that {} explains, with the coefficient", subject, known)
    gain = sheet.define("K G L" if not is_scalar(cross) else "k g c", product(cross, inverse(other)))
    rest = sheet.in_order(subject, -product(gain, known))
    linear = Prose("the covariance is linear in each argument")
    steps = [(sheet.in_order(cross, -product(gain, other)), linear), (S.Zero, Prose("put in the coefficient"))]
    sheet.write(Cov(rest, known), steps)
    sheet.say("The two are jointly Gaussian and uncorrelated, so they are independent.")
    sheet.say("Knowing {} therefore leaves the Gaussian law of {} as it is:", known, rest)
    centres = algebra.centre(subject), algebra.centre(known)
    sheet.write(
        Mean(rest), [(sheet.in_order(centres[0], -product(gain, centres[1])), Prose("linearity of expectation"))]
    )
    explained = sheet.simplified(product(cross, inverse(other), transposed(cross)))
    steps = [
        (Cov(rest, subject), Prose("it is uncorrelated with {}", known)),
        (sheet.in_order(own, -product(gain, transposed(cross))), linear),
        (covariance := sheet.in_order(own, -explained), Prose("put in the coefficient")),
    ]
    sheet.write(Cov(rest, rest), steps)
    sheet.say("Adding back {} moves its mean, and leaves its covariance:", product(gain, value))
    shift = product(cross, inverse(other), sheet.in_order(value, -centres[1]))
    mean = sheet.define("m u v", sheet.in_order(centres[0], shift))
    covariance = sheet.define("v s u" if is_scalar(subject) else "C V W", covariance)
    claims = Add(Mean(rest), product(gain, value)), Cov(rest, rest)
    if verb != "density":
        name, claim = (mean, claims[0]) if verb == "mean" else (covariance, claims[1])
        title = "Conditional " + ("mean" if verb == "mean" else "variance" if is_scalar(subject) else "covariance")
        sheet.say(f"The {title.lower()} of {{}} is therefore {{}}.", subject, name)
        return sheet.answer(title, name, sheet.space.inlined(name), claim=claim)
    subject, point = _named(sheet, subject)
    given = Conditional(subject, equation(known, value))
    law = _gaussian(sheet, point, mean, covariance)
    answer = Compare(given, "~", family_call(with_numbers(sheet, law)))
    return as_answer(
        sheet, "Conditional density", answer, law, claims={"": density_at(replace(law, arguments=claims), point)}
    )
