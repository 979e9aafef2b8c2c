"""Filling in the dots of x_1 + ... + x_n, of a product and of a list."""

from __future__ import annotations

from typing import Literal

from sympy import Basic, Expr, Integer, S, Symbol

from derive.core.exact import substitute
from derive.core.forms import Element, Listed, Negated, Product, Raised
from derive.core.model import split
from derive.core.nodes import Factors, Sum, Terms, Word, subexpressions

GAP = Word.of("…")
_INDEX = Symbol("ı")
_TOTALS = {"sum": Sum, "product": Product, "list": Listed}


def filled(parts: list[Expr], kind: Literal["sum", "product", "list"]) -> list[Expr]:
    """The parts, with each run such as a_1, a_2, ..., a_n as one total."""
    while (gap := next((index for index, part in enumerate(parts) if part in (GAP, Negated(GAP))), None)) is not None:
        if kind == "product" and len(parts) == 1:
            return parts
        total, start, stop = _run(parts, gap, kind)
        parts = [*parts[:start], total, *parts[stop:]]
    return parts


def _run(parts: list[Expr], gap: int, kind: str) -> tuple[Expr, int, int]:
    # The repeated unit may be several terms or factors long.
    for width in range(min(gap, len(parts) - gap - 1, 1 if kind == "list" else 3), 0, -1):
        last = _unit(parts[gap + 1 : gap + 1 + width], kind)
        for pattern, high in _patterns(last):
            before = _unit(parts[gap - width : gap], kind)
            low = next((n for n in range(4) if _plain(substitute(pattern, {_INDEX: Integer(n)})) == _plain(before)), None)
            if low is None:
                continue
            start = gap - width
            while start >= width and low > 0 and _plain(substitute(pattern, {_INDEX: Integer(low - 1)})) == _plain(_unit(parts[start - width : start], kind)):
                start, low = start - width, low - 1
            return _TOTALS[kind](pattern, _INDEX, low, high), start, gap + 1 + width
    raise ValueError("the pattern behind these dots is not clear; write it with \\sum or \\prod")


def _unit(parts: list[Expr], kind: str) -> Expr:
    return parts[0] if len(parts) == 1 else (Terms if kind == "sum" else Factors)(*parts)


def _patterns(last: Basic) -> list[tuple[Expr, Expr]]:
    """The last member with each of its parts, in turn, taken for the index."""
    nodes = list(dict.fromkeys(subexpressions(last)))
    found = [(substitute(last, {n: _INDEX}), n) for n in nodes if n.is_Symbol or n.is_Integer or isinstance(n, Terms)]
    numbered = {node: split(node.name) for node in nodes if node.is_Symbol and len(split(node.name)[1]) == 1}
    for (number,) in {indices for _, indices in numbered.values()}:
        general = {node: Element(Symbol(stem), _INDEX) for node, (stem, own) in numbered.items() if own == (number,)}
        found.append((last.xreplace(general), Integer(number)))
    return found


def _plain(expression: Basic) -> Basic:
    """x^1 is written x, and x^0 is written 1."""
    return expression.replace(
        lambda node: isinstance(node, Raised) and node.args[1] in (S.Zero, S.One),
        lambda node: node.args[0] if node.args[1] == 1 else S.One,
    )
