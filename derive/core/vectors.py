"""The nodes that chance adds to matrix calculus, and what an answer about random vectors claims."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sympy import Expr

from derive.core.law import Sampler
from derive.core.tensors import SameShape, Shape, Structure, shape_of

Domain = Literal["free", "simplex", "positive", "definite"]


class Mean(SameShape):
    pass


class Cov(Structure):
    """(first, second), each a number or a column."""

    @property
    def shape(self) -> Shape:
        return shape_of(self.args[0])[0], shape_of(self.args[1])[0]


class Root(SameShape):
    """The symmetric square root of a matrix."""


class DensityAt(Structure):
    """(name of a family, point, *parameters)."""


@dataclass(frozen=True)
class Sampled:
    """The result is the mean of one statistic, or the covariance of two, of independent variables."""

    statistics: tuple[Expr, ...]
    draws: Mapping[Expr, tuple[Sampler, tuple[Expr, ...]]]


@dataclass(frozen=True)
class Maximised:
    """The result is where the objective is greatest. The unknowns are in the order of its entries."""

    objective: Expr
    unknowns: Mapping[Expr, Domain]


@dataclass(frozen=True)
class Proportional:
    """The result is a multiple of the kernel, as the variable moves."""

    kernel: Expr
    variable: Expr
    domain: Domain


Claim = Sampled | Maximised | Proportional
