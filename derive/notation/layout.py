"""The order in which a textbook writes terms and factors. Every printer uses this, so display is solved once."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache
from math import lcm

from sympy import Add, Expr, Mul, Pow, Rational, S, Symbol, binomial, exp, factorial, floor, log

from derive.core.algebra import base_and_exponent, is_natural
from derive.core.data import DataProduct, DataSum, Statistic, is_by_row
from derive.core.forms import Labelled
from derive.core.nodes import Binder, Expectation, Factors, Node, Terms, Variance, contains, depends, subexpressions
from derive.notation.vocabulary import GREEK

Variables = Collection[Symbol]
# (base, exponent); kept apart because SymPy would evaluate the power again.
Power = tuple[Expr, Expr]


_BASES = ((log(2), S.NegativeOne), (log(10), S.NegativeOne))


class LogBase(Node):
    """(argument, base), for display only."""


def is_negative(term: Expr) -> bool:
    """Whether the term is written with a minus sign in front."""
    if isinstance(term, Factors):
        return len(term.args) > 1 and is_negative(term.args[0]) and not term.args[0].is_Add
    lead = term.args[0] if term.is_Mul else term
    return bool(lead.p < 0) if lead.is_Rational else lead is S.NegativeInfinity


def without_sign(term: Expr) -> Expr:
    if isinstance(term, Factors):
        lead = without_sign(term.args[0])
        return (
            Factors(*term.args[1:])
            if lead == 1 and len(term.args) > 2
            else term.args[1]
            if lead == 1
            else Factors(lead, *term.args[1:])
        )
    if term.is_Mul:
        return Mul._from_args(term.args[1:] if term.args[0] == -1 else (-term.args[0], *term.args[1:]))
    return -term


def varies(expression: Expr, variables: Variables) -> bool:
    return any(depends(expression, variable) for variable in variables)


@lru_cache(maxsize=512)
def _names(expression: Expr) -> list[tuple[int, str]]:
    """A sort key: μ before σ, α before β, and counts before Greek before Latin."""
    stems = (node.name.partition("_") for node in subexpressions(expression) if node.is_Symbol)
    return sorted(
        (
            0 if stem in "nk" else 1 if stem in GREEK else 2,
            (GREEK.get(stem, stem).swapcase()) + index,
        )
        for stem, _, index in stems
    )


def _degree(term: Expr, variables: Variables | None) -> float:
    powers = map(base_and_exponent, Mul.make_args(term))
    counted = [
        (base, power) for base, power in powers if base.free_symbols and (variables is None or varies(base, variables))
    ]
    return float(sum(power if power.is_Rational else 1 for _, power in counted))


def _is_plain(term: Expr) -> bool:
    return all(
        node.is_Atom or node.is_Mul or isinstance(node, floor) or (node.is_Pow and node.exp.is_Integer and node.exp > 0)
        for node in subexpressions(term)
    )


def ordered_terms(total: Expr, variables: Variables) -> list[Expr]:
    """x − μ, 1 − p, α + 1, 1 + e^(−z), μt + σ²t²/2."""
    if not total.is_Add:
        return list(total.args) if isinstance(total, Terms) else [total]

    return list(_ordered_terms(total, frozenset(variables)))


@lru_cache(maxsize=512)
def _ordered_terms(total: Expr, variables: Variables) -> list[Expr]:
    is_polynomial = all(map(_is_plain, total.args))

    def key(term: Expr) -> tuple[object, ...]:
        moving = varies(term, variables)
        pending = contains(term, Binder, Statistic)
        nested = moving and contains(term, exp)
        place = (0, nested, -_degree(term, variables)) if moving else (1, False, 0)
        last = term.is_Rational and (is_polynomial or is_negative(term))
        steady = not term.free_symbols, term.is_Rational, not term.is_Symbol
        return pending, last, place, is_negative(term), steady, _names(term), -_degree(term, None), str(term.func)

    terms = sorted(total.args, key=key)
    others = [term for term in terms if term is not S.One]
    if len(others) < len(terms) and _follows_one(others, variables):
        return [S.One, *sorted(others, key=lambda term: not _is_plain(term))]
    first_positive = next((term for term in terms if not is_negative(term)), terms[0])
    if is_negative(terms[0]) and (len(terms) == 2 or not varies(terms[0], variables) or _is_plain(terms[0])):
        terms.remove(first_positive)
        terms.insert(0, first_positive)
    return terms


def _follows_one(others: list[Expr], variables: Variables) -> bool:
    """Whether a textbook puts the 1 first, as in 1 + θx, 1 + 1/k and 1 − p + pe^t."""
    if len(others) == 1:
        (term,) = others
        measured = [variable for variable in variables if variable.name.islower() and variable.name not in "ijkmn"]
        return varies(term, measured) or not _is_plain(term)
    plain = [term for term in others if _is_plain(term)]
    return bool(plain) and all(map(is_negative, plain))


@lru_cache(maxsize=512)
def common_factor(total: Expr) -> tuple[Expr, Expr] | None:
    """Undo SymPy's habit of multiplying a number into a bracket: a/2 + b/2 is written (a + b)/2."""
    if not total.is_Add or contains(total, Statistic) or is_by_row(total):
        return None
    parts = [term.as_coeff_Mul(rational=True) for term in total.args]
    sizes = {abs(coefficient) for coefficient, _ in parts}
    if not all(_is_plain(rest) or len(sizes) == 1 for _, rest in parts):
        return None
    if len(sizes) == 1:
        (factor,) = sizes
    elif all(size.q > 1 for size in sizes) and (common := lcm(*(size.q for size in sizes))) in (s.q for s in sizes):
        factor = (
            Rational(1, common) if _degree(total.args[-1], None) <= 1 or len({size.q for size in sizes}) == 1 else S.One
        )
    else:
        return None
    if factor == 1 or (factor.is_Integer and not any(term.is_Number for term in total.args)):
        return None
    if all(coefficient < 0 for coefficient, _ in parts):
        factor = -factor
    return factor, Add(*(coefficient / factor * rest for coefficient, rest in parts))


