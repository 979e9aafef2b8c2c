"""A formula as written to the nodes of matrix calculus. Every operation has its shapes checked."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from fractions import Fraction
from typing import Any

from sympy import Add, Basic, Expr, Function, Pow, S, Symbol, exp, log

from derive.core import forms, nodes, products, tensors
from derive.core.errors import CannotDerive, Place
from derive.core.exact import Unexpanded, build
from derive.core.limits import MOMENT_ORDER
from derive.core.logic import AllOf, AnyOf, Compare
from derive.core.model import Model
from derive.core.nodes import Binder, subexpressions
from derive.core.products import added_up, entrywise, inner, product, shaped, split, total, transposed
from derive.core.space import pattern_of
from derive.core.tensors import SCALAR, Blocks, is_column, is_matrix, is_scalar, names_in, shape_of
from derive.notation.as_read import as_read
from derive.notation.matrices.naming import Namer

_FUNCTIONS = {"sigmoid": tensors.Sigmoid, "softplus": tensors.Softplus, "relu": tensors.Relu, "sign": nodes.Sign}
_ANGLES = ("\\langle", "\\left\\langle", "⟨", "<")
_ENTRYWISE = (Function, nodes.Extremum, nodes.Phi, nodes.Sign, nodes.Indicator, nodes.Cases, Compare, AllOf, AnyOf, Pow)


class Shaper(Namer):
    def __init__(
        self,
        model: Model,
        guessed: Collection[str],
        formulas: Sequence[Basic],
        variables: Sequence[Basic],
        places: Mapping[Basic, Place],
        spectral: Collection[Basic],
    ) -> None:
        """`spectral` holds the norms that were written with a 2, which on a matrix has two meanings."""
        self.places, self.spectral = places, spectral
        super().__init__(model, guessed, formulas, variables)

    def restart(self) -> None:
        super().restart()
        self._sizeless = 0

    def typed(self, node: Basic) -> Expr:
        if node.is_Symbol:
            return self.symbol(node)
        if node.is_Atom:
            return node
        outside, self.place = self.place, self.places.get(node, self.place)
        method: Callable[[Any], Expr] = getattr(self, f"_{type(node).__name__}", self._function)
        value = method(node)
        if value.is_Mul and any(factor.is_infinite for factor in value.args):
            raise self.error("a factor cannot be infinite")
        if value in (S.NaN, S.ComplexInfinity) or (value.is_number and value.is_extended_real is False):
            raise self.error("this has no real value")
        self.place = outside
        return value

    def _shown(self, value: Expr) -> str:
        rows, columns = ("?" if self.sizes.is_open(n) else self.sizes.resolved(n) for n in shape_of(value))
        return "a number" if is_scalar(value) else f"{rows}×{columns}"

    def _clash(self, verb: str, parts: Sequence[tuple[Basic, Expr]]) -> Exception:
        named = " and ".join(f"{as_read(node)} ({self._shown(value)})" for node, value in parts)
        return self.error(f"the shapes do not fit: this {verb} {named}")

    def _alike(self, parts: Sequence[Basic], verb: str) -> list[Expr]:
        """Typed, and of one shape. A number goes with any."""
        values = [self.typed(part) for part in parts]
        arrays = [(part, value) for part, value in zip(parts, values, strict=True) if not is_scalar(value)]
        for other in arrays[1:]:
            if not all(map(self.sizes.match, shape_of(arrays[0][1]), shape_of(other[1]))):
                raise self._clash(verb, [arrays[0], other])
        return values

    def _is_square(self, value: Expr) -> bool:
        return is_matrix(value) and len(set(map(self.sizes.resolved, shape_of(value)))) == 1

    def _square(self, node: Basic, what: str) -> Expr:
        value = self.typed(node)
        if not self.sizes.match(*shape_of(value)):
            raise self._clash(f"needs a square matrix for its {what}, and has", [(node, value)])
        return value

    def _function(self, node: Basic) -> Expr:
        if isinstance(node, forms.Unknown):
            name = as_read(Symbol(node.args[0].name.replace("_*", "")))
            raise self.error(f"{name} is not a known function; define it, or put * after it for a product")
        if not isinstance(node, _ENTRYWISE):
            raise CannotDerive(f"no rule handles {as_read(node)}")
        values = self._alike(node.args, "combines")
        if isinstance(node, exp | log) and self._is_square(values[0]):
            raise CannotDerive(f"{as_read(node)} may be a function of the matrix or of each entry, and has no rule")
        return build(node.func, *values)

    def _Decimal(self, node: Expr) -> Expr:
        self.space.uses_decimals = True
        return S(Fraction(node.args[0].name))

    def _Labelled(self, node: Expr) -> Expr:
        label, meaning = node.args
        function = (
            _FUNCTIONS.get(label.args[0].args[0].name) if label.args and isinstance(label.args[0], nodes.Word) else None
        )
        return self.typed(meaning) if function is None else function(self.typed(label.args[1]))

    def _Distributed(self, node: Expr) -> Expr:
        if node.args[0].name != "Normal":
            return self._function(node)
        gap, spread = self._Terms(nodes.Terms(node.args[1], forms.Negated(node.args[2]))), self.typed(node.args[3])
        if spread == Symbol("sigma"):
            raise self.error("the second parameter of a normal law is its variance: write sigma^2")
        length = shape_of(gap)[0]
        if is_scalar(spread):
            square = gap**2 if is_scalar(gap) else tensors.Norm(gap, 2) ** 2
            return Pow(2 * S.Pi * spread, -length / 2, evaluate=False) * exp(entrywise(-S.Half, square, 1 / spread))
        if not all(self.sizes.match(length, size) for size in shape_of(spread)):
            raise self._clash("pairs", [(node.args[1], gap), (node.args[3], spread)])
        square = product(transposed(gap), products.inverse(spread), gap)
        return (2 * S.Pi) ** (-length / 2) * products.determinant(spread) ** -S.Half * exp(-square / 2)

    def _Element(self, node: Expr) -> Expr:
        if node.args[0].is_Symbol:
            return self.element(node.args[0], node.args[1:])
        value, indices = self.typed(node.args[0]), [self.typed(index) for index in node.args[1:]]
        lengths = [length for length in shape_of(value) if length is not S.One]
        if len(indices) > len(lengths):
            raise self._clash("has too many indices for", [(node.args[0], value)])
        for index, length in zip(indices, lengths, strict=False):
            self.check_index(Symbol("it"), 0, index, length)
        if Symbol("it") in self.from_zero:
            raise self.error("the entries of a formula count from 1")
        return products.entry(value, *indices)

    def _Negated(self, node: Expr) -> Expr:
        return -self.typed(node.args[0])

    def _Terms(self, node: Expr) -> Expr:
        terms = self._alike(node.args, "adds")
        if any(map(self._is_square, terms)) and (
            number := next((t for t in terms if is_scalar(t) and names_in(t)), None)
        ):
            square = next(filter(self._is_square, terms))
            raise self._clash("adds", [(node.args[terms.index(each)], each) for each in (square, number)])
        value = Add(*terms)
        if value.is_Add and isinstance(node, nodes.Terms):
            orders = (self.space.spellings.get(pattern_of(t), t.args) if t.is_Add else (t,) for t in terms)
            self.space.spell(value, [part for order in orders for part in order])
        return shaped(value, max(map(shape_of, terms), key=lambda shape: shape != SCALAR))

    _Add = _Terms

    def _Hadamard(self, node: Expr) -> Expr:
        return entrywise(*self._alike(node.args, "multiplies, entry by entry,"))

    _Mul = _Hadamard

    def _Quotient(self, node: Expr) -> Expr:
        top, bottom = self._alike(node.args, "divides")
        if bottom is S.Zero:
            raise self.error("division by zero")
        if self._is_square(bottom) and is_scalar(top):
            raise self.error("write A^{-1} for the inverse of a matrix")
        return entrywise(top, 1 / bottom)

    def _Factors(self, node: Expr) -> Expr:
        """A run that comes to a number, as in A xᵀy, may stand anywhere."""
        is_paired = self.place and self.place.excerpt.startswith(_ANGLES) and isinstance(node.args[0], forms.Transpose)
        if is_paired and len(node.args) == 2 and is_matrix(self.typed(node.args[1])):
            return inner(*self._alike([node.args[0].args[0], node.args[1]], "takes the inner product of"))
        weights: list[Expr] = []
        waiting: list[tuple[Basic, Expr]] = []
        for part in node.args:
            value = self.typed(part)
            while (
                waiting and not is_scalar(value) and self.sizes.match(shape_of(waiting[-1][1])[1], shape_of(value)[0])
            ):
                earlier, left = waiting.pop()
                order = [link for each in (left, value) for link in products.links_of(split(each)[1])]
                part, value = nodes.Factors(earlier, part), product(left, value)
                if is_scalar(value) and isinstance(core := value.as_coeff_Mul()[1], tensors.Chained):
                    self.space.spellings.setdefault(core, tuple(order))
            if is_scalar(value):
                weights.append(value)
            else:
                waiting.append((part, value))
        return entrywise(*weights, self._side_by_side(node, waiting))

    _Dotted = _Factors

    def _side_by_side(self, node: Expr, parts: list[tuple[Basic, Expr]]) -> Expr:
        """Two vectors with a dot between them are an inner product, and σ(z)(1 − σ(z)) is taken entry by entry."""
        values = [value for _, value in parts]
        if len(parts) < 2:
            return values[0] if parts else S.One
        is_dotted = isinstance(node, forms.Dotted) and len(parts) == 2
        is_function = any(
            node.is_Function or type(node) in _FUNCTIONS.values() for v in values for node in subexpressions(v)
        )
        lengths = (self.sizes.match(shape_of(values[0])[0], shape_of(value)[0]) for value in values)
        if not all(map(is_column, values)) or not (is_dotted or is_function) or not all(lengths):
            raise self._clash("multiplies", parts[:2])
        if is_dotted and self.place and "*" in self.place.excerpt:
            raise self.error(r"this can be read in two ways: write a^T b or a \odot b")
        return inner(*values) if is_dotted else entrywise(*values)

    def _Raised(self, node: Expr) -> Expr:
        base, exponent = self._alike(node.args, "raises")
        if exponent.has(Unexpanded):
            raise CannotDerive("this exponent is too large")
        if base is S.Exp1:
            return self._function(exp(node.args[1], evaluate=False))
        if not is_matrix(base):
            return build(Pow, base, exponent)
        self._square(node.args[0], "inverse" if exponent == -1 else "power")
        if not exponent.is_Integer or not 0 < abs(exponent) <= MOMENT_ORDER:
            raise CannotDerive(f"no rule handles the matrix power {as_read(node)}")
        return product(*[base if exponent > 0 else products.inverse(base)] * abs(int(exponent)))

    def _Transpose(self, node: Expr) -> Expr:
        return transposed(self._Ones(forms.Ones()) if node.args[0] is S.One else self.typed(node.args[0]))

    def _Trace(self, node: Expr) -> Expr:
        return products.trace(self._square(node.args[0], "trace"))

    def _Determinant(self, node: Expr) -> Expr:
        return products.determinant(self._square(node.args[0], "determinant"))

    def _Absolute(self, node: Expr) -> Expr:
        value = self.typed(node.args[0])
        if is_matrix(value):
            return self._Determinant(node)
        if not is_scalar(value) and self.place and "|" in self.place.excerpt and "1" not in self.place.text:
            raise self.error(r"bars around a vector can be read in two ways: write \|x\| or abs(x)")
        return nodes.Absolute(value)

    def _Norm(self, node: Expr) -> Expr:
        value, order = map(self.typed, node.args)
        if is_scalar(value):
            return nodes.Absolute(value)
        if is_matrix(order):
            return self._Factors(nodes.Factors(forms.Transpose(node.args[0]), node.args[1], node.args[0])) ** S.Half
        if is_matrix(value) and (node in self.spectral or order not in (1, 2)):
            raise CannotDerive(r"the spectral norm and its kin have no rule; write \|A\|_F for the Frobenius norm")
        value = transposed(value) if shape_of(value)[0] is S.One else value
        if order is S.Infinity:
            index = self.space.fresh("j k l")
            return tensors.Greatest(nodes.Absolute(products.entry(value, index)), index, 1, shape_of(value)[0])
        if order.is_number and order < 1:
            raise CannotDerive("a norm needs an order of at least 1")
        return tensors.Norm(value, order)

    def _Diagonal(self, node: Expr) -> Expr:
        value = self.typed(node.args[0])
        if is_matrix(value):
            return products.diagonal_of(self._square(node.args[0], "diagonal"))
        return products.diag(value if is_column(value) else transposed(value))

    def _Softmax(self, node: Expr) -> Expr:
        value = self.typed(node.args[0])
        if not is_column(value):
            raise self._clash("needs a column vector for its softmax, and has", [(node.args[0], value)])
        return tensors.Softmax(value)

    def _size(self, node: Expr) -> Expr:
        self._sizeless += 1
        return self.typed(node.args[0]) if node.args else self.sizes.unknown(self._sizeless)

    def _Identity(self, node: Expr) -> Expr:
        return tensors.Eye(self._size(node)) if any(self.model.shapes.values()) else Symbol("I")

    def _Ones(self, node: Expr) -> Expr:
        return tensors.Ones(self._size(node), 1)

    def _Grid(self, node: Expr) -> Expr:
        value = self.listed(node)
        if not isinstance(value, Blocks) or self.varies(value):
            return value
        known = next((name for name, other in self.space.values.items() if other == value), None)
        return (
            self.given(self.space.fresh("A B C M" if is_matrix(value) else "a b c u").name, value)
            if known is None
            else known
        )

    def _total(self, node: Binder, kind: Callable[..., Expr]) -> Expr:
        index = node.variable
        has_limits = len(node.args) == 4
        if not has_limits and not any(
            index in part.args[1:] for part in self.model.unfolded(node.body) if isinstance(part, forms.Element)
        ):
            if kind is total and is_column(value := self.typed(node.body)):
                return added_up(value)
            raise self.error("this needs an index and its range, as in \\sum_{i=1}^n")
        low, high = map(self.typed, node.args[2:]) if has_limits else (S.One, self.sizes.unknown(node))
        if high.is_infinite:
            raise CannotDerive("an infinite series has no rule here")
        first, last = self._widest(low, 1), self._widest(high, -1)
        if kind is not total and (first, last) != (low, high):
            raise CannotDerive("only a sum may have a limit that changes with an outer index")
        with self.running(index, first, last) as own:
            tests = [Compare(own, ">=", low)] * (first != low) + [Compare(own, "<=", high)] * (last != high)
            body = self.typed(node.body)
            body = entrywise(*map(nodes.Indicator, tests), body) if tests else body
        if kind is not total and not is_scalar(body):
            raise CannotDerive("a product or a maximum over vectors or matrices has no rule")
        return kind(body, own, first, self.sizes.resolved(last))

    def _widest(self, limit: Expr, side: int) -> Expr:
        """A sum from or to an outer index runs as far as that does, with the other terms switched off."""
        for outer, low, high in self.bound.values():
            if outer in names_in(limit):
                if not (side * (limit - outer)).is_nonnegative:
                    raise CannotDerive("no rule handles this limit, which changes with an outer index")
                return low if side == 1 else high
        return limit

    def _Sum(self, node: Binder) -> Expr:
        return self._total(node, total)

    def _Product(self, node: Binder) -> Expr:
        return self._total(node, forms.Product)

    _SumOver, _ProductOver = _Sum, _Product

    def _Optimum(self, node: Binder) -> Expr:
        sign = node.args[2]
        if sign == 0:
            return self._function(node)
        listed = (
            forms.Product(node.body, node.variable, *node.args[3:])
            if node.args[3:]
            else forms.ProductOver(*node.args[:2])
        )
        return sign * self._total(listed, lambda body, *running: tensors.Greatest(sign * body, *running))

    def _Maximum(self, node: Expr) -> Expr:
        first, *others = self._alike(node.args, "compares")
        for other in others:
            first = node.func(first, other)
        return first

    _Minimum = _Maximum
