"""An integrand taken apart into the pieces that the rules match on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from sympy import Add, Expr, Mul, S, Symbol, log

from derive.core.algebra import Polynomial, base_and_exponent, is_natural, linear, polynomial
from derive.core.nodes import Binder


@dataclass(frozen=True)
class Integrand:
    """Π base^power · Π (log argument)^count · exp(exponent)"""

    x: Symbol
    powers: dict[Expr, Expr]
    logs: dict[Expr, int]
    exponent: Expr
    # The exponent's coefficients, if it is a polynomial.
    curve: Polynomial | None

    def power(self, base: Expr) -> Expr:
        return self.powers.get(base, S.Zero)

    def is_made_of(self, *bases: Expr) -> bool:
        return all(base in bases for base in (*self.powers, *self.logs))

    def rate(self, degree: int) -> Expr | None:
        """b, if the exponential is exp(−b·x^degree)."""
        return -self.curve[degree] if self.curve and self.curve.keys() == {degree} else None

    @property
    def obstacles(self) -> list[Expr]:
        """The parts that multiplying out cannot remove, and that a substitution must therefore simplify."""
        bases = [base for base, power in self.powers.items() if not (is_natural(power) and _is_soft(base, self.x))]
        curved = [term for term in Add.make_args(self.exponent) if term != 0 and not linear(term, self.x)]
        return [*curved, *bases, *self.logs]


def _is_soft(base: Expr, x: Symbol) -> bool:
    return bool(base.is_Add) or base == x


def integrand(node: Binder) -> Integrand:
    return _taken_apart(node.body, node.variable)


@lru_cache(maxsize=64)
def _taken_apart(body: Expr, x: Symbol) -> Integrand:
    """Cached because every rule in turn asks for the same one."""
    powers, logs, exponent = {}, {}, S.Zero
    for base, power in map(base_and_exponent, Mul.make_args(body)):
        if base is S.Exp1:
            exponent += power
        elif isinstance(base, log) and is_natural(power):
            logs[base.args[0]] = int(power)
        elif base != 1:
            powers[base] = power
    return Integrand(x, powers, logs, exponent, polynomial(exponent, x))
