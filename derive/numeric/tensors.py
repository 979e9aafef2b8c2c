"""Matrix arithmetic in floats.

Every array ends in (rows, columns), so a number is 1×1 and a vector is a column. Each axis before those belongs to
one variable that is being integrated out or varied, which lets nested totals broadcast.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from derive.numeric.quadrature import Array, Unevaluable

# A sum that is this small beside its terms is rounding, and counts as 0.
CANCELLED = 1e-11


class ShapeClash(Unevaluable):
    pass


def lift(value: Any) -> Array:
    return value if isinstance(value, np.ndarray) else np.full((1, 1), float(value))


def shape_of(value: Any) -> tuple[int, ...]:
    return value.shape[-2:] if isinstance(value, np.ndarray) else (1, 1)


def is_scalar(value: Any) -> bool:
    return shape_of(value) == (1, 1)


def described(value: Any) -> str:
    return "a number" if is_scalar(value) else "{}×{}".format(*shape_of(value))


def size(value: Any) -> Any:
    return np.abs(value).max() if isinstance(value, np.ndarray) else abs(value)


def alike(values: Sequence[Any], verb: str) -> list[Array]:
    """Ready for an operation on each entry. A number goes with any shape."""
    shaped = {shape_of(value): value for value in values if not is_scalar(value)}
    if len(shaped) > 1:
        raise ShapeClash(f"it {verb} {' and '.join(map(described, shaped.values()))}")
    return [lift(value) for value in values]


def snapped(total: Array, scale: Array) -> Array:
    return np.where(np.abs(total) < CANCELLED * scale, 0.0, total)


def add(*terms: Any) -> Array:
    arrays = alike(terms, "adds")
    return snapped(reduce(np.add, arrays), reduce(np.add, map(np.abs, arrays)))


def scale(first: Array, second: Array) -> Array:
    """A weight of exactly 0 wins over any factor, as in 0 · log 0."""
    product: Array = first * second
    return np.where((first == 0) | (second == 0), 0.0, product) if np.isnan(product).any() else product


def entrywise(*factors: Any) -> Array:
    return reduce(scale, alike(factors, "multiplies, entry by entry,"))


def multiply(factors: Sequence[Any], is_dotted: bool = False) -> Array:
    """In order. A part that comes to a number, as in A xᵀy, may stand anywhere."""
    number, waiting = np.ones((1, 1)), list[Array]()
    for factor in map(lift, factors):
        while waiting and not is_scalar(factor) and waiting[-1].shape[-1] == factor.shape[-2]:
            factor = waiting.pop() @ factor
        if is_scalar(factor):
            number = scale(number, factor)
        else:
            waiting.append(factor)
    if len(waiting) > 1:
        if len({shape_of(part) for part in waiting}) > 1 or waiting[0].shape[-1] > 1:
            raise ShapeClash(f"it multiplies {described(waiting[0])} by {described(waiting[1])}")
        product = entrywise(*waiting)
        waiting = [product.sum(-2, keepdims=True) if is_dotted and len(waiting) == 2 else product]
    return scale(number, waiting[0]) if waiting else number


def square(matrix: Array, what: str) -> Array:
    if matrix.shape[-1] != matrix.shape[-2]:
        raise ShapeClash(f"it takes the {what} of a matrix that is {described(matrix)}")
    return matrix


def power(base: Array, exponent: Array) -> Array:
    if 1 in shape_of(base):
        return np.asarray(np.power(*alike([base, exponent], "raises to a power")))
    order = float(exponent.item())
    square(base, "inverse" if order == -1 else "power")
    if order < 0 and not np.all(np.linalg.cond(balanced(base)[0]) < 1e7):
        raise Unevaluable("a matrix is singular there")
    if order.is_integer():
        return np.linalg.matrix_power(base, int(order))
    if not np.allclose(base, base.mT):
        raise Unevaluable("only a symmetric matrix has a fractional power")
    values, vectors = np.linalg.eigh(base)
    return np.asarray((vectors * values[..., None, :] ** order) @ vectors.mT)


def determinant(matrix: Array) -> Array:
    return np.asarray(np.linalg.det(square(matrix, "determinant")))[..., None, None]


def norm(value: Array, order: Array) -> Array:
    if np.isinf(order.item()):
        return np.asarray(np.abs(value).max((-2, -1), keepdims=True))
    return np.asarray((np.abs(value) ** order).sum((-2, -1), keepdims=True) ** (1 / order))


def absolute(value: Array) -> Array:
    """Bars around a matrix are its determinant."""
    return np.abs(value) if 1 in shape_of(value) else determinant(value)


def diagonal(value: Array) -> Array:
    if 1 not in shape_of(value):
        return np.diagonal(square(value, "diagonal"), axis1=-2, axis2=-1)[..., None]
    return value * np.eye(max(shape_of(value)))


def softmax(value: Array) -> Array:
    weights = np.exp(value - value.max((-2, -1), keepdims=True))
    return np.asarray(weights / weights.sum((-2, -1), keepdims=True))


def balanced(matrix: Array) -> tuple[Array, Array, Array]:
    """(the matrix with its units divided out, the rows' divisors, the columns'). Units do not make it singular."""
    rows, columns = (np.sqrt(np.abs(matrix).max(axis=axis, keepdims=True)) for axis in (-1, -2))
    rows, columns = (np.where(each > 0, each, 1) for each in (rows, columns))
    return matrix / rows / columns, rows, columns


def kronecker(first: Array, second: Array) -> Array:
    blocks = first[..., :, None, :, None] * second[..., None, :, None, :]
    return blocks.reshape(*blocks.shape[:-4], first.shape[-2] * second.shape[-2], -1)


def joined(parts: Sequence[Array], axis: int) -> Array:
    """Blocks side by side (axis −1) or one under another (−2)."""
    if len({part.shape[-3 - axis] for part in parts}) > 1:
        raise ShapeClash("the blocks of a matrix do not fit together")
    batch = np.broadcast_shapes(*(part.shape[:-2] for part in parts))
    return np.concatenate([np.broadcast_to(part, batch + part.shape[-2:]) for part in parts], axis)


def entry(value: Array, indices: Sequence[int]) -> Array:
    """Counted from 1. One index into a matrix gives that row, as a column."""
    rows = value.mT if value.shape[-2] == 1 else value
    if len(indices) > 2 or not all(1 <= index <= count for index, count in zip(indices, rows.shape[-2:], strict=False)):
        raise Unevaluable(f"an index lies outside something that is {described(value)}")
    row = rows[..., indices[0] - 1, :, None]
    return row if len(indices) == 1 else row[..., indices[1] - 1, None, :]


def gaussian_density(point: Array, mean: Array, covariance: Array) -> Array:
    offset = add(point, -mean)
    covariance = covariance * np.eye(offset.shape[-2]) if is_scalar(covariance) else covariance
    distance = multiply([offset.mT, power(covariance, lift(-1)), offset])
    return np.asarray(np.exp(-distance / 2) / np.sqrt(determinant(2 * np.pi * covariance)))


def spread(values: Array, axis: int) -> Array:
    """A list of numbers or matrices, laid along one variable's axis."""
    own = values.shape[-2:] if values.ndim > 1 else (1, 1)
    return values.reshape(len(values), *[1] * axis, *own)


