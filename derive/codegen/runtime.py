"""What generated code calls where a result has no closed form. Each broadcasts over its numeric arguments."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from derive.numeric import quadrature

_WORST_ERROR = 1e-5
_MOST_BREAKS = 200


def _broadcast(compute: Callable[..., float], *arguments: Any) -> Any:
    def guarded(*values: float) -> float:
        try:
            return math.nan if any(map(math.isnan, values)) else compute(*map(np.float64, values))
        except quadrature.Unevaluable:
            return math.nan

    return np.vectorize(guarded, otypes=[float])(*arguments)


def _total(
    method: Callable[..., quadrature.Total], term: Callable[..., Any], breaks: Sequence[float], *arguments: Any
) -> Any:
    def compute(low: float, high: float, *parameters: float) -> float:
        total = method(lambda anchor, offset: term(anchor + offset, *parameters), float(low), float(high), breaks)
        if not total.error <= _WORST_ERROR * max(abs(total.value), 1):
            return math.nan
        return float(total)

    return _broadcast(compute, *arguments)


def series(term: Callable[..., Any], low: Any, high: Any, *parameters: Any, breaks: Sequence[float] = ()) -> Any:
    """The sum of factor · exp(log_weight) over the integers, where term(k, *parameters) gives that pair."""
    return _total(quadrature.add_up, term, breaks, low, high, *parameters)


def integral(term: Callable[..., Any], low: Any, high: Any, *parameters: Any, breaks: Sequence[float] = ()) -> Any:
    """The integral of factor · exp(log_weight), where term(x, *parameters) gives that pair."""
    return _total(quadrature.integrate, term, breaks, low, high, *parameters)


def log_total(method: Any, term: Callable[..., Any], low: Any, high: Any, *parameters: Any, breaks: Any = ()) -> Any:
    """The logarithm of `series` or `integral`, for a total that is too small or too large for a float."""
    totalled = quadrature.add_up if method is series else quadrature.integrate

    def compute(low: float, high: float, *values: float) -> float:
        points = np.unique(breaks)[:_MOST_BREAKS]
        total = totalled(lambda anchor, offset: term(anchor + offset, *values), float(low), float(high), points)
        is_sure = total.error <= _WORST_ERROR * total.value
        return float(np.log(total.value) + total.scale) if is_sure or math.isinf(total.value) else math.nan

    return _broadcast(compute, low, high, *parameters)


def finite(value: Any) -> Any:
    """An estimate that has run off to infinity is no estimate."""
    return np.where(np.isfinite(value), value, np.nan)[()]


def rescue(value: Any, is_lost: Any, definition: Callable[..., Any], *parameters: Any) -> Any:
    """The value, with definition(*parameters) in its place wherever rounding has ruined it."""
    value, is_lost, *arrays = np.broadcast_arrays(value, is_lost, *parameters)
    value = np.array(value, dtype=float)
    for index in map(tuple, np.argwhere(is_lost)):
        value[index] = definition(*(array[index] for array in arrays))
    return value


def _least(is_integer: bool, curve: Callable[..., Any], *arguments: Any) -> Any:
    def compute(low: float, high: float, level: float, *parameters: float) -> float:
        return quadrature.least(lambda x: curve(np.float64(x), *parameters), level, low, high, is_integer)

    return _broadcast(compute, *arguments)


def least(curve: Callable[..., Any], low: Any, high: Any, level: Any, *parameters: Any) -> Any:
    """The least x in the range at which the increasing curve(x, *parameters) reaches the level."""
    return _least(False, curve, low, high, level, *parameters)


def least_integer(curve: Callable[..., Any], low: Any, high: Any, level: Any, *parameters: Any) -> Any:
    """`least` among the integers."""
    return _least(True, curve, low, high, level, *parameters)
