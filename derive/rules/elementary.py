"""Integration as a first course does it: antiderivatives, parts and partial fractions."""

from __future__ import annotations

from sympy import Add, Expr, Mul, S, Symbol, apart, asin, atan, cos, exp, log, sin, sqrt
from sympy.simplify.fu import TR8

from derive.core.algebra import base_and_exponent, differentiate, expand, is_natural, linear, polynomial, separate
from derive.core.exact import substitute
from derive.core.facts import ZERO, Facts
from derive.core.logic import AllOf, equation
from derive.core.nodes import Binder, Bracket, Factors, Terms, depends, subexpressions
from derive.core.rational import factored
from derive.notation.layout import ordered_terms
from derive.rules.equations import neat
from derive.rules.growth import Approach
from derive.rules.integrand import integrand
from derive.rules.powers import absolute, merged, oriented
from derive.rules.rule import Context, Rewrite, Stuck, rewrite
from derive.rules.splitting import terms_of

_MOST_PARTS = 6


def primitive(body: Expr, x: Symbol, facts: Facts) -> Expr | None:
    """An antiderivative from the standard table, term by term."""
    if body.is_Add:
        parts = [primitive(term, x, facts) for term in body.args]
        return None if None in parts else Add(*parts)
    constant, moving = separate(body, x)
    if moving.is_Add:
        found = primitive(moving, x, facts)
    else:
        found = (
            x if moving == 1 else _of_linear(moving, x, facts) or _of_quadratic(moving, x, facts) or _of_wave(moving, x)
        )
    return None if found is None else constant * found


def _power_rule(base: Expr, power: Expr, facts: Facts) -> Expr:
    raised = expand(power + 1)
    return log(absolute(base, facts)) if facts.signs(raised) == ZERO else base**raised / raised


def _of_linear(moving: Expr, x: Symbol, facts: Facts) -> Expr | None:
    base, power = base_and_exponent(moving)
    if base is S.Exp1 and (line := linear(power, x)):
        return oriented(1 / line[0], facts) * moving
    if isinstance(moving, sin | cos) and (line := linear(moving.args[0], x)):
        return (sin(moving.args[0]) if isinstance(moving, cos) else -cos(moving.args[0])) / line[0]
    if not depends(power, x) and (line := linear(base, x)):
        return _power_rule(base, power, facts) / line[0]
    return None


def _of_quadratic(moving: Expr, x: Symbol, facts: Facts) -> Expr | None:
    """x e^(−ax²), (Ax + B)/(ax² + bx + c), and √(c − ax²) with its reciprocal."""
    *others, last = sorted(Mul.make_args(moving), key=lambda factor: polynomial(factor, x) is None)
    front, (base, power) = polynomial(Mul(*others), x), base_and_exponent(last)
    curve = polynomial(power if base is S.Exp1 else base, x)
    if front is None or max(front) > 1 or curve is None or max(curve) != 2:
        return None
    a, b, c = (curve.get(degree, S.Zero) for degree in (2, 1, 0))
    if base is S.Exp1:
        return last / (2 * a) if front == {1: 1} and b == 0 else None
    if power == -1 and facts.positive(gap := expand(4 * a * c - b**2)):
        root, share = merged(sqrt(gap), facts), front.get(1, S.Zero) / (2 * a)
        angle = atan(neat((2 * a * x + b) / root, facts))
        return share * log(absolute(base, facts)) + 2 * (front.get(0, 0) - share * b) / root * angle
    if abs(power) == S.Half and not others and b == 0 and facts.negative(a) and facts.positive(c):
        angle = merged(asin(x * sqrt(-a / c)) / sqrt(-a), facts)
        return angle if power < 0 else x * last / 2 + c * angle / 2
    return None


def _of_wave(moving: Expr, x: Symbol) -> Expr | None:
    """e^(ax) sin(bx + c), and likewise with the cosine."""
    factors = sorted(Mul.make_args(moving), key=lambda factor: isinstance(factor, exp))
    if len(factors) != 2 or not isinstance(factors[0], sin | cos) or not isinstance(factors[1], exp):
        return None
    turning, growing = (linear(factor.args[0], x) for factor in factors)
    if turning is None or growing is None:
        return None
    wave, envelope = factors
    return envelope * (growing[0] * wave - differentiate(wave, x)) / (growing[0] ** 2 + turning[0] ** 2)


def _bracket(body: Expr, node: Binder) -> Bracket:
    return Bracket(body, node.variable, node.low, node.high)


def antiderivative(node: Binder, context: Context) -> Rewrite | None:
    found = primitive(node.body, node.variable, context.inside(node))
    if found is None or (node.body.is_Add and not _is_algebraic(node.body, node.variable)):
        return None
    is_power = all(
        base_and_exponent(separate(term, node.variable)[1])[0] in (1, node.variable)
        for term in Add.make_args(node.body)
    )
    return rewrite(_bracket(found, node), "power rule" if is_power and not found.has(log) else "antiderivative")


def _is_algebraic(body: Expr, x: Symbol) -> bool:
    return not any(part.is_Function and depends(part, x) for part in subexpressions(body))


def multiply_out_powers(node: Binder, context: Context) -> Rewrite | None:
    """A sum of powers of x is integrated in one go, and so stays under one sign."""
    x = node.variable
    if node.body.is_Add or not _is_algebraic(node.body, x):
        return None
    terms = [(constant, merged(part, context.inside(node))) for constant, part in terms_of(node.body, x)]
    if len(terms) < 2 or not all(base_and_exponent(part)[0] in (1, x) for _, part in terms):
        return None
    return rewrite(node.over(Terms(*(constant * part for constant, part in terms))), "multiply out")


