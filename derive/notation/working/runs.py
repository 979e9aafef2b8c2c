"""A formula as a flat list of signs and factors, and a factor as a core with its scripts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from sympy import Expr

from derive.core.forms import OPTIMA
from derive.notation.expressions import core_of
from derive.notation.syntax import Syntax

Items: TypeAlias = Sequence[Syntax]
Nodes: TypeAlias = list[Syntax]
# What was read from the front of some items, and the items after it.
Found: TypeAlias = tuple[Expr, Items] | None
TOTALS = ("sum", "prod", "int", "iint", "iiint")


class Scripts(NamedTuple):
    core: Syntax
    # From the inside out: ("_", subscript), ("^", exponent), or a postfix sign with itself.
    marks: tuple[tuple[str, Syntax], ...]

    def first(self, kind: str) -> Syntax | None:
        return next((script for found, script in self.marks if found == kind), None)


def flatten(node: Syntax) -> list[Syntax]:
    if node.kind == "sum":
        return [item for part in node.parts for item in flatten(part)]
    if node.kind == "term":
        # The sign of a * -b stays with its factor.
        return [item for part in node.parts for item in (part.parts if part.kind == "run" else (part,))]
    return list(node.parts) if node.kind == "run" else [node]


def bare(node: Syntax) -> Syntax:
    """Without the braces that TeX does not show."""
    while node.is_group("{"):
        node = node.parts[1]
    return node


def scripts_of(factor: Syntax) -> Scripts:
    marks: list[tuple[str, Syntax]] = []
    while factor.kind in ("power", "subscript", "postfix"):
        script = factor.parts[-1]
        kind = {"power": "^", "subscript": "_"}.get(factor.kind, script.value)
        marks.append((kind, bare(script)))
        factor = factor.parts[0]
        if factor.is_group("{") and core_of(bare(factor)).kind in ("NAME", "accent"):
            factor = bare(factor)
    return Scripts(factor, tuple(reversed(marks)))


def is_operator(item: Syntax, *names: str) -> bool:
    return core_of(item).is_name(*names)


def listed(node: Syntax) -> tuple[Syntax, ...]:
    """What the commas of a script separate."""
    return node.operands if node.kind == "list" else (node,)


def end_of_term(items: Items, start: int = 0) -> int:
    """A leading sign, and any sign inside an integral or straight after a ∑, does not end the term."""
    integrals = 0
    for index in range(start, len(items)):
        item = items[index]
        is_leading = index == start or is_operator(items[index - 1], *TOTALS)
        if (item.kind == "SIGN" and not is_leading and integrals <= 0) or is_operator(item, "at"):
            return index
        has_differential = is_operator(item, "int") and any(later.is_name("d") for later in items[index:])
        integrals += has_differential - item.is_name("d")
    return len(items)


def uses(items: Items, name: str) -> bool:
    """Whether the name comes up before any sum or integral that takes it for its own."""
    for node in (node for item in items for node in item.walk()):
        is_extreme = node.kind == "subscript" and is_operator(node, *OPTIMA)
        if is_extreme or (node.kind in ("NAME", "subscript", "power") and is_operator(node, *TOTALS, "lim")):
            below = scripts_of(node).first("_")
            if below is None or is_operator(node, "int") or next(leaves(below)).is_name(name):
                return False
        elif node.is_name(name):
            return True
    return False


def leaves(node: Syntax) -> Iterator[Syntax]:
    return (leaf for leaf in node.walk() if not leaf.parts and leaf.kind not in ("OPEN", "CLOSE"))