def gathered(value: Any, axis: int, count: int) -> Array:
    """The reverse of `spread`: the values at each of the axis's points, listed along a new first axis."""
    array = lift(value)
    array = array.reshape((1,) * (axis + 3 - array.ndim) + array.shape)
    rows = np.expand_dims(np.moveaxis(array, -3 - axis, 0), -3 - axis)
    return np.broadcast_to(rows, (count, *rows.shape[1:]))


def summed(value: Array, axes: Sequence[int]) -> Array:
    present = tuple(-3 - axis for axis in axes if axis + 3 <= value.ndim)
    return snapped(value.sum(present, keepdims=True), np.abs(value).sum(present, keepdims=True))


# By the name of the node. Each takes arrays.
OPERATIONS: dict[str, Callable[..., Array]] = {
    "Add": add,
    "Terms": add,
    "Mul": entrywise,
    "Hadamard": entrywise,
    "Negated": np.negative,
    "Quotient": lambda top, bottom: np.divide(*alike([top, bottom], "divides")),
    "Pow": np.power,
    "Raised": power,
    "log": np.log,
    "Absolute": absolute,
    "Transpose": lambda value: value.mT,
    "Trace": lambda value: np.trace(square(value, "trace"), axis1=-2, axis2=-1)[..., None, None],
    "Determinant": determinant,
    "Norm": norm,
    "Diagonal": diagonal,
    "Stacked": lambda value: value.mT.reshape(*value.shape[:-2], -1, 1),
    "Softmax": softmax,
    "Kronecker": kronecker,
    "GridRow": lambda *parts: joined(parts, -1),
    "Grid": lambda *parts: joined(parts, -2),
}
