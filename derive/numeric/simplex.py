"""Densities and quadrature for counts and for shares of a whole, in the layout of `tensors`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import combinations
from math import comb

import numpy as np
from scipy import special

from derive.distributions.vectors import VectorFamily
from derive.numeric import tensors
from derive.numeric.quadrature import Array, Unevaluable

_MOST_NODES = 30_000
_OFF_THE_SIMPLEX = 1e-9


def _over_entries(values: Array) -> Array:
    return np.asarray(values.sum((-2, -1), keepdims=True))


def _trials(parameters: Sequence[Array]) -> Array:
    return parameters[0] if parameters[1:] else np.ones((1, 1))


def density(family: VectorFamily, point: Array, parameters: Sequence[Array]) -> Array:
    point, weights = tensors.alike([point, parameters[-1]], "compares")
    if family.discrete:
        total = _trials(parameters)
        logarithm = special.gammaln(total + 1) + _over_entries(
            special.xlogy(point, weights) - special.gammaln(point + 1)
        )
    else:
        total = np.ones((1, 1))
        logarithm = special.gammaln(_over_entries(weights)) + _over_entries(
            special.xlogy(weights - 1, point) - special.gammaln(weights)
        )
    strays = _over_entries((point < 0) | ((point % 1 != 0) & family.discrete))
    return np.where((strays == 0) & (np.abs(_over_entries(point) - total) < _OFF_THE_SIMPLEX), np.exp(logarithm), 0.0)


def rule(family: VectorFamily, parameters: Sequence[Array], fineness: int) -> tuple[Array, Array | None]:
    """Points, listed along a first axis, and the probability of each where that is not the density there."""
    length = tensors.shape_of(parameters[-1])[0]
    fixed = _trials(parameters) if family.discrete else parameters[0]
    if length < 2 or fixed.size != (1 if family.discrete else length):
        raise Unevaluable(f"these parameters of {family.name} cannot be worked with")
    if family.discrete:
        return _counts(round(fixed.item()), length), None
    return _shares(tuple(fixed.ravel()), 3 + fineness)


@lru_cache(maxsize=16)
def _counts(trials: int, length: int) -> Array:
    """Every way to share out the trials, by stars and bars."""
    places = trials + length - 1
    if trials < 0 or comb(places, length - 1) > _MOST_NODES:
        raise Unevaluable("there are too many outcomes to go through")
    bars = np.array(list(combinations(range(places), length - 1)), dtype=float)
    return np.asarray(np.diff(bars, prepend=-1, append=places) - 1)[:, :, None]


@lru_cache(maxsize=32)
def _shares(concentrations: tuple[float, ...], degree: int) -> tuple[Array, Array]:
    """Each share takes an independent Beta fraction of what the earlier ones have left."""
    if min(concentrations) <= 0 or (degree + 3) ** (len(concentrations) - 1) > _MOST_NODES:
        raise Unevaluable("this Dirichlet law cannot be gone through")
    rules = [_beta_rule(a, sum(concentrations[at:]), degree) for at, a in enumerate(concentrations[:-1], 1)]
    fractions = np.stack(np.meshgrid(*(nodes for nodes, _ in rules), indexing="ij"), -1).reshape(-1, len(rules))
    ones = np.ones((len(fractions), 1))
    points = np.hstack([fractions, ones]) * np.hstack([ones, np.cumprod(1 - fractions, 1)])
    return points[:, :, None], reduce(np.multiply.outer, [weights for _, weights in rules]).ravel()


def _beta_rule(a: float, b: float, degree: int) -> tuple[Array, Array]:
    """Gauss nodes, reweighted to be exact for log v and log(1 − v) too, as no polynomial rule is."""
    roots, weights = special.roots_jacobi(degree + 3, b - 1, a - 1)
    nodes, weights = (1 + roots) / 2, weights / weights.sum()
    # Those two means come from a fine grid in log(v / (1 − v)), where they are smooth.
    steps = np.linspace(-10, 10, 1001)
    odds = np.log(a / b) + np.sinh(steps) / np.sqrt(1 + min(a, b))
    logarithms = -np.logaddexp(0, np.array([-odds, odds]))
    exponent = a * logarithms[0] + b * logarithms[1]
    fine = np.exp(exponent - exponent.max()) * np.cosh(steps)
    basis = np.vstack([np.vander((nodes - nodes.mean()) / nodes.std(), degree + 1).T, np.log([nodes, 1 - nodes])])
    misses = np.concatenate([np.zeros(degree + 1), logarithms @ fine / fine.sum() - basis[-2:] @ weights])
    return nodes, weights + np.linalg.lstsq(basis, misses, rcond=1e-9)[0]
