"""Comparisons and their combinations, kept as written. `S.true` stands for "otherwise"."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from sympy import Basic, Expr, S, floor
from sympy.core.symbol import Str

from derive.core.nodes import Node

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}
NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "!=", "!=": "="}


class Compare(Node):
    """A chain such as Compare(0, "<", x, "<=", 1)."""

    def __new__(cls, *parts: Any) -> Compare:
        return Node.__new__(cls, *(Str(part) if isinstance(part, str) else part for part in parts))

    @property
    def operands(self) -> tuple[Expr, ...]:
        return tuple(self.args[::2])

    @property
    def operators(self) -> tuple[str, ...]:
        return tuple(operator.name for operator in self.args[1::2])

    @property
    def links(self) -> list[tuple[Expr, str, Expr]]:
        return [(a, op, b) for (a, b), op in zip(pairwise(self.operands), self.operators, strict=True)]


class AllOf(Node):
    pass


class AnyOf(Node):
    pass


class IsInteger(Node):
    pass


def equation(left: Any, right: Any) -> Compare:
    return Compare(left, "=", right)


def all_of(conditions: list[Basic]) -> Basic:
    kept = [condition for condition in conditions if condition is not S.true]
    return S.true if not kept else kept[0] if len(kept) == 1 else AllOf(*kept)


def any_of(conditions: list[Basic]) -> Basic:
    return conditions[0] if len(conditions) == 1 else AnyOf(*conditions)


def negate(condition: Basic) -> Basic:
    if isinstance(condition, IsInteger):
        return Compare(floor(condition.args[0]), "<", condition.args[0])
    if isinstance(condition, AllOf):
        return any_of([negate(part) for part in condition.args])
    if isinstance(condition, AnyOf):
        return all_of([negate(part) for part in condition.args])
    return any_of([Compare(a, NEGATED[op], b) for a, op, b in condition.links])


def between(low: Expr, variable: Expr, high: Expr, low_closed: bool = False, high_closed: bool = False) -> Basic:
    """low < variable < high, without the sides that are infinite."""
    below, above = "<=" if low_closed else "<", "<=" if high_closed else "<"
    if low is S.NegativeInfinity:
        return S.true if high is S.Infinity else Compare(variable, above, high)
    if high is S.Infinity:
        return Compare(variable, MIRRORED[below], low)
    return Compare(low, below, variable, above, high)
