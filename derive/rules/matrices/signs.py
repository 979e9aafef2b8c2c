"""Scalar algebra and signs on arrays: whatever it cannot see into is masked by a symbol with the same range."""

from __future__ import annotations

from collections.abc import Iterable

from sympy import Basic, Expr, Function, Symbol, cosh, tanh

from derive.core import tensors
from derive.core.exact import map_args
from derive.core.facts import Facts
from derive.core.logic import AllOf, AnyOf, Compare, IsInteger
from derive.core.nodes import Absolute, Cases, Extremum, Indicator, Sign, Sum, subexpressions
from derive.core.products import links_of, transposed
from derive.core.space import Space
from derive.core.tensors import Array, Chained, Norm, Ones, Sigmoid, Softmax

_SEEN_INTO = (Function, Absolute, Extremum, Cases, Indicator, Compare, AllOf, AnyOf, IsInteger)


class Masks:
    def __init__(self, space: Space, assumed: Iterable[Basic] = ()) -> None:
        self.space, self.symbols = space, dict[Basic, Symbol]()
        lengths = {length for array in space.arrays.values() for length in array.axes}
        self.facts = Facts().assume(*(Compare(length, ">=", 1) for length in sorted(lengths, key=str)))
        self.stated: list[Basic] = [_as_range(condition) for condition in (*space.conditions, *assumed)]
        self.assume(*self.stated)

    def assume(self, *conditions: Basic) -> None:
        masked = list(map(self.masked, conditions))
        self.facts = self.facts.assume(*masked)

    def masked(self, node: Basic) -> Expr:
        if node.is_Atom:
            return node
        if (
            node.is_Add
            or node.is_Mul
            or node.is_Pow
            or (isinstance(node, _SEEN_INTO) and not isinstance(node, tanh | cosh))
        ):
            return map_args(node, self.masked)
        if node not in self.symbols:
            self.symbols[node] = symbol = Symbol(f"#{len(self.symbols)}")
            ranges = self._ranges(node, symbol)
            self.facts = self.facts.assume(*ranges)
        return self.symbols[node]

    def unmasked(self, formula: Basic) -> Expr:
        return formula.xreplace({symbol: node for node, symbol in self.symbols.items()})

    def _ranges(self, node: Basic, symbol: Symbol) -> list[Basic]:
        core = node.args[0] if isinstance(node, tensors.Entry | tensors.Transposed) else node
        if isinstance(core, Sigmoid | Softmax | tanh):
            return [Compare(-isinstance(core, tanh), "<", symbol, "<", 1)]
        if isinstance(node, Sign | tensors.Delta | tensors.Unit):
            return [Compare(-isinstance(node, Sign), "<=", symbol, "<=", 1)]
        if isinstance(core, Array):
            return self._of_array(core, symbol)
        if isinstance(node, Sum | tensors.Greatest):
            parts = [node.body]
        elif isinstance(node, Chained):
            parts = [link.args[0] if isinstance(link, tensors.Transposed) else link for link in node.args]
            if self.is_square_form(node):
                return [Compare(symbol, ">=", 0)]
        else:
            is_definite = isinstance(node, tensors.Determinant) and self.is_definite(node.args[0])
            sign = ">" if is_definite or isinstance(node, tensors.Softplus | Ones | cosh) else ">="
            return [Compare(symbol, sign, 0)] * (sign == ">" or isinstance(node, Norm | tensors.Relu))
        sign = ">" if all(map(self.positive, parts)) else ">="
        return [Compare(symbol, sign, 0)] * all(map(self.nonnegative, parts))

    def _of_array(self, node: Array, symbol: Symbol) -> list[Basic]:
        """A range that is declared for one member holds for all."""
        trait = self.space.traits.get(node.stem)
        found: list[Basic] = [Compare(symbol, ">" if trait == "positive" else ">=", 0)] * (
            trait in ("positive", "one-hot")
        )
        for condition in self.stated:
            members = {part for part in subexpressions(condition) if isinstance(part, Array)}
            if (
                len(members) == 1
                and (member := members.pop()).stem == node.stem
                and len(member.indices) == len(member.axes)
            ):
                found += [self.masked(condition.xreplace({member: symbol}))] * all(i.is_Symbol for i in member.indices)
        return found

    def is_definite(self, matrix: Expr) -> bool:
        while isinstance(matrix, tensors.Inverse | tensors.Transposed):
            matrix = matrix.args[0]
        return isinstance(matrix, Array) and self.space.traits.get(matrix.stem) == "definite"

    def is_square_form(self, chain: Expr) -> bool:
        """Whether it is MᵀM, or MᵀAM for a positive definite A."""
        links = links_of(chain)
        half = len(links) // 2
        is_mirrored = all(links[at] == transposed(links[-1 - at]) for at in range(half))
        return tensors.is_scalar(chain) and is_mirrored and (len(links) % 2 == 0 or self.is_definite(links[half]))

    def signs(self, formula: Expr) -> int:
        masked = self.masked(formula)
        return self.facts.signs(masked)

    def holds(self, condition: Basic) -> bool | None:
        masked = self.masked(condition)
        return self.facts.holds(masked)

    def positive(self, formula: Expr) -> bool:
        return self.holds(Compare(formula, ">", 0)) is True

    def nonnegative(self, formula: Expr) -> bool:
        return self.holds(Compare(formula, ">=", 0)) is True


def _as_range(condition: Basic) -> Basic:
    """y ∈ {0, 1} implies 0 ≤ y ≤ 1."""
    parts = condition.args if isinstance(condition, AnyOf) else ()
    if parts and all(isinstance(p, Compare) and p.operators == ("=",) and p.args[2].is_Rational for p in parts):
        values = [part.args[2] for part in parts]
        return Compare(min(values), "<=", parts[0].args[0], "<=", max(values))
    return AllOf() if parts else condition
