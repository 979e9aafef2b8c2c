"""A formula on arrays as vectorised NumPy code. Each index is one more axis, so no sum becomes a loop."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from sympy import Add, Basic, Expr, Mul, S, Symbol, exp, log

from derive.codegen.contraction import Axis, Code, Value
from derive.codegen.python import TEMPLATES, identifier
from derive.core import tensors
from derive.core.errors import CannotDerive
from derive.core.exact import Unexpanded
from derive.core.forms import Product
from derive.core.logic import MIRRORED, AllOf, AnyOf, Compare
from derive.core.nodes import Binder, Cases, Extremum, Indicator, Sum, subexpressions
from derive.core.products import factors_of, links_of, product, split
from derive.core.space import Space
from derive.core.tensors import Array, Chained, Diag, Eye, Inverse, Ones, Transposed, is_scalar, names_in, shape_of
from derive.notation.layout import is_negative

# The axes of a node's rows and of its columns; None where it has just one.
Own = tuple[Axis | None, Axis | None]
_NONE: Own = (None, None)
_TEMPLATES = TEMPLATES | {
    "Sigmoid": "special.expit({})",
    "Relu": "np.maximum({}, 0)",
    "Log1p": "np.log1p({})",
    "Expm1": "np.expm1({})",
    "LogGamma": "special.gammaln({})",
    "LogPhi": "special.log_ndtr({})",
    "Hypot": "np.hypot({})",
    "XLogY": "special.xlogy({})",
    "Softplus": "np.logaddexp(0, {})",
    "Maximum": "np.maximum({})",
    "Minimum": "np.minimum({})",
    "Indicator": "{}.astype(kind_)",
}
_OF_MATRICES = {tensors.Determinant: "np.linalg.det({})", tensors.LogDet: "arrays.logdet({})"}
_USUAL_LENGTH, _DATA_LENGTH = 30, 3000


@dataclass
class Compiler:
    space: Space
    code: Code = field(default_factory=Code)
    # The axis and first value of each bound index.
    indices: Mapping[Symbol, tuple[Axis, Expr]] = field(default_factory=dict)

    def axis(self, length: Expr) -> Axis:
        is_data = str(length) in "nN" or any(
            self.space.arrays[stem].axes[0] == length for stem in self.space.families if str(stem) in "xX"
        )
        return Axis(length, _DATA_LENGTH if is_data else _USUAL_LENGTH)

    def axes_for(self, node: Basic) -> Own:
        rows, columns = (None if length is S.One else self.axis(length) for length in shape_of(node))
        return rows, columns

    def size(self, length: Expr) -> str:
        return identifier(length) if length.is_Symbol else self.value(length, _NONE).code

    def full(self, node: Expr, own: Own) -> Value:
        """With all of its own axes, which come last."""
        value, axes = self.value(node, own), [axis for axis in own if axis is not None]
        if missing := [axis for axis in axes if axis not in value.axes]:
            ones = f"np.ones(({''.join(self.size(axis.length) + ', ' for axis in missing)}), kind_)"
            value = self.code.each("{} * {}", value, self.code.bind(ones.replace(", )", ",)"), missing))
        order = [*(axis for axis in value.axes if axis not in axes), *axes]
        return Value(self.code.aligned(value, order), tuple(order))

    def value(self, node: Basic, own: Own) -> Value:
        own = _NONE if is_scalar(node) else own
        if node in self.indices:
            axis, first = self.indices[node]
            return self.code.bind(
                f"np.arange({self.size(first)}, {self.size(axis.length + first)}, dtype=kind_)", [axis]
            )
        if node.is_Symbol:
            return Value(identifier(node))
        if isinstance(node, Unexpanded):
            return self.value(node.args[0], own)
        if node.is_number:
            written = str(node) if node.is_Integer and abs(node) < 2**31 else repr(float(node))
            return Value(
                f"({written})" if written[0] == "-" else written.replace("inf", "np.inf").replace("nan", "np.nan")
            )
        if node.is_Add:
            return self._sum(node, own)
        if method := getattr(self, f"_{type(node).__name__}", None):
            found: Value = method(node, own)
            return found
        if isinstance(node, Mul | Sum | tensors.Structure):
            return self._product(node, own)
        if type(node).__name__ not in _TEMPLATES:
            raise CannotDerive(f"there is no NumPy form for {type(node).__name__}")
        template = _TEMPLATES[type(node).__name__].replace(
            "{}", ", ".join(["{}"] * (2 if isinstance(node, Extremum) else len(node.args)))
        )
        values = [self.value(arg, own) for arg in node.args]
        return (
            reduce(lambda *pair: self.code.each(template, *pair), values)
            if isinstance(node, Extremum)
            else self.code.each(template, *values)
        )

    def _sum(self, node: Expr, own: Own) -> Value:
        # A logarithm comes last, after the large terms of a log-sum-exp have cancelled.
        terms = sorted(node.args, key=lambda term: (term.has(log, tensors.Log1p), is_negative(term)))
        template = "".join(f" {'-' if is_negative(term) else '+'} {{}}" for term in terms)
        values = (self.value(-term if is_negative(term) else term, own) for term in terms)
        return self.code.each(template[3:] if template[1] == "+" else f"-{template[3:]}", *values)

    def _Pow(self, node: Expr, own: Own) -> Value:
        base, exponent = node.args
        if isinstance(base, tensors.Norm) and exponent == base.args[1] == 2:
            array = self.full(base.args[0], inner := self.axes_for(base.args[0]))
            return self.code.contracted([array, array], set(array.axes) - set(inner))
        if is_negative(exponent):
            return self.code.each("1 / {}", self.value(base**-exponent, own))
        if exponent is S.Half:
            return self.code.each("np.sqrt({})", self.value(base, own))
        return self.code.each("{}**{}", self.value(base, own), self.value(exponent, own))

    def _Array(self, node: Array, own: Own) -> Value:
        name, rest = identifier(node.stem), [axis for axis in own if axis is not None]
        spans = [(index, node.axes[axis], self.space.ends(node, axis)[0]) for axis, index in enumerate(node.indices)]
        if 1 in node.axes:  # a row that was declared as one
            name = self.code.bind(f"{name}.reshape(-1)").code
        direct = [self._runs_over(*span) for span in spans]
        if all(direct):
            return self.code.without_repeats(Value(name, (*filter(None, direct), *rest)))
        places = [self._place(*span) for span in spans]
        taken = self.code.each(f"{name}[{', '.join(['{}'] * len(places))}]", *places)
        return Value(taken.code, (*taken.axes, *rest))

    def _runs_over(self, index: Expr, length: Expr, first: Expr) -> Axis | None:
        axis, low = self.indices.get(index, (None, None))
        return axis if axis is not None and (axis.length, low) == (length, first) else None

    def _place(self, index: Expr, length: Expr, first: Expr = S.One) -> Value:
        if index.is_Integer:
            return Value(str(index - first))
        return self.code.each(f"arrays.places({{}}, {first}, {self.size(length)})", self.value(index, _NONE))

    def _Unit(self, node: Expr, own: Own) -> Value:
        assert own[0] is not None
        every = self.code.bind(f"np.arange({self.size(node.args[1])})", [own[0]])
        return self.code.each("({} == {}).astype(kind_)", self._place(*node.args), every)

    def _Delta(self, node: Expr, own: Own) -> Value:
        return self.value(Indicator(Compare(node.args[0], "=", node.args[1])), own)

    def _Compare(self, node: Compare, own: Own) -> Value:
        tests = []
        for left, sign, right in node.links:
            number, rest = left.as_coeff_Add() if right == 0 and left.is_Add else (S.Zero, left)
            if number and not rest.is_Add:  # 1 − u > 0 is u < 1
                left, sign, right = (-rest, MIRRORED[sign], number) if is_negative(rest) else (rest, sign, -number)
            sides = self.value(left, own), self.value(right, own)
            is_plain = not any(side.axes for side in sides)  # Python's own bool has no astype
            template = f"{{}} {'==' if sign == '=' else sign} {{}}"
            tests.append(
                self.code.each(
                    f"np.bool_({template})"
                    if is_plain and node.free_symbols <= self.space.sizes | self.space.ranges.keys()
                    else template,
                    *sides,
                )
            )
        return reduce(lambda *pair: self.code.each("{} & {}", *pair), tests)

    def _AllOf(self, node: AllOf | AnyOf, own: Own) -> Value:
        joint = " & " if isinstance(node, AllOf) else " | "
        return self.code.each(joint.join(["{}"] * len(node.args)), *(self.value(part, own) for part in node.args))

    _AnyOf = _AllOf

    def _Cases(self, node: Cases, own: Own) -> Value:
        found = Value("np.nan")
        for value, condition in reversed(node.branches):
            chosen = self.value(value, own)
            found = (
                chosen
                if condition is S.true
                else self.code.each("np.where({}, {}, {})", self.value(condition, own), chosen, found)
            )
        return found

    def _of_array(self, template: str, array: Expr) -> Value:
        """A function of a whole vector or matrix, which NumPy takes over the last axes."""
        value = self.full(array, inner := self.axes_for(array))
        return self.code.bind(template.format(value.code), [axis for axis in value.axes if axis not in inner])

    def _Determinant(self, node: Expr, _own: Own) -> Value:
        return self._of_array(_OF_MATRICES[type(node)], node.args[0])

    _LogDet = _Determinant

    def _Norm(self, node: Expr, _own: Own) -> Value:
        array, order = node.args
        axes = "(-2, -1)" if tensors.is_matrix(array) else "-1"
        return self._of_array(f"arrays.norm({{}}, {axes}, {self.value(order, _NONE).code})", array)

    def _Softmax(self, node: Expr, own: Own) -> Value:
        powers = self.full(exp(node.args[0]), own)
        return self.code.each("{} / {}", powers, self.code.reduced("sum", powers, powers.axes[-1:]))

    def _inside(self, node: Binder, axis: Axis | None = None) -> tuple[Compiler, Axis]:
        axis = axis or self.axis(node.high - node.low + 1)
        return replace(self, indices={**self.indices, node.variable: (axis, node.low)}), axis

    def _Greatest(self, node: Binder, own: Own) -> Value:
        inner, axis = self._inside(node)
        body = inner.value(node.body, own)
        if isinstance(node, Product) and axis not in body.axes:
            return self.code.each(f"{{}}**{self.size(axis.length)}", body)
        return self.code.reduced("prod" if isinstance(node, Product) else "max", body, [axis])

    _Product = _Greatest

    def _Median(self, node: Binder, own: Own) -> Value:
        return self.code.bind(f"np.median({self._inside(node)[0].value(node.body, own).code})")

    def _Gathered(self, node: Binder, own: Own) -> Value:
        return self._inside(node, own[0])[0].value(node.body, (own[1], None))

    def _Blocks(self, node: Expr, own: Own) -> Value:
        if all(is_scalar(block) for row in node.args for block in row):
            cells = [self.value(block, _NONE) for row in node.args for block in row]
            if any(cell.axes for cell in cells):
                raise CannotDerive("there is no NumPy form for a written-out vector inside a sum")
            lengths = [len(node.args), len(node.args[0])]
            shape = tuple(length for length, axis in zip(lengths, own, strict=True) if axis)
            code = f"arrays.listed({shape}, {', '.join(cell.code for cell in cells)})"
        else:
            rows = (
                (
                    f"np.reshape({self.full(b, self.axes_for(b)).code}, ({', '.join(map(self.size, shape_of(b)))}))"
                    for b in row
                )
                for row in node.args
            )
            code = "np.block([" + ", ".join(f"[{', '.join(row)}]" for row in rows) + "])" + "[:, 0]" * (own[1] is None)
        return self.code.bind(code, [axis for axis in own if axis is not None])

    def _scattered(self, node: Expr, own: Own) -> Value | None:
        """Σᵢ cᵢ e_g(i) adds each number in its place, with no matrix of unit vectors."""
        weight, unit = split(node.body) if isinstance(node, Sum) and not self.indices else (S.One, S.One)
        if not isinstance(unit, tensors.Unit) or own[0] is None:
            return None
        inner, axis = self._inside(node)
        weights, places = inner.value(weight, _NONE), inner._place(*unit.args)
        if weights.axes != (axis,) or places.axes != (axis,):
            return None
        counted = f"np.bincount({places.code}, {weights.code}, {self.size(unit.args[1])}).astype(kind_)"
        return self.code.bind(counted, [own[0]])

    def _product(self, node: Expr, own: Own) -> Value:
        weight, core = split(node)
        if (scattered := self._scattered(core, own)) is not None:
            return self._fraction([(self.value(weight, _NONE), False), (scattered, False)])
        if (opened := _multiplied_out(node)) is not None:
            return self.value(opened, own)
        summed: list[Axis] = []
        parts = list(self._factors(node, own, summed))
        present = {axis for value, _ in parts for axis in value.axes}
        parts += [(Value(self.size(axis.length)), False) for axis in summed if axis not in present]
        groups: dict[Any, list[tuple[Value, bool]]] = {}
        for value, is_below in parts:
            key = id(value) if value.is_inverted or len(set(value.axes)) < len(value.axes) else frozenset(value.axes)
            groups.setdefault(key, []).append((value, is_below))
        numbers = groups.pop(frozenset(), [])
        kept = present - set(summed)
        # With nothing to sum over, a divisor can divide the whole.
        later = [] if summed else [part for group in groups.values() for part in group if part[1]]
        factors = [
            self._fraction(above) for group in groups.values() if (above := [p for p in group if p not in later])
        ]
        array = [(self.code.contracted(factors, kept), False)] if factors else []
        return self._fraction([*numbers, *array, *later], is_number_first=True)

    def _fraction(self, parts: list[tuple[Value, bool]], is_number_first: bool = False) -> Value:
        sign = "-" * (sum(value.code == "(-1)" for value, _ in parts) % 2)
        above, below = (
            [v for v, own in parts if own == side and v.code not in ("1", "(-1)")] for side in (False, True)
        )
        if len(above) == 1 and not below and not sign:
            return above[0]
        numbers = [[value for value in side if not value.axes] for side in (above, below)]
        if is_number_first and any(value.axes for value in above) and len(numbers[0]) + len(numbers[1]) + len(sign) > 1:
            weight = self._fraction([part for part in parts if not part[0].axes])
            return self._fraction([(weight, False), *(part for part in parts if part[0].axes)])
        template = sign + (" * ".join(["{}"] * len(above)) or "1") + " / {}" * len(below)
        return self.code.each(template, *above, *below)

    def _factors(self, node: Expr, own: Own, summed: list[Axis]) -> Iterator[tuple[Value, bool]]:
        """Each factor, and whether it divides. New axes go into `summed`."""
        rows, columns = own = _NONE if is_scalar(node) else own
        if node.is_Mul:
            factors = _guarded(factors_of(node))
            for factor in factors:
                if isinstance(factor, Indicator) and self._has_float_beside(factor, factors):
                    yield self.value(factor.args[0], own), False
                elif is_scalar(factor) and isinstance(factor, Sum | Chained | tensors.Trace):
                    yield self.value(factor, own), False
                else:
                    yield from self._factors(factor, own, summed)
        elif isinstance(node, Sum):
            inner, axis = self._inside(node)
            summed.append(axis)
            yield from inner._factors(node.body, own, summed)
        elif isinstance(node, Chained):
            yield from self._links(node.args, own, summed)
        elif isinstance(node, Transposed):
            yield from self._factors(node.args[0], (columns, rows), summed)
        elif isinstance(node, tensors.Trace | tensors.DiagonalOf):
            summed += [] if rows else [self.axis(shape_of(node.args[0])[0])]
            yield from self._factors(node.args[0], (rows or summed[-1],) * 2, summed)
        elif isinstance(node, tensors.Entry):
            yield from self._entry(node, summed)
        elif isinstance(node, Eye | Diag):
            if rows is not columns and rows and columns:
                yield self.code.bind(f"np.eye({self.size(rows.length)}, dtype=kind_)", [rows, columns]), False
            yield from self._factors(node.args[0], (rows, None), summed) if isinstance(node, Diag) else ()
        elif isinstance(node, Inverse):
            matrix = self.full(node.args[0], inner_axes := self.axes_for(node))
            outer = [axis for axis in matrix.axes if axis not in inner_axes]
            inverse = Value(matrix.code, (*outer, *filter(None, own)), True)
            yield self.code.formed(inverse) if outer else inverse, False
        elif node.is_Rational:
            yield from [(self.value(S(node.p), own), False), (self.value(S(node.q), own), True)]
        elif node.is_Pow and is_negative(node.exp):
            yield self.value(node.base**-node.exp, own), True
        elif not isinstance(node, Ones):
            if isinstance(node, tensors.Structure) and not hasattr(self, f"_{type(node).__name__}"):
                raise CannotDerive(f"there is no NumPy form for {type(node).__name__}")
            yield self.value(node, own), False

    def _has_float_beside(self, flag: Expr, factors: list[Expr]) -> bool:
        """Then the indicator can stay a bool, since the two are multiplied first."""

        def axes(node: Expr) -> object:
            return shape_of(node), names_in(node) & self.indices.keys()

        return any(isinstance(factor, Array) and axes(factor) == axes(flag) for factor in factors)

    def _entry(self, node: Expr, summed: list[Axis]) -> Iterator[tuple[Value, bool]]:
        axes: list[Axis | None] = []
        for index, length in zip(node.args[1:], shape_of(node.args[0]), strict=False):
            axis = self._runs_over(index, length, S.One)
            if axis is None:
                summed.append(axis := self.axis(length))
                yield self._Unit(tensors.Unit(index, length), (axis, None)), False
            axes.append(axis)
        yield self.value(node.args[0], (axes[0], axes[1] if axes[1:] else None)), False

    def _links(self, links: tuple[Expr, ...], own: Own, summed: list[Axis]) -> Iterator[tuple[Value, bool]]:
        """A diagonal matrix has one axis for both its rows and its columns."""
        last = max((at for at, link in enumerate(links) if not isinstance(link, Diag)), default=0)
        left = own[0]
        for at, link in enumerate(links):
            right = own[1] if at >= last else left if isinstance(link, Diag) else self.axes_for(link)[1]
            summed += [right] if right is not None and at < last and right is not left else []
            yield from self._factors(link, (left, right), summed)
            left = right


def _guarded(factors: list[Expr]) -> list[Expr]:
    """Where an indicator is 0, so is its product with something that has no value there."""
    flag = next((factor for factor in factors if isinstance(factor, Indicator)), None)
    risky = [
        factor
        for factor in factors
        if flag is not None
        and shape_of(factor) == shape_of(flag)
        and any(
            isinstance(part, log | exp)
            or (part.is_Pow and not (part.exp.is_Integer and part.exp > 0) and not part.base.is_number)
            for part in subexpressions(factor)
        )
        and factor is not flag
    ]
    if flag is None or not risky:
        return factors
    return [*(f for f in factors if f is not flag and f not in risky), Cases(Mul(*risky), flag.args[0], 0, S.true)]


def _multiplied_out(node: Expr) -> Expr | None:
    """A sum of matrices over data, or one such as I − uuᵀ inside a product, is cheaper term by term."""
    weight, core = split(node.body if isinstance(node, Sum) else node)
    links = links_of(core)
    for at, link in enumerate(links):
        if not link.is_Add or not tensors.is_matrix(link) or any(map(is_scalar, link.args)):
            continue
        is_outer = any(S.One in shape_of(part) for term in link.args for part in links_of(split(term)[1]))
        if isinstance(node, Sum) or (links[1:] and (is_outer or link.has(Eye, Diag, Inverse))):
            terms = [product(weight, *links[:at], term, *links[at + 1 :]) for term in link.args]
            return Add(*(map(node.over, terms) if isinstance(node, Sum) else terms))
    return None
