"""Solving for one unknown by undoing operations, one at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sympy import (
    Add,
    Basic,
    Dummy,
    Expr,
    Mul,
    Poly,
    Rational,
    S,
    Symbol,
    acos,
    asin,
    atan,
    atanh,
    ceiling,
    cos,
    exp,
    floor,
    log,
    pi,
    sin,
    sqrt,
    tan,
    tanh,
)

from derive.core.algebra import base_and_exponent, expand, linear, polynomial
from derive.core.errors import CannotDerive
from derive.core.exact import substitute
from derive.core.facts import NEGATIVE, PLUS, ZERO, Facts
from derive.core.logic import MIRRORED, Compare
from derive.core.nodes import Absolute, Phi, PhiInverse, depends, occurrences, subexpressions
from derive.core.rational import factored
from derive.core.solution import Prose
from derive.notation.layout import is_negative
from derive.rules.logarithms import expand_logs
from derive.rules.powers import merged, oriented, shorter, size
from derive.rules.rule import Stuck

_HIGHEST_OPENED = 8
# Increasing functions, with their inverses and the name of the step.
_INVERSES = {
    exp: (log, "take logarithms"),
    log: (exp, "exponentiate"),
    Phi: (PhiInverse, "invert the standard normal cdf"),
    atan: (tan, "take tangents"),
    asin: (sin, "take sines"),
    tanh: (atanh, "invert tanh"),
}


@dataclass(frozen=True)
class Peeled:
    left: Expr
    right: Expr
    # 1 if an inequality keeps its direction, −1 if it turns, and 0 if that is unknown.
    direction: int
    reason: Prose


def neat(expression: Expr, facts: Facts) -> Expr:
    """The shortest of an expression's usual forms. A product wins a close contest: p(1 − p), not p − p²."""
    plain = merged(expression, facts)
    nodes = list(subexpressions(plain))
    if not any(node.is_Add for node in nodes):
        return plain
    if not plain.is_Add and any(
        node.is_Pow and node.base.is_Add and node.exp.is_Integer and node.exp > _HIGHEST_OPENED for node in nodes
    ):
        return oriented(plain, facts)
    plain = oriented(plain, facts)
    product = merged(oriented(factored(plain), facts), facts)
    product = plain if plain.is_number and plain.has(exp) else product  # 1 − 1/e gains nothing as (e − 1)/e
    best = shorter(
        plain, _by_denominator(merged(expand(plain, powers=False), facts)), merged(expand(plain), facts), product
    )
    best = best if best == product else oriented(best, facts)
    is_close = size(product) <= 1.3 * size(best) + 1 and (plain.is_Add or size(product) <= size(plain))
    if is_close and product.atoms(exp) <= plain.atoms(exp) and _reads_better_factored(best, product):
        return product
    return plain if size(plain) <= 1.1 * size(best) and best != product else best


def _reads_better_factored(total: Expr, product: Expr) -> bool:
    has_shared_factor = len(Mul.make_args(product.as_numer_denom()[0].as_coeff_Mul()[1])) > 1
    fractions = [bool(term.as_numer_denom()[1].free_symbols) for term in Add.make_args(total)]
    is_like_odds = any(fractions) and len(total.free_symbols) == 1 and any(map(is_negative, total.args))
    return has_shared_factor or (total.is_Add and (all(fractions) or is_like_odds))


def _by_denominator(total: Expr) -> Expr:
    """With the terms that share a denominator written over it once."""
    groups: dict[Expr, list[Expr]] = {}
    for top, bottom in (term.as_numer_denom() for term in Add.make_args(total)) if total.is_Add else ():
        groups.setdefault(bottom, []).append(top)
    if not any(len(tops) > 1 and bottom.free_symbols for bottom, tops in groups.items()):
        return total
    return Add(*(Add(*tops) / bottom for bottom, tops in groups.items()))


def _direction(value: Expr, facts: Facts) -> int:
    return {PLUS: 1, NEGATIVE: -1}.get(facts.signs(value), 0)


