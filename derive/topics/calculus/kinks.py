"""The minimum of a function with kinks: a median, a function of one number, or a smooth part plus a 1-norm."""

from __future__ import annotations

from sympy import Add, Expr, S

from derive.core.algebra import linear
from derive.core.calculation import Search
from derive.core.errors import CannotDerive
from derive.core.facts import Undecided
from derive.core.forms import Said
from derive.core.logic import Compare, equation
from derive.core.nodes import Absolute, Maximum, Phrase, Sign, Sum
from derive.core.products import entry, entrywise, split
from derive.core.tensors import (
    Array,
    Blocks,
    Eye,
    Median,
    Norm,
    Partial,
    is_column,
    is_matrix,
    is_scalar,
    shape_of,
)
from derive.rules.matrices.stacking import vectorised
from derive.rules.rule import Stuck
from derive.topics.calculus import stationary
from derive.topics.calculus.answers import Found
from derive.topics.calculus.convexity import Curvature
from derive.topics.calculus.equations import at_zero
from derive.topics.calculus.provisos import ranges_of, require, settled
from derive.topics.calculus.sheet import Sheet
from derive.topics.calculus.slopes import Slopes


def by_median(sheet: Sheet) -> Found | None:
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


def with_kinks(sheet: Sheet, curvature: Curvature) -> Found:
    x, *others = sheet.variables
    if x.is_Symbol and not others:
        try:
            with sheet.draft() as blocks:
                curvature.differentiate()
                found = Found(*stationary.on_a_line(sheet, x))
        except (Stuck, Undecided):
            curvature.gradients = []
        else:
            sheet.blocks += blocks
            return found
    return _with_a_penalty(sheet, curvature)


def _size_of(variable: Expr) -> Expr:
    return Absolute(variable) if is_scalar(variable) else Norm(variable, 1)


def _with_a_penalty(sheet: Sheet, curvature: Curvature) -> Found:
    """A smooth convex function, plus a multiple of the 1-norm of some variables."""
    variables, name, whole = sheet.variables, sheet.name, sheet.formula
    terms = Add.make_args(
        vectorised(
            whole, sheet.space, lambda node: isinstance(node.body, Absolute) and isinstance(node.body.args[0], Array)
        )
    )
    sizes = list(map(_size_of, variables))
    penalties = [Add(*(term / size for term in terms if term.has(size))) for size in sizes]
    sheet.formula = Add(*(term for term in terms if not term.has(*sizes)))
    is_open = not ranges_of(sheet) and not any(map(is_matrix, variables))
    if not is_open or not sheet.moves(sheet.formula) or any(map(sheet.moves, penalties)) or not curvature.is_smooth:
        raise CannotDerive("the minimum may lie at a kink, and no rule finds it here; descend can search for it")
    sheet.name = sheet.space.fresh("S G F")
    sheet.named[sheet.name] = sheet.formula
    sheet.say("Apart from its 1-norm, {} is", name)
    sheet.display(equation(sheet.name, sheet.formula))
    gradients, proof = curvature.differentiate(), curvature.proved_convex()
    needs = [Compare(each, ">=", 0) for each in penalties if not sheet.masks.nonnegative(each)]
    if proof is None or any(False in (sheet.masks.holds(need), settled(sheet, need)) for need in needs):
        raise CannotDerive("no rule shows that the function is convex")
    require(sheet, proof.needs + needs)
    hessian = curvature.differentiate_twice()
    if hessian == 0:
        raise CannotDerive("apart from its 1-norm the function is linear, and no rule finds that minimum")
    for x, penalty in zip(variables, penalties, strict=True):
        _say_when_least(sheet, x, penalty)
    bend, core = split(hessian) if not variables[1:] else (hessian, hessian)
    if not sheet.moves(bend) and (core is S.One or isinstance(core, Eye)):
        found = _thresholded(sheet, gradients[0], bend, penalties[0])
    else:
        sheet.say("This has no closed form. Coordinate descent with soft thresholding finds that point.")
        search = Search(tuple(variables), sheet.formula, tuple(gradients), hessian, tuple(penalties))
        subject = Blocks.of([[x] for x in variables])
        found = Found(
            {x: x for x in variables}, search=search, conditions=[Said(subject, Phrase.of("minimises"), whole)]
        )
    sheet.name, sheet.formula = name, whole
    return found


def _say_when_least(sheet: Sheet, x: Expr, penalty: Expr) -> None:
    if penalty == 0:
        sheet.say("At the minimum, {} is 0.", Partial(sheet.name, x))
        return
    part = x if is_scalar(x) else x.at(sheet.space.index(sheet.formula, length=shape_of(x)[0]))
    sheet.say(
        "The 1-norm has a kink at 0. At the minimum, {} is {} wherever {} is not 0, and is at most {} in size "
        "wherever it is.",
        Partial(sheet.name, part),
        -penalty * Sign(part),
        part,
        penalty,
    )


def _thresholded(sheet: Sheet, gradient: Expr, bend: Expr, penalty: Expr) -> Found:
    """The smooth part is a parabola of one curvature in every entry, so each is shrunk on its own."""
    (x,) = sheet.variables
    require(sheet, [Compare(bend, "!=", 0)] * (not sheet.masks.positive(bend)))
    centre = sheet.tidy(entrywise(-1 / bend, at_zero(gradient, x)))
    reach = sheet.tidy(penalty / bend)
    sheet.say(
        "Alone, {} is least at {}. The penalty moves that towards 0 by {}, and no further than 0: soft thresholding.",
        sheet.name,
        centre,
        reach,
    )
    return Found({x: entrywise(Sign(centre), Maximum(Absolute(centre) - reach, 0)) if centre != 0 else centre})