@dataclass
class Product:
    """−(above / below) · after."""

    negative: bool = False
    above: list[Power] = field(default_factory=list)
    below: list[Power] = field(default_factory=list)
    after: list[Power] = field(default_factory=list)


def _rank(power: Power, variables: Variables, bare: set[Expr]) -> tuple[object, ...]:
    """Numbers, letters, brackets and functions; then what varies; then exponentials, logarithms and integrals."""
    base, exponent = power
    offset, core = base.as_coeff_Add() if base.is_Add else (0, base)
    if base.is_Add and core in bare and exponent.is_Integer:
        base = core  # n(n − 1)p², with n − 1 beside n
    moving = varies(base, variables) or varies(exponent, variables)
    if isinstance(base, Binder | Terms | Factors | Expectation | Variance | Statistic):
        kind = 9
    elif isinstance(base, log | LogBase):
        kind = 8
    elif base is S.Exp1:
        kind = 7
    elif isinstance(base, binomial):
        kind = 1
    elif base.is_Rational and exponent is S.One:
        kind = 0
    elif exponent is S.Half and not moving:
        kind = 4
    elif base.is_Atom:
        kind = 2 if base.is_number else 3
    else:
        kind = 5 if base.is_Add or base.is_Mul else 6
    leads = moving and is_natural(exponent) and all(map(_is_plain, Add.make_args(base)))
    if kind == 4 and not bare.isdisjoint(variables):
        moving = True  # x√(2π), since √(2π)x invites misreading
    names = _names(base)
    return kind >= 8, moving, moving and not leads, kind, len(names) * (kind == 1), names, len(base.args), abs(offset)


def _goes_below(base: Expr, exponent: Expr, variables: Variables, has_exponential: bool) -> bool:
    if base is S.Exp1 or not all(map(is_negative, Add.make_args(exponent))):
        return False
    return bool(exponent.is_Integer) or not (has_exponential and varies(base, variables) and not exponent.is_Rational)


def arranged(product: Expr, variables: Variables, one_fraction: bool = False) -> Product:
    return _arranged(product, frozenset(variables), one_fraction)


