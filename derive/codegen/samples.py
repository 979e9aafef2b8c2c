"""What generated code calls to go over a sample. It works in blocks that fit the cache, and copies no data."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import special

from derive.codegen.pointwise import BLOCK, by_table
from derive.core.errors import InputError
from derive.numeric.quadrature import Array

Term = Callable[..., Any]
# A residual this small beside the terms that it is the difference of is only their rounding.
_ROUNDING = 8 * np.finfo(float).eps


def columns(*data: Any, size: int | None = None) -> list[Array]:
    arrays = [np.array(column, dtype=float, copy=None, ndmin=1) for column in data]
    if any(array.ndim != 1 or len(array) != (size or len(arrays[0])) for array in arrays):
        raise InputError(f"the data must be one-dimensional, of {size or 'equal'} {'values' if size else 'lengths'}")
    if not len(arrays[0]):
        raise InputError("there are no data, so every value of the parameters fits equally well")
    return arrays


def _blocks(data: Sequence[Array], parameters: Sequence[Any]) -> Iterator[list[Array]]:
    """The observations run along a first axis, so that they broadcast against arrays of parameters."""
    shape = np.broadcast_shapes(*map(np.shape, parameters))
    step = max(1, BLOCK // max(1, math.prod(shape)))
    for start in range(0, len(data[0]), step):
        yield [column[start : start + step].reshape(-1, *[1] * len(shape)) for column in data]


def _reduced(join: np.ufunc, term: Term, data: Sequence[Array], parameters: Sequence[Any]) -> Any:
    if len(data[0]) <= BLOCK and set(map(type, parameters)) <= {np.float64}:
        return join.reduce(term(*data))
    return join.reduce([join.reduce(term(*block)) for block in _blocks(data, parameters)])


def totals(terms: Term, data: Sequence[Array], *parameters: Any) -> list[Any]:
    """The sum over the sample of each of terms(*observation). `parameters` are what the terms broadcast against."""
    parts = [[np.add.reduce(term) for term in terms(*block)] for block in _blocks(data, parameters)]
    return [np.add.reduce(column) for column in zip(*parts, strict=True)]


def total(term: Term, data: Sequence[Array], *parameters: Any) -> Any:
    return _reduced(np.add, term, data, parameters)


def tallied(term: Term, data: Sequence[Array], *parameters: Any) -> Any:
    """`total`, for a costly term of one column that may hold counts."""
    return _reduced(np.add, partial(by_table, term) if len(data[0]) > BLOCK else term, data, parameters)


def smallest(term: Term, data: Sequence[Array], *parameters: Any) -> Any:
    return _reduced(np.minimum, term, data, parameters)


def largest(term: Term, data: Sequence[Array], *parameters: Any) -> Any:
    return _reduced(np.maximum, term, data, parameters)


def squares(terms: Term, data: Sequence[Array], *parameters: Any) -> Any:
    """The sum of the squared residuals, each the total of its terms; and exactly 0 for a perfect fit."""

    residuals = (reduce(np.add, terms(*block)) for block in _blocks(data, parameters))
    found = np.sum([np.einsum("i,i", residual, residual) for residual in residuals])
    size = max(np.max(np.abs(term)) for term in terms(*next(_blocks(data, parameters))))
    return np.where(found <= len(data[0]) * (_ROUNDING * size) ** 2, 0.0, found)[()]


def median(values: Array) -> Any:
    """NumPy's own is several times slower, because it partitions at three places."""
    half = len(values) // 2
    parted = np.partition(values, half)
    middle = parted[half] if len(values) % 2 else (parted[:half].max() + parted[half]) / 2
    return np.nan if np.isnan(parted[half:].max()) else middle


def log_ratios(values: Array, mean: Any) -> Any:
    """The sum of log(x/mean), which cancels if the values hardly vary."""
    plain = total(np.log, [values]) - len(values) * np.log(mean)
    if -plain > 1e-3 * len(values) * max(1, abs(np.log(mean))):
        return plain
    # The ratios average 1, so taking off ratio − 1 changes nothing but the rounding.
    return total(lambda x: np.log(x / mean) - (x / mean - 1), [values])


def log_minus_digamma(z: Any) -> Any:
    """log z − ψ(z), by its asymptotic series where the two would cancel."""
    return np.where(z > 1e3, (1 + (1 - 0.1 / z**2) / (6 * z)) / (2 * z), np.log(z) - special.digamma(z))


def matrix(rows: Sequence[Sequence[Any]]) -> Array:
    """A matrix, or a vector if there is one column. The axes of its entries come last."""
    entries = np.array(np.broadcast_arrays(*(entry for row in rows for entry in row)), dtype=float)
    return entries if len(rows[0]) == 1 else entries.reshape(len(rows), -1, *entries.shape[1:])