def peel(left: Expr, right: Expr, x: Symbol, facts: Facts) -> Peeled:
    """Undo the outermost operation on the left. Raises Stuck if it has no single inverse."""
    if left.is_Add or left.is_Mul:
        moving = [arg for arg in left.args if depends(arg, x)]
        rest = left.func(*(arg for arg in left.args if arg not in moving))
        if len(moving) > 1 and left.is_Add and (gathered := _gathered(left, right, x, facts)):
            return gathered
        if left.is_Add and rest != 0 and len(moving) == 1:
            verb, amount = ("add", -rest) if rest.could_extract_minus_sign() else ("subtract", rest)
            return Peeled(moving[0], right - rest, 1, Prose(verb + " {}", amount))
        if left.is_Mul and rest != 1:
            is_fraction = rest.as_numer_denom()[0] in (1, -1)
            reason = Prose("multiply by {}", 1 / rest) if is_fraction else Prose("divide by {}", rest)
            return Peeled(Mul(*moving), right / rest, _direction(rest, facts), reason)
        if left.is_Mul and (gathered := _gathered(left, right, x, facts)):
            return gathered
    elif left.is_Pow and not depends(left.base, x):
        rate = log(left.base)
        return Peeled(left.exp * rate, log(right), 1, Prose("take logarithms"))
    elif left.is_Pow and left.exp.is_odd and left.exp != -1 and facts.negative(left.base):
        return Peeled(left.base, -((-right) ** (1 / left.exp)), 0, Prose("take the real root"))
    elif left.is_Pow and not depends(left.exp, x) and (side := _direction(left.base, facts) or int(left.exp == -1)):
        reason = Prose("take reciprocals") if left.exp == -1 else Prose("raise to the power {}", 1 / left.exp)
        root = side * right ** (1 / left.exp) if left.exp.is_even else right ** (1 / left.exp)
        if side > 0 or left.exp.is_even or left.exp == -1:
            return Peeled(left.base, root, _direction(left.exp, facts) * facts.positive(left.base), reason)
    elif left.is_Pow and left.exp.is_odd and (side := _direction(right, facts)):
        return Peeled(left.base, side * (side * right) ** (1 / left.exp), 0, Prose("take the real root"))
    elif isinstance(left, cos) and facts.holds(Compare(0, "<=", left.args[0], "<=", pi)):
        return Peeled(left.args[0], acos(right), 0, Prose("take the inverse cosine"))
    elif isinstance(left, sin) and facts.holds(Compare(-pi / 2, "<=", left.args[0], "<=", pi / 2)):
        return Peeled(left.args[0], asin(right), 0, Prose("take the inverse sine"))
    elif isinstance(left, tan) and facts.holds(Compare(-pi / 2, "<", left.args[0], "<", pi / 2)):
        return Peeled(left.args[0], atan(right), 0, Prose("take the inverse tangent"))
    elif type(left) in _INVERSES:
        inverse, name = _INVERSES[type(left)]
        return Peeled(left.args[0], inverse(right), 1, Prose(name))
    raise Stuck


def _gathered(left: Expr, right: Expr, x: Symbol, facts: Facts) -> Peeled | None:
    """Where the unknown occurs several times, but the equation is linear in one part that holds it."""
    stand_in = Dummy()
    for part in dict.fromkeys(node for node in subexpressions(left) if node is not left and depends(node, x)):
        replaced = substitute(left, {part: stand_in})
        if depends(replaced, x):
            continue
        top, bottom = (replaced - right).as_numer_denom()
        if line := linear(top, stand_in):
            slope = neat(line[0], facts)
            turn = 0 if depends(bottom, stand_in) else _direction(slope * bottom, facts)
            return Peeled(part, neat(-line[1] / slope, facts), turn, Prose("collect the terms in {}", part))
    return None


def isolate(left: Expr, right: Expr, x: Symbol, facts: Facts) -> list[Peeled]:
    """The steps from left = right to x = ..."""
    steps: list[Peeled] = []
    while left != x:
        step = peel(left, right, x, facts)
        left, right = step.left, neat(step.right, facts)
        steps.append(Peeled(left, right, step.direction, step.reason))
    return steps


def quadratic_roots(coefficients: dict[int, Expr], facts: Facts, is_real: bool = False) -> list[Expr]:
    a, b, c = (coefficients.get(degree, S.Zero) for degree in (2, 1, 0))
    discriminant = neat(b**2 - 4 * a * c, facts)
    if not is_real and facts.decide(Compare(discriminant, "<", 0)):
        return []
    root = merged(sqrt(oriented(factored(discriminant), facts)), facts)
    return list(dict.fromkeys(neat((-b + sign * root) / (2 * a), facts) for sign in (-1, 1)))


