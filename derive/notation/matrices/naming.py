"""What each name in a formula stands for: a number, an array or part of one, given values, or a definition."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from sympy import Basic, Expr, Integer, S, Symbol

from derive.core import forms
from derive.core.errors import CannotDerive, InputError, Place
from derive.core.exact import exact_decimals
from derive.core.forms import Element
from derive.core.model import Definition, Model, key_of, split
from derive.core.nodes import Binder, Factors, Quotient
from derive.core.space import Space
from derive.core.tensors import SCALAR, Array, Blocks, is_column, names_in, shape_of
from derive.notation.matrices.sizes import Sizes
from derive.notation.printing import text

# A bound index, with the ends of its range.
Running = tuple[Symbol, Expr, Expr]


class Namer(ABC):
    def __init__(self, model: Model, guessed: Collection[str], formulas: Sequence[Basic], variables: Sequence[Basic]):
        """`guessed` are the keys whose shapes were not declared, so that only their number of axes is known."""
        self.model, self.guessed, self.sizes = model, guessed, Sizes()
        nodes = list(model.unfolded(*formulas))
        self.elements = [node for node in nodes if isinstance(node, Element) and node.args[0].is_Symbol]
        self.order = list(dict.fromkeys(node for node in nodes if node.is_Symbol))
        self.present = set(self.order)
        self.symbols = self.present | {node for node in model.unfolded(*variables) if node.is_Symbol}
        self.variables = {(name.args[0] if name.args else name) for name in variables}
        self.variables |= {
            Symbol(split(name.name)[0]) for name in self.variables if split(name.name)[0] in model.shapes
        }
        self.free_indices = {index for name in variables for index in name.args[1:] if index.is_Symbol}
        totals = [node for node in nodes if isinstance(node, Binder)]
        heads = (own.parameters for key, own in model.definitions.items() if "*" in key and totals)
        self.indices = {node.variable for node in totals}
        running = {*self.indices, *(index for head in heads for index in head)}
        stems = [node.args[0] for node in self.elements]
        # In the loss of one example, xᵢ is only a name.
        self.loose = {stem for stem in stems if nodes.count(stem) == stems.count(stem)}
        self.loose -= set(map(Symbol, (*model.shapes, *model.definitions)))
        self.loose -= {node.args[0] for node in self.elements if any(i.free_symbols & running for i in node.args[1:])}
        self.counts = self._counts_in(nodes)
        self.from_zero: dict[Symbol, set[int]] = {}
        self.place: Place | None = None
        self.restart()

    def _counts_in(self, nodes: Sequence[Basic]) -> dict[Basic, Symbol]:
        """In (1/n) Σᵢ, with no limits written, n is the number of terms."""
        counts = {}
        for node in (node for node in nodes if isinstance(node, Factors | forms.Dotted | Quotient)):
            parts = [node, *node.args, *(part for each in node.args for part in each.args)]
            below = {s for part in parts if isinstance(part, Quotient) for s in part.args[1].free_symbols}
            letters = [s for s in below - self.variables - self.indices if s.name in ("n", "N", "m", "M")]
            letters = [s for s in letters if not self.model.shapes.get(s.name) and s.name not in self.model.definitions]
            sums = [part for part in parts if isinstance(part, forms.SumOver)]
            if len(letters) == 1 and sums:
                counts[sums[0]] = letters[0]
        return counts

    def restart(self) -> None:
        """The formulas are read twice: once to match the sizes, and once with them known."""
        taken = {*self.symbols, *(Symbol(split(key)[0]) for key in self.model.shapes), *map(Symbol, self.model.sizes)}
        self.space = Space(from_zero=self.from_zero, taken=taken, order=self.order)
        self.bound: dict[Symbol, Running] = {}
        self.names: dict[str, Expr] = {}

    @abstractmethod
    def typed(self, node: Basic) -> Expr: ...

    def error(self, message: str) -> InputError:
        return InputError(message, self.place)

    @contextmanager
    def running(self, index: Symbol, low: Expr, high: Expr) -> Iterator[Symbol]:
        """An index that is already in use gets another letter."""
        outside = self.bound
        is_used = index in self.free_indices or any(index == own for own, _, _ in outside.values())
        own = self.space.fresh("j k l m r") if is_used else index
        self.bound = {**outside, index: (own, low, high)}
        yield own
        self.bound = outside

    def symbol(self, symbol: Symbol) -> Expr:
        if symbol in self.bound:
            return self.bound[symbol][0]
        name, model = symbol.name, self.model
        stem, numbers = split(name)
        if numbers and name not in model.shapes and name not in model.definitions and self._is_part(stem, numbers):
            return self.element(Symbol(stem), [Integer(number) for number in numbers])
        whole = self._whole(name)
        if symbol in self.from_zero:
            raise CannotDerive(f"{text(symbol)} is used whole, and also with an index from 0; count its entries from 1")
        if isinstance(whole, Array) and self._family_count(name) and whole.axes[1:]:
            raise self.error(f"{text(symbol)} is used both with an index and without; rename one of them")
        return whole

    def _is_part(self, stem: str, numbers: tuple[int, ...]) -> bool:
        if 0 in numbers:  # otherwise a bias
            return Symbol(stem) in self.from_zero
        is_indexed = any(node.args[0].name == stem for node in self.elements) and Symbol(stem) not in self.loose
        if is_indexed or self.model.shapes.get(stem) or isinstance(body := self.model.body_of(stem), forms.Grid):
            return True
        # In z = z₁ + z₂ they are names of their own.
        is_apart = body is not None and all(split(key_of(node))[0] != stem for node in self.model.unfolded(body))
        return is_apart and is_column(self._whole(stem))

    def _family_count(self, name: str) -> int:
        return next((count for count in (1, 2) if self.model.shapes.get(name + "_*" * count)), 0)

    def element(self, stem: Symbol, written: Sequence[Expr]) -> Expr:
        if stem in self.loose:
            return self._loose(stem, written)
        whole, indices = self._whole(stem.name), [self.typed(index) for index in written]
        is_pair = len(indices) == 1 and indices[0].is_Integer and len(str(indices[0])) == 2
        if is_pair and isinstance(whole, Array) and len(whole.axes) == 2:  # A_12
            indices = [Integer(digit) for digit in str(indices[0])]
        if not isinstance(whole, Array) or len(indices) > len(whole.axes):
            raise self.error(f"{text(stem)} has too many indices for its shape")
        for axis, (index, length) in enumerate(zip(indices, whole.axes, strict=False)):
            self.check_index(whole.stem, axis, index, length)
        return whole.at(*indices)

    def check_index(self, stem: Symbol, axis: int, index: Expr, length: Expr) -> None:
        length, is_from_zero = self.sizes.resolved(length), axis in self.from_zero.get(stem, ())
        if index.is_Integer and length.is_Integer and not 0 < index + is_from_zero <= length:
            raise self.error(f"{text(stem)} has no entry {index}; they run from 1 to {length}")
        low, high = next(((low, high) for own, low, high in self.bound.values() if own == index), (None, None))
        if low is None or high is None:
            first = int(not is_from_zero)
            if index.is_Symbol or isinstance(index, Array):
                self.space.ranges.setdefault(index, (S(first), length + first - 1))
            return
        if low == 0:
            self.from_zero.setdefault(stem, set()).add(axis)
        shifts = [
            exact_decimals(at) - index
            for node in self.elements
            if node.args[0] == stem
            for at in node.args[1 + axis :][:1]
        ]
        if any(shift.is_Integer and shift != 0 for shift in shifts):  # as far as xᵢ₊₁ reaches
            reach = high + max(shift for shift in shifts if shift.is_Integer) + int(low == 0)
            if self.sizes.match(length, reach):
                return
        is_whole = low == 0 or (low == 1 and not is_from_zero and (high.is_Atom or self.sizes.is_open(length)))
        is_part = high.is_Integer and length.is_Integer and high < length
        if is_whole and not is_part and not self.sizes.match(length, high - low + 1):
            raise self.error(f"{text(index)} runs to {text(high)}, but {text(stem)} has {text(length)} entries there")

    def _loose(self, stem: Symbol, indices: Sequence[Expr]) -> Expr:
        name, key = f"{stem}_{''.join(map(str, indices))}", stem.name + "_*" * len(indices)
        if not name.replace("_", "").isalnum():
            raise self.error(f"declare {text(stem)} as a vector, so that this index has a meaning")
        if name not in self.names:
            own = self.model.definitions.get(key)
            if own is not None and own.parameters != tuple(indices):
                raise CannotDerive(f"{text(stem)} is defined with one index and used with another")
            self.names[name] = (
                self._declared(name, key) if own is None else self._defined(name, Definition((), own.body))
            )
            self.space.aliases[Symbol(name)] = Element(stem, *indices)
            self.space.taken.add(Symbol(name))
        return self.names[name]

    def _whole(self, name: str) -> Expr:
        if name not in self.names:
            self.names[name] = self._new(name)
        return self.names[name]

    def _new(self, name: str) -> Expr:
        model, family = self.model, self._family_count(name)
        count = max((len(node.args) - 1 for node in self.elements if node.args[0].name == name), default=0)
        count *= Symbol(name) not in self.loose
        if own := next(filter(None, (model.definitions.get(name + "_*" * k) for k in range(3))), None):
            return self._defined(name, own)
        capital = name.upper()
        is_row = (family == 1 or count == 2) and name not in model.shapes and len(name) == 1 and capital != name
        if is_row and (len(model.shapes.get(capital, ())) == 2 or isinstance(self.model.body_of(capital), forms.Grid)):
            matrix = self._whole(capital)
            if family and not self.sizes.match(matrix.axes[-1], self._axes(f"{name}_*")[-1]):
                raise self.error(f"the rows of {capital} and the vectors {name}_i differ in length")
            self.space.stacks[Symbol(name)], self.space.families[matrix.stem] = matrix.stem, 1
            return matrix
        is_family = bool(family and (count or name not in model.shapes))
        if is_family or (is_row and Symbol(name) not in self.from_zero):
            self.space.families[Symbol(name)] = family or 1
            if len(name) == 1 and family < 2 and Symbol(capital) not in self.space.taken and capital not in "EIPR":
                self.space.stacks[Symbol(name)] = self.space.fresh(capital)
        if is_family:
            return self._declared(name, name + "_*" * family, family)
        return self._declared(name, name, 0 if model.shapes.get(name) else count)

    def _axes(self, key: str) -> list[Expr]:
        sizes = self.model.shapes.get(key, ())
        if key not in self.guessed:
            return list(sizes)
        is_square = key in self.model.traits
        return [self.sizes.unknown((key, 0 if is_square else axis)) for axis in range(len(sizes))]

    def _declared(self, name: str, key: str, indices: int = 0) -> Expr:
        if trait := self.model.traits.get(key):
            self.space.traits[Symbol(name)] = trait
        lengths = [self.sizes.unknown((name, "index", axis)) for axis in range(indices)]
        if lengths and name in self.model.lengths:
            self.sizes.match(lengths[0], self.model.lengths[name])
        return self.array(name, *lengths, *self._axes(key))

    def array(self, name: str, *axes: Expr) -> Expr:
        if not axes or set(axes) == {S.One}:
            return Symbol(name)
        self.space.arrays[Symbol(name)] = array = Array.named(name, *map(self.sizes.resolved, axes))
        return array

    def _defined(self, name: str, definition: Definition) -> Expr:
        outside, place = self.bound, self.place
        lengths = [self.sizes.unknown((name, "index", axis)) for axis in range(len(definition.parameters))]
        self.bound = {
            index: (index, S.One, length) for index, length in zip(definition.parameters, lengths, strict=True)
        }
        is_listed = isinstance(definition.body, forms.Grid)
        body = self.listed(definition.body) if is_listed else self.typed(definition.body)
        self.bound, self.place = outside, place
        if not lengths and (is_listed or not names_in(body)):
            return self.given(name, body)
        rows, columns = shape_of(body)
        whole = self.array(name, *lengths, *([] if (rows, columns) == SCALAR else [rows] + [columns] * (columns != 1)))
        if lengths and (rows, columns) != SCALAR:
            self.space.families[Symbol(name)] = len(lengths)
        self.space.definitions[whole.at(*definition.parameters) if lengths else whole] = body
        return whole

    def listed(self, grid: Basic) -> Expr:
        entries = [[self.typed(entry) for entry in row.args] for row in grid.args]
        if len(set(map(len, entries))) > 1:
            raise self.error("the rows of this matrix differ in length")
        if any(shape_of(entry) != SCALAR for row in entries for entry in row):
            raise CannotDerive("a matrix that is made of blocks has no rule")
        return Blocks.of(entries)

    def varies(self, value: Expr) -> bool:
        return not self.space.uses(value).isdisjoint(self.variables)

    def given(self, name: str, value: Expr) -> Expr:
        """A name for numbers. Its sizes stay letters until the numbers are put in."""
        if self.varies(value):
            return value
        lengths = [length for length in shape_of(value)[: 1 + (shape_of(value)[1] != 1)] if isinstance(value, Blocks)]
        axes = [S.One if n == 1 else self.sizes.unknown((name, "given", axis)) for axis, n in enumerate(lengths)]
        declared = () if name in self.guessed else self.model.shapes.get(name, ())
        if declared and (len(declared) != len(axes) or not all(map(self.sizes.match, axes, declared))):
            raise self.error(f"the numbers given for {name} do not have its declared shape")
        whole = self.array(name, *axes)
        if value.has(S.Infinity, S.NegativeInfinity):
            raise self.error("a given value must be finite")
        self.space.values[whole] = value
        return whole

    def sizes_of_values(self) -> None:
        """Each size that given numbers fix."""
        for name, value in list(self.space.values.items()):
            for size, length in zip(name.axes, shape_of(value), strict=False) if isinstance(name, Array) else ():
                known = size if size.is_number else self.space.values.setdefault(size, length)
                if known != length and size.is_Atom:
                    raise InputError(f"{text(name.stem)} is given {length} entries where {known} are needed")

    def name_sizes(self) -> None:
        for node, count in self.counts.items():
            self.sizes.match(self.sizes.unknown(node), count)
        taken, arrays = self.space.taken | self.symbols, list(self.space.arrays.values())
        for array in arrays:
            is_data = array.stem.name in "xyX" and array.stem not in self.variables
            if is_data and (
                array.axes[1:] or array.stem.name == "y" or any(e.args[0] == array.stem for e in self.elements)
            ):
                self.sizes.name(array.axes[0], "n m N", taken)
        for size in [array.axes[-1] for array in arrays if array.stem in self.variables] + self.sizes.open:
            self.sizes.name(size, "d k m p q r", taken)
        self.symbols |= taken - self.space.taken
