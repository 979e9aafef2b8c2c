"""Building the nodes of matrix calculus in one standard form, so that equal formulas are equal trees."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from sympy import Add, Basic, Expr, Mul, S, Symbol, Tuple

from derive.core.exact import build, fresh_symbol
from derive.core.nodes import Binder, Indicator, Sum, subexpressions
from derive.core.tensors import (
    SCALAR,
    Array,
    Chained,
    Delta,
    Determinant,
    Diag,
    DiagonalOf,
    Differential,
    Entry,
    Eye,
    Gathered,
    Inverse,
    Norm,
    Ones,
    Shape,
    Softmax,
    Trace,
    Transposed,
    Unit,
    is_column,
    is_entrywise,
    is_scalar,
    names_in,
    shape_of,
)


def shaped(value: Expr, shape: Shape) -> Expr:
    """Scalar algebra turns u/u into 1, and so can lose a shape."""
    return value if shape == SCALAR or value is S.Zero or not is_scalar(value) else value * Ones(*shape)


def content(total: Expr) -> tuple[Expr, Expr]:
    """2a − 2b as (2, a − b), which undoes SymPy's habit of multiplying a number into a bracket."""
    parts = [term.as_coeff_Mul(rational=True) for term in total.args]
    shared = min(abs(number) for number, _ in parts)
    if not all((number / shared).is_Integer for number, _ in parts) or (
        shared.q > 1 and any(abs(number) != shared for number, _ in parts)
    ):
        shared = S.One
    shared = -shared if all(number < 0 for number, _ in parts) else shared
    return (shared, total) if shared == 1 else (shared, Add(*(number / shared * rest for number, rest in parts)))


def factors_of(*values: Expr) -> list[Expr]:
    """Their entrywise factors, each number apart."""
    found = [part for value in values for factor in Mul.make_args(value) for part in _parts(factor)]
    has_shape = any(not is_scalar(factor) and not isinstance(factor, Ones) for factor in found)
    return [factor for factor in found if not (has_shape and isinstance(factor, Ones)) and factor is not S.One]


def _parts(factor: Expr) -> tuple[Expr, ...]:
    return content(factor) if factor.is_Add else (factor,)


def entrywise(*values: Expr) -> Expr:
    shape = next((shape for shape in map(shape_of, values) if shape != SCALAR), SCALAR)
    whole = Mul(*factors_of(*values))
    flags = {
        f: f.base for f in Mul.make_args(whole) if f.is_Pow and isinstance(f.base, Indicator) and f.exp.is_positive
    }
    return shaped(whole.xreplace(flags), shape)


def split(value: Expr) -> tuple[Expr, Expr]:
    """(the factors that are numbers, the others)."""
    factors = factors_of(value)
    return Mul(*filter(is_scalar, factors)), Mul(*(factor for factor in factors if not is_scalar(factor)))


def links_of(core: Expr) -> tuple[Expr, ...]:
    return tuple(core.args) if isinstance(core, Chained) else (core,)


def product(*values: Expr) -> Expr:
    """The matrix product."""
    weights: list[Expr] = []
    chain: list[Expr] = []
    for value in values:
        weight, core = split(value)
        if weight is S.Zero:
            return S.Zero
        weights.append(weight)
        for link in () if core is S.One else links_of(core):
            _extend(chain, link, weights)
    return entrywise(*weights, _joined(chain))


def _extend(chain: list[Expr], link: Expr, weights: list[Expr]) -> None:
    last = chain[-1] if chain else None
    if isinstance(link, Eye) and chain:
        return
    if isinstance(last, Eye):
        chain.pop()
    elif last is not None and (Inverse(link) == last or Inverse(last) == link):
        chain.pop()
        chain += [] if chain else [Eye(shape_of(last)[0])]
        return
    elif isinstance(last, Diag) and isinstance(link, Diag):
        weight, link = split(diag(entrywise(chain.pop().args[0], link.args[0])))
        weights.append(weight)
        _extend(chain, link, weights)
        return
    chain.append(link)
    start = next((at for at in reversed(range(len(chain))) if shape_of(chain[at])[0] is S.One), None)
    if start is not None and is_column(link):
        weights.append(_closed(chain[start:]))
        del chain[start:]


def _joined(chain: list[Expr]) -> Expr:
    if len(chain) < 2:
        return chain[0] if chain else S.One
    for at in reversed(range(len(chain) - 1)) if is_column(chain[-1]) else ():
        if isinstance(chain[at], Diag):
            return product(*chain[:at], entrywise(chain[at].args[0], _joined(chain[at + 1 :])))
    return Chained(*chain)


