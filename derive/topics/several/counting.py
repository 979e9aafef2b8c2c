"""Exact sums over a large table, in Python's own integers and fractions, which are far quicker than SymPy's."""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from math import lcm, prod
from typing import Any

from sympy import Add, Basic, Expr, Mul, S

from derive.core.joint import JointTable
from derive.core.limits import MOMENT_ORDER
from derive.core.logic import AllOf, AnyOf, Compare
from derive.core.nodes import Absolute, Extremum, Indicator

Row = tuple[Any, ...]
_TESTS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def _native(value: Expr) -> Any:
    """A label becomes a set, which can be compared but not added or multiplied."""
    if value.is_Rational:
        return value.p if value.q == 1 else Fraction(value.p, value.q)
    if not value.is_Symbol:
        raise TypeError
    return frozenset([value.name])


@lru_cache(maxsize=8)
def _rows(table: JointTable, variables: tuple[Expr, ...]) -> tuple[list[tuple[Row, int]], int]:
    """Each cell with its count, and what the counts add up to."""
    masses = table.marginal(variables)
    whole = lcm(*{mass.q for mass in masses.values()})
    return [(tuple(map(_native, cell)), mass.p * (whole // mass.q)) for cell, mass in masses.items() if mass.p], whole


@lru_cache(maxsize=8)
def _slices(table: JointTable, variables: tuple[Expr, ...], place: int) -> dict[Any, list[tuple[Row, int]]]:
    slices = defaultdict(list)
    for row in _rows(table, variables)[0]:
        slices[row[0][place]].append(row)
    return slices


def _compiled(node: Basic, variables: Sequence[Expr], labels: set[str]) -> Callable[[Row], Any]:
    if node in variables:
        return operator.itemgetter(variables.index(node))
    if node.is_Rational or (node.is_Symbol and node.name in labels):
        constant = _native(node)
        return lambda _: constant
    if isinstance(node, Compare):
        links = [(_compiled(a, variables, labels), sign, _compiled(b, variables, labels)) for a, sign, b in node.links]
        if any(sign[0] in "<>" for _, sign, _ in links) and labels:
            raise TypeError
        return lambda row: all(_TESTS[sign](a(row), b(row)) for a, sign, b in links)
    parts = [_compiled(part, variables, labels) for part in node.args]
    if node.is_Pow and node.exp.is_Integer and abs(node.exp) <= MOMENT_ORDER:
        power = int(node.exp)
        return lambda row: (parts[0](row) if power > 0 else Fraction(parts[0](row))) ** power
    joined: Any = node.pick if isinstance(node, Extremum) else _JOINED.get(type(node))
    if joined is None:
        raise TypeError
    return lambda row: joined(part(row) for part in parts)


_JOINED: dict[type, Callable[..., Any]] = {
    Add: sum,
    Mul: prod,
    AllOf: all,
    AnyOf: any,
    Indicator: sum,
    Absolute: lambda parts: abs(sum(parts)),
}


def law_within(
    table: JointTable,
    variables: Sequence[Expr],
    statistic: Basic,
    event: Basic,
    pins: Mapping[Expr, Expr],
    labels: set[str],
) -> tuple[dict[Any, Fraction], int] | None:
    """The mass of each value of the statistic inside the event, and how many cells lie there.

    The event implies the `pins`. None unless all is rational arithmetic.
    """
    try:
        rows, whole = _rows(table, kept := tuple(variables))
        value = _compiled(statistic, kept, labels)
        holds = None if event is S.true else _compiled(event, kept, labels)
        if pin := next(iter(pins.items()), None):
            rows = _slices(table, kept, kept.index(pin[0])).get(_native(pin[1]), [])
        rows = rows if holds is None else [row for row in rows if holds(row[0])]
        counts = Counter[Any]()
        for cell, count in rows:
            counts[value(cell)] += count
    except (TypeError, ZeroDivisionError):
        return None
    is_numeric = not any(isinstance(key, frozenset) for key in counts)
    return ({key: Fraction(count, whole) for key, count in counts.items()}, len(rows)) if is_numeric else None
