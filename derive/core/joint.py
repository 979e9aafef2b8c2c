"""The joint law of several variables, as it was declared."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sympy import Add, Expr, Matrix, Symbol

Cell = tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Joint:
    variables: tuple[Symbol, ...]


@dataclass(frozen=True, eq=False)
class JointTable(Joint):
    masses: Mapping[Cell, Expr]

    def marginal(self, kept: Sequence[Expr]) -> dict[Cell, Expr]:
        positions = [self.variables.index(variable) for variable in kept]
        groups: dict[Cell, list[Expr]] = defaultdict(list)
        for cell, mass in self.masses.items():
            groups[tuple(cell[position] for position in positions)].append(mass)
        return {cell: Add(*masses) for cell, masses in groups.items()}


@dataclass(frozen=True, eq=False)
class JointDensity(Joint):
    """A formula in the `points`, on the region where every one of the `gaps` is positive."""

    points: tuple[Symbol, ...]
    density: Expr
    gaps: tuple[Expr, ...]
    conditions: tuple[Expr, ...] = ()


@dataclass(frozen=True, eq=False)
class JointGaussian(Joint):
    mean: Matrix
    covariance: Matrix
