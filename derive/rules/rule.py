"""What a rule is given and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from sympy import Basic, Expr, Symbol

from derive.core.exact import fresh_symbol
from derive.core.facts import Facts
from derive.core.logic import IsInteger, between
from derive.core.nodes import Binder, Sum
from derive.core.solution import Prose


class Stuck(Exception):
    """The rules cannot take this any further."""


@dataclass(frozen=True)
class Rewrite:
    expression: Expr
    reason: Prose
    # Follows the reason as ", with ...".
    detail: Basic | None = None


def rewrite(expression: Expr, reason: str, *formulas: object, detail: Basic | None = None) -> Rewrite:
    return Rewrite(expression, Prose(reason, *formulas), detail)


def facts_inside(node: Binder, facts: Facts) -> Facts:
    """The facts, with the variable of a sum or an integral confined to its range."""
    if isinstance(node, Sum):
        return facts.assume(IsInteger(node.variable), between(node.low, node.variable, node.high, True, True))
    return facts.assume(between(node.low, node.variable, node.high))


@dataclass
class Context:
    facts: Facts
    taken: set[Symbol] = field(default_factory=set)
    # What the rules had to assume beyond the facts.
    needs: list[Basic] = field(default_factory=list)
    # Whether nothing but constants has been moved yet.
    is_opening: bool = True
    _inside: dict[tuple[Basic, ...], Facts] = field(default_factory=dict)

    def inside(self, node: Binder) -> Facts:
        key = node.args[1:]
        if key not in self._inside:
            self._inside[key] = facts_inside(node, self.facts)
        return self._inside[key]

    def require(self, *conditions: Basic) -> None:
        """State when an identity holds."""
        for condition in conditions:
            verdict = self.facts.holds(condition)
            if verdict is False:
                raise Stuck
            if verdict is None:
                self.needs.append(condition)
                self.facts = self.facts.assume(condition)
                self._inside.clear()

    def fresh(self, names: str, node: Expr) -> Symbol:
        return fresh_symbol(names, self.taken | node.atoms(Symbol))


Rule = Callable[[Binder, Context], Rewrite | None]
