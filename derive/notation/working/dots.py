"""Filling in the dots of x_1 + ... + x_n, of a product and of a list."""

from __future__ import annotations

from itertools import pairwise, takewhile
from typing import Literal

from sympy import Basic, Expr, Integer, S, Symbol, factorial

from derive.core.data import ELLIPSIS
from derive.core.exact import map_args, substitute
from derive.core.forms import Element, Listed, Negated, Product, Raised
from derive.core.model import split
from derive.core.nodes import Factors, Quotient, Sum, Terms, subexpressions

GAP = ELLIPSIS
_INDEX = Symbol("ı")
_TOTALS = {"sum": Sum, "product": Product, "list": Listed}


def filled(parts: list[Expr], kind: Literal["sum", "product", "list"]) -> list[Expr]:
    """The parts, with each run such as a_1, a_2, ..., a_n as one total."""
    while (
        len(parts) > 1
        and (gap := next((index for index, part in enumerate(parts) if part in (GAP, Negated(GAP))), None)) is not None
    ):
        total, start, stop = _run(parts, gap, kind)
        parts = [*parts[:start], total, *parts[stop:]]
    return parts


def _run(parts: list[Expr], gap: int, kind: str) -> tuple[Expr, int, int]:
    """The total, and the stretch of the parts that it stands for."""
    is_endless = gap == len(parts) - 1 and kind == "sum"
    # The repeated unit may be several terms or factors long.
    for width in [1] if is_endless else range(min(gap, len(parts) - gap - 1, 1 if kind == "list" else 3), 0, -1):
        stop, end = (gap + 1, gap - 1) if is_endless else (gap + 1 + width, gap)
        last = _unit(parts[end:gap] if is_endless else parts[gap + 1 : stop], kind)
        units = [_unit(parts[start : start + width], kind) for start in range(end - width, -1, -width)]
        for pattern, high in _patterns(_unsigned(last)):
            matched = _matching(pattern, units, high)
            if not matched:
                continue
            low, count = matched
            signs = [isinstance(unit, Negated) for unit in [last] * is_endless + units[:count]][::-1]
            high = S.Infinity if is_endless else high
            if len(signs) > 1 and all(a != b for a, b in pairwise(signs)):
                sign = Raised(-1, Terms(_INDEX, int(signs[0]) - low))
                return Sum(Factors(sign, pattern), _INDEX, low, high), end - count * width, stop
            if len({*signs, isinstance(last, Negated)}) > 1:
                break
            body = Negated(pattern) if signs[0] else pattern
            total = _TOTALS[kind](body, _INDEX, low, high)
            if width == 1 and isinstance(parts[gap], Negated) != signs[0]:  # the terms left out have the other sign
                inner = Sum(body, _INDEX, low + len(signs), Terms(high, Negated(1)))
                total = Terms(*parts[end - count : gap], Negated(inner), *parts[gap + 1 : stop])
            return total, end - count * width, stop
    raise ValueError("the pattern behind these dots is not clear; write it with \\sum or \\prod")


def _matching(pattern: Expr, units: list[Expr], high: Expr) -> tuple[int, int] | None:
    """The first index, and how many of the units before the dots, nearest first, follow the pattern."""

    def fits(index: int, unit: Expr) -> bool:
        return bool(_plain(substitute(pattern, {_INDEX: Integer(index)})) == _plain(_unsigned(unit)))

    top = next((n for n in range(5) if units and fits(n, units[0]) and not (high.is_Integer and n >= high)), None)
    if top is None:
        return None
    count = len(list(takewhile(lambda pair: fits(top - pair[0], pair[1]), enumerate(units[: top + 1]))))
    return top - count + 1, count


def _unsigned(term: Expr) -> Expr:
    return term.args[0] if isinstance(term, Negated) else term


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
    """x^1 is written x, x^0 is written 1, and x/1! is written x."""
    node = map_args(expression, _plain)
    if isinstance(node, Raised) and node.args[1] in (S.Zero, S.One):
        return node.args[0] if node.args[1] == 1 else S.One
    if isinstance(node, factorial) and node.args[0] in (0, 1, 2):
        return node.doit()
    return node.args[0] if isinstance(node, Quotient) and node.args[1] == 1 else node
