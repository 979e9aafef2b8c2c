"""Completing the square in a product of Gaussian densities."""

from __future__ import annotations

from collections.abc import Sequence

from sympy import Expr, S, exp

from derive.core.errors import CannotDerive, InputError
from derive.core.logic import equation
from derive.core.products import inverse, product, replaced, transposed
from derive.core.solution import Prose
from derive.core.tensors import names_in
from derive.distributions.vectors import squared_distance
from derive.notation.printing import text
from derive.notation.vectors.questions import VectorLaw
from derive.topics.vectors.algebra import Affine
from derive.topics.vectors.page import VectorSheet, over_sample


def completed(sheet: VectorSheet, unknown: Expr, laws: Sequence[VectorLaw], suffix: str) -> tuple[Expr, Expr]:
    """The mean and covariance of the Gaussian in the unknown that these densities multiply to."""
    space, affine = sheet.space, Affine(sheet, [unknown])
    squares, precisions, pulls, constants = [], [], [], []
    for law in laws:
        mean, covariance = map(space.inlined, law.arguments)
        residual = sheet.in_order(law.variable, -mean)
        slopes = None if unknown.stem in names_in(covariance) else affine.slopes(residual)
        if slopes is None:
            raise CannotDerive(f"only a Gaussian whose mean is affine in {text(unknown.stem)} has a rule here")
        if not slopes:
            raise InputError(f"this law does not depend on {text(unknown.stem)}", law.place)
        rest = sheet.in_order(*(replaced(term, {unknown: S.Zero}) for term in sheet.written.ordered(residual)))
        weighted = product(law.count or S.One, transposed(slopes[unknown]), inverse(covariance))
        average = rest if law.count is None else replaced(rest, {law.variable: sheet.average_of(law)})
        squares.append(over_sample(law, squared_distance(law.variable, mean, covariance)))
        precisions.append(product(weighted, slopes[unknown]))
        pulls.append(product(-weighted, average))
        constants.append(over_sample(law, squared_distance(rest, S.Zero, covariance)))
    name = space.fresh("Q R F")
    sheet.named[name] = sheet.in_order(*squares)
    sheet.say("Without the factors that are free of {}, that is {}, where", unknown, exp(-name / 2))
    sheet.display(equation(name, sheet.named[name]))
    sheet.say("Collect its quadratic, linear and constant parts:")
    precision = sheet.define("Lambda P M", sheet.in_order(*precisions))
    pull, constant = sheet.define("h g u", sheet.in_order(*pulls)), sheet.define("c r s", sheet.in_order(*constants))
    sheet.say("Then, with")
    covariance = sheet.define(f"Sigma_{suffix} C V", inverse(precision))
    mean = sheet.define(f"mu_{suffix} m v", product(covariance, pull))

    def form(vector: Expr) -> Expr:
        return product(transposed(vector), precision, vector)

    steps = [
        (sheet.in_order(form(unknown), -2 * product(transposed(unknown), pull), constant), Prose("multiply out")),
        (sheet.in_order(form(sheet.in_order(unknown, -mean)), -form(mean), constant), Prose("complete the square")),
    ]
    sheet.write(name, steps)
    sheet.say("Only the first term holds {}, and it is the exponent of a Gaussian.", unknown)
    return mean, covariance
