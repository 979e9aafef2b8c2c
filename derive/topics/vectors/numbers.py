"""Putting exact numbers into a formula with logarithms, and keeping such a formula safe in floating point."""

from __future__ import annotations

from collections.abc import Mapping

from sympy import Add, Expr, Mul, S, factorial, factorint, gamma, log

from derive.core.nodes import subexpressions
from derive.core.products import everywhere, factors_of
from derive.core.tensors import Array, Blocks, Determinant, LogDet, LogGamma, XLogY, is_scalar
from derive.rules.matrices.explicit import written_out

_MOST_LOGARITHMS = 40
_LARGEST_FACTORED = 10**24


def exactly(formula: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """With 0 log 0 as 0."""
    exact = written_out(everywhere(formula, _with_xlogy), values)
    exact = exact.replace(XLogY, lambda x, y: S.Zero if x == 0 else -x * S.Infinity if y == 0 else x * log(y))
    if isinstance(exact, Blocks) or not exact.is_number or not 0 < len(exact.atoms(log)) <= _MOST_LOGARITHMS:
        return exact
    return min(
        exact, exact.replace(log, _by_primes).expand(log=False), key=lambda form: len(list(subexpressions(form)))
    )


def _by_primes(number: Expr) -> Expr:
    """Its logarithm, so that those of 2 and 4 can cancel."""
    terms = []
    for base, exponent in (factor.as_base_exp() for factor in Mul.make_args(number)):
        is_small = base.is_Rational and 0 < base.p * base.q < _LARGEST_FACTORED
        powers = (
            {**factorint(base.p, 1000), **{q: -k for q, k in factorint(base.q, 1000).items()}}
            if is_small
            else {base: 1}
        )
        terms += [exponent * power * log(prime) for prime, power in powers.items()]
    return Add(*terms)


def _with_xlogy(node: Expr) -> Expr | None:
    """Where an entry of a vector is under the logarithm, and so may be 0."""
    factors = factors_of(node) if node.is_Mul else []
    found = next((f for f in factors if isinstance(f, log) and _is_of_entries(f.args[0])), None)
    if found is None:
        return None
    weight, (top, bottom) = Mul(*(f for f in factors if f is not found)), found.args[0].as_numer_denom()
    return XLogY(weight, top) - (XLogY(weight, bottom) if bottom != 1 else 0)


def _is_of_entries(value: Expr) -> bool:
    parts = (part.as_base_exp()[0] for part in Mul.make_args(value))
    return all(isinstance(part, Array) and is_scalar(part) for part in parts)


def steadied(formula: Expr) -> Expr:
    """For floating point, where Γ and det overflow long before their logarithms do."""

    def rule(node: Expr) -> Expr | None:
        inner = node.args[0] if isinstance(node, log) else None
        if isinstance(inner, gamma | factorial):
            return LogGamma(inner.args[0] + isinstance(inner, factorial) * S.One)
        return LogDet(inner.args[0]) if isinstance(inner, Determinant) else _with_xlogy(node)

    return everywhere(formula, rule)
