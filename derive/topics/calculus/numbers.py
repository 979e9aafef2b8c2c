"""Floating-point numbers and arrays, as a page shows them."""

from __future__ import annotations

from typing import Any

import numpy as np
from sympy import Expr, S

from derive.core.data import ELLIPSIS, Listing
from derive.core.forms import Enclosed
from derive.core.nodes import Decimal

_MOST_ENTRIES = 6


def rounded(*values: Any, digits: int = 6) -> Expr:
    """On one line. Several values, or the rows of a matrix, are listed in brackets."""
    array = values if values[1:] else np.asarray(values[0], dtype=float)
    if not isinstance(array, tuple) and array.ndim == 0:
        return _number(float(array), digits)
    parts = [rounded(part, digits=digits) for part in array[:_MOST_ENTRIES]]
    return Enclosed(Listing(*parts, *[ELLIPSIS] * (len(array) > _MOST_ENTRIES)))


def _number(value: float, digits: int) -> Expr:
    if not np.isfinite(value):
        return S(value)
    mantissa, _, exponent = f"{value + 0.0:.{digits}g}".partition("e")
    return Decimal.of(mantissa + f"e{int(exponent or 0)}" * bool(exponent))
