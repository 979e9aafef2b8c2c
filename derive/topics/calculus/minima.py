"""Where a function is least: in closed form where there is one, and otherwise by Newton's method."""

from __future__ import annotations

from typing import Any

from sympy import Basic

from derive.core import tensors
from derive.core.calculation import Search
from derive.core.errors import CannotDerive, InputError
from derive.core.facts import Undecided
from derive.core.logic import Compare, equation
from derive.core.nodes import Maximum, Minimum, Sum
from derive.core.products import inverse, product
from derive.core.solution import Prose, Solution
from derive.core.tensors import (
    Blocks,
    Chained,
    Norm,
    Partial,
    is_matrix,
    is_scalar,
    stem_of,
)
from derive.notation.printing import text
from derive.rules.matrices.stacking import vectorised
from derive.rules.matrices.systems import Point, Underdetermined
from derive.rules.rule import Stuck
from derive.topics.calculus import stationary
from derive.topics.calculus.answers import Found, answered
from derive.topics.calculus.convexity import Curvature
from derive.topics.calculus.derivatives import require_scalar, unfold
from derive.topics.calculus.equations import Equations
from derive.topics.calculus.kinks import by_median, with_kinks
from derive.topics.calculus.lagrange import by_lagrange
from derive.topics.calculus.provisos import admitted, open_ranges, ranges_of, require, require_continuous
from derive.topics.calculus.sheet import Sheet
from derive.topics.calculus.slopes import Slopes


def minimize(sheet: Sheet) -> Solution:
    require_scalar(sheet)
    sheet.introduce()
    for left, right in sheet.problem.constraints:
        sheet.say("The constraint is that {} is {}.", left, right)
    return answered(sheet, find_minimum(sheet), "Minimum", "star")


def find_minimum(sheet: Sheet) -> Found:
    unfold(sheet)
    for variable in sheet.variables:
        if variable in sheet.space.values:
            raise InputError(f"{text(stem_of(variable))} is given a value, so there is nothing to minimise over")
        if variable.is_Pow:
            raise CannotDerive(f"minimise over {text(variable.base)} itself")
    require_continuous(sheet)
    _square_a_norm(sheet)
    curvature = Curvature(Slopes(sheet))
    try:
        if sheet.problem.constraints:
            return by_lagrange(sheet, curvature)
        return by_median(sheet) or (_when_smooth if curvature.is_smooth else with_kinks)(sheet, curvature)
    except Stuck:
        raise CannotDerive(
            "the gradient's zeros have no closed form, and the function is not known to be convex"
        ) from None
    except Underdetermined:
        raise CannotDerive("the stationary points are not isolated, so no single one is the minimum") from None


def _square_a_norm(sheet: Sheet) -> None:
    """A lone 2-norm has a kink, and its square has the same minimum and none."""
    weight, core = sheet.formula.as_independent(*map(stem_of, sheet.variables), as_Add=False)
    if isinstance(core, Norm) and core.args[1] == 2 and sheet.masks.positive(weight):
        sheet.name, sheet.formula = sheet.space.fresh("S G F"), core**2
        sheet.named[sheet.name] = sheet.formula
        sheet.say("A norm is least where its square is:")
        sheet.display(equation(sheet.name, sheet.formula))


def _when_smooth(sheet: Sheet, curvature: Curvature) -> Found:
    variables = sheet.variables
    gradients = curvature.differentiate()
    proof = curvature.proved_convex()
    require(sheet, proof.needs if proof else [])
    is_plain = all(variable.is_Symbol for variable in variables)
    if proof is None and is_plain and not variables[1:]:
        return Found(*stationary.on_a_line(sheet, variables[0]))
    if proof is None and not is_plain:
        raise CannotDerive("no rule shows that the function is convex, so a zero of its gradient need not be a minimum")
    if proof is None:
        curvature.differentiate_twice()
    equations = Equations(curvature.slopes)
    order = sorted(range(len(variables)), key=lambda at: not is_scalar(variables[at]))
    try:
        with sheet.draft() as blocks:
            sheet.say(
                "A stationary point is then a minimum. Set the gradient to 0:" if proof else "Set the gradient to 0:"
            )
            points = equations.solved([gradients[at] for at in order], [variables[at] for at in order])
    except (Stuck, Undecided):
        if proof is None:
            raise Stuck from None
        return _by_newton(sheet, curvature)
    if is_plain and not variables[1:] and (not points or open_ranges(sheet, points[0])):
        return _within_the_range(sheet, points, blocks, equations.needs)
    sheet.blocks += blocks
    require(sheet, equations.needs)
    if not points:
        if any(map(sheet.moves, sheet.space.conditions)):
            raise CannotDerive("the gradient is never 0 in the range, and no rule searches its edge")
        raise InputError("there is no minimum: the gradient is never 0")
    point, is_global = (points[0], True) if proof else stationary.among(sheet, points, sheet.formula, [])
    return Found(admitted(sheet, point), is_global)


def _within_the_range(sheet: Sheet, points: list[Point], blocks: list[Any], needs: list[Basic]) -> Found:
    """A convex function of one number is least at the point of its range that is nearest to its stationary point."""
    (x,) = sheet.variables
    if not points:
        return Found(*stationary.on_a_line(sheet, x))
    sheet.blocks += blocks
    require(sheet, needs)
    span, value = stationary.span_of(sheet, x), points[0][x]
    for end, is_closed, sign, nearest in (
        (span.low, span.low_closed, ">", Maximum),
        (span.high, span.high_closed, "<", Minimum),
    ):
        end = sheet.masks.unmasked(end)
        if not end.is_infinite and not sheet.masks.holds(Compare(value, sign + "=" * is_closed, end)):
            if is_closed:
                sheet.say("If that lies beyond {}, the end itself is best.", end)
                value = nearest(end, value)
            else:
                sheet.require(Compare(value, sign, end))
    return Found({x: value})


def _by_newton(sheet: Sheet, curvature: Curvature) -> Found:
    variables = sheet.variables
    if any(map(is_matrix, variables)) or any(each not in sheet.domain for each in ranges_of(sheet)):
        raise CannotDerive("the gradient's zero has no closed form, and no rule searches here")
    hessian, slopes = curvature.differentiate_twice(), [Partial(sheet.name, variable) for variable in variables]
    point, slope = (Blocks.of([[part] for part in parts]) for parts in (variables, slopes))
    step = slope / curvature.name if is_scalar(point) else Chained(tensors.Inverse(curvature.name), slope)
    sheet.say("A stationary point is then a minimum:")
    for own, gradient in zip(slopes, curvature.gradients, strict=True):
        sheet.write(None, [(Compare(own, "=", gradient, "=", 0), Prose("set to 0"))])
    sheet.say("This has no closed form. Newton's method finds the solution, if there is one, by repeating")
    sheet.display(update := Compare(point, "gets", tensors.Update(point, -1, step)))
    if not variables[1:]:
        parts = hessian, curvature.gradients[0]
        matrix, slope = (
            each if (form := vectorised(each, sheet.space)).has(Sum) else sheet.tidy(form) for each in parts
        )
        update = Compare(
            point,
            "gets",
            tensors.Update(point, -1, slope / matrix if is_scalar(point) else product(inverse(matrix), slope)),
        )
    search = Search(tuple(variables), sheet.formula, tuple(curvature.gradients), hessian)
    return Found({x: x for x in variables}, search=search, conditions=[update])
