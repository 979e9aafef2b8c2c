"""Where a function is least: in closed form where there is one, and otherwise by Newton's method."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sympy import Add, Basic, Expr, Matrix, S, Symbol

from derive.core import tensors
from derive.core.algebra import linear
from derive.core.calculation import Definite, Search, Semidefinite
from derive.core.errors import CannotDerive, InputError
from derive.core.facts import Undecided
from derive.core.forms import Said
from derive.core.logic import Compare, equation
from derive.core.nodes import Absolute, Maximum, Minimum, Phrase, Sign, Sum
from derive.core.products import entry, inner, inverse, product, replaced, split
from derive.core.solution import Prose, Solution
from derive.core.tensors import (
    Array,
    Blocks,
    Chained,
    Median,
    Norm,
    Partial,
    is_column,
    is_matrix,
    is_scalar,
    names_in,
    shape_of,
    stem_of,
)
from derive.notation.printing import text
from derive.rules.matrices.explicit import SizeUnknown, written_out
from derive.rules.matrices.stacking import vectorised
from derive.rules.matrices.systems import Point, Underdetermined
from derive.rules.rule import Stuck
from derive.topics.calculus import stationary
from derive.topics.calculus.convexity import Curvature, Proof
from derive.topics.calculus.derivatives import key_of, require_scalar, unfold
from derive.topics.calculus.equations import Equations
from derive.topics.calculus.numbers import rounded
from derive.topics.calculus.sheet import Sheet
from derive.topics.calculus.slopes import Slopes


@dataclass
class Found:
    """A variable that only a search can find has itself as its value."""

    point: Point
    is_global: bool = True
    search: Search | None = None
    # For a search: what stands in place of a formula.
    conditions: list[Basic] = field(default_factory=list)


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
    curvature = Curvature(Slopes(sheet))
    try:
        if sheet.problem.constraints:
            return _by_lagrange(sheet, curvature)
        return _by_median(sheet) or (_when_smooth if curvature.is_smooth else _with_kinks)(sheet, curvature)
    except Underdetermined:
        raise CannotDerive("the stationary points are not isolated, so no single one is the minimum") from None


def _proved_convex(sheet: Sheet, curvature: Curvature) -> Proof | None:
    """Concavity that needs nothing rules out convexity that needs something."""
    proof = next(curvature.proofs((1, -1)), None)
    if proof is None or proof.sign < 0:
        return None
    curvature.accept(proof)
    return proof


def _require(sheet: Sheet, needs: list[Basic]) -> None:
    """a ≥ 0 and a ≠ 0 is a > 0, and a definite matrix is semidefinite too."""
    cores = {split(need.args[0])[1] for need in needs if type(need) is Definite}
    for need in (need for need in needs if not (isinstance(need, Semidefinite) and split(need.args[0])[1] in cores)):
        if isinstance(need, Compare) and need.operators == ("!=",):
            strict = [
                Compare(need.args[0], sign, 0)
                for sign in "><"
                if sheet.masks.holds(Compare(need.args[0], f"{sign}=", 0))
            ]
            need = strict[0] if strict else need
            sheet.requirements = [
                old
                for old in sheet.requirements
                if not strict or names_in(old) != names_in(need) or not isinstance(old, Compare)
            ]
        sheet.require(need)


def _when_smooth(sheet: Sheet, curvature: Curvature) -> Found:
    variables = sheet.variables
    gradients = curvature.differentiate()
    proof = _proved_convex(sheet, curvature)
    _require(sheet, proof.needs if proof else [])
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
            raise CannotDerive(
                "the gradient's zeros have no closed form, and the function is not known to be convex"
            ) from None
        return _by_newton(sheet, curvature)
    if is_plain and not variables[1:] and (not points or _ranges(sheet, points[0])):
        return _within_the_range(sheet, points, blocks, equations.needs)
    sheet.blocks += blocks
    _require(sheet, equations.needs)
    if not points:
        if any(map(sheet.moves, sheet.space.conditions)):
            raise CannotDerive("the gradient is never 0 in the range, and no rule searches its edge")
        raise InputError("there is no minimum: the gradient is never 0")
    point, is_global = (points[0], True) if proof else stationary.among(sheet, points, sheet.formula, [])
    return Found(_admitted(sheet, point), is_global)


def _ranges(sheet: Sheet, point: Point) -> list[Basic]:
    """The ranges that the point is not known to lie in."""
    ranges = [
        replaced(each, point) for each in dict.fromkeys((*sheet.space.conditions, *sheet.domain)) if sheet.moves(each)
    ]
    return [each for each in ranges if not sheet.masks.holds(each)]


def _admitted(sheet: Sheet, point: Point) -> Point:
    for condition in _ranges(sheet, point):
        if not is_scalar(condition) or sheet.masks.holds(condition) is False:
            raise CannotDerive("the stationary point may lie outside the declared range, and no rule searches its edge")
        sheet.require(condition)
    return point


def _within_the_range(sheet: Sheet, points: list[Point], blocks: list[Any], needs: list[Basic]) -> Found:
    """A convex function of one number is least at the point of its range that is nearest to its stationary point."""
    (x,) = sheet.variables
    if not points:
        return Found(*stationary.on_a_line(sheet, x))
    sheet.blocks += blocks
    _require(sheet, needs)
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


def _by_median(sheet: Sheet) -> Found | None:
    """A positive multiple of Σ |yᵢ − c|."""
    (x, *others), moving = sheet.variables, [term for term in Add.make_args(sheet.formula) if sheet.moves(term)]
    if others or len(moving) != 1 or not x.is_Symbol or any(map(sheet.moves, sheet.space.conditions)):
        return None
    weight, core = moving[0].as_independent(x, as_Add=False)
    if isinstance(core, Norm) and core.args[1] == 1 and is_column(core.args[0]):
        index = sheet.space.fresh("i j k")
        core = Sum(Absolute(entry(core.args[0], index)), index, 1, shape_of(core.args[0])[0])
    if not (isinstance(core, Sum) and isinstance(core.body, Absolute) and sheet.masks.positive(weight)):
        return None
    line = linear(core.body.args[0], x)
    if line is None or not line[0].is_number:
        return None
    Slopes(sheet).of(sheet.name, sheet.formula, x)
    centre = -line[1] / line[0]
    sheet.say(
        "That counts the {} below {} less those above it. So it is negative up to their median and positive after it, "
        "and the median is the minimum. With an even number of values, any point between the middle two is as good.",
        centre,
        x,
    )
    return Found({x: Median(centre, *core.args[1:])})


def _with_kinks(sheet: Sheet, curvature: Curvature) -> Found:
    (x, *others), whole = sheet.variables, sheet.formula
    if x.is_Symbol and not others:
        try:
            with sheet.draft() as blocks:
                curvature.differentiate()
                found = Found(*stationary.on_a_line(sheet, x))
        except Stuck:
            raise CannotDerive("the minimum may lie at a kink, and no rule finds it here") from None
        sheet.blocks += blocks
        return found
    terms = Add.make_args(
        vectorised(
            whole, sheet.space, lambda node: isinstance(node.body, Absolute) and isinstance(node.body.args[0], Array)
        )
    )
    penalty = Add(*(term / Norm(x, 1) for term in terms if term.has(Norm(x, 1)))) if is_column(x) else S.Zero
    sheet.formula = Add(*(term for term in terms if not term.has(Norm(x, 1))))
    if others or penalty == 0 or sheet.moves(penalty) or not curvature.is_smooth:
        raise CannotDerive("the minimum may lie at a kink, and no rule finds it here")
    name, sheet.name = sheet.name, sheet.space.fresh("S G F")
    sheet.named[sheet.name] = sheet.formula
    sheet.say("Apart from its 1-norm, {} is", name)
    sheet.display(equation(sheet.name, sheet.formula))
    (gradient,), proof = curvature.differentiate(), _proved_convex(sheet, curvature)
    if proof is None:
        raise CannotDerive("no rule shows that the function is convex")
    _require(sheet, proof.needs + [Compare(penalty, ">=", 0)] * (not sheet.masks.nonnegative(penalty)))
    search = Search((x,), sheet.formula, (gradient,), curvature.differentiate_twice(), penalty)
    part = x.at(sheet.space.index(whole, length=shape_of(x)[0]))
    slope = Partial(sheet.name, part)
    sheet.say(
        "The 1-norm has a kink at 0, so there is no closed form. At the minimum, {} is {} wherever {} is not 0, and "
        "is at most {} in size wherever it is. Coordinate descent with soft thresholding finds that point.",
        slope,
        -penalty * Sign(part),
        part,
        penalty,
    )
    sheet.name, sheet.formula = name, whole
    return Found({x: x}, search=search, conditions=[Said(x, Phrase.of("minimises"), whole)])


def _by_newton(sheet: Sheet, curvature: Curvature) -> Found:
    variables = sheet.variables
    if any(map(is_matrix, variables)) or any(
        sheet.moves(each) and each not in sheet.domain for each in sheet.space.conditions
    ):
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


def _by_lagrange(sheet: Sheet, curvature: Curvature) -> Found:
    space, variables = sheet.space, sheet.variables
    gaps = [space.inlined(left - right) for left, right in sheet.problem.constraints]
    if not all(map(sheet.moves, gaps)):
        raise InputError("a constraint does not contain the variable")
    if not curvature.is_smooth or any(map(is_matrix, gaps)):
        raise CannotDerive("Lagrange multipliers need a smooth function, and constraints that are numbers or vectors")
    is_flat = all(map(curvature.composer().is_affine, gaps))
    proof = _proved_convex(sheet, curvature) if is_flat else None
    _require(sheet, proof.needs if proof else [])
    is_plain = all(variable.is_Symbol for variable in variables) and all(map(is_scalar, gaps))
    if proof is None and not is_plain:
        raise CannotDerive(
            "with vectors, Lagrange's method has a rule only for a convex function and linear constraints"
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
    sheet.say("Set its gradient to 0, and use the constraint:")
    try:
        points = equations.solved([*gradients, *gaps], [*variables, *multipliers])
    except Stuck:
        raise CannotDerive("no rule solves the equations of Lagrange's method here") from None
    _require(sheet, equations.needs)
    if not points:
        raise (
            InputError("there is no minimum: no point meets the constraints with the Lagrangian stationary")
            if is_flat
            else CannotDerive("no point meets the constraints with the Lagrangian stationary")
        )
    if proof:
        sheet.say("The function is convex and the constraints are linear, so this is the minimum.")
    point, is_global = (points[0], True) if proof else stationary.among(sheet, points, lagrangian, gaps)
    return Found(_admitted(sheet, {x: point[x] for x in variables}), is_global)


def marked(sheet: Sheet, variable: Expr, mark: str) -> Expr:
    """w* or ŵ."""
    own = Symbol(f"{key_of(variable).removesuffix('^2')}_{mark}" + "^2" * variable.is_Pow)
    sheet.written.labels[own] = lambda _: own
    return own if is_scalar(variable) else Array.named(own.name, *(n for n in shape_of(variable) if n != 1))


def answered(sheet: Sheet, found: Found, title: str, mark: str, **details: Any) -> Solution:
    variables = list(details.get("variables", sheet.variables))
    names = {key_of(x): marked(sheet, x, mark) for x in variables}
    # One estimate may be stated in terms of the others.
    others = {x: [other for other in variables if other != x and not other.is_Pow] for x in variables}
    whole = dict(found.point)
    for x in variables * len(variables):
        whole[x] = replaced(
            whole[x], {y: whole[y] for y in others[x] if whole[y] != y and stem_of(y) in names_in(whole[x])}
        )
    outputs = {key_of(x): whole[x] for x in variables}
    shown = {key_of(x): replaced(found.point[x], {y: names[key_of(y)] for y in others[x]}) for x in variables}
    gaps = tuple(left - right for left, right in sheet.problem.constraints)
    details |= {
        "outputs": outputs,
        "claims": dict(zip(outputs, variables, strict=True)),
        "constraints": gaps,
        "search": found.search,
        "is_global": found.is_global,
        "domain": tuple(sheet.domain),
    }
    sheet.named |= {names[key]: value for key, value in outputs.items() if found.search is None}
    numbers = _numbers(sheet, found, names, details)
    known = {key: value for key, value in (shown | numbers).items() if key in numbers or value not in variables}
    answers = [line for key, value in known.items() for line in _stated(names[key], value)]
    answers = (
        ([] if numbers else found.conditions) + answers + [Phrase.of("a local minimum only")] * (not found.is_global)
    )
    return sheet.finish(title, answers, "minimum", numbers=numbers, **details)


def _stated(name: Expr, value: Any) -> list[Basic]:
    """With its decimals, if it is a number that takes more than a glance."""
    if not isinstance(value, Basic):
        return [Compare(name, "approx", rounded(value))]
    entries = [part for row in value.args for part in row] if isinstance(value, Blocks) else [value]
    if not all(part.is_number for part in entries) or all(part.is_Rational and part.q < 20 for part in entries):
        return [equation(name, value)]
    digits = rounded(np.reshape([float(part) for part in entries], [int(n) for n in shape_of(value) if n != 1]))
    return (
        [equation(name, value), Compare(name, "approx", digits)]
        if entries[1:]
        else [Compare(name, "=", value, "approx", digits)]
    )


def _numbers(sheet: Sheet, found: Found, names: dict[str, Expr], details: dict[str, Any]) -> dict[str, Any]:
    """With the given values put in: exactly, unless a search or a set of data is involved."""
    space, data = sheet.space, details.get("data", {})
    if found.search is None and not data:
        for need in list(sheet.requirements):
            _decide(sheet, need)
        numbers = {key: sheet.with_numbers(names[key], value) for key, value in details["outputs"].items()}
        return {key: number for key, number in numbers.items() if number is not None}
    function = sheet.compile(sheet.calculation("minimum", **details))
    if {str(stem_of(name)) for name in function.names} - {*data, *(str(stem_of(name)) for name in space.values)}:
        return {}
    arrays = {key: np.asarray(value) for key, value in function(**data).items()}
    if not all(np.isfinite(value).all() for value in arrays.values()):
        raise InputError(
            "with these numbers there is no single minimum: many points are as good, or the function keeps falling"
        )
    return arrays


def _decide(sheet: Sheet, need: Basic) -> None:
    """A condition that the given numbers settle is one no longer."""
    values = sheet.space.values
    if not names_in(need) <= {*map(stem_of, values)}:
        return
    try:
        value = written_out(need.args[0] if isinstance(need, Definite) else need.args[0] - need.args[2], values)
    except SizeUnknown:
        return
    if isinstance(need, Definite):
        matrix = Matrix([list(row) for row in value.args]) if isinstance(value, Blocks) else Matrix([value])
        holds = matrix.is_positive_semidefinite if isinstance(need, Semidefinite) else matrix.is_positive_definite
    else:
        holds = sheet.masks.holds(Compare(value, need.operators[0], 0)) if len(need.operators) == 1 else None
    if holds is False:
        raise InputError(f"with these numbers there is no single minimum: it needs {text(sheet.written(need))}")
    sheet.requirements = [each for each in sheet.requirements if each != need or not holds]
