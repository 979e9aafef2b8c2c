"""Sizes that no declaration gives, found by matching them with their neighbours."""

from __future__ import annotations

from collections.abc import Hashable

from sympy import Expr, S, Symbol

from derive.core.exact import fresh_symbol


class Sizes:
    def __init__(self) -> None:
        self._unknown: dict[Hashable, Symbol] = {}
        self._equal: dict[Expr, Expr] = {}

    def unknown(self, key: Hashable) -> Expr:
        """The same for the same key."""
        return self.resolved(self._unknown.setdefault(key, Symbol(f"#{len(self._unknown)}")))

    def resolved(self, size: Expr) -> Expr:
        while size in self._equal:
            size = self._equal[size]
        return size

    def is_open(self, size: Expr) -> bool:
        return self.resolved(size) in self._unknown.values()

    def match(self, first: Expr, second: Expr) -> bool:
        """Make them equal, if they can be. A vector of unknown length is never taken for a number."""
        first, second = sorted(map(self.resolved, (first, second)), key=self.is_open)
        if first != second and self.is_open(second) and first is not S.One:
            self._equal[second] = first
        return bool(self.resolved(second) == first)

    def name(self, size: Expr, names: str, taken: set[Symbol]) -> None:
        if self.is_open(size):
            taken.add(symbol := fresh_symbol(names, taken))
            self._equal[self.resolved(size)] = symbol

    @property
    def open(self) -> list[Expr]:
        return [size for size in self._unknown.values() if self.is_open(size)]
