"""What a question about arrays has declared, and how its author writes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from sympy import Add, Basic, Expr, S, Symbol

from derive.core.exact import fresh_symbol
from derive.core.nodes import Binder, subexpressions
from derive.core.products import entry, rebuilt, replaced
from derive.core.tensors import Array, names_in, stem_of

SYMMETRIC = ("symmetric", "definite", "diagonal")


@dataclass
class Space:
    arrays: dict[Symbol, Array] = field(default_factory=dict)
    # For data such as xᵢ ∈ ℝᵈ: how many indices come before the shape, and the name of the matrix with those rows.
    families: dict[Symbol, int] = field(default_factory=dict)
    stacks: dict[Symbol, Symbol] = field(default_factory=dict)
    traits: dict[Symbol, str] = field(default_factory=dict)
    # The axes of each array on which the first index is 0.
    from_zero: dict[Symbol, set[int]] = field(default_factory=dict)
    # Ranges. That of a family is stated for one member, as `declared` has it, and so for all.
    conditions: list[Basic] = field(default_factory=list)
    # The ends of each index that no sum binds, such as a class label.
    ranges: dict[Expr, tuple[Expr, Expr]] = field(default_factory=dict)
    # Each defined name, with any indices, and its formula. Each may use those before it.
    definitions: dict[Expr, Expr] = field(default_factory=dict)
    # The names that stand for given numbers.
    values: dict[Expr, Expr] = field(default_factory=dict)
    # The author's own order, for each sum and inner product.
    spellings: dict[Expr, tuple[Expr, ...]] = field(default_factory=dict)
    # Each lone xᵢ, as it was written.
    aliases: dict[Symbol, Expr] = field(default_factory=dict)
    # The names as they first come, and the data whose index is written above.
    order: list[Symbol] = field(default_factory=list)
    raised: set[Symbol] = field(default_factory=set)
    taken: set[Symbol] = field(default_factory=set)
    indices: set[Symbol] = field(default_factory=set)
    uses_decimals: bool = False

    def fresh(self, names: str) -> Symbol:
        self.taken.add(symbol := fresh_symbol(names, self.taken))
        return symbol

    def index(self, *formulas: Basic, length: Expr | None = None) -> Symbol:
        """A letter that the formulas do not use. Unlike a name, it may serve again elsewhere."""
        used = {node for formula in formulas for node in subexpressions(formula) if node.is_Symbol}
        used |= {index for index, (low, high) in self.ranges.items() if index.is_Symbol and high - low + 1 != length}
        symbol = fresh_symbol("j k m l r s", self.taken - self.indices | used)
        self.taken.add(symbol)
        self.indices.add(symbol)
        return symbol

    @property
    def sizes(self) -> set[Symbol]:
        return {size for array in self.arrays.values() for length in array.axes for size in length.free_symbols}

    def ends(self, array: Array, axis: int) -> tuple[Expr, Expr]:
        """The first and the last index."""
        first = S.Zero if axis in self.from_zero.get(array.stem, ()) else S.One
        return first, array.axes[axis] + first - 1

    def rank(self, name: Symbol) -> int:
        return self.order.index(name) if name in self.order else len(self.order)

    def spell(self, total: Expr, terms: list[Expr]) -> None:
        """Remember the order of a sum's terms, whatever numbers they are later multiplied by."""
        for key in (total, pattern_of(total)) if total.is_Add else ():
            self.spellings.setdefault(key, tuple(term.as_coeff_Mul()[1] for term in terms))

    def new_array(self, names: str, *axes: Expr) -> Expr:
        symbol = self.fresh(names)
        if not (axes := tuple(length for length in axes if length != 1)):
            return symbol
        return self.arrays.setdefault(symbol, Array.named(symbol.name, *axes))

    def definition_of(self, name: Expr) -> Expr | None:
        if not isinstance(name, Array):
            return self.definitions.get(name)
        head = next((head for head in self.definitions if stem_of(head) == name.stem), None)
        if head is None or len(name.indices) < len(head.indices):
            return None
        body = replaced(self.definitions[head], dict(zip(head.indices, name.indices, strict=False)))
        return entry(body, *rest) if (rest := name.indices[len(head.indices) :]) else body

    def inlined(self, formula: Basic) -> Expr:
        """With each defined name replaced by its formula."""
        if names_in(formula).isdisjoint(map(stem_of, self.definitions)):
            return formula
        if isinstance(formula, Symbol | Array) and (body := self.definition_of(formula)) is not None:
            return self.inlined(body)
        if isinstance(formula, Binder):  # a sum that comes in gets an index of its own
            body = replaced(self.inlined(formula.body), {formula.variable: formula.variable})
            return rebuilt(formula, lambda part: body if part is formula.body else self.inlined(part))
        return formula if isinstance(formula, Array) else rebuilt(formula, self.inlined)

    def uses(self, formula: Basic) -> set[Symbol]:
        """The names in it, and in the definitions behind it."""
        found = set(names_in(formula))
        for head, body in reversed(self.definitions.items()):
            found |= names_in(body) - set(head.args[2:]) if stem_of(head) in found else set()
        return found


def pattern_of(total: Expr) -> Expr:
    return Add(*(term.as_coeff_Mul()[1] for term in total.args))


def arrays_in(formula: Basic, stem: Symbol | None = None) -> Iterator[Array]:
    return (node for node in subexpressions(formula) if isinstance(node, Array) and stem in (None, node.stem))
