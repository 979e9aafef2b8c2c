"""The nodes of matrix calculus, each with a shape.

SymPy's own sums, products and functions act on each entry, and a number goes with any shape. So scalar algebra
simplifies arrays too. Everything else is a `Structure`, built by the functions of `core.products`.
"""

from __future__ import annotations

from functools import lru_cache

from sympy import Basic, Expr, S, Symbol, Tuple

from derive.core.nodes import Binder, Node

# (rows, columns). A vector is a column.
Shape = tuple[Expr, Expr]
SCALAR: Shape = (S.One, S.One)


class Structure(Node):
    """A node that does not act on each entry separately."""

    @property
    def shape(self) -> Shape:
        return SCALAR


class Array(Structure):
    """(name, the lengths of its axes, *indices). Data xᵢ in ℝᵈ are one array with the axes (n, d) and one index."""

    @classmethod
    def named(cls, name: str, *axes: Expr) -> Array:
        return cls(Symbol(name), Tuple(*axes))

    @property
    def stem(self) -> Symbol:
        return self.args[0]

    @property
    def axes(self) -> tuple[Expr, ...]:
        return tuple(self.args[1])

    @property
    def indices(self) -> tuple[Expr, ...]:
        return tuple(self.args[2:])

    @property
    def whole(self) -> Array:
        return Array(*self.args[:2])

    def at(self, *indices: Expr) -> Array:
        return Array(*self.args, *indices)

    @property
    def shape(self) -> Shape:
        rows, columns, *_ = *self.axes[len(self.indices) :], S.One, S.One
        return rows, columns


class Chained(Structure):
    """A matrix product. No factor is a number, and no run of them comes to one unless it is the whole."""

    @property
    def shape(self) -> Shape:
        return shape_of(self.args[0])[0], shape_of(self.args[-1])[1]


class Transposed(Structure):
    @property
    def shape(self) -> Shape:
        rows, columns = shape_of(self.args[0])
        return columns, rows


class SameShape(Structure):
    @property
    def shape(self) -> Shape:
        return shape_of(self.args[0])


class Inverse(SameShape):
    pass


class Softmax(SameShape):
    pass


class Differential(SameShape):
    """What is still to be differentiated."""


class Trace(Structure):
    pass


class Determinant(Structure):
    pass


class Norm(Structure):
    """(array, order), over all its entries."""


class Entry(Structure):
    """(array, *indices), of a formula."""


class Delta(Structure):
    """(index, index, the length that they run over)."""


class Diag(Structure):
    """The matrix with this vector on its diagonal."""

    @property
    def shape(self) -> Shape:
        return (shape_of(self.args[0])[0],) * 2


class DiagonalOf(Structure):
    @property
    def shape(self) -> Shape:
        return shape_of(self.args[0])[0], S.One


class Eye(Structure):
    @property
    def shape(self) -> Shape:
        return (self.args[0],) * 2


class Ones(Structure):
    """(rows, columns). It keeps the shape of something whose entries are all alike."""

    @property
    def shape(self) -> Shape:
        return self.args[0], self.args[1]

    def _eval_power(self, _exponent: Expr) -> Expr:
        return self


class Unit(Structure):
    """(index, length): the vector with a single 1."""

    @property
    def shape(self) -> Shape:
        return self.args[1], S.One


class Partial(Structure):
    """(formula, variable): a derivative, gradient or Jacobian that has not been worked out."""

    @property
    def shape(self) -> Shape:
        of, by = map(shape_of, self.args)
        return of if by == SCALAR else by if of == SCALAR else (of[0], by[0])


class Update(SameShape):
    """(a, c, b): a + c b, kept in that order."""


class Named(Structure):
    """(label, formula): printed as the one, and meaning the other."""

    @property
    def shape(self) -> Shape:
        return shape_of(self.args[1])


class Blocks(Structure):
    """A vector or a matrix that is written out, as a `Tuple` for each row."""

    @classmethod
    def of(cls, rows: list[list[Expr]]) -> Expr:
        return rows[0][0] if len(rows) == len(rows[0]) == 1 else cls(*(Tuple(*row) for row in rows))

    @property
    def shape(self) -> Shape:
        rows = sum((shape_of(row[0])[0] for row in self.args), S.Zero)
        return rows, sum((shape_of(block)[1] for block in self.args[0]), S.Zero)


class Gathered(Binder):
    """The array whose entry, or row, at each value of the index is the body."""


class Greatest(Binder):
    """The largest value of the body."""


class Median(Binder):
    pass


# Functions of each entry.
class Sigmoid(Node):
    pass


class Softplus(Node):
    pass


class Relu(Node):
    pass


class Log1p(Node):
    pass


class Expm1(Node):
    pass


class LogGamma(Node):
    pass


class LogPhi(Node):
    """The logarithm of the normal cdf."""


class Hypot(Node):
    pass


class XLogY(Node):
    """x log y, which is 0 where x is."""


class LogDet(Structure):
    pass


@lru_cache(maxsize=8192)
def shape_of(node: Basic) -> Shape:
    if isinstance(node, Structure):
        return node.shape
    if isinstance(node, Gathered):
        return node.high - node.low + 1, shape_of(node.body)[0]
    if isinstance(node, Binder):
        return shape_of(node.body)
    return next((shape for shape in map(shape_of, node.args) if shape != SCALAR), SCALAR)


def is_scalar(node: Basic) -> bool:
    return shape_of(node) == SCALAR


def is_column(node: Basic) -> bool:
    rows, columns = shape_of(node)
    return columns is S.One and rows is not S.One


def is_matrix(node: Basic) -> bool:
    return S.One not in shape_of(node)


def is_entrywise(node: Basic) -> bool:
    return bool(node.args) and not isinstance(node, Structure | Binder)


@lru_cache(maxsize=8192)
def names_in(node: Basic) -> frozenset[Symbol]:
    """The free symbols, with the names of arrays and without their sizes."""
    if node.is_Symbol:
        return frozenset([node])
    if isinstance(node, Eye | Ones):
        return frozenset()
    parts = (node.stem, *node.indices) if isinstance(node, Array) else node.args
    found = frozenset[Symbol]().union(*map(names_in, parts))
    return found - {node.variable} if isinstance(node, Binder) else found


def stem_of(name: Expr) -> Symbol:
    return name.stem if isinstance(name, Array) else name.base if name.is_Pow else name
