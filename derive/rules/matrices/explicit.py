"""Working a formula out entry by entry, exactly, once its sizes are numbers."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from operator import mul
from statistics import median
from typing import Any

from sympy import Add, Basic, Expr, Matrix, Mul, S, exp, eye, ones, sign

from derive.core import tensors
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import build
from derive.core.facts import Facts
from derive.core.forms import Product
from derive.core.limits import TABLE_SIZE
from derive.core.nodes import Absolute, Binder, Maximum, Sign, Sum
from derive.core.tensors import Array, Blocks
from derive.rules.powers import resolved


def _median(*values: Expr) -> Expr:
    if not all(value.is_number for value in values):
        raise SizeUnknown
    return median(values)


_TOTALS = {Sum: Add, Product: Mul, tensors.Greatest: Maximum, tensors.Median: _median}
_AT_NUMBERS = {Sign: sign, tensors.Relu: lambda z: Maximum(z, 0), tensors.Sigmoid: lambda z: 1 / (1 + exp(-z))}


class SizeUnknown(CannotDerive):
    def __init__(self) -> None:
        super().__init__("a vector that is written out cannot be combined with one of unknown length")


def written_out(formula: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """A number, or `Blocks` of numbers. An array with no value is taken as its entries."""
    return Blocks.of(as_matrix(formula, values).tolist())


def as_matrix(formula: Basic, values: Mapping[Expr, Expr]) -> Matrix:
    return _Expansion(dict(values)).matrix(formula)


class _Expansion:
    def __init__(self, values: dict[Expr, Expr]) -> None:
        self.values = values

    def whole(self, size: Expr) -> int:
        value = self.matrix(size)[0]
        if not value.is_Integer or value > TABLE_SIZE:
            raise SizeUnknown
        return int(value)

    def matrix(self, node: Basic) -> Matrix:
        if node in self.values:
            return self.matrix(self.values[node])
        if node.is_Atom:
            return Matrix([[node]]) if isinstance(node, Expr) else _Lone(node)
        if isinstance(node, Binder):
            return self._total(node)
        if isinstance(node, tensors.Structure):
            found = getattr(self, f"_{type(node).__name__}")(*node.args)
            return found if isinstance(found, Matrix) else Matrix([[found]])
        return _each(node.func, list(map(self.matrix, node.args)))

    def _total(self, node: Binder) -> Matrix:
        span = range(self.whole(node.low), self.whole(node.high) + 1)
        terms = [_Expansion(self.values | {node.variable: S(index)}).matrix(node.body) for index in span]
        if isinstance(node, tensors.Gathered):
            return Matrix.vstack(*(term.T for term in terms))
        return _each(_TOTALS[type(node)], terms)

    def _Array(self, stem: Expr, axes: Any, *indices: Expr) -> Any:
        array, places = Array(stem, axes), list(map(self.whole, indices))
        if array in self.values:
            return self._Entry(array, *indices)
        rows, columns = map(self.whole, array.at(*indices).shape)
        count = len(axes) - len(indices)
        return Matrix(rows, columns, lambda row, column: array.at(*places, *(row + 1, column + 1)[:count]))

    def _Entry(self, array: Expr, *indices: Expr) -> Any:
        matrix, places = self.matrix(array), [self.whole(index) - 1 for index in indices]
        if not all(0 <= place < length for place, length in zip(places, matrix.shape, strict=False)):
            raise InputError("an index lies outside the numbers that are given")
        return matrix[tuple(places)] if places[1:] else matrix[places[0], :].T

    def _Blocks(self, *rows: Any) -> Matrix:
        return Matrix.vstack(*(Matrix.hstack(*map(self.matrix, row)) for row in rows))

    def _Chained(self, *links: Expr) -> Matrix:
        return reduce(mul, map(self.matrix, links))

    def _Transposed(self, array: Expr) -> Matrix:
        return self.matrix(array).T

    def _Inverse(self, array: Expr) -> Matrix:
        matrix = self.matrix(array)
        if matrix.det(method="berkowitz").expand() == 0:
            raise InputError("with these numbers, a matrix that must be inverted is singular")
        return matrix.inv()

    def _Trace(self, array: Expr) -> Expr:
        return self.matrix(array).trace()

    def _Determinant(self, array: Expr) -> Expr:
        return self.matrix(array).det(method="berkowitz")

    def _Norm(self, array: Expr, order: Expr) -> Expr:
        sizes = (part if order.is_even else Absolute(part) for part in self.matrix(array))
        return Add(*(part**order for part in sizes)) ** (1 / order)

    def _Softmax(self, array: Expr) -> Matrix:
        powers = self.matrix(array).applyfunc(exp)
        return powers / Add(*powers)

    def _Diag(self, array: Expr) -> Matrix:
        return Matrix.diag(*self.matrix(array))

    def _DiagonalOf(self, array: Expr) -> Matrix:
        return self.matrix(array).diagonal().T

    def _Eye(self, size: Expr) -> Matrix:
        return eye(self.whole(size))

    def _Ones(self, *sizes: Expr) -> Matrix:
        return ones(*map(self.whole, sizes))

    def _Unit(self, index: Expr, size: Expr) -> Any:
        return self._Entry(tensors.Eye(size), index)

    def _Delta(self, first: Expr, second: Expr, _length: Expr) -> Expr:
        return S(int(self.whole(first) == self.whole(second)))


class _Lone:
    """The sign of a comparison, which is the same for every entry."""

    shape = (1, 1)

    def __init__(self, atom: Basic) -> None:
        self.atom = atom

    def __getitem__(self, _place: Any) -> Basic:
        return self.atom


def _each(function: Any, operands: list[Any]) -> Matrix:
    def value(row: int, column: int) -> Expr:
        args = [operand[0] if operand.shape == (1, 1) else operand[row, column] for operand in operands]
        if function in _AT_NUMBERS and args[0].is_number:
            return _AT_NUMBERS[function](*args)
        found = build(function, *args)
        return found if found.is_Add or found.is_Mul or found.free_symbols else resolved(found, Facts())

    return Matrix(*max(operand.shape for operand in operands), lambda row, column: value(int(row), int(column)))
