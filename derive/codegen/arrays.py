"""What generated code on vectors and matrices calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from derive.core.errors import InputError

_DOUBLE = np.dtype(float)


def floats(*values: Any) -> Sequence[Any]:
    """As arrays of one floating type, which is float32 if every array of floats among them is."""
    for value in values:
        if type(value) is not np.ndarray or value.dtype is not _DOUBLE:
            break
    else:
        return values
    kinds = [value.dtype for value in values if isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f"]
    kind = np.result_type(np.float32, *kinds) if kinds else np.float64
    if any(value is None for value in values):
        raise InputError("an argument is None, where numbers are needed")
    try:
        return [np.asarray(value, kind) for value in values]
    except (TypeError, ValueError) as error:
        raise InputError(f"the arguments must be numbers, or rectangular arrays of them: {error}") from None


def clash(**wanted: tuple[Any, str]) -> InputError:
    """Each argument comes with the shape that it should have."""
    needs = ", ".join(f"{name} {shape}" for name, (_, shape) in wanted.items())
    found = ", ".join(f"{name} {value.shape}" for name, (value, _) in wanted.items())
    return InputError(f"the shapes do not fit: they must be {needs}, and are {found}")


def places(indices: Any, first: int, length: int) -> Any:
    """Indices as mathematics counts them, to NumPy's."""
    found = np.asarray(indices) - first
    if not np.all((found >= 0) & (found < length) & (found % 1 == 0)):
        raise InputError(f"an index must be a whole number from {first} to {length + first - 1}")
    return found.astype(np.intp)


def listed(shape: tuple[int, ...], *entries: Any) -> Any:
    """The axes of the entries themselves come last."""
    kind = np.result_type(*entries, 1.0)
    stacked = np.array(np.broadcast_arrays(*entries), kind)
    return stacked.reshape(*shape, *stacked.shape[1:])


def solve(matrix: Any, right: Any) -> Any:
    try:
        return np.linalg.solve(matrix, right)
    except np.linalg.LinAlgError:
        return np.full_like(right, np.nan)


def inverse(matrix: Any) -> Any:
    """Only for an answer that has the inverse itself as a term."""
    return solve(matrix, np.broadcast_to(np.eye(matrix.shape[-1], dtype=matrix.dtype), matrix.shape))


def norm(array: Any, axis: int | tuple[int, ...], order: Any) -> Any:
    """Scaled, if the powers of the entries overflow or underflow."""
    with np.errstate(all="ignore"):
        size = np.linalg.vector_norm(array, axis=axis, ord=order)
        if np.all((size > np.finfo(array.dtype).tiny ** (0.5 / order)) & (size < np.inf)):
            return size
    scale = np.abs(array).max(axis, keepdims=True, initial=np.finfo(array.dtype).tiny)
    return scale.squeeze(axis) * np.linalg.vector_norm(array / scale, axis=axis, ord=order)


def logdet(matrix: Any) -> Any:
    sign, size = np.linalg.slogdet(matrix)
    return np.where(sign >= 0, size, np.nan)[()]


def is_definite(matrix: Any, allows_zero: bool = False) -> bool:
    """Beyond what rounding explains. The scale of each variable does not count."""
    matrix = np.atleast_2d(matrix)
    scale = np.sqrt(np.abs(np.diag(matrix)))
    if not np.isfinite(matrix).all() or not (allows_zero or scale.all()):
        return False
    scale = np.where(scale > 0, scale, 1)
    least = np.linalg.eigvalsh((matrix + matrix.T) / 2 / np.outer(scale, scale))[0]
    rounding = 10 * len(matrix) * np.finfo(matrix.dtype).eps
    return bool(least > (-rounding if allows_zero else rounding))