def _closed(chain: list[Expr]) -> Expr:
    """A row, any matrices, and a column. Of it and its transpose, the one with fewer transposes is kept."""
    left, right = transposed(chain[0]), _joined(chain[1:])
    for one, other in ((left, right), (chain[-1], transposed(_joined(chain[:-1])) if chain[2:] else left)):
        if isinstance(one, Unit):
            return entry(other, one.args[0])
        if isinstance(one, Ones) and isinstance(other, Ones | Softmax | Unit):
            return one.args[0] if isinstance(other, Ones) else S.One
        if isinstance(one, Ones) and other.is_Mul and len(other.args) == 2 and all(map(is_column, other.args)):
            return inner(*other.args)
    if any(1 / factor in Mul.make_args(right) for factor in Mul.make_args(left)):
        return added_up(shaped(left * right, shape_of(left)))
    weight, core = split(right)
    forward = [chain[0], *links_of(core)]
    backward = [transposed(link) for link in reversed(forward)]
    is_standard = all(split(link)[0] is S.One and not isinstance(link, Chained) for link in backward)
    return weight * Chained(*(min(forward, backward, key=_awkwardness) if is_standard else forward))


def _awkwardness(chain: list[Expr]) -> tuple[Any, ...]:
    first = chain[0].args[0] if isinstance(chain[0], Transposed) else chain[0]
    turned = sum(isinstance(link, Transposed) for link in chain)
    return first.has(Differential), turned, not isinstance(first, Ones), len(list(subexpressions(first))), str(chain)


def transposed(value: Expr) -> Expr:
    if is_scalar(value) or isinstance(value, Eye | Diag):
        return value
    if isinstance(value, Transposed):
        return value.args[0]
    if isinstance(value, Chained):
        return product(*map(transposed, reversed(value.args)))
    if isinstance(value, Sum):
        return value.over(transposed(value.body))
    if isinstance(value, Ones) and S.One not in value.args:
        return Ones(*reversed(value.args))
    weight, core = split(value)
    if weight is not S.One:
        return entrywise(weight, transposed(core))
    # A row is always the transpose of a column, or a product.
    if is_entrywise(value) and not is_column(value) and (value.is_Add or shape_of(value)[0] is S.One):
        return _each(value, transposed)
    return Transposed(value)


def _each(value: Expr, transform: Callable[[Expr], Expr]) -> Expr:
    return build(value.func, *(arg if is_scalar(arg) else transform(arg) for arg in value.args))


def inverse(matrix: Expr) -> Expr:
    weight, core = split(matrix)
    if isinstance(core, Transposed):
        return transposed(inverse(core.args[0])) / weight
    if isinstance(core, Diag):
        return Diag(1 / core.args[0]) / weight
    is_own = core is S.One or isinstance(core, Eye)
    return entrywise(1 / weight, core if is_own else core.args[0] if isinstance(core, Inverse) else Inverse(core))


def trace(matrix: Expr) -> Expr:
    weight, core = split(matrix)
    links = links_of(core)
    if core is S.One or isinstance(core, Eye):
        return weight * shape_of(core)[0]
    if isinstance(core, Diag):
        return weight * added_up(core.args[0])
    if (column := next((at for at, link in enumerate(links, 1) if is_column(link)), None)) is not None:
        return product(weight, *links[column:], *links[:column])
    return weight * Trace(core.args[0] if isinstance(core, Transposed) else core)


def inner(first: Expr, second: Expr) -> Expr:
    """The sum of the products of their entries."""
    return trace(product(transposed(first), second))


def added_up(value: Expr) -> Expr:
    """The sum of the entries."""
    rows, columns = shape_of(value)
    left, right = (S.One if length is S.One else Ones(length, 1) for length in (rows, columns))
    return product(transposed(left), value, right)


def diag(vector: Expr) -> Expr:
    weight, core = split(vector)
    return weight if core is S.One else weight * (Eye(core.args[0]) if isinstance(core, Ones) else Diag(core))


def diagonal_of(matrix: Expr) -> Expr:
    weight, core = split(matrix)
    links = links_of(core)
    if core is S.One or isinstance(core, Eye | Diag):
        return entrywise(
            weight, Ones(core.args[0], 1) if isinstance(core, Eye) else core.args[0] if core.args else core
        )
    if (at := next((at for at, link in enumerate(links, 1) if is_column(link)), None)) is not None:
        return entrywise(weight, product(*links[:at]), transposed(product(*links[at:])))
    return weight * DiagonalOf(core.args[0] if isinstance(core, Transposed) else core)


