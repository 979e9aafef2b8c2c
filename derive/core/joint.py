"""The joint law of several variables, as it was declared."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from sympy import Add, Expr, Matrix, Rational, Symbol

Cell = tuple[Expr, ...]
_FEW_CELLS = 100


def total_of(terms: Collection[Expr]) -> Expr:
    """Fractions are added by denominator, since SymPy takes a greatest common divisor for each."""
    if len(terms) < 2 or not all(term.is_Rational for term in terms):
        return Add(*terms)
    tops: dict[int, int] = defaultdict(int)
    for term in terms:
        tops[term.q] += term.p
    return Rational(sum(Fraction(top, bottom) for bottom, top in tops.items()))


@dataclass(frozen=True, eq=False)
class Joint:
    variables: tuple[Symbol, ...]


@dataclass(frozen=True, eq=False)
class JointTable(Joint):
    masses: Mapping[Cell, Expr]

    _marginals: dict[tuple[Expr, ...], dict[Cell, Expr]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def is_large(self) -> bool:
        return len(self.masses) > _FEW_CELLS and all(mass.is_Rational for mass in self.masses.values())

    def marginal(self, kept: Sequence[Expr]) -> dict[Cell, Expr]:
        if (key := tuple(kept)) not in self._marginals:
            positions = [self.variables.index(variable) for variable in kept]
            groups: dict[Cell, list[Expr]] = defaultdict(list)
            for cell, mass in self.masses.items():
                groups[tuple(cell[position] for position in positions)].append(mass)
            self._marginals[key] = {cell: total_of(masses) for cell, masses in groups.items()}
        return self._marginals[key]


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
