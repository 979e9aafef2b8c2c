"""From indices to matrices: stacking a formula over an index, writing a sum as a product, and using up deltas."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from sympy import Add, Basic, Expr, Mul, S, Symbol

from derive.core.exact import build
from derive.core.logic import Compare
from derive.core.nodes import Absolute, Indicator, Sum
from derive.core.products import (
    added_up,
    diag,
    entry,
    entrywise,
    everywhere,
    factors_of,
    inner,
    links_of,
    product,
    replaced,
    shaped,
    split,
    total,
    transposed,
)
from derive.core.space import Space, arrays_in
from derive.core.tensors import (
    Array,
    Chained,
    Delta,
    Entry,
    Eye,
    Norm,
    Ones,
    Unit,
    is_column,
    is_entrywise,
    is_scalar,
    names_in,
    shape_of,
)


class NoMatrixForm(Exception):
    pass


class Stacker:
    def __init__(self, index: Symbol, length: Expr, space: Space) -> None:
        self.index, self.length, self.space = index, length, space

    def _varies(self, node: Basic) -> bool:
        return self.index in names_in(node)

    def stacked(self, node: Expr) -> Expr:
        """The vector of a number's values, or the matrix with a vector's values as its rows."""
        if not (is_scalar(node) or is_column(node)):
            raise NoMatrixForm
        return shaped(self._stacked(node), (self.length, shape_of(node)[0]))

    def _stacked(self, node: Expr) -> Expr:
        if not self._varies(node):
            return node if is_scalar(node) else product(Ones(self.length, 1), transposed(node))
        if isinstance(node, Array):
            return self._of_array(node)
        if isinstance(node, Delta | Unit) and node.args[-1] == self.length and self.index in node.args[:2]:
            others = [arg for arg in node.args[:-1] if not self._varies(arg)]
            if others or isinstance(node, Unit):
                return Unit(others[0], self.length) if others else Eye(self.length)
        if isinstance(node, Entry) and not self._varies(node.args[0]):
            return self._of_entry(node.args[0], node.args[1:])
        if isinstance(node, Sum):
            return total(self.stacked(node.body), *node.args[1:])
        if isinstance(node, Chained):
            return self._of_chain(list(node.args))
        weight, core = split(node)
        if not is_scalar(node) and self._varies(weight):
            if not self._varies(core):
                return product(self.stacked(weight), transposed(core))
            return product(diag(self.stacked(weight)), self.stacked(core))
        if not is_entrywise(node) or (is_column(node) and any(is_scalar(a) and self._varies(a) for a in node.args)):
            raise NoMatrixForm
        parts = list(map(self._stacked, node.args))
        return entrywise(*parts) if node.is_Mul else build(node.func, *parts)

    def _of_array(self, node: Array) -> Expr:
        *before, last = node.indices
        space = self.space
        is_named = node.stem not in space.families or node.stem in {*space.stacks, *space.stacks.values()}
        # What is defined by its index has no whole, and nor has the gradient by it.
        indexed = {head.stem.name for head in space.definitions if head.args[2:]}
        if node.stem in space.from_zero or node.stem.name.removeprefix("∂") in indexed:
            raise NoMatrixForm
        if last == self.index and not any(map(self._varies, before)) and node.axes[len(before)] == self.length:
            if is_named or len(before) >= space.families[node.stem]:
                return node.whole.at(*before)
        elif is_named and len(node.axes) == 2:
            return self._of_entry(node.whole, node.indices)
        raise NoMatrixForm

    def _of_entry(self, array: Expr, indices: tuple[Expr, ...]) -> Expr:
        if self.index not in indices or sum(map(self._varies, indices)) > 1:
            raise NoMatrixForm
        array, indices = (array, indices) if indices[-1] == self.index else (transposed(array), indices[::-1])
        found = entry(array, indices[0]) if indices[1:] else array
        if shape_of(found)[0] != self.length:
            raise NoMatrixForm
        return found

    def _of_chain(self, links: list[Expr]) -> Expr:
        is_number = shape_of(links[0])[0] is S.One
        if is_number and not self._varies(links[-1]):
            links = [transposed(link) for link in reversed(links)]
        rest = product(*links[:-1])
        if not self._varies(rest):
            return product(self.stacked(links[-1]), transposed(rest))
        if not is_number:
            raise NoMatrixForm
        both = entrywise(self.stacked(transposed(rest)), self.stacked(links[-1]))
        return product(both, Ones(shape_of(both)[1], 1))

    def summed(self, body: Expr) -> Expr:
        if not self._varies(body):
            return entrywise(self.length, body)
        if is_scalar(body):
            return self._of_numbers(body)
        weight, core = split(body)
        if is_column(body):
            return product(transposed(self.stacked(core)), self.stacked(weight))
        if core.is_Add and not any(map(is_scalar, core.args)):
            return Add(*(self.summed(entrywise(weight, term)) for term in core.args))
        links = links_of(core)
        if not self._varies(core):
            return entrywise(self.summed(weight), core)
        at = next((at for at, link in enumerate(links, 1) if is_column(link)), None)
        if at is None:
            raise NoMatrixForm
        left, right = self.stacked(product(*links[:at])), self.stacked(transposed(product(*links[at:])))
        return product(transposed(left), diag(self.stacked(weight)), right)

    def _of_numbers(self, body: Expr) -> Expr:
        steady = [factor for factor in factors_of(body) if not self._varies(factor)]
        first, *others = sorted(
            (f for f in factors_of(body) if self._varies(f)), key=lambda f: not isinstance(f, Array)
        )
        if others:
            found = inner(self.stacked(first), self.stacked(Mul(*others)))
        elif first.is_Pow and first.exp == 2:
            base = first.base
            found = Norm(self.stacked(base.args[0] if isinstance(base, Norm) and base.args[1] == 2 else base), 2) ** 2
        elif isinstance(first, Absolute):
            found = Norm(self.stacked(first.args[0]), 1)
        elif first.is_Add and any(len(factors_of(term)) > 1 for term in first.args):
            found = Add(*map(self.summed, first.args))
        else:
            found = added_up(self.stacked(first))
        return entrywise(*steady, found)


def vectorised(formula: Expr, space: Space, is_wanted: Callable[[Sum], bool] = lambda _: True) -> Expr:
    """With each wanted sum as a product of matrices, where it has that form."""

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Sum) and node.low == 1 and is_wanted(node):
            with suppress(NoMatrixForm):
                return Stacker(node.variable, node.high, space).summed(node.body)
        return None

    return everywhere(formula, rule)


def sifted(formula: Expr, ranges: dict[Expr, tuple[Expr, Expr]]) -> Expr:
    """Σₖ δₖₘ f(k) is f(m). `ranges` gives the ends of each free index."""

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Sum) or not node.has(Delta):
            return None
        terms = _by_deltas(node.body)
        plain = Add(*(term for term in terms if not term.has(Delta)))
        return Add(total(plain, *node.args[1:]), *(_sifted(term, node, ranges) for term in terms if term.has(Delta)))

    return everywhere(formula, rule)


def _by_deltas(body: Expr) -> list[Expr]:
    """Its terms, after multiplying out the brackets that hold a delta."""
    if body.is_Add:
        return [part for term in body.args for part in _by_deltas(term)]
    bracket = next((f for f in Mul.make_args(body) if f.is_Add and f.has(Delta)), None)
    if bracket is None:
        return [body]
    rest = [factor for factor in body.args if factor is not bracket]
    return [part for term in bracket.args for part in _by_deltas(entrywise(*rest, shaped(term, shape_of(bracket))))]


def _sifted(term: Expr, node: Sum, ranges: dict[Expr, tuple[Expr, Expr]]) -> Expr:
    index = node.variable
    own = next((f for f in Mul.make_args(term) if isinstance(f, Delta) and index in f.args[:2]), None)
    value = None if own is None else own.args[own.args[0] == index]
    shifts = (at for array in arrays_in(term) for at in array.indices if at.is_Add and index in names_in(at))
    if own is None or value is None or index in names_in(value) or any(True for _ in shifts):
        return total(term, *node.args[1:])
    low, high = ranges.get(value, (value, value) if value.is_number else (S.One, own.args[2]))
    tests = [Compare(value, ">=", node.low)] * (not (low - node.low).is_nonnegative)
    tests += [Compare(value, "<=", node.high)] * (not (node.high - high).is_nonnegative and node.high != own.args[2])
    return entrywise(*map(Indicator, tests), replaced(term.xreplace({own: S.One}), {index: value}))
