"""The families of random vectors. Like the others, they store a density and no summary."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sympy import Expr, S, Symbol, factorial, gamma
from sympy.core.symbol import Str

from derive.core.forms import Distributed
from derive.core.law import Law, Origin, Piece, Sampler, Span
from derive.core.products import determinant, entry, inverse, product, split, total, transposed
from derive.core.tensors import Eye, shape_of


class Powers(NamedTuple):
    """A density as (base, exponent) pairs: those that come once, and those that come for each value of an index."""

    once: list[tuple[Expr, Expr]]
    each: list[tuple[Expr, Expr]]


@dataclass(frozen=True)
class VectorFamily:
    name: str
    aliases: tuple[str, ...]
    # Each parameter's role, and the letters that it may be given if it is written out.
    parameters: tuple[tuple[str, str], ...]
    discrete: bool
    sampler: Sampler
    # Called as density(point, index, *parameters).
    density: Callable[..., Powers]

    @property
    def roles(self) -> tuple[str, ...]:
        return tuple(role for role, _ in self.parameters)


def _counts(trials: Callable[..., Any]) -> Sampler:
    return lambda rng, size, *values: rng.multinomial(trials(*values), values[-1].ravel(), size)


def _categorical(x: Expr, j: Symbol, p: Expr) -> Powers:
    return Powers([], [(entry(p, j), entry(x, j))])


def _multinomial(x: Expr, j: Symbol, n: Expr, p: Expr) -> Powers:
    return Powers([(factorial(n), S.One)], [(entry(p, j), entry(x, j)), (factorial(entry(x, j)), -S.One)])


def _dirichlet(x: Expr, j: Symbol, alpha: Expr) -> Powers:
    own = entry(alpha, j)
    whole = total(own, j, S.One, shape_of(alpha)[0])
    return Powers([(gamma(whole), S.One)], [(entry(x, j), own - 1), (gamma(own), -S.One)])


def squared_distance(x: Expr, mean: Expr, covariance: Expr) -> Expr:
    """Mahalanobis's."""
    return product(transposed(x - mean), inverse(covariance), x - mean)


def _gaussian(x: Expr, _index: Symbol, mean: Expr, covariance: Expr) -> Powers:
    (weight, core), half = split(covariance), shape_of(x)[0] / 2
    scale = [(weight, -half)] * (weight != 1) if isinstance(core, Eye) else [(determinant(covariance), -S.Half)]
    constants = [(2 * S.Pi, -half), *scale]
    return Powers([*constants, (S.Exp1, -squared_distance(x, mean, covariance) / 2)], [])


_CHANCES = ("probabilities", "p q r s")
CATEGORICAL = VectorFamily("Categorical", ("Cat",), (_CHANCES,), True, _counts(lambda _: 1), _categorical)
MULTINOMIAL = VectorFamily(
    "Multinomial", ("Mult",), (("trials", "n m N"), _CHANCES), True, _counts(lambda n, _: round(n.item())), _multinomial
)
DIRICHLET = VectorFamily(
    "Dirichlet",
    ("Dir",),
    (("concentrations", "alpha beta a b"),),
    False,
    lambda rng, size, alpha: rng.dirichlet(alpha.ravel(), size),
    _dirichlet,
)
GAUSSIAN = VectorFamily(
    "MultivariateNormal",
    ("MVN",),
    (("mean", "mu m u v"), ("covariance", "Sigma S V W")),
    False,
    lambda rng, size, mean, covariance: rng.multivariate_normal(
        mean.ravel() + 0 * covariance[0], covariance, size, method="eigh"
    ),
    _gaussian,
)
_BY_NAME = {
    name.lower(): family
    for family in (CATEGORICAL, MULTINOMIAL, DIRICHLET, GAUSSIAN)
    for name in (family.name, *family.aliases)
}


def find_vector_family(name: str) -> VectorFamily | None:
    return _BY_NAME.get(name.lower())


def family_of(law: Law | None) -> VectorFamily | None:
    """None for a Gaussian, which working declares as a Normal whose parameters have shapes."""
    return find_vector_family(law.origin.name) if law and law.origin else None


def vector_law(family: VectorFamily, arguments: tuple[Expr, ...]) -> Law:
    """As working holds it. The evaluator has the density."""
    variable = Symbol("#x")
    piece = Piece(Distributed(Str(family.name), variable, *arguments), Span())
    origin = Origin(family.name, tuple(zip(family.roles, arguments, strict=True)), family.sampler, arguments)
    return Law(variable, variable, (piece,), family.discrete, Symbol("p"), origin)
