"""vᵀHv as a sum of squares, and what it needs to be non-negative."""

from __future__ import annotations

from collections.abc import Callable

from sympy import Add, Basic, Expr, Matrix, Mul, S, Symbol

from derive.core.calculation import Semidefinite
from derive.core.facts import NEGATIVE, PLUS
from derive.core.logic import Compare
from derive.core.nodes import Sum
from derive.core.products import entry, entrywise, factors_of, inner, links_of, product, split, total, transposed
from derive.core.tensors import Chained, Diag, Eye, Norm, Softmax, is_scalar, names_in, shape_of
from derive.rules.equations import solved
from derive.rules.matrices.signs import Masks
from derive.rules.matrices.tidying import Tidier


def as_squares(matrix: Expr, v: Expr, index: Symbol) -> Expr:
    """vᵀ matrix v, with each part that is a square written as one."""
    weight, core = split(matrix)
    if core.is_Add:
        return entrywise(weight, _of_sum(core, v, index))
    if isinstance(core, Sum):
        return entrywise(weight, total(as_squares(core.body, v, index), *core.args[1:]))
    links = links_of(core)
    if links[1:] and links[0] == transposed(links[-1]):
        moved = product(links[-1], v)
        return weight * (as_squares(product(*links[1:-1]), moved, index) if links[2:] else _squared(moved))
    if isinstance(core, Eye):
        return weight * _squared(v)
    if isinstance(core, Diag):
        return weight * total(entry(core.args[0], index) * entry(v, index) ** 2, index, S.One, shape_of(v)[0])
    return product(transposed(v), matrix, v)


def _squared(value: Expr) -> Expr:
    return value**2 if is_scalar(value) else Norm(value, 2) ** 2


def _of_sum(matrix: Expr, v: Expr, index: Symbol) -> Expr:
    for weight, core in map(split, matrix.args):
        if isinstance(core, Diag) and isinstance(shares := core.args[0], Softmax):
            outer = entrywise(-weight, product(shares, transposed(shares)))
            if outer in matrix.args:  # the variance of v under the shares
                spread = entry(shares, index) * (entry(v, index) - inner(shares, v)) ** 2
                rest = matrix - outer - entrywise(weight, core)
                return weight * total(spread, index, S.One, shape_of(v)[0]) + (
                    as_squares(rest, v, index) if rest else 0
                )
    if all(len(links_of(core)) == 1 and not core.has(Diag, Sum, Eye) for _, core in map(split, matrix.args)):
        return Chained(transposed(v), matrix, v)
    return Add(*(as_squares(term, v, index) for term in matrix.args))


def completed_squares(matrix: Matrix, v: list[Expr], tidy: Tidier) -> Expr | None:
    """For a matrix that is written out: one square for each pivot. None if a pivot is 0 and its row is not."""
    terms = []
    for at in range(matrix.rows):
        pivot, row = matrix[at, at], matrix[at, :]
        if pivot == 0:
            if any(part != 0 for part in row):
                return None
            continue
        terms.append(pivot * Add(*(tidy(part / pivot) * name for part, name in zip(row, v, strict=True))) ** 2)
        matrix = (matrix - row.T * row / pivot).applyfunc(tidy)
    return Add(*terms)


def needs_of(value: Expr, masks: Masks, is_fixed: Callable[[Basic], bool]) -> list[Basic] | None:
    """The conditions on fixed names under which the value is at least 0; None if there are none to find."""
    if masks.nonnegative(value):
        return []
    if is_fixed(value) and names_in(value) and is_scalar(value):
        masked = masks.masked(Compare(value, ">=", 0))
        return None if masks.holds(Compare(value, "<=", 0)) else [masks.unmasked(solved(masked, [], masks.facts))]
    if value.is_Add:
        parts = [needs_of(term, masks, is_fixed) for term in value.args]
        return None if None in parts else [need for part in parts for need in part or ()]
    signs = {factor: masks.signs(factor) for factor in factors_of(value)}
    open_factors = [factor for factor, sign in signs.items() if sign & PLUS and sign & NEGATIVE]
    sign = (-1) ** sum(not each & PLUS for each in signs.values())
    if not open_factors:
        return None
    if all(map(is_fixed, open_factors)):
        return needs_of(sign * Mul(*open_factors), masks, is_fixed) if all(map(is_scalar, open_factors)) else None
    factor, *others = open_factors
    if not others and isinstance(factor, Sum | Add):
        return needs_of(sign * (factor.body if isinstance(factor, Sum) else factor), masks, is_fixed)
    if not others and isinstance(factor, Chained) and len(links := factor.args) % 2:
        half = len(links) // 2
        is_mirrored = all(links[at] == transposed(links[-1 - at]) for at in range(half))
        is_possible = is_mirrored and is_fixed(links[half]) and not masks.is_definite(links[half])
        return [Semidefinite(sign * links[half])] if is_possible else None
    return None