@lru_cache(maxsize=1024)
def _arranged(product: Expr, variables: Variables, one_fraction: bool) -> Product:
    """Cached because each dialect asks for the same layouts."""
    coefficient, rest = product.as_coeff_Mul(rational=True)
    powers = [base_and_exponent(factor) for factor in Mul.make_args(rest) if factor is not S.One]
    for index, (base, exponent) in enumerate(powers):
        if exponent.is_Integer and abs(exponent) == 1 and (split := common_factor(base)):
            coefficient *= split[0] ** exponent
            powers[index] = (split[1], exponent)
    powers = _with_log_base(powers)
    has_exponential = any(base is S.Exp1 and varies(exponent, variables) for base, exponent in powers)
    layout = Product(negative=coefficient.p < 0)
    coefficient, powers = _with_one_radical(abs(coefficient), powers, variables)
    for base, exponent in powers:
        if _goes_below(base, exponent, variables, has_exponential):
            layout.below.append((base, -exponent))
        else:
            layout.above.append((base, exponent))
    layout.above += [(S(coefficient.p), S.One)] * (coefficient.p != 1)
    layout.below += [(S(coefficient.q), S.One)] * (coefficient.q != 1)
    for side in (layout.above, layout.below):
        bare = {base for base, exponent in side if base.is_Symbol and exponent.is_Integer}
        if len(side) > 1:
            side.sort(key=lambda power: _rank(power, variables, bare))
    if layout.below and not one_fraction:
        steady_below = not any(varies(part, variables) for power in layout.below for part in power)
        bulky = steady_below and any(_is_bulky(power, variables) for power in layout.above)
        has_log = any(isinstance(base, log) for base, _ in layout.below)
        movable = (power for power in layout.above if not (has_log and isinstance(power[0], log)))
        # One sum over another stays a fraction.
        is_average = not any(contains(base, Statistic) for base, _ in layout.below)
        layout.after = [
            power
            for power in movable
            if _stands_apart(power, bulky, len(layout.above) == 1, variables)
            or (is_average and isinstance(power[0], DataSum) and _is_averaged(power[0], layout.below))
        ]
        layout.above = [power for power in layout.above if power not in layout.after]
    return layout


def _is_averaged(total: DataSum, below: list[Power]) -> bool:
    """(1/n) Σ xᵢ and (1/σ²) Σ (xᵢ − μ)², but Σ xᵢ over λ."""
    return not total.body.is_Symbol or below == [(total.size, S.One)]


def _is_bulky(power: Power, variables: Variables) -> bool:
    base, exponent = power
    return (varies(base, variables) or varies(exponent, variables)) and not (
        exponent.is_Rational or isinstance(base, factorial)
    )


def _stands_apart(power: Power, bulky: bool, alone: bool, variables: Variables) -> bool:
    base, exponent = power
    if isinstance(base, Factors) and all(isinstance(a, Labelled) or (a.is_Rational and a != 0) for a in base.args):
        return False
    tall = isinstance(base, log | LogBase) and (
        varies(base, variables) or not alone or not (base.args[0].is_Symbol or base.args[0].is_Integer)
    )
    if tall or isinstance(base, Binder | Terms | Factors | Expectation | Variance | DataProduct):
        return True
    if (
        base.is_Add
        and any(term.is_Mul and term.as_numer_denom()[1] != 1 for term in base.args)
        and exponent is not S.Half
    ):
        return True
    return bulky and (varies(base, variables) or varies(exponent, variables))


def _with_log_base(powers: list[Power]) -> list[Power]:
    """log a/log 2 is written log₂ a."""
    below = next((power for power in powers if isinstance(power[0], log) and power in _BASES), None)
    above = [power for power in powers if isinstance(power[0], log) and power[1] == 1]
    if below is None or len(above) != 1:
        return powers
    return [*(p for p in powers if p not in (below, *above)), (LogBase(above[0][0].args[0], below[0].args[0]), S.One)]


def _with_one_radical(coefficient: Expr, powers: list[Power], variables: Variables) -> tuple[Expr, list[Power]]:
    """√2/(2√π√v) is written 1/√(2πv)."""
    radicals = [
        power
        for power in powers
        if power[1].is_Rational and power[1].q == 2 == 2 * abs(power[1].p) and not varies(power[0], variables)
    ]
    if len(radicals) < 2:
        return coefficient, powers
    inside = []
    for base, exponent in radicals:
        if base.is_Integer and coefficient.q % base.p == 0:
            coefficient, exponent = coefficient * base, -exponent
        inside.append((base, exponent))
    outer = -S.Half if all(exponent < 0 for _, exponent in inside) else S.Half
    radicand = Mul(*(Pow(base, exponent / outer) for base, exponent in inside))
    return coefficient, [*(power for power in powers if power not in radicals), (radicand, outer)]