def reverse_chain_rule(node: Binder, context: Context) -> Rewrite | None:
    """∫ g′ g^s dx = g^(s+1)/(s + 1), and ∫ g′ e^g dx = e^g"""
    x, inside = node.variable, context.inside(node)
    for factor in Mul.make_args(node.body):
        base, power = base_and_exponent(factor)
        inner = power if base is S.Exp1 else base
        if (base is not S.Exp1 and depends(power, x)) or not depends(inner, x):
            continue
        ratio = neat(node.body / factor / differentiate(inner, x), inside)
        if not depends(ratio, x):
            found = ratio * (factor if base is S.Exp1 else _power_rule(base, power, inside))
            return rewrite(_bracket(found, node), "chain rule in reverse, on {}", inner)
    return None


def partial_fractions(node: Binder, context: Context) -> Rewrite | None:
    x = node.variable
    if node.body.is_Add or not node.body.is_rational_function(x) or polynomial(node.body, x):
        return None
    split = apart(node.body, x)
    if not split.is_Add or primitive(split, x, context.inside(node)) is None:
        return None
    return rewrite(node.over(split), "partial fractions")


def products_to_sums(node: Binder, _: Context) -> Rewrite | None:
    """sin a cos b = (sin(a + b) + sin(a − b))/2, and its kin."""
    waves = {base: power for base, power in integrand(node).powers.items() if isinstance(base, sin | cos)}
    if not all(map(is_natural, waves.values())) or sum(waves.values()) < 2:
        return None
    product = Mul(*(base**power for base, power in waves.items()))
    return rewrite(node.over(node.body / product * TR8(product)), "product-to-sum identity")


def first_integral_by_parts(node: Binder, context: Context) -> Rewrite | None:
    """x e^(−bx) has a kernel, but a first course expects to see it done by parts."""
    parts = integrand(node)
    if not linear(parts.exponent, node.variable) or parts.logs or not linear(_polynomial_factor(node), node.variable):
        return None
    is_gamma_integral = (node.low, node.high) == (0, S.Infinity) and not context.is_opening
    return None if parts.obstacles or is_gamma_integral else by_parts(node, context)


def _polynomial_factor(node: Binder) -> Expr:
    return Mul(*(factor for factor in Mul.make_args(node.body) if polynomial(factor, node.variable)))


def log_by_parts(node: Binder, context: Context) -> Rewrite | None:
    """(1 + θx) log(1 + θx) goes by parts whole; multiplied out, each term would be harder."""
    parts = integrand(node)
    if not parts.logs or not parts.powers.keys() <= parts.logs.keys():
        return None
    return reverse_chain_rule(node, context) or by_parts(node, context)


def by_parts(node: Binder, context: Context) -> Rewrite | None:
    """∫ u dv = [uv] − ∫ v du, differentiating a logarithm if there is one, and else a power of x."""
    parts, x, inside = integrand(node), node.variable, context.inside(node)
    inverses = [base for base, power in parts.powers.items() if isinstance(base, atan | asin) and power == 1]
    degree = parts.power(x)
    if len(parts.logs) == 1:
        ((argument, count),) = parts.logs.items()
        u = log(argument) ** count
    elif inverses:
        u = inverses[0]
    elif linear(front := _polynomial_factor(node), x) and parts.rate(2) is None and not _is_algebraic(node.body, x):
        u = front
    elif is_natural(degree) and degree <= _MOST_PARTS and not _is_algebraic(node.body, x):
        u = x ** (degree - 1) if parts.rate(2) is not None else x**degree
    else:
        return None
    rest = node.body / u
    v = primitive(rest, x, inside)
    if v is None or u == 1:
        return None
    v = _vanishing_where_needed(v, u, node, context.facts)
    remainder = merged(v * differentiate(u, x), inside)
    if remainder.is_rational_function(x):
        remainder = oriented(factored(remainder), inside)
    constant, moving = separate(-remainder, x)
    names = context.fresh("u U", node), context.fresh("v V", node)
    detail = AllOf(equation(names[0], u), equation(names[1], v))
    return rewrite(Terms(_bracket(u * v, node), constant * node.over(moving)), "by parts", detail=detail)


def _vanishing_where_needed(v: Expr, u: Expr, node: Binder, facts: Facts) -> Expr:
    """Choose the constant in v so that uv stays finite at an end where a logarithm does not."""
    for end, side in ((node.low, 1), (node.high, -1)) if u.has(log) else ():
        approach = Approach(node.variable, end, side, facts)
        if approach.limit(u).is_infinite and (value := approach.limit(v)) != 0 and not value.is_infinite:
            return neat(v - value, facts)
    return v


def evaluate_bracket(node: Binder, context: Context) -> Rewrite | None:
    facts = context.facts
    high, low = (
        Approach(node.variable, end, side, facts).limit(node.body) for end, side in ((node.high, -1), (node.low, 1))
    )
    if any(value.has(S.Infinity, S.NegativeInfinity, S.NaN, S.ComplexInfinity) for value in (high, low)):
        raise Stuck
    if node.body.is_Add:
        high, low = _term_by_term(node, node.high, high), _term_by_term(node, node.low, low)
    shown = Terms(Factors(high), Mul(-1, Factors(low)))
    return rewrite(shown, "evaluate at the limits")


def _term_by_term(node: Binder, end: Expr, value: Expr) -> Expr:
    """θ³/2 − θ³/3, where the value of the whole would skip to θ³/6."""
    if end.is_infinite or not polynomial(node.body, node.variable):
        return value
    values = [substitute(term, {node.variable: end}) for term in ordered_terms(node.body, [node.variable])]
    values = [term for term in values if term != 0]
    return Terms(*values) if len(values) > 1 else value
