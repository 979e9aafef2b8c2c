"""Which decimals in a row may have been rounded, and by how much."""

from __future__ import annotations

from collections.abc import Collection

from sympy import Basic, Expr

from derive.core.forms import Negated, Raised
from derive.core.nodes import Decimal, Factors, Quotient, subexpressions


def decimals_in(*expressions: Basic) -> set[Decimal]:
    return {node for expression in expressions for node in subexpressions(expression) if isinstance(node, Decimal)}


def as_rounded(side: Expr) -> Expr:
    """After ≈, a whole number has been rounded too."""
    if isinstance(side, Negated):
        return Negated(as_rounded(side.args[0]))
    if _is_scaled(side):
        return side.func(as_rounded(side.args[0]), side.args[1])
    return Decimal.of(str(side)) if side.is_Integer else side


def slack(left: Expr, right: Expr, exact: Collection[Decimal], rounded: Collection[Decimal]) -> dict[Decimal, float]:
    """Half a unit in the last place of each doubtful decimal.

    A declared decimal is exact. So is a short one such as 0.25 that was only copied, and one such as 0.5 anywhere but
    alone, since allowing for those would let real slips through.
    """
    earlier, own = decimals_in(left), decimals_in(right)
    doubtful = {decimal for decimal in earlier - own if _digits(decimal) > 2 or decimal in rounded or _is_lone(left)}
    doubtful |= {decimal for decimal in own - earlier if _digits(decimal) > 1 or _is_lone(right)}
    return {d: _half_unit(d) for d in doubtful if d not in exact or (d in own and _is_lone(right))}


def _is_lone(side: Basic) -> bool:
    """A number, perhaps negative, per cent, or times a power of ten."""
    if isinstance(side, Negated) or (isinstance(side, Quotient) and side.args[1] == 100):
        return _is_lone(side.args[0])
    return isinstance(side.args[0] if _is_scaled(side) else side, Decimal)


def _is_scaled(side: Basic) -> bool:
    is_pair = isinstance(side, Factors) and len(side.args) == 2
    return is_pair and isinstance(side.args[1], Raised) and side.args[1].args[0] == 10


def _digits(decimal: Decimal) -> int:
    return len(decimal.args[0].name.lower().partition("e")[0].replace(".", "").lstrip("0"))


def _half_unit(decimal: Decimal) -> float:
    digits, _, exponent = decimal.args[0].name.lower().partition("e")
    whole, point, part = digits.partition(".")
    places = len(part) if point else -min(len(whole) - len(whole.rstrip("0")), max(0, len(whole) - 2))
    return float(0.5 * 10.0 ** (int(exponent or 0) - places))
