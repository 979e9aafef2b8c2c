"""Sets as they are written after "in": intervals, lists with or without dots, and the usual number sets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

from sympy import Basic, Expr, S

from derive.core.errors import CannotDerive
from derive.core.logic import Compare, IsInteger, all_of, any_of, between, equation
from derive.notation.syntax import Syntax

Read = Callable[[Syntax], Expr]


def membership(member: Expr, node: Syntax, read: Read) -> Basic:
    if node.is_group("{", "\\{"):
        return listed(member, node.items, read)
    if node.is_group("(", "[") and len(node.items) == 2:
        low, high = map(read, node.items)
        return between(low, member, high, node.parts[0].value == "[", node.parts[2].value == "[")
    name, script = node.operands if node.kind in ("power", "subscript") else (node, None)
    mark = "".join(leaf.value for leaf in script.walk() if leaf.kind not in ("OPEN", "CLOSE")) if script else ""
    if name.is_name("R", "Z", "N") and mark in ("", "+", "0"):
        whole = S.true if name.value == "R" else IsInteger(member)
        if mark == "+":
            return all_of([whole, Compare(member, ">", 0)])
        if name.value != "N":
            return whole
        if mark == "0":
            return all_of([whole, Compare(member, ">=", 0)])
        raise node.error("the natural numbers may start at 0 or at 1: write {0, 1, ...} or {1, 2, ...}")
    if name.is_name("R"):
        raise CannotDerive("vectors and matrices are not supported")
    raise node.error("a set is needed here, such as [0, 1], {1, 2, 3} or R")


def listed(member: Expr, items: Sequence[Syntax], read: Read) -> Basic:
    """The condition that the member is among the items, which may hold dots."""
    dots = [index for index, item in enumerate(items) if item.kind == "DOTS"]
    values = [None if item.kind == "DOTS" else read(item) for item in items]
    if not dots:
        return any_of([equation(member, value) for value in values])
    if len(dots) == len(items):
        raise items[0].error("the dots need a value beside them")
    for index, (first, second) in enumerate(pairwise(values)):
        if first is not None and second is not None and second - first != 1:
            raise items[index + 1].error("a list with dots must go up in steps of 1")
    for item, value in zip(items, values, strict=True):
        if value is not None and value.is_number and not value.is_Integer and value is not S.Infinity:
            raise item.error("a list with dots must hold whole numbers")
    low = S.NegativeInfinity if values[0] is None else values[0]
    high = S.Infinity if values[-1] is None else values[-1]
    ends = [IsInteger(end) for end in (low, high) if not end.is_number]
    return all_of([IsInteger(member), *ends, between(low, member, high, True, True)])
