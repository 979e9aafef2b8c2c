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
# The first finenesses have few nodes, and are exact for a low power or one logarithm. The others suit any function.
_GAUSS_NODES = (6, 7)
_GRID_NODES = (0, 0, 121, 151, 171)
_LARGEST_LOG_ODDS = 300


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
    return _shares(tuple(fixed.ravel()), fineness)


@lru_cache(maxsize=16)
def _counts(trials: int, length: int) -> Array:
    """Every way to share out the trials, by stars and bars."""
    places = trials + length - 1
    if trials < 0 or comb(places, length - 1) > _MOST_NODES:
        raise Unevaluable("there are too many outcomes to go through")
    bars = np.array(list(combinations(range(places), length - 1)), dtype=float)
    return np.asarray(np.diff(bars, prepend=-1, append=places) - 1)[:, :, None]


@lru_cache(maxsize=32)
def _shares(concentrations: tuple[float, ...], fineness: int) -> tuple[Array, Array]:
    """Each share takes an independent Beta fraction of what the earlier ones have left."""
    is_quick = fineness < len(_GAUSS_NODES)
    count = (_GAUSS_NODES if is_quick else _GRID_NODES)[fineness]
    if min(concentrations) <= 0 or count ** (len(concentrations) - 1) > _MOST_NODES:
        raise Unevaluable("this Dirichlet law cannot be gone through")
    splits = [(a, sum(concentrations[at:])) for at, a in enumerate(concentrations[:-1], 1)]
    rules = [(_beta_rule if is_quick else _beta_grid)(a, b, count) for a, b in splits]
    odds = np.stack(np.meshgrid(*(nodes for nodes, _ in rules), indexing="ij"), -1).reshape(-1, len(rules))
    ones = np.ones((len(odds), 1))
    points = np.hstack([special.expit(odds), ones]) * np.hstack([ones, np.cumprod(special.expit(-odds), 1)])
    return points[:, :, None], reduce(np.multiply.outer, [weights for _, weights in rules]).ravel()


def _beta_grid(a: float, b: float, count: int) -> tuple[Array, Array]:
    """Nodes in log(v / (1 − v)), where the density is smooth, and their probabilities."""
    width = 1 / np.sqrt(1 + min(a, b))
    reach = np.arcsinh(min(40 / min(a, b, 1) / width, _LARGEST_LOG_ODDS if count in _GRID_NODES else np.inf))
    steps = np.linspace(-reach, reach, count)
    odds = np.log(a / b) + np.sinh(steps) * width
    exponent = a * special.log_expit(odds) + b * special.log_expit(-odds)
    weights = np.exp(exponent - exponent.max()) * np.cosh(steps)
    if weights[[0, -1]].max() > 1e-10 * weights.max():
        raise Unevaluable("this Dirichlet law lies too near the edge for floating point")
    return odds, weights / weights.sum()


def _beta_rule(a: float, b: float, count: int) -> tuple[Array, Array]:
    """Gauss nodes, reweighted to be exact for log v and log(1 − v) too, as no polynomial rule is."""
    roots, weights = special.roots_jacobi(count, b - 1, a - 1)
    nodes, weights = (1 + roots) / 2, weights / weights.sum()
    odds, chances = _beta_grid(a, b, 1001)
    basis = np.vstack([np.vander((nodes - nodes.mean()) / nodes.std(), count - 2).T, np.log([nodes, 1 - nodes])])
    misses = np.concatenate([np.zeros(count - 2), special.log_expit([odds, -odds]) @ chances - basis[-2:] @ weights])
    return special.logit(nodes), weights + np.linalg.lstsq(basis, misses, rcond=1e-9)[0]
