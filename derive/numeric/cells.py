"""A large joint table as arrays, so that a mean is one pass over its cells."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np
from sympy import Expr

from derive.core.joint import JointTable
from derive.core.model import Model
from derive.numeric.quadrature import Array


def large_table_of(model: Model, name: str) -> JointTable | None:
    tables = (joint for joint in model.joints if isinstance(joint, JointTable) and joint.is_large)
    return next((table for table in tables if name in map(str, table.variables)), None)


@lru_cache(maxsize=2)
def _coded(table: JointTable) -> tuple[list[list[Expr]], Array, Array]:
    """Each variable's values, each cell's place among those, and the masses."""
    values = [[value for (value,) in table.marginal([variable])] for variable in table.variables]
    places = [{value: place for place, value in enumerate(own)} for own in values]
    cells = {cell: mass for cell, mass in table.masses.items() if mass.p}
    codes = np.array([[own[value] for own, value in zip(places, cell, strict=True)] for cell in cells])
    return values, codes, np.array([mass.p / mass.q for mass in cells.values()])


def columns_of(table: JointTable, number: Callable[[Expr], float]) -> tuple[dict[str, Array], Array]:
    values, codes, masses = _coded(table)
    levels = [np.array([v.p / v.q if v.is_Rational else number(v) for v in own]) for own in values]
    return {str(name): own[code] for name, own, code in zip(table.variables, levels, codes.T, strict=True)}, masses


def mass_at(columns: Mapping[str, Array], masses: Array, points: Mapping[str, Array]) -> Array:
    """The probability that the variables take these values, for arrays of them."""
    keys, wanted, is_met = np.zeros(len(masses), dtype=int), np.zeros((), dtype=int), np.True_
    for name, point in points.items():
        levels, codes = np.unique(columns[name], return_inverse=True)
        places = np.searchsorted(levels, point).clip(max=len(levels) - 1)
        keys, wanted, is_met = (
            keys * len(levels) + codes,
            wanted * len(levels) + places,
            is_met & (levels[places] == point),
        )
    present, codes = np.unique(keys, return_inverse=True)
    places = np.searchsorted(present, wanted).clip(max=len(present) - 1)
    return np.where(is_met & (present[places] == wanted), np.bincount(codes, masses)[places], 0.0)
