"""What a verdict or a minimum needs beyond the declarations, and whether the given numbers settle it."""

from __future__ import annotations

from sympy import Basic

from derive.core.algebra import expand
from derive.core.calculation import Definite, Semidefinite, for_all
from derive.core.errors import CannotDerive, InputError
from derive.core.logic import AllOf, AnyOf, Compare, IsInteger
from derive.core.products import replaced, split
from derive.core.tensors import (
    is_scalar,
    names_in,
    stem_of,
)
from derive.notation.printing import text
from derive.rules.matrices.explicit import SizeUnknown, as_matrix
from derive.rules.matrices.systems import Point
from derive.topics.calculus.sheet import Sheet


def require(sheet: Sheet, needs: list[Basic]) -> None:
    """a ≥ 0 and a ≠ 0 is a > 0, and a definite matrix is semidefinite too."""
    for need in needs:
        if isinstance(need, Compare) and need.operators == ("!=",):
            need = _as_strict(sheet, need)
        if isinstance(need, Compare) and need.args[2:] == (0,) and need.args[0].is_Mul:
            need = Compare(need.args[0].as_content_primitive()[1], need.operators[0], 0)
        sheet.require(need)
    cores = {split(need.args[0])[1] for need in sheet.requirements if type(need) is Definite}
    sheet.requirements = [
        need for need in sheet.requirements if not (isinstance(need, Semidefinite) and split(need.args[0])[1] in cores)
    ]


def _as_strict(sheet: Sheet, need: Compare) -> Compare:
    for side in (need.args[0], expand(-need.args[0])):
        if sheet.masks.nonnegative(side):
            sheet.requirements = [
                old for old in sheet.requirements if names_in(old) != names_in(need) or not isinstance(old, Compare)
            ]
            return Compare(side, ">", 0)
    return need


def ranges_of(sheet: Sheet) -> list[Basic]:
    """Of the variables: those that are declared, and those that the formula needs."""
    return [each for each in dict.fromkeys((*sheet.space.conditions, *sheet.domain)) if sheet.moves(each)]


def require_continuous(sheet: Sheet) -> None:
    if any(each.has(AnyOf, IsInteger) for each in ranges_of(sheet)):
        raise CannotDerive("the variable takes separate values, and these rules need it to move continuously")


def open_ranges(sheet: Sheet, point: Point) -> list[Basic]:
    """The ranges that the point is not known to lie in."""
    ranges = (replaced(each, point) for each in ranges_of(sheet))
    return [each for each in ranges if not sheet.masks.holds(each)]


def admitted(sheet: Sheet, point: Point) -> Point:
    is_for_each = any(for_all(each) != each for each in ranges_of(sheet))
    for condition in open_ranges(sheet, point):
        if sheet.masks.holds(condition) is False or not is_scalar(condition) or is_for_each:
            raise CannotDerive("the stationary point may lie outside the range, and no rule searches its edge")
        sheet.require(condition)
    return point


def settled(sheet: Sheet, need: Basic) -> bool | None:
    """Whether it holds for the given numbers. None if they do not settle it."""
    values = sheet.space.values
    if not names_in(need) <= {*map(stem_of, values)} or not (isinstance(need, Definite) or len(need.args) == 3):
        return None
    try:
        value = as_matrix(need.args[0] if isinstance(need, Definite) else need.args[0] - need.args[2], values)
    except SizeUnknown:
        return None
    if isinstance(need, Definite):
        holds: bool | None = (
            value.is_positive_semidefinite if isinstance(need, Semidefinite) else value.is_positive_definite
        )
        return holds
    return sheet.masks.holds(AllOf(*(Compare(part, need.operators[0], 0) for part in value)))


def decide(sheet: Sheet) -> None:
    """A condition that the given numbers settle is one no longer."""
    for need in list(sheet.requirements):
        holds = settled(sheet, need)
        if holds is False:
            raise InputError(f"with these numbers there is no single minimum: it needs {text(sheet.written(need))}")
        if holds:
            sheet.requirements.remove(need)
