"""The minimum under equality constraints, by Lagrange multipliers."""

from __future__ import annotations

from sympy import Add

from derive.core.errors import CannotDerive, InputError
from derive.core.logic import Compare, equation
from derive.core.products import inner
from derive.core.tensors import (
    is_matrix,
    is_scalar,
    shape_of,
)
from derive.rules.rule import Stuck
from derive.topics.calculus import stationary
from derive.topics.calculus.answers import Found
from derive.topics.calculus.convexity import Curvature
from derive.topics.calculus.equations import Equations
from derive.topics.calculus.provisos import admitted, require
from derive.topics.calculus.sheet import Sheet


def by_lagrange(sheet: Sheet, curvature: Curvature) -> Found:
    space, variables = sheet.space, sheet.variables
    gaps = [space.inlined(left - right) for left, right in sheet.problem.constraints]
    if not all(map(sheet.moves, gaps)):
        raise InputError("a constraint does not contain the variable")
    if not curvature.is_smooth or any(map(is_matrix, gaps)):
        raise CannotDerive("Lagrange multipliers need a smooth function, and constraints that are numbers or vectors")
    is_flat = all(map(curvature.composer().is_affine, gaps))
    is_plain = all(variable.is_Symbol for variable in variables) and all(map(is_scalar, gaps))
    # With a positive multiplier on one convex constraint, the Lagrangian is as convex as the function.
    is_round = not (is_flat or is_plain or gaps[1:]) and is_scalar(gaps[0]) and curvature.composer().shows(gaps[0], 1)
    proof = curvature.proved_convex() if is_flat or is_round else None
    require(sheet, proof.needs if proof else [])
    if proof is None and not is_plain:
        raise CannotDerive(
            "with vectors, Lagrange's method has a rule only for a convex function and convex constraints"
        )
    multipliers = [space.new_array("lambda mu nu", shape_of(gap)[0]) for gap in gaps]
    name = space.fresh("Lambda G F" if sheet.name.name == "L" else "L Lambda G")
    for gap, (left, right) in zip(gaps, sheet.problem.constraints, strict=True):
        space.spell(gap, [*sheet.written.ordered(left), *Add.make_args(right)])
    sheet.named[name] = lagrangian = sheet.formula + Add(*map(inner, multipliers, gaps))
    space.spell(lagrangian, [*sheet.written.ordered(sheet.formula), *map(inner, multipliers, gaps)])
    sheet.say("The Lagrangian is")
    sheet.display(equation(name, lagrangian))
    gradients = [curvature.slopes.of(name, lagrangian, variable) for variable in variables]
    equations = Equations(curvature.slopes)
    if is_round:
        sheet.masks.assume(Compare(multipliers[0], ">", 0))
        sheet.say("Look for a positive {}, which makes the Lagrangian convex.", multipliers[0])
    sheet.say("Set its gradient to 0, and use the constraint:")
    try:
        points = equations.solved([*gradients, *gaps], [*variables, *multipliers])
    except Stuck:
        raise CannotDerive("no rule solves the equations of Lagrange's method here") from None
    require(sheet, equations.needs)
    if not points:
        raise (
            InputError("there is no minimum: no point meets the constraints with the Lagrangian stationary")
            if is_flat
            else CannotDerive("no point meets the constraints with the Lagrangian stationary")
        )
    if is_round:
        is_positive = Compare(points[0][multipliers[0]], ">", 0)
        require(sheet, [is_positive] * (not sheet.masks.holds(is_positive)))
        sheet.say("This point minimises the Lagrangian and meets the constraint, so it is the minimum.")
    elif proof:
        sheet.say("The function is convex and the constraints are linear, so this is the minimum.")
    point, is_global = (points[0], True) if proof else stationary.among(sheet, points, lagrangian, gaps)
    return Found(admitted(sheet, {x: point[x] for x in variables}), is_global)
