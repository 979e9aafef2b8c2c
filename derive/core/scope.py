"""The symbol table: everything that has been declared."""

from __future__ import annotations

from dataclasses import dataclass, field

from sympy import Basic, Expr, Symbol

from derive.core.facts import Facts
from derive.core.law import Law


@dataclass
class Scope:
    facts: Facts = field(default_factory=Facts)
    laws: dict[Symbol, Law] = field(default_factory=dict)
    definitions: dict[Symbol, Expr] = field(default_factory=dict)
    functions: dict[str, tuple[tuple[Symbol, ...], Expr]] = field(default_factory=dict)
    # Every name in the user's text, so that new variables avoid them.
    symbols: set[Symbol] = field(default_factory=set)
    # The ranges that the user declared, as opposed to those that a family implies.
    declared: list[Basic] = field(default_factory=list)

    uses_decimals: bool = False

    def is_declared(self, symbol: Symbol) -> bool:
        in_facts = any(symbol in statement.free_symbols for statement in self.facts.statements)
        return in_facts or symbol in self.laws or symbol in self.definitions
