"""A joint table too long for the grammar. Its cells hold only numbers and words, so a pattern reads them."""

from __future__ import annotations

import re
from fractions import Fraction
from functools import lru_cache

from sympy import Expr, Rational, Symbol

from derive.core.errors import InputError, Place
from derive.core.joint import Cell, JointTable, total_of
from derive.core.limits import JOINT_CELLS

# Below this length a table goes through the grammar, and may hold formulas.
_LONG = 2_000
_HEAD = re.compile(r"\s*(\([^()]{1,200}\))\s*(?:~|\\sim)\s*\\?\{")
_NUMBER = r"[-−]?\d{1,40}(?:\.\d{1,40})?(?:[eE][-+]?\d{1,2})?(?:/[1-9]\d{0,40})?"
_VALUE = re.compile(rf"\s*(?:({_NUMBER})|\\(?:mathrm|text)\{{(\w+)\}}|([A-Za-z]))\s*")
_ENTRY = re.compile(rf"\s*\(([^()]{{1,400}})\)\s*(?::\s*({_NUMBER})\s*)?(,|\\?\}}\s*$)")


@lru_cache(maxsize=4096)
def _value(text: str) -> Expr | None:
    found = _VALUE.fullmatch(text)
    if found is None or found[1] is None:
        return found and Symbol(found[2] or found[3])
    above, _, below = found[1].replace("−", "-").partition("/")
    return Rational(Fraction(above) / int(below or 1))


@lru_cache(maxsize=2)
def long_table(text: str) -> JointTable | None:
    """None unless it is long, and all its cells are of the plain kind."""
    if len(text) < _LONG or not (head := _HEAD.match(text)):
        return None
    variables = tuple(Symbol(re.sub(r"\\mathrm|[{}\s\\]", "", name)) for name in head[1].strip("()").split(","))
    entries: list[tuple[Cell, Expr | None, Place]] = []
    position = head.end()
    while position < len(text):
        found = _ENTRY.match(text, position)
        if found is None or None in (cell := tuple(map(_value, found[1].split(",")))):
            return None
        entries.append((cell, found[2] and _value(found[2]), Place(text, *found.span())))
        if len(entries) > JOINT_CELLS:
            raise InputError(f"a joint table may have at most {JOINT_CELLS:,} cells")
        position = found.end()
    return table_of(variables, entries, None) if len({mass is None for _, mass, _ in entries}) == 1 else None


def table_of(
    variables: tuple[Symbol, ...], entries: list[tuple[Cell, Expr | None, Place]], whole: Place | None
) -> JointTable:
    """Cells with no stated probability are equally likely, and may repeat."""
    masses: dict[Cell, Expr] = {}
    share = Rational(1, len(entries))
    for cell, mass, place in entries:
        if len(cell) != len(variables):
            raise InputError(f"{len(variables)} values are needed here", place)
        if mass is not None and cell in masses:
            raise InputError("this cell is listed twice", place)
        if mass is not None and (mass.p < 0 if mass.is_Rational else mass.is_negative):
            raise InputError("a probability cannot be negative", place)
        masses[cell] = (masses[cell] + share if cell in masses else share) if mass is None else mass
    if (total := total_of(masses.values())).is_number and total != 1:
        raise InputError(f"these probabilities add up to {total}, not 1", whole)
    return JointTable(variables, masses)


def shortened(text: str) -> str:
    """A long table with one cell in place of its own, for reading its names."""
    head = _HEAD.match(text) if (table := long_table(text)) else None
    return text if head is None or table is None else f"{head[1]} ~ {{({', '.join('0' * len(table.variables))})}}"