def entry(value: Expr, *indices: Expr) -> Expr:
    """One index into a matrix gives that row, as a column."""
    rows, columns = shape_of(value)
    if is_scalar(value):
        return value
    if isinstance(value, Array):
        return value.at(*indices)
    if isinstance(value, Transposed) and (len(indices) == 2 or rows is S.One):
        return entry(value.args[0], *reversed(indices))
    if isinstance(value, Gathered):
        row = replaced(value.body, {value.variable: indices[0]})
        return entry(row, *indices[1:]) if indices[1:] else row
    if is_entrywise(value):
        found = _each(value, lambda arg: entry(arg, *indices))
        return found if indices[1:] or rows is S.One else shaped(found, (columns, S.One))
    if isinstance(value, Sum) and not any(value.variable in names_in(index) for index in indices):
        return total(entry(value.body, *indices), *value.args[1:])
    if S.One not in (rows, columns) and len(indices) == 1:
        return product(transposed(value), Unit(indices[0], rows))
    if isinstance(value, Ones):
        return S.One
    if isinstance(value, Unit | Eye):
        return delta(indices[0], value.args[0] if isinstance(value, Unit) else indices[1], rows)
    links = links_of(value)
    if (at := next((at for at, link in enumerate(links[:-1], 1) if is_column(link)), None)) is not None:
        return entry(product(*links[:at]), indices[0]) * entry(transposed(product(*links[at:])), indices[1])
    return Entry(value, *indices)


def delta(first: Expr, second: Expr, length: Expr) -> Expr:
    gap = first - second
    return S(int(gap == 0)) if gap.is_number else Delta(first, second, length)


def total(body: Expr, index: Symbol, low: Expr, high: Expr) -> Expr:
    """With the numbers that do not change outside."""
    if index not in names_in(body):
        return entrywise(high - low + 1, body)
    factors = factors_of(body)
    outside = [factor for factor in factors if is_scalar(factor) and index not in names_in(factor)]
    return Mul(*outside, Sum(Mul(*(factor for factor in factors if factor not in outside)), index, low, high))


def _norm(value: Expr, order: Expr) -> Expr:
    return value if value is S.Zero else Norm(value, order)


def determinant(matrix: Expr) -> Expr:
    return matrix if is_scalar(matrix) else Determinant(matrix)


_BUILDERS: dict[type, Callable[..., Expr]] = {
    Chained: product,
    Transposed: transposed,
    Inverse: inverse,
    Trace: trace,
    Diag: diag,
    DiagonalOf: diagonal_of,
    Entry: entry,
    Delta: delta,
    Sum: total,
    Mul: entrywise,
    Norm: _norm,
    Determinant: determinant,
}


def rebuilt(node: Basic, transform: Callable[[Any], Any]) -> Any:
    """With each argument transformed, in standard form and of the same shape."""
    args = [arg if arg.is_Atom and not arg.is_Symbol else transform(arg) for arg in node.args]
    if all(new is old or new == old for new, old in zip(args, node.args, strict=True)):
        return node
    if isinstance(node, Tuple):
        return Tuple(*args)
    if not is_entrywise(node):
        args = [
            new if isinstance(new, Tuple) else shaped(new, shape_of(old))
            for new, old in zip(args, node.args, strict=True)
        ]
    builder = _BUILDERS.get(type(node))
    return shaped(builder(*args) if builder else build(node.func, *args), shape_of(node))


def replaced(node: Basic, values: Mapping[Any, Expr]) -> Any:
    """With whole parts replaced. An array's entries go with it, and no bound index captures a name."""
    if node in values:
        return values[node]
    if isinstance(node, Array):
        indices = [replaced(index, values) for index in node.indices]
        whole = values.get(node.whole)
        return node.whole.at(*indices) if whole is None else entry(whole, *indices)
    if isinstance(node, Binder):
        index, incoming = node.variable, frozenset[Symbol]().union(*map(names_in, values.values()))
        if index in incoming or index in values:
            taken = {part for part in subexpressions(node) if part.is_Symbol}
            new = fresh_symbol("j k l m r s", taken | incoming | {key for key in values if key.is_Symbol})
            node = node.func(replaced(node.body, {index: new}), new, *node.args[2:])
    return rebuilt(node, lambda arg: replaced(arg, values))


def everywhere(node: Basic, rule: Callable[[Any], Any]) -> Any:
    """The rule applied from the leaves up. It returns None where it has nothing to do."""
    node = node if isinstance(node, Array) else rebuilt(node, lambda arg: everywhere(arg, rule))
    found = None if isinstance(node, Tuple) else rule(node)
    return node if found is None else shaped(found, shape_of(node))
