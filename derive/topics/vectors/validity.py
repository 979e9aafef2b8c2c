"""Confirming that the parameters of a vector law are possible, and what compiled code must test of them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from sympy import Add, Basic, Expr, Matrix, Rational, S, Symbol, floor

from derive.core.calculation import Definite, Semidefinite
from derive.core.errors import CannotDerive, InputError, Place
from derive.core.facts import Facts
from derive.core.logic import AllOf, Compare, IsInteger
from derive.core.nodes import Absolute
from derive.core.products import added_up, product, split, transposed
from derive.core.space import Space
from derive.core.tensors import Array, Blocks, Diag, Inverse, Norm, Ones, is_column, is_matrix, is_scalar, names_in
from derive.distributions.vectors import GAUSSIAN, MULTINOMIAL
from derive.notation.printing import text
from derive.notation.vectors.questions import INDEX, VectorLaw
from derive.rules.matrices.explicit import SizeUnknown, as_matrix
from derive.rules.matrices.tidying import with_symmetry

_ROUNDING = Rational(1, 10**6)


def entries_of(value: Expr, space: Space) -> Matrix | None:
    """None unless every array in it is written out."""
    whole = space.inlined(value)
    if any(array.whole not in space.values for array in whole.atoms(Array)):
        return None
    try:
        return as_matrix(whole, space.values)
    except SizeUnknown:
        return None


def admit(law: VectorLaw, space: Space) -> None:
    """The ranges that the family implies go into the space."""
    name, (first, *_), last = law.family.name, law.arguments, law.arguments[-1]
    if law.family is GAUSSIAN:
        if not (first == 0 or is_column(first)):
            raise InputError(f"the mean of {name} must be a vector", law.place)
        admit_covariance(last, space, law.place)
        return
    role = law.family.roles[-1]
    if not is_column(last):
        raise InputError(f"the {role} of {name} must be a vector", law.place)
    if not isinstance(last, Array) or last.indices or last in space.definitions:
        raise CannotDerive(f"the {role} of {name} must have a name of their own, or be written out")
    if law.family is MULTINOMIAL:
        trials = space.values.get(first, first)
        if not is_scalar(trials) or (trials.is_number and not (trials.is_Integer and trials > 0)):
            raise InputError(f"the trials of {name} must be a positive whole number", law.place)
        if not trials.is_Atom:
            raise CannotDerive(f"the trials of {name} must be a number or a name")
        space.conditions += [AllOf(IsInteger(first), Compare(first, ">=", 1))] * trials.is_Symbol
    if (entries := entries_of(last, space)) is None:
        return
    sign, words = (">=", "cannot be negative") if law.family.discrete else (">", "must be positive")
    for value in entries:
        _assume(Compare(value, sign if value.is_number else ">", 0), space, f"the {role} of {name} {words}", law.place)
    if law.family.discrete and (whole := Add(*entries).expand()) != 1:
        if whole.is_number:
            raise InputError(f"the probabilities of {name} add up to {text(whole)}, and not to 1", law.place)
        raise InputError("write the last probability as 1 minus the others, or name the whole vector", law.place)


def _assume(condition: Basic, space: Space, message: str, place: Place | None) -> None:
    known = Facts().assume(*(each for each in space.conditions if not each.has(Array))).holds(condition)
    if known is False:
        raise InputError(message, place)
    space.conditions += [condition] * (known is None)


def admit_covariance(matrix: Expr, space: Space, place: Place | None = None) -> None:
    if not is_matrix(matrix):
        raise InputError("a covariance must be a matrix, such as sigma^2 I", place)
    message = "this covariance is not positive semidefinite"
    if (entries := entries_of(matrix, space)) is None:
        weight, core = split(matrix)
        _assume(Compare(weight.base if weight.is_Pow else weight, ">", 0), space, message, place)
        named = core.args[0] if isinstance(core, Inverse) else core
        if isinstance(named, Array) and named not in space.definitions:
            space.traits[named.stem] = "definite"
        if isinstance(named, Diag) and isinstance(named.args[0], Array):
            space.conditions.append(Compare(named.args[0].at(INDEX), ">", 0))
        whole = space.inlined(core)
        if with_symmetry(transposed(whole), space) != with_symmetry(whole, space):
            raise InputError("a covariance must be symmetric; declare the matrices in this one so", place)
        return
    if not entries.is_square:
        raise InputError("a covariance must be square", place)
    # Σ₁₂ and Σ₂₁ are two names for one number.
    mirrored = {
        entries[j, i]: entries[i, j]
        for i, j in combinations(range(entries.rows), 2)
        if entries[j, i].is_Symbol and entries[i, j].is_Symbol and "_" in entries[j, i].name
    }
    entries = entries.xreplace(mirrored)
    if not (entries - entries.T).expand().is_zero_matrix:
        raise InputError("this covariance is not symmetric", place)
    if matrix in space.values:
        space.values[matrix] = Blocks.of(entries.tolist())
    is_definite = all(pivot != 0 for pivot in _pivots(entries))
    space.traits |= {matrix.stem: "definite" if is_definite else "symmetric"} if isinstance(matrix, Array) else {}
    for pivot in _pivots(entries):
        _assume(Compare(pivot, ">=" if pivot.is_number else ">", 0), space, message, place)


def _pivots(matrix: Matrix) -> Iterator[Expr]:
    """Those of symmetric elimination. It is semidefinite if none is negative; a 0 beside another entry counts as −1."""
    while matrix.rows:
        pivot, column, rest = matrix[0, 0].factor(), matrix[1:, 0], matrix[1:, 1:]
        yield -S.One if pivot == 0 and any(value.expand() != 0 for value in column) else pivot
        matrix = rest if pivot == 0 else rest - column * column.T / pivot


def is_singular(covariance: Expr, space: Space) -> bool:
    entries = entries_of(covariance, space)
    return entries is not None and any(pivot == 0 for pivot in _pivots(entries))


def on_simplex(vector: Expr, whole: Expr = S.One) -> list[Basic]:
    return [Compare(vector, ">=", 0), Compare(Absolute(added_up(vector) - whole), "<=", _ROUNDING)]


def are_whole(value: Expr) -> Basic:
    return Compare(floor(value), "=", value)


def covariance_guards(matrix: Expr, is_inverted: bool) -> list[Basic]:
    skew = Norm(matrix - transposed(matrix), 2) if matrix != transposed(matrix) else S.Zero
    symmetric = [Compare(skew, "<=", _ROUNDING * Norm(matrix, 2))] * (skew != 0)
    return [(Definite if is_inverted else Semidefinite)(matrix), *symmetric]


def guards_of(law: VectorLaw, is_inverted: bool) -> list[Basic]:
    first, last = law.arguments[0], law.arguments[-1]
    if law.family is GAUSSIAN:
        return covariance_guards(last, is_inverted)
    trials = [are_whole(first), Compare(first, ">=", 1)] * (law.family is MULTINOMIAL)
    return [*on_simplex(last), *trials] if law.family.discrete else [Compare(last, ">", 0)]


def data_guards(law: VectorLaw) -> list[Basic]:
    """That each observation lies in the support."""
    if law.family is GAUSSIAN:
        return []
    data, totals = (
        law.variable.whole,
        product(law.variable.whole, Ones(law.length, 1)) if law.count else added_up(law.variable),
    )
    signs = [Compare(data, ">=", 0), are_whole(data)] if law.family.discrete else [Compare(data, ">", 0)]
    whole = law.arguments[0] if law.family is MULTINOMIAL else S.One
    return [*signs, Compare(Absolute(totals - whole), "<=", _ROUNDING)]


def within(guards: list[Basic], names: set[Symbol], space: Space) -> tuple[Basic, ...]:
    """Those that need no argument beyond the result's own."""
    kept = (guard for guard in guards if space.uses(guard) - space.sizes <= names and names_in(guard))
    return tuple(dict.fromkeys(kept))
