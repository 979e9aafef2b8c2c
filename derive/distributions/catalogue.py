"""Finding a family by name."""

from __future__ import annotations

from difflib import get_close_matches

from derive.distributions.continuous import CONTINUOUS
from derive.distributions.discrete import DISCRETE
from derive.distributions.family import Family

FAMILIES = (*DISCRETE, *CONTINUOUS)


def _key(name: str) -> str:
    """Single letters keep their case: N is a family and n is not."""
    return name if len(name) == 1 else name.lower()


_BY_NAME = {_key(name): family for family in FAMILIES for name in (family.name, *family.aliases)}


def find_family(name: str) -> Family | None:
    return _BY_NAME.get(_key(name))


def nearest_family(name: str) -> Family | None:
    matches = get_close_matches(name.lower(), _BY_NAME, n=1)
    return _BY_NAME[matches[0]] if matches else None
