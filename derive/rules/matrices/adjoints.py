"""Reading a derivative, a gradient or a Jacobian off a differential. What is still pending stays a `Partial`."""

from __future__ import annotations

from sympy import Add, Expr, Mul, S

from derive.core import tensors
from derive.core.errors import CannotDerive
from derive.core.nodes import Sum
from derive.core.products import (
    added_up,
    diag,
    diagonal_of,
    entrywise,
    inner,
    product,
    rebuilt,
    shaped,
    split,
    total,
    transposed,
)
from derive.core.tensors import (
    Chained,
    Differential,
    Eye,
    Ones,
    Partial,
    Unit,
    is_column,
    is_matrix,
    is_scalar,
    names_in,
    shape_of,
)
from derive.rules.matrices.differentials import has_differential


class NoLayout(CannotDerive):
    """A derivative would have three axes or more."""

    def __init__(self) -> None:
        super().__init__("the derivative of a matrix by a vector, or of an array by a matrix, has no agreed layout")


def derivative_in(line: Expr, variable: Expr) -> Expr:
    """A gradient has the shape of its variable, and a Jacobian is outputs by inputs."""
    if line is S.Zero:
        return line
    if is_scalar(variable):
        return _by_number(line, variable)
    if is_scalar(line):
        return _pulled(line, S.One, variable)
    if not is_column(variable) or is_matrix(line):
        raise NoLayout
    return _jacobian(line if is_column(line) else transposed(line), variable)


def _by_number(line: Expr, variable: Expr) -> Expr:
    if isinstance(line, Differential):
        return S.One if line.args[0] == variable else Partial(line.args[0], variable)
    return rebuilt(line, lambda arg: _by_number(arg, variable)) if has_differential(line) else line


def _around(node: Expr) -> tuple[tuple[Expr, ...], Expr, tuple[Expr, ...]]:
    """The factors before the one with the differential, that one, and those after it."""
    at = next(at for at, arg in enumerate(node.args) if has_differential(arg))
    return node.args[:at], node.args[at], node.args[at + 1 :]


def _pulled(line: Expr, weight: Expr, variable: Expr) -> Expr:
    """The gradient G for which ⟨weight, line⟩ is ⟨G, d variable⟩."""
    if weight is S.Zero or line is S.Zero:
        return S.Zero
    if is_scalar(line) and not is_scalar(weight):
        weight = added_up(weight)
    weight, first = shaped(weight, shape_of(line)), line.args[0]
    if isinstance(line, Differential):
        if first == variable:
            return weight
        if not is_scalar(first) and not (is_column(first) and is_column(variable)):
            raise NoLayout
        return product(transposed(Partial(first, variable)) if is_column(first) else Partial(first, variable), weight)
    if line.is_Add:
        return Add(*(_pulled(term, weight, variable) for term in line.args))
    if line.is_Mul:
        before, moving, after = _around(line)
        number, rest = split(Mul(*before, *after))
        if is_scalar(moving) and not is_scalar(line):
            return _pulled(moving, entrywise(number, inner(rest, weight)), variable)
        if moving.is_Add and is_scalar(line):  # the factor stays outside its bracket
            return entrywise(weight, number, _pulled(moving, S.One, variable))
        return _pulled(moving, entrywise(weight, number, rest), variable)
    if isinstance(line, Chained):
        before, moving, after = _around(line)
        left, right = (transposed(product(*side)) for side in (before, after))
        return _pulled(moving, product(left, weight, right), variable)
    if isinstance(line, Sum):
        number, rest = split(weight)
        if line.variable in names_in(rest):
            raise CannotDerive(f"the index {line.variable} is used for two things")
        return entrywise(number, total(_pulled(first, rest, variable), *line.args[1:]))
    return _pulled(first, _adjoint(line, weight), variable)


def _adjoint(line: Expr, weight: Expr) -> Expr:
    rows, columns = shape_of(line.args[0])
    if isinstance(line, tensors.Entry):
        if line.args[2:]:
            return product(weight, Unit(line.args[1], rows), transposed(Unit(line.args[2], columns)))
        return weight * Unit(line.args[1], rows)
    if isinstance(line, tensors.Trace):
        return entrywise(weight, Eye(rows))
    return {tensors.Transposed: transposed, tensors.Diag: diagonal_of, tensors.DiagonalOf: diag}[type(line)](weight)


def _jacobian(line: Expr, variable: Expr, length: Expr | None = None) -> Expr:
    if is_scalar(line):
        return product(Ones(length, 1), transposed(_pulled(line, S.One, variable)))
    length = shape_of(line)[0]
    if isinstance(line, Differential):
        return Eye(length) if line.args[0] == variable else Partial(line.args[0], variable)
    if line.is_Add:
        return Add(*(_jacobian(term, variable, length) for term in line.args))
    if isinstance(line, Sum):
        return total(_jacobian(line.body, variable, length), *line.args[1:])
    if line.is_Mul:
        before, moving, after = _around(line)
        number, rest = split(Mul(*before, *after))
        if is_scalar(moving):
            return product(number, rest, transposed(_pulled(moving, S.One, variable)))
        return product(number, diag(rest), _jacobian(moving, variable))
    if isinstance(line, Chained):
        before, moving, after = _around(line)
        if not after:
            return product(*before, _jacobian(moving, variable))
        if moving.is_Add and not any(map(is_scalar, moving.args)):
            return Add(*(_jacobian(product(*before, term, *after), variable) for term in moving.args))
        if isinstance(moving, Sum):
            return total(_jacobian(product(*before, moving.body, *after), variable), *moving.args[1:])
    raise NoLayout
