"""Straight-line NumPy code on arrays whose axes have labels: broadcasting, and products in a cheap order."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from string import ascii_lowercase
from typing import NamedTuple

from sympy import Expr

_TEMPORARY = re.compile(r"\bt\d+_")
_LONGEST_INLINED = 70


@dataclass(frozen=True, eq=False)
class Axis:
    length: Expr
    # A guess at the length, by which products are ordered.
    weight: float


class Value(NamedTuple):
    """It is the same all along any axis that it lacks."""

    code: str
    axes: tuple[Axis, ...] = ()
    # Whether it stands for the inverse of this matrix, which a product need not form.
    is_inverted: bool = False


def _cost(axes: Collection[Axis]) -> float:
    return math.prod(axis.weight for axis in axes)


def _union(values: Sequence[Value]) -> tuple[Axis, ...]:
    widest = sorted(values, key=lambda value: -len(value.axes))
    return tuple(dict.fromkeys(axis for value in widest for axis in value.axes))


@dataclass
class Code:
    # The name of each operation's result, so that none is done twice.
    names: dict[str, str] = field(default_factory=dict)

    def bind(self, code: str, axes: Sequence[Axis] = ()) -> Value:
        return Value(self.names.setdefault(code, f"t{len(self.names)}_"), tuple(axes))

    def formed(self, value: Value) -> Value:
        return self.bind(f"arrays.inverse({value.code})", value.axes) if value.is_inverted else value

    def aligned(self, value: Value, axes: Sequence[Axis]) -> str:
        """Ready to broadcast against these axes."""
        value = self.formed(value)
        order = [value.axes.index(axis) for axis in axes if axis in value.axes]
        code = value.code
        if order != sorted(order):
            code += ".T" if len(order) == 2 else f".transpose{tuple(order)}"
        slots = "".join(":" if axis in value.axes else "." for axis in axes).lstrip(".")
        return f"{code}[{', '.join(slots).replace('.', 'None')}]" if "." in slots else code

    def each(self, template: str, *values: Value) -> Value:
        axes = _union(values)
        return self.bind(template.format(*(self.aligned(value, axes) for value in values)), axes)

    def reduced(self, method: str, value: Value, axes: Collection[Axis]) -> Value:
        places = [place for place, axis in enumerate(value.axes) if axis in axes]
        kept = [axis for axis in value.axes if axis not in axes]
        if not places:
            return value
        which = "" if not kept else str(places[0]) if len(places) == 1 else str(tuple(places))
        return self.bind(f"{self.formed(value).code}.{method}({which})", kept)

    def contracted(self, factors: list[Value], kept: Collection[Axis]) -> Value:
        """The product, summed over every other axis. The cheapest pair goes first."""
        factors = [self.without_repeats(factor) for factor in factors]
        while len(factors) > 1:
            first, second = min(combinations(range(len(factors)), 2), key=lambda at: self._price(factors, at, kept))
            others = [factor for at, factor in enumerate(factors) if at not in (first, second)]
            factors = [*others, self._pair(factors[first], factors[second], {*kept, *_union(others)})]
        return self.formed(self.reduced("sum", factors[0], set(factors[0].axes) - set(kept)))

    @staticmethod
    def _price(factors: list[Value], pair: tuple[int, int], kept: Collection[Axis]) -> tuple[float, ...]:
        first, second = (factors[at] for at in pair)
        needed = {*kept, *_union([factor for at, factor in enumerate(factors) if at not in pair])}
        axes = {*first.axes, *second.axes}
        is_apart = set(first.axes).isdisjoint(second.axes)
        would_invert = (first.is_inverted or second.is_inverted) and not set(first.axes) & set(second.axes) - needed
        return is_apart or would_invert, _cost(axes), first.is_inverted and second.is_inverted, _cost(axes & needed)

    def without_repeats(self, value: Value) -> Value:
        distinct = tuple(dict.fromkeys(value.axes))
        return value if distinct == value.axes else self._einsum([self.formed(value)], distinct)

    def _pair(self, first: Value, second: Value, needed: Collection[Axis]) -> Value:
        first, second = (
            self.reduced("sum", value, set(value.axes) - {*needed, *other.axes})
            for value, other in ((first, second), (second, first))
        )
        shared = [axis for axis in first.axes if axis in second.axes]
        summed = [axis for axis in shared if axis not in needed]
        if not summed:
            return self.each("{} * {}", first, second)
        if max(len(first.axes), len(second.axes)) <= 2 and shared == summed:
            if first.is_inverted or second.is_inverted:
                return self._solved(*((first, second) if first.is_inverted else (second, first)), summed)
            if len(summed) == 1:
                return self._matrix_product(first, second, summed[0])
        return self._einsum(
            [self.formed(first), self.formed(second)], [a for a in _union([first, second]) if a not in summed]
        )

    def _matrix_product(self, first: Value, second: Value, inner: Axis) -> Value:
        """The longer axis comes last, where NumPy's loops are quick. `dot` has half the overhead of @."""
        is_by_vector = len(first.axes) != len(second.axes)
        first, second = sorted((first, second), key=lambda v: -len(v.axes) if is_by_vector else _cost(v.axes))
        if is_by_vector and first.axes[0] is inner:
            first, second = second, first
        rows, columns = ([axis for axis in value.axes if axis is not inner] for value in (first, second))
        code = f"{self.aligned(first, [*rows, inner])}.dot({self.aligned(second, [inner, *columns])})"
        return self.bind(code, [*rows, *columns])

    def _solved(self, inverse: Value, other: Value, summed: list[Axis]) -> Value:
        inner = summed[0]
        (row,), columns = ([axis for axis in value.axes if axis is not inner] for value in (inverse, other))
        matrix = self.aligned(inverse._replace(is_inverted=False), [row, inner])
        solution = self.bind(f"arrays.solve({matrix}, {self.aligned(other, [inner, *columns])})", [row, *columns])
        return self.bind(f"np.trace({solution.code})") if summed[1:] else solution

    def _einsum(self, values: Sequence[Value], axes: Sequence[Axis]) -> Value:
        letters = dict(zip(_union(values), ascii_lowercase, strict=False))
        inputs, output = (
            ",".join("".join(map(letters.__getitem__, own)) for own in side)
            for side in ([v.axes for v in values], [axes])
        )
        option = ", optimize=True" * (len(letters) > 2)
        return self.bind(f'np.einsum("{inputs}->{output}", {", ".join(v.code for v in values)}{option})', axes)

    def lines(self, result: str) -> tuple[list[str], str]:
        """The assignments that the result needs, and the result. What is used once is written in its place."""
        codes = {name: code for code, name in self.names.items()}
        uses = Counter(_TEMPORARY.findall(result))
        for name, code in reversed(codes.items()):
            uses.update(_TEMPORARY.findall(code) if uses[name] else ())
        written: dict[str, str] = {}
        lines: list[str] = []

        def filled(code: str) -> str:
            def put(match: re.Match[str]) -> str:
                before, after = code[: match.start()], code[match.end() :]
                return _fitted(written[match.group()], before, after)

            return _TEMPORARY.sub(put, code)

        for name, code in codes.items():
            if uses[name]:
                written[name] = filled(code)
                if uses[name] > 1 or len(written[name]) > _LONGEST_INLINED:
                    lines.append(f"t{len(lines) + 1}_ = {written[name]}")
                    written[name] = f"t{len(lines)}_"
        result = filled(result)
        if lines and result == f"t{len(lines)}_":
            result = lines.pop().partition(" = ")[2]
        return lines, result


def _fitted(code: str, before: str, after: str) -> str:
    """With brackets, unless its neighbours make them needless."""
    outer = code
    while (stripped := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", outer)) != outer:
        outer = stripped
    is_tight = not re.search(r"[-+*/@<>=&|~ ]", outer)
    is_argument = before[-2:] in ("", ", ", ": ") or before[-1] in "(["
    is_alone = is_argument and after[:1] in ("", ",", ")", "]", "}")
    is_product = not re.search(r" [-+<>=&|]|^-", outer)
    is_term = is_product and (is_argument or before[-3:] in (" + ", " - ")) and after[:3] in ("", ")", " + ", " - ")
    return code if is_tight or is_alone or is_term else f"({code})"
