"""The nodes of matrix calculus as a textbook writes them. The result can be printed, and evaluated by the checker."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from sympy import Basic, Expr, Function, Mul, S, Symbol, Tuple, exp, gamma, log
from sympy.core.symbol import Str

from derive.core import forms, nodes, tensors
from derive.core.algebra import base_and_exponent
from derive.core.forms import Element, Hadamard, Juxtaposed, Labelled, Negated, Raised, Transpose
from derive.core.logic import AllOf, Compare, IsInteger, equation
from derive.core.nodes import Applied, Binder, Quotient, Terms, Word, subexpressions
from derive.core.products import content, factors_of
from derive.core.space import Space, pattern_of
from derive.core.tensors import Array, Structure, is_matrix, is_scalar, names_in, stem_of
from derive.notation import layout

_TRAITS = {"definite": "positive definite"}
# Each named function's word, and what it means in plainer ones.
_NAMED: dict[type, tuple[str, Callable[..., Expr]]] = {
    tensors.Sigmoid: ("sigmoid", lambda z: Quotient(1, Terms(1, exp(Negated(z), evaluate=False)))),
    tensors.Softplus: ("softplus", lambda z: log(Terms(1, exp(z, evaluate=False)), evaluate=False)),
    tensors.Relu: ("ReLU", lambda z: nodes.Maximum(z, S.Zero)),
    tensors.Log1p: ("log1p", lambda z: log(Terms(1, z), evaluate=False)),
    tensors.Expm1: ("expm1", lambda z: Terms(exp(z, evaluate=False), -1)),
    tensors.XLogY: ("xlogy", lambda x, y: Hadamard(x, log(y, evaluate=False))),
    tensors.LogGamma: ("lgamma", lambda z: log(gamma(z, evaluate=False), evaluate=False)),
    tensors.LogPhi: ("logcdf", lambda z: log(nodes.Phi(z), evaluate=False)),
    tensors.Hypot: ("hypot", lambda x, y: Raised(Terms(Hadamard(x, x), Hadamard(y, y)), S.Half)),
    tensors.LogDet: ("logdet", lambda matrix: log(forms.Determinant(matrix), evaluate=False)),
}
_SAME = {
    tensors.Named: Labelled,
    tensors.Transposed: Transpose,
    tensors.Trace: forms.Trace,
    tensors.Determinant: forms.Determinant,
    tensors.Diag: forms.Diagonal,
    tensors.DiagonalOf: forms.Diagonal,
    tensors.Softmax: forms.Softmax,
    tensors.Differential: forms.Change,
}


def _beside(factors: Sequence[Expr]) -> Expr:
    flat = [part for factor in factors for part in (factor.args if isinstance(factor, Juxtaposed) else (factor,))]
    return Juxtaposed(*flat) if flat[1:] else flat[0] if flat else S.One


class Writer:
    def __init__(self, space: Space, variables: Sequence[Expr]) -> None:
        self.space, self.variables = space, frozenset(map(stem_of, variables))
        # Names that stand for something else, such as the gradient that flows back into a layer.
        self.labels: dict[Symbol, Callable[[tuple[Expr, ...]], Expr]] = {}
        # The unit vectors and design matrices that have been used, which a reader must be told about.
        self.units: dict[Expr, Symbol] = {}
        self.stacked: set[Symbol] = set()
        self._written: dict[Basic, Any] = {}

    def __call__(self, node: Basic) -> Any:
        if node.is_Symbol:
            return self.labels[node](()) if node in self.labels else self.space.aliases.get(node, node)
        if node.is_Atom:
            return node
        if node not in self._written:
            self._written[node] = getattr(self, f"_{type(node).__name__}", self._function)(node)
        return self._written[node]

    def _function(self, node: Basic) -> Expr:
        args = list(map(self, node.args))
        if type(node) in _NAMED:
            word, meaning = _NAMED[type(node)]
            is_sigma = word == "sigmoid" and Symbol("sigma") not in self.space.taken
            return Labelled(Applied(Symbol("sigma") if is_sigma else Word.of(word), *args), meaning(*args))
        if isinstance(node, Function):
            return node.func(*args, evaluate=False)
        return nodes.Node.__new__(_SAME.get(type(node), node.func), *args)

    def _Array(self, node: Array) -> Expr:
        stem, indices, space = node.stem, tuple(map(self, node.indices)), self.space
        if stem in self.labels:
            return self.labels[stem](node.indices)
        if not indices:
            self.stacked |= {stem} if stem in space.stacks else set()
            return space.stacks.get(stem) or self(stem)
        if stem in space.families:
            stem = next((row for row, matrix in space.stacks.items() if matrix == stem), stem)
        plain = Element(self(stem), *indices)
        if stem in space.raised:
            return Labelled(
                Raised(Element(stem, *indices[1:]) if indices[1:] else stem, forms.Enclosed(indices[0])), plain
            )
        return plain

    def _is_ordinary(self, node: Expr) -> bool:
        """Whether the usual layout can arrange it."""
        names = names_in(node)
        is_plain = not any(
            isinstance(part, Structure | Binder) or type(part) in _NAMED for part in subexpressions(node)
        )
        return is_plain and names.isdisjoint(self.space.aliases) and names.isdisjoint(self.labels)

    def _Add(self, node: Expr) -> Expr:
        number, rest = content(node)
        is_simple = all(isinstance(term.as_coeff_Mul()[1], Symbol | Array | tensors.Transposed) for term in rest.args)
        is_shared = is_simple or (pattern_of(rest) in self.space.spellings and node not in self.space.spellings)
        if number not in (1, -1) and is_shared and not self._is_ordinary(node):
            return self._product([number, rest])
        if pattern_of(node) not in self.space.spellings and self._is_ordinary(node):
            return node
        return Terms(*(Negated(self(-term)) if layout.is_negative(term) else self(term) for term in self.ordered(node)))

    def ordered(self, total: Expr) -> list[Expr]:
        if not total.is_Add:
            return [total]
        order = self.space.spellings.get(pattern_of(total), ())
        if set(order) >= {term.as_coeff_Mul()[1] for term in total.args}:
            terms = sorted(total.args, key=lambda term: order.index(term.as_coeff_Mul()[1]))
        else:
            common = frozenset.intersection(*map(names_in, total.args))
            terms = sorted(layout.ordered_terms(total, self.variables), key=lambda term: self._place(term, common))
        lead = next((term for term in terms if not layout.is_negative(term)), terms[0])
        is_heavy = terms[0].has(nodes.Sum, tensors.Partial) and not lead.has(nodes.Sum)
        is_kept = total in self.space.spellings or is_heavy or (bool(order) and len(terms) > 2)
        return terms if is_kept else [lead, *(term for term in terms if term is not lead)]

    def _place(self, term: Expr, common: frozenset[Symbol]) -> tuple[object, ...]:
        """The terms in the order of the formula that they came from, and else the shorter first: A before Aᵀ."""
        own = [self.space.rank(name) for name in names_in(term) - common - self.variables]
        length = sum(not part.is_Number for part in subexpressions(term))
        return term is not S.One, term.is_number, min(own, default=len(self.space.order) + 1), length

    def _Mul(self, node: Expr) -> Expr:
        return node if self._is_ordinary(node) else self._product(factors_of(node))

    def _Pow(self, node: Expr) -> Expr:
        if self._is_ordinary(node):
            return node
        return self._product([node]) if layout.is_negative(node.exp) else self._power(node.base, node.exp)

    def _power(self, base: Expr, exponent: Expr) -> Expr:
        if exponent is S.One:
            return self(base)
        if not is_matrix(base):
            return Raised(self(base), self(exponent))
        # A power of a matrix would be read as the matrix power.
        if exponent.is_Integer:
            return Hadamard(*[self(base)] * int(exponent))
        return exp(_beside([self(exponent), log(self(base), evaluate=False)]), evaluate=False)

    def _Absolute(self, node: Expr) -> Expr:
        inner = self(node.args[0])
        return Hadamard(nodes.Sign(inner), inner) if is_matrix(node) else nodes.Node.__new__(nodes.Absolute, inner)

    def _rank(self, factor: Expr, factors: list[Expr]) -> tuple[object, ...]:
        base = base_and_exponent(factor)[0]
        pending = base.has(tensors.Partial, tensors.Differential)
        if not names_in(base).isdisjoint(self.labels) and not base.is_Add:
            kind = -1
        elif not base.is_Add and 1 - base in factors:
            kind = 3
        elif base.is_Symbol or base.is_Number or base is S.Pi:
            kind = 0 if base not in self.variables else 2
        elif isinstance(base, Array):
            kind = 6 if base.indices and base.stem.name in "xX" and is_scalar(base) else 2
        else:
            kind = 8 if isinstance(base, Binder) else 7 if isinstance(base, log) else 3 if not base.is_Add else 4
        # (h − y) σ(1 − σ), as the chain rule gives them.
        is_lead = base.is_Add and (S.One not in base.args or 1 - base not in factors)
        return (
            pending,
            2.5 if is_lead else kind,
            not base.is_number,
            min(map(self.space.rank, names_in(base)), default=0),
            str(base),
        )

    def _product(self, factors: list[Expr]) -> Expr:
        """−(numbers/numbers) · other numbers · (arrays, entry by entry)."""
        plain = [factor for factor in factors if self._is_ordinary(factor)]
        if any(factor.is_Pow and factor.exp.is_Rational and factor.exp.q == 2 for factor in plain) and plain != factors:
            constant, rest = Mul(*plain), self._product([factor for factor in factors if factor not in plain])
            return Negated(_beside([-constant, rest])) if layout.is_negative(constant) else _beside([constant, rest])
        number = Mul(*(factor for factor in factors if factor.is_Rational))
        powers = [
            base_and_exponent(f) if f.is_Pow else (f, S.One)
            for f in sorted(factors, key=lambda each: self._rank(each, factors))
            if not f.is_Rational
        ]
        below = [(base, -power) for base, power in powers if layout.is_negative(power)]
        above = [(base, power) for base, power in powers if not layout.is_negative(power)]
        (tops, arrays), (bottoms, divisors) = (
            [[self._power(*pair) for pair in side if is_scalar(Tuple(*pair)) == kind] for kind in (True, False)]
            for side in (above, below)
        )
        is_decimal = self.space.uses_decimals and number.q > 1 and 10**6 % number.q == 0
        tops[:0] = [abs(number)] if is_decimal else [S(abs(number.p))] * (abs(number.p) != 1)
        bottoms[:0] = [S(number.q)] * (number.q != 1 and not is_decimal)
        is_whole = not all(map(_is_short, bottoms)) and len(arrays) == 1 and not tops and not divisors
        if is_whole and not _is_pending(arrays[0]):
            tops, arrays = [Quotient(arrays[0], _beside(bottoms))], []
        elif bottoms:
            kept = [top for top in tops if self._stays_above(top, bottoms)]
            tops = [Quotient(_beside(kept), _beside(bottoms)), *(top for top in tops if top not in kept)]
        if divisors:
            later = [each for each in arrays if _is_pending(each)]
            earlier = [each for each in arrays if each not in later]
            arrays = [Quotient(_entrywise(earlier), _entrywise(divisors)), *later]
        reaching = [
            top
            for top in tops
            if isinstance(top, Binder | forms.Gradient | forms.Change)
            or (isinstance(top, forms.Derivative) and not top.args[0].is_Symbol)
        ]
        if arrays:
            tops = [top for top in tops if top not in reaching]
            tops = [forms.Enclosed(top) if isinstance(top, Juxtaposed) else top for top in tops]
        whole = _beside([*tops, *([_entrywise(arrays), *reaching] if arrays else [])])
        return Negated(whole) if number < 0 else whole

    def _stays_above(self, top: Expr, bottoms: list[Expr]) -> bool:
        if _is_pending(top) or isinstance(top, Binder):
            return False
        return (
            _is_short(top)
            or not all(map(_is_short, bottoms))
            or (
                isinstance(top, Element)
                and not any(bottom.is_Number or bottom in self.space.sizes for bottom in bottoms)
            )
        )

    def _Chained(self, node: Expr) -> Expr:
        runs = [(link, len(list(run))) for link, run in groupby(self.space.spellings.get(node, node.args))]
        return Juxtaposed(*(self._link(link, count) for link, count in runs)) if runs[1:] else self._link(*runs[0])

    def _link(self, link: Expr, count: int) -> Expr:
        if count == 1:
            return forms.Enclosed(self(link)) if isinstance(self(link), Juxtaposed) else self(link)
        return Raised(self(link.args[0]), -count) if isinstance(link, tensors.Inverse) else Raised(self(link), count)

    def _Inverse(self, node: Expr) -> Expr:
        return Raised(self(node.args[0]), -1)

    def _Norm(self, node: Expr) -> Expr:
        is_frobenius = node.args[1] == 2 and is_matrix(node.args[0])
        return forms.Norm(self(node.args[0]), Labelled(Symbol("F"), 2) if is_frobenius else self(node.args[1]))

    def _Update(self, node: Expr) -> Expr:
        first, weight, direction = node.args
        is_minus, way = layout.is_negative(weight), self(direction)
        size = -weight if is_minus else weight
        is_wide = isinstance(way, Negated | Juxtaposed | Binder) or way.is_Mul
        step = way if size == 1 else Juxtaposed(self(size), forms.Enclosed(way) if is_wide else way)
        return Terms(self(first), Negated(step)) if is_minus else Terms(step, self(first))

    def _Entry(self, node: Expr) -> Expr:
        return Element(*map(self, node.args))

    def _Delta(self, node: Expr) -> Expr:
        pair = list(map(self, node.args[:2]))
        test = nodes.Indicator(equation(*pair))
        is_plain = all(index.is_Atom for index in pair) and Symbol("delta") not in self.space.taken
        return Labelled(Element(Symbol("delta"), *pair), test) if is_plain else test

    def _Eye(self, node: Expr) -> Expr:
        return forms.Identity(node.args[0])

    def _Ones(self, node: Expr) -> Expr:
        column, row = forms.Ones(node.args[0]), Transpose(forms.Ones(node.args[1]))
        return column if node.args[1] is S.One else row if node.args[0] is S.One else Juxtaposed(column, row)

    def _Unit(self, node: Expr) -> Expr:
        index, length = self(node.args[0]), node.args[1]
        if length not in self.units:
            self.units[length] = self.space.fresh("e u v")
        return Labelled(Element(self.units[length], index), Element(forms.Identity(length), index))

    def _Partial(self, node: Expr) -> Expr:
        of, by = node.args
        order = 1
        if isinstance(of, tensors.Partial) and of.args[1] == by:
            of, order = of.args[0], 2
        is_gradient = is_scalar(of) and not is_scalar(by) and not self.space.definitions
        return (forms.Gradient if is_gradient else forms.Derivative)(self(of), self(by), order)

    def _Blocks(self, node: Expr) -> Expr:
        return forms.Grid(*(forms.GridRow(*map(self, row)) for row in node.args))

    def _Sum(self, node: Binder) -> Expr:
        body = self(node.body)
        if isinstance(body, Negated):
            return Negated(node.over(body.args[0]))
        return node.over(body)

    def _Greatest(self, node: Binder) -> Expr:
        return forms.Optimum(self(node.body), node.variable, 1, node.low, node.high)

    def _Median(self, node: Binder) -> Expr:
        return forms.Optimum(self(node.body), node.variable, 0, node.low, node.high)

    def _Gathered(self, node: Binder) -> Expr:
        return forms.Listed(self(node.body), *node.args[1:])

    def declarations(self) -> Iterator[Basic]:
        """The shape and traits of each array that has no definition, and the ranges."""
        space = self.space
        defined = set(map(stem_of, space.definitions))
        for stem, array in space.arrays.items():
            if stem in defined or stem in self.labels or stem in space.from_zero:
                continue
            member = array.at(*map(Symbol, "ij"[: space.families.get(stem, 0)]))
            if member != array and (
                stem in self.stacked or (stem in space.stacks.values() and stem not in space.stacks)
            ):
                yield Compare(self(array), "in", forms.Reals(*array.axes))
            yield Compare(self(member), "in", forms.Reals(*array.axes[len(member.indices) :]))
            if trait := space.traits.get(stem):
                yield forms.Described(self(member), Str(_TRAITS.get(trait, trait)))
        yield from map(self, space.conditions)
        ranged = {stem_of(node) for condition in space.conditions for node in subexpressions(condition)}
        for index, (low, high) in space.ranges.items():
            if stem_of(index) not in ranged and stem_of(index) not in space.values:
                yield AllOf(IsInteger(self(index)), Compare(low, "<=", self(index), "<=", high))


def _is_pending(written: Expr) -> bool:
    slopes = (node for node in subexpressions(written) if isinstance(node, forms.Derivative | forms.Gradient))
    return bool(written.has(forms.Change)) or any(not slope.args[0].is_Symbol for slope in slopes)


def _is_short(written: Expr) -> bool:
    return bool((written.args[0] if isinstance(written, Raised) else written).is_Atom)


def _entrywise(arrays: list[Expr]) -> Expr:
    return Hadamard(*arrays) if arrays[1:] else arrays[0] if arrays else S.One
