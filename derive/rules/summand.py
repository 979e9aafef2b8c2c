"""A summand taken apart into the pieces that the rules match on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from sympy import Expr, Mul, S, Symbol, exp

from derive.core.algebra import Polynomial, base_and_exponent, linear, polynomial
from derive.core.nodes import Binder, depends


@dataclass(frozen=True)
class Summand:
    """front(k) · Π base^(slope·k + offset) · Π others"""

    k: Symbol
    front: Expr
    # (base, slope, offset)
    geometric: tuple[tuple[Expr, Expr, Expr], ...]
    others: dict[Expr, Expr]

    @property
    def coefficients(self) -> Polynomial:
        return polynomial(self.front, self.k) or {}

    @property
    def ratio(self) -> Expr:
        """What the geometric part is multiplied by from one term to the next."""
        return Mul(*(exp(slope) if base is S.Exp1 else base**slope for base, slope, _ in self.geometric))

    @property
    def first(self) -> Expr:
        """The geometric part at k = 0."""
        return Mul(*(base**offset for base, _, offset in self.geometric))

    @property
    def falling_order(self) -> int | None:
        """m, if the polynomial in front is k(k − 1)…(k − m + 1)."""
        order = max(self.coefficients)
        return order if self.coefficients == polynomial(falling(self.k, order), self.k) else None


def falling(start: Expr, count: int) -> Expr:
    return Mul(*(start - step for step in range(count)))


def summand(node: Binder) -> Summand:
    return _taken_apart(node.body, node.variable)


@lru_cache(maxsize=64)
def _taken_apart(body: Expr, k: Symbol) -> Summand:
    """Cached because every rule in turn asks for the same one."""
    front, geometric, others = [], [], {}
    for factor in Mul.make_args(body):
        base, power = base_and_exponent(factor)
        if not depends(base, k) and (line := linear(power, k)):
            geometric.append((base, *line))
        elif polynomial(factor, k) is not None:
            front.append(factor)
        else:
            others[base] = power
    return Summand(k, Mul(*front), tuple(geometric), others)
