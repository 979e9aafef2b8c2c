"""The nodes of matrix calculus as SymPy's own matrix expressions, for results going out."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import sympy
from sympy import Basic, Expr, Lambda, MatrixSymbol, Symbol
from sympy.codegen.cfunctions import expm1, hypot, log1p
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.api.standard import to_sympy
from derive.core import nodes, tensors
from derive.core.exact import Unexpanded, build, is_gigantic
from derive.core.logic import AllOf, AnyOf, Compare
from derive.core.space import Space
from derive.core.tensors import Array, is_entrywise, is_scalar, shape_of

_FUNCTIONS: dict[type, Callable[..., Any]] = {
    tensors.Sigmoid: lambda z: 1 / (1 + sympy.exp(-z)),
    tensors.Softplus: lambda z: sympy.log(1 + sympy.exp(z)),
    tensors.Relu: lambda z: sympy.Max(z, 0),
    tensors.Log1p: log1p,
    tensors.Expm1: expm1,
    tensors.Hypot: hypot,
    tensors.LogGamma: sympy.loggamma,
    tensors.LogPhi: lambda z: sympy.log(to_sympy(nodes.Phi(z), {})),
    tensors.XLogY: lambda x, y: sympy.Piecewise((0, sympy.Eq(x, 0)), (x * sympy.log(y), True)),
    tensors.Delta: lambda i, j, _: sympy.KroneckerDelta(i, j),
}


class Outward:
    """SymPy counts the entries of a matrix from 0. Data that are only numbers are `Indexed`, and count from 1."""

    def __init__(self, space: Space, symbols: dict[Symbol, Symbol]) -> None:
        self.space, self.symbols = space, symbols

    def __call__(self, node: Basic) -> Any:
        if node.is_Atom:
            return self.symbols.get(node, node)
        if isinstance(node, Unexpanded):
            return to_sympy(node, {})
        if is_entrywise(node) and not is_scalar(node):
            return self._entrywise(node)
        if method := getattr(self, f"_{type(node).__name__}", None):
            return method(*node.args)
        if type(node) in _FUNCTIONS:
            return _FUNCTIONS[type(node)](*map(self, node.args))
        if node.is_Add or node.is_Mul or node.is_Pow or node.is_Function:
            parts = tuple(map(self, node.args))
            return to_sympy(build(node.func, *parts), {}) if is_gigantic(node.func, parts) else node.func(*parts)
        operands = {part: Symbol(f"#{at}") for at, part in enumerate(dict.fromkeys(_operands(node)))}
        return to_sympy(node.xreplace(operands), {}).xreplace({slot: self(part) for part, slot in operands.items()})

    def _entrywise(self, node: Expr) -> Any:
        arrays = [arg for arg in node.args if not is_scalar(arg)]
        if node.is_Add:
            ones = sympy.OneMatrix(*shape_of(node))
            return sympy.MatAdd(*(_scaled(self(term), ones) if is_scalar(term) else self(term) for term in node.args))
        if node.is_Mul:
            whole = sympy.HadamardProduct(*map(self, arrays)) if arrays[1:] else self(arrays[0])
            return _scaled(sympy.Mul(*(self(arg) for arg in node.args if arg not in arrays)), whole)
        arrays = list(dict.fromkeys(part for part in _operands(node) if not is_scalar(part)))
        if len(arrays) == 1:
            slot = sympy.Dummy("u")
            return ElementwiseApplyFunction(Lambda(slot, self(node.xreplace({arrays[0]: slot}))), self(arrays[0]))
        return self._by_entries(
            shape_of(node), lambda *at: self(node.xreplace({a: Converted(MatrixElement(self(a), *at)) for a in arrays}))
        )

    def _by_entries(self, shape: tuple[Expr, Expr], value: Callable[..., Any]) -> Any:
        row, column = sympy.Dummy("r"), sympy.Dummy("c")
        return sympy.FunctionMatrix(*shape, Lambda((row, column), value(row, column)))

    def _Converted(self, value: Any) -> Any:
        return value

    def _Array(self, stem: Symbol, axes: Any, *indices: Expr) -> Any:
        array, name = Array(stem, axes), self.space.stacks.get(stem, stem).name
        if indices and len(indices) == len(axes):
            return sympy.IndexedBase(stem.name)[tuple(map(self, indices))]
        label = "_".join([stem.name, *map(str, indices)]) if indices else name
        return MatrixSymbol(label, *shape_of(array.at(*indices)))

    def _Chained(self, *links: Expr) -> Any:
        whole = sympy.MatMul(*map(self, links))
        return MatrixElement(whole, 0, 0) if whole.shape == (1, 1) else whole

    def _Transposed(self, array: Expr) -> Any:
        return sympy.Transpose(self(array))

    def _Inverse(self, array: Expr) -> Any:
        return sympy.Inverse(self(array))

    def _Trace(self, array: Expr) -> Any:
        return sympy.Trace(self(array))

    def _Determinant(self, array: Expr) -> Any:
        return sympy.Determinant(self(array))

    def _LogDet(self, array: Expr) -> Any:
        return sympy.log(self._Determinant(array))

    def _added_up(self, array: Any) -> Any:
        whole = sympy.MatMul(
            sympy.OneMatrix(1, array.rows), array, *[sympy.OneMatrix(array.cols, 1)] * (array.cols != 1)
        )
        return MatrixElement(whole, 0, 0)

    def _Norm(self, array: Expr, order: Expr) -> Any:
        return self._added_up(self((array if order == 2 else nodes.Absolute(array)) ** order)) ** (1 / order)

    def _Softmax(self, array: Expr) -> Any:
        powers = self(sympy.exp(array))
        return sympy.MatMul(1 / self._added_up(powers), powers)

    def _Entry(self, array: Expr, *indices: Expr) -> Any:
        return MatrixElement(self(array), *(self(index) - 1 for index in indices), *[0] * (len(indices) == 1))

    def _Diag(self, array: Expr) -> Any:
        return sympy.DiagMatrix(self(array))

    def _DiagonalOf(self, array: Expr) -> Any:
        return sympy.DiagonalOf(self(array))

    def _Eye(self, size: Expr) -> Any:
        return sympy.Identity(size)

    def _Ones(self, *sizes: Expr) -> Any:
        return sympy.OneMatrix(*sizes)

    def _Unit(self, index: Expr, size: Expr) -> Any:
        return self._by_entries((size, sympy.S.One), lambda row, _: sympy.KroneckerDelta(row + 1, self(index)))

    def _Blocks(self, *rows: Any) -> Any:
        cells = [list(map(self, row)) for row in rows]
        if all(is_scalar(block) for row in rows for block in row):
            return sympy.ImmutableMatrix(cells)
        return sympy.BlockMatrix([[c if c.is_Matrix else sympy.ImmutableMatrix([c]) for c in row] for row in cells])

    def _Sum(self, body: Expr, *limits: Expr) -> Any:
        if is_scalar(body):
            return sympy.Sum(self(body), limits)
        return self._by_entries(shape_of(body), lambda *at: sympy.Sum(MatrixElement(self(body), *at), limits))

    def _Product(self, body: Expr, *limits: Expr) -> Any:
        return sympy.Product(self(body), limits)

    def _Greatest(self, body: Expr, *limits: Expr) -> Any:
        return tensors.Greatest(self(body), *limits)

    def _Median(self, body: Expr, *limits: Expr) -> Any:
        return tensors.Median(self(body), *limits)

    def _Gathered(self, body: Expr, index: Symbol, low: Expr, high: Expr) -> Any:
        def value(row: Expr, column: Expr) -> Any:
            whole = self(body).xreplace({index: row + low})
            return whole if is_scalar(body) else MatrixElement(whole, column, 0)

        return self._by_entries((high - low + 1, shape_of(body)[0]), value)


def _scaled(number: Any, matrix: Any) -> Any:
    """SymPy's * would try to evaluate every sum in the number."""
    if number == 1:
        return matrix
    return sympy.MatMul(*sympy.Mul.make_args(number), *(matrix.args if matrix.is_MatMul else [matrix]))


class Converted(nodes.Node):
    """What is already SymPy's."""


def _operands(node: Basic) -> list[Basic]:
    """The arguments of a function, and those of the comparisons among them."""
    inner = (_operands(arg) if isinstance(arg, Compare | AllOf | AnyOf) else [arg] for arg in node.args)
    return [part for parts in inner for part in parts if not part.is_Atom or part.is_Symbol]
