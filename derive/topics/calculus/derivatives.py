"""Gradients, Jacobians and Hessians."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement

from sympy import Expr, S, Symbol

from derive.core.errors import CannotDerive, InputError
from derive.core.logic import Compare, equation
from derive.core.nodes import Cases, Sum, subexpressions
from derive.core.products import entry, everywhere, shaped, transposed
from derive.core.solution import Prose, Solution
from derive.core.space import SYMMETRIC
from derive.core.tensors import (
    Array,
    Blocks,
    Chained,
    Entry,
    Gathered,
    Norm,
    Ones,
    Partial,
    Transposed,
    Unit,
    is_column,
    is_matrix,
    is_scalar,
    shape_of,
    stem_of,
)
from derive.notation.printing import text
from derive.rules.matrices.stacking import vectorised
from derive.topics.calculus.layers import Layers
from derive.topics.calculus.sheet import Sheet
from derive.topics.calculus.slopes import Slopes


def key_of(variable: Expr) -> str:
    if variable.is_Pow:
        return f"{variable.base}^2"
    return "_".join(map(str, (variable.stem, *variable.indices))) if isinstance(variable, Array) else str(variable)


def require_scalar(sheet: Sheet, advice: str = "") -> None:
    if not is_scalar(sheet.formula):
        rows, columns = map(text, shape_of(sheet.formula))
        raise InputError(f"the formula must be a number, and is {rows}×{columns}{advice}")


def unfold(sheet: Sheet) -> None:
    """Put every definition into the formula."""
    whole = sheet.space.inlined(sheet.formula)
    if any(stem_of(name) == stem_of(head) for name in sheet.variables for head in sheet.space.definitions):
        raise CannotDerive("only a gradient can be taken by a name that has a definition")
    if whole != sheet.formula:
        sheet.write(sheet.name, [(whole, Prose("put in the definitions"))])
        sheet.formula = whole
    sheet.expand_written_out()


def gradients_of(slopes: Slopes) -> list[Expr]:
    sheet, layers = slopes.sheet, Layers(slopes)
    if all(map(layers.applies, sheet.variables)):
        sheet.say("Work back from {}, one definition at a time:", sheet.name)
        return list(map(layers.gradient, sheet.variables))
    if any(sheet.moves(part) for pair in sheet.space.definitions.items() for part in pair):
        unfold(sheet)
    else:
        sheet.expand_written_out()
    return [slopes.of(sheet.function, sheet.formula, variable) for variable in sheet.variables]


def _column(parts: Sequence[Expr]) -> Expr:
    return Blocks.of([[part] for part in parts])


def grad(sheet: Sheet, layout: str) -> Solution:
    if layout not in ("column", "row"):
        raise InputError('the layout is "column" or "row"')
    variables, slopes = sheet.variables, Slopes(sheet)
    if not all(map(is_scalar, variables)) or variables[1:]:
        require_scalar(sheet, "; a vector has a jacobian")
    sheet.introduce()
    if not all(map(is_scalar, variables)):
        sheet.say(
            f"A gradient has the shape of its variable{', and the row layout is its transpose' * (layout == 'row')}."
        )
    if any(sheet.space.traits.get(stem_of(name)) in SYMMETRIC for name in variables):
        sheet.say("The entries of a symmetric variable are varied one at a time.")
    found = gradients_of(slopes)
    claims = [Partial(sheet.function, variable) for variable in variables]
    if variables[1:] and all(map(is_scalar, variables)):
        found, claims = [_column(found)], [sheet.assembled("g G", _column(claims), _column(found), 1)]
    found = [_in_matrix_form(sheet, *pair) for pair in zip(claims, found, strict=True)]
    if layout == "row":
        found = [[transposed(form) for form in forms] for forms in found]
        claims = [claim if is_scalar(claim) else Transposed(claim) for claim in claims]
    return _finish(slopes, "Gradient", claims, found)


def _in_matrix_form(sheet: Sheet, subject: Expr, formula: Expr) -> list[Expr]:
    """The formula, and then the same with no sum over data, if it has such a form."""
    space = sheet.space
    if (
        not formula.has(Sum)
        or formula.has(Gathered)
        or not (formula.has(*space.families) or any(len(a.axes) == 2 for a in space.arrays.values()))
    ):
        return [formula]
    stacked = vectorised(formula, space)
    is_spread = any(
        isinstance(node, Chained) and node.has(Ones) and is_matrix(node) for node in subexpressions(stacked)
    )
    if (
        stacked.has(Sum, Unit, Entry)
        or is_spread
        or (is_scalar(formula) and stacked.has(Ones))
        or isinstance(formula, Blocks)
    ):
        return [formula]
    stacked = sheet.tidy(stacked)
    rows = [
        Prose("{} has the rows {}", array, Transposed(array.at(Symbol("i"))))
        for stem, array in space.arrays.items()
        if stem in space.families and array in subexpressions(stacked)
    ]
    sheet.say(Prose("In matrix form") + (Prose(", where ") + Prose.listing(rows) if rows else "") + ":")
    sheet.write(subject, [(stacked, Prose("write the sum as a product"))])
    return [formula, stacked]


def jacobian(sheet: Sheet) -> Solution:
    variables, slopes = sheet.variables, Slopes(sheet)
    if not is_column(sheet.formula) and not is_scalar(sheet.formula):
        if is_matrix(sheet.formula):
            raise CannotDerive("the Jacobian of a matrix has no agreed layout")
        sheet.formula = transposed(sheet.formula)
    if any(map(is_matrix, variables)):
        raise CannotDerive("the Jacobian by a matrix has no agreed layout")
    capitals = sorted(name.name for name in sheet.space.uses(sheet.formula) if name.name[0].isupper())
    if capitals and not sheet.space.arrays and is_scalar(sheet.formula) and not variables[1:]:
        raise InputError(f"nothing here is a vector; declare the shapes, as in {capitals[0]} in R^{{m x n}}")
    sheet.introduce()
    sheet.say("The Jacobian has a row for each output and a column for each input.")
    unfold(sheet)
    claims = [Partial(sheet.function, variable) for variable in variables]
    found = [slopes.of(sheet.function, sheet.formula, variable) for variable in variables]
    if is_scalar(sheet.formula):
        found, claims = list(map(transposed, found)), [c if is_scalar(c) else Transposed(c) for c in claims]
    if variables[1:]:
        found = [
            shaped(part, shape_of(claim)) if part != 0 else part for part, claim in zip(found, claims, strict=True)
        ]
        is_listed = isinstance(sheet.formula, Blocks) and all(map(is_scalar, variables))
        rows = (
            [[part.args[row][0] for part in found] for row in range(len(sheet.formula.args))] if is_listed else [found]
        )
        found, claims = [Blocks.of(rows)], [sheet.assembled("J D", Blocks.of([claims]), Blocks.of(rows))]
    return _finish(slopes, "Jacobian", claims, [[found[0]]])


def hessian_of(slopes: Slopes, gradients: Sequence[Expr]) -> tuple[Expr, Expr]:
    """(its name, its formula)."""
    sheet, variables = slopes.sheet, slopes.sheet.variables
    if any(map(is_matrix, variables)):
        raise CannotDerive("the Hessian by a matrix has four indices; name one row or one entry with wrt")
    names: dict[tuple[int, int], Expr] = {}
    blocks: dict[tuple[int, int], Expr] = {}
    sheet.say("Differentiate again:")
    for row, column in combinations_with_replacement(range(len(variables)), 2):
        row, column = (column, row) if is_scalar(variables[row]) and not is_scalar(variables[column]) else (row, column)
        first = Partial(sheet.name, variables[row])
        names[row, column] = Partial(first, variables[column])
        blocks[row, column] = slopes.of(first, shaped(gradients[row], shape_of(first)), variables[column])
        names.setdefault((column, row), transposed(names[row, column]))
        blocks.setdefault((column, row), transposed(blocks[row, column]))
    span = range(len(variables))
    name, matrix = (Blocks.of([[table[row, column] for column in span] for row in span]) for table in (names, blocks))
    return sheet.assembled("H M", name, matrix, 2) if variables[1:] else name, matrix


def plain_gradients(slopes: Slopes) -> list[Expr]:
    """With no defined name left in them, so that they can be differentiated again."""
    sheet = slopes.sheet
    unfold(sheet)
    return [slopes.of(sheet.name, sheet.formula, variable) for variable in sheet.variables]


def hessian(sheet: Sheet) -> Solution:
    require_scalar(sheet)
    slopes = Slopes(sheet)
    sheet.introduce()
    name, matrix = hessian_of(slopes, plain_gradients(slopes))
    return _finish(slopes, "Hessian", [name], [_in_matrix_form(sheet, name, matrix)])


def with_subgradients(formula: Expr) -> Expr:
    """u/‖u‖ is taken as 0 at u = 0."""

    def rule(node: Expr) -> Expr | None:
        is_divisor = node.is_Pow and isinstance(node.base, Norm) and node.exp == 1 - node.base.args[1]
        return Cases(S.Zero, Compare(node.base, "=", 0), node, S.true) if is_divisor else None

    return everywhere(formula, rule) if formula.has(Norm) else formula


def _finish(slopes: Slopes, title: str, claims: list[Expr], forms: list[list[Expr]]) -> Solution:
    sheet = slopes.sheet
    slopes.state_kinks()
    keys = [key_of(variable) for variable in sheet.variables] if claims[1:] else [""]
    answers, numbers = [], {}
    for key, claim, own in zip(keys, claims, forms, strict=True):
        if (number := sheet.with_numbers(claim, own[0])) is not None:
            numbers[key] = number
        answers += [_by_component(claim, form) for form in (own if number is None else [number])]
    outputs = {key: own[-1] for key, own in zip(keys, forms, strict=True)}
    computable = {key: with_subgradients(sheet.space.inlined(own[0])) for key, own in zip(keys, forms, strict=True)}
    return sheet.finish(
        title,
        answers,
        "equal",
        outputs=outputs,
        claims=dict(zip(keys, claims, strict=True)),
        computable=computable,
        numbers=numbers,
    )


def _by_component(claim: Expr, formula: Expr) -> Compare:
    """An answer that has no matrix form is stated for one component."""
    indices = []
    while isinstance(formula, Gathered) and isinstance(claim, Partial):
        indices.append(formula.variable)
        formula = formula.body
    if not indices:
        return equation(claim, formula)
    of, by = claim.args
    if isinstance(of, Partial):
        of, indices = Partial(of.args[0], entry(of.args[1], indices[0])), indices[1:]
    elif not is_scalar(of):
        of, indices = Entry(of, indices[0]), indices[1:]
    return equation(Partial(of, entry(by, *indices) if indices else by), formula)
