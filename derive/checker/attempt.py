"""One way to take a row."""

from __future__ import annotations

from dataclasses import dataclass

from sympy import Expr, S

from derive.core.model import Model


@dataclass(frozen=True)
class Attempt:
    left: Expr
    right: Expr
    model: Model
    base: Expr = S.Exp1
    note: str = ""
    is_reread: bool = False

    def has(self, *kinds: type) -> bool:
        return any(isinstance(node, kinds) for node in self.model.unfolded(self.left, self.right))