def zeros(expression: Expr, x: Symbol, facts: Facts) -> list[Expr]:
    """Every real x at which the expression is 0, and perhaps some that lie outside the facts' range."""
    if not depends(expression, x) or not facts.signs(expression) & ZERO:
        return []
    if line := linear(expression, x):
        return [neat(-line[1] / line[0], facts)]
    sums = (factor for factor in Mul.make_args(expression) if factor.is_Add)
    if any(occurrences(total, x) > 1 for total in sums):
        expression = factored(expression)
    found: list[Expr] = []
    for base, power in map(base_and_exponent, Mul.make_args(expression)):
        if depends(base, x) and facts.signs(base) & ZERO and not facts.negative(power):
            found += _solutions(base, S.Zero, x, facts)
    return list(dict.fromkeys(found))


def _solutions(left: Expr, right: Expr, x: Symbol, facts: Facts) -> list[Expr]:
    if left == x:
        return [neat(right, facts)]
    if facts.holds(Compare(left, "!=", right)):
        return []
    is_even = isinstance(left, Absolute) or (left.is_Pow and left.exp.is_even)
    if is_even or isinstance(left, exp) or (left.is_Pow and not left.exp.is_Integer):
        reaches_zero = isinstance(left, Absolute) or (
            left.is_Pow and facts.positive(left.exp) and depends(left.base, x)
        )
        if not facts.decide(Compare(right, ">=" if reaches_zero else ">", 0)):
            return []
    if is_even:
        radius = right ** (1 / left.exp) if left.is_Pow else right
        return [root for side in (-radius, radius) for root in _solutions(left.args[0], side, x, facts)]
    if left.is_Pow and depends(left.base, x) and not depends(left.exp, x) and (right == 0 or not left.exp.is_Integer):
        return (
            [] if right == 0 and facts.negative(left.exp) else _solutions(left.base, right ** (1 / left.exp), x, facts)
        )
    coefficients = polynomial(left - right, x)
    if coefficients and max(coefficients) == 2 and 1 in coefficients:
        return quadratic_roots(coefficients, facts)
    try:
        step = peel(left, right, x, facts)
    except Stuck:
        if coefficients and all(value.is_Rational for value in coefficients.values()):
            return _rational_polynomial_roots(left - right, x, facts)
        raise
    if isinstance(left, atan | asin | Phi | tanh | sin | cos) and substitute(left, {left.args[0]: step.right}) != right:
        raise Stuck
    return _solutions(step.left, step.right, x, facts)


def _rational_polynomial_roots(curve: Expr, x: Symbol, facts: Facts) -> list[Expr]:
    """A root with no formula matters only if it lies in the range."""
    if any(facts.holds(Compare(x, "!=", Rational(root.evalf(30)))) is not True for root in Poly(curve, x).real_roots()):
        raise Stuck
    return []


def solved(comparison: Basic, preferred: Sequence[Symbol], facts: Facts) -> Basic:
    """A comparison as a textbook states it: α > 2, and not 2 − α < 0."""
    if not isinstance(comparison, Compare) or len(comparison.links) != 1:
        return comparison
    first, operator, second = comparison.links[0]
    difference = first - second
    candidates = [*preferred, *sorted(difference.free_symbols, key=str)]
    for x in (symbol for symbol in candidates if depends(difference, symbol) and facts.value(symbol) is None):
        try:
            return _solved_for(difference, operator, x, facts)
        except (Stuck, CannotDerive):
            continue
    above = [term for term in Add.make_args(difference) if not term.could_extract_minus_sign()]
    return Compare(Add(*above), operator, Add(*above) - difference)


def _solved_for(left: Expr, operator: str, x: Symbol, facts: Facts) -> Compare:
    right = S.Zero
    while left != x:
        if isinstance(left, floor | ceiling) and facts.is_integer(right) and operator not in ("=", "!="):
            # ⌊x⌋ ≥ n says x ≥ n, and ⌊x⌋ > n says x ≥ n + 1.
            upward, is_floor = operator[0] == ">", isinstance(left, floor)
            step = (1 if is_floor else -1) * ((len(operator) == 1) == (upward == is_floor))
            left, right, operator = left.args[0], right + step, operator[0] + "=" * (upward == is_floor)
            continue
        needs_positive = isinstance(left, exp) or left.is_Pow
        peeled = peel(left, right, x, facts)
        if (
            not peeled.direction
            or (needs_positive and not facts.positive(right))
            or isinstance(left, atan | asin | Phi | tanh)
        ):
            raise Stuck
        left, right, operator = peeled.left, peeled.right, operator if peeled.direction > 0 else MIRRORED[operator]
    return Compare(x, operator, neat(expand_logs(right, facts), facts))
