"""Finding a family by name."""

from __future__ import annotations

from difflib import get_close_matches
from functools import lru_cache

from sympy import Expr, Symbol

from derive.core.exact import substitute
from derive.core.law import Law, Origin, Piece
from derive.distributions.continuous import CONTINUOUS
from derive.distributions.discrete import DISCRETE
from derive.distributions.family import Family, x

FAMILIES = (*DISCRETE, *CONTINUOUS)


def _key(name: str) -> str:
    """Single letters keep their case: N is a family and n is not."""
    return name if len(name) == 1 else name.lower()


_BY_NAME = {_key(name): family for family in FAMILIES for name in (family.name, *family.aliases)}


def find_family(name: str) -> Family | None:
    return _BY_NAME.get(_key(name))


@lru_cache(maxsize=512)
def law_of_family(name: str, arguments: tuple[Expr, ...]) -> Law:
    """The family at any arguments, which are not checked."""
    family, variable = _BY_NAME[_key(name)], Symbol("#x")
    slots = [Symbol(f"#slot {index}") for index in range(len(arguments))]
    piece = Piece(substitute(family.density(*slots), {x: variable}), family.support(*slots))
    roles = tuple(zip((parameter.role for parameter in family.parameters), arguments, strict=True))
    law = Law(
        variable, variable, (piece,), family.discrete, Symbol("p"), Origin(name, roles, family.sampler, arguments)
    )
    return law.substituted(dict(zip(slots, arguments, strict=True)))


def nearest_family(name: str) -> Family | None:
    matches = get_close_matches(name.lower(), _BY_NAME, n=1)
    return _BY_NAME[matches[0]] if matches else None
