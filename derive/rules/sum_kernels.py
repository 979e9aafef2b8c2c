"""The standard sums."""

from __future__ import annotations

from sympy import Add, Expr, Mul, S, apart, bernoulli, beta, binomial, exp, factorial, log, zeta

from derive.core.algebra import base_and_exponent, expand, linear, separate
from derive.core.exact import substitute
from derive.core.facts import ZERO
from derive.core.logic import Compare, equation
from derive.core.nodes import Binder, DerivativeAt, Factors, Quotient, Terms, depends
from derive.core.rational import factored
from derive.rules.powers import merged
from derive.rules.rule import Context, Rewrite, rewrite
from derive.rules.summand import summand


def _times(constant: Expr, value: Expr) -> Expr:
    return value if constant == 1 else Factors(constant, value)


def _require_contracting(ratio: Expr, context: Context) -> None:
    context.require(Compare(ratio, "<", 1), Compare(ratio, ">", -1))


def power_sum(node: Binder, context: Context) -> Rewrite | None:
    """Σ k^m from 1 to n is a polynomial in n (Faulhaber's formula)."""
    k = node.variable
    base, degree = base_and_exponent(node.body)
    if node.high is S.Infinity or node.low is S.NegativeInfinity:
        return None
    if node.body == 1:
        return rewrite(node.high - node.low + 1, "count the terms")
    if base != k or not degree.is_Integer or degree < 1:
        return None
    n = context.fresh("n m", node)
    formula = factored(expand((bernoulli(degree + 1, n + 1) - bernoulli(degree + 1, 1)) / (degree + 1)))
    upper, lower = (
        substitute(formula, {n: Factors(end) if end.is_number else end}) for end in (node.high, node.low - 1)
    )
    value = upper if node.low in (0, 1) else Terms(upper, -Factors(lower))
    return rewrite(value, "{}", equation(node.func(node.body, k, 1, n), formula))


def geometric_sum(node: Binder, context: Context) -> Rewrite | None:
    """Σ r^k from a to b is (r^a − r^(b+1))/(1 − r); a factor k(k − 1)… in front comes from differentiating in r."""
    parts = summand(node)
    order = parts.falling_order
    if parts.others or not parts.geometric or order is None or node.low is S.NegativeInfinity:
        return None
    ratio, is_series = merged(parts.ratio, context.facts), node.high is S.Infinity
    if context.facts.signs(ratio - 1) == ZERO:
        return rewrite(parts.first * node.over(parts.front), "the ratio is 1")
    if is_series:
        _require_contracting(ratio, context)
    name, r = "geometric series" if is_series else "finite geometric sum", context.fresh("r q s", node)
    if order == 0:
        first = merged(substitute(node.body, {node.variable: node.low}), context.facts)
        beyond = merged(substitute(node.body, {node.variable: node.high + 1}), context.facts) if not is_series else 0
        top = first if is_series else Terms(first, -Factors(beyond))
        return rewrite(Quotient(top, Terms(1, -Factors(ratio))), name + " with ratio {}", ratio)
    low = S.Zero if node.low.is_Integer and 0 <= node.low <= order else node.low
    closed = (r**low - (0 if is_series else r ** (node.high + 1))) / (1 - r)
    constant = merged(parts.first * ratio**order, context.facts)
    identity = equation(node.over(parts.front * r ** (node.variable - order)), DerivativeAt(closed, r, r, order))
    return rewrite(_times(constant, DerivativeAt(closed, r, ratio, order)), name + ": {}", identity)


def exponential_series(node: Binder, context: Context) -> Rewrite | None:
    """Σ a^k/k! = e^a"""
    parts = summand(node)
    if (node.low, node.high) != (0, S.Infinity) or parts.front != 1 or parts.others != {factorial(node.variable): -1}:
        return None
    ratio = merged(parts.ratio, context.facts)
    return rewrite(_times(parts.first, exp(ratio)), "exponential series in {}", ratio)


def logarithmic_series(node: Binder, context: Context) -> Rewrite | None:
    """Σ r^k/k from 1 is −log(1 − r), for |r| < 1"""
    parts = summand(node)
    if (node.low, node.high) != (1, S.Infinity) or parts.front != 1 or parts.others != {node.variable: -1}:
        return None
    _require_contracting(parts.ratio, context)
    return rewrite(_times(parts.first, -log(1 - parts.ratio)), "logarithmic series")


def zeta_series(node: Binder, context: Context) -> Rewrite | None:
    """Σ k^(−s) from 1 is ζ(s), for s > 1"""
    base, power = base_and_exponent(node.body)
    if (node.low, node.high, base) != (1, S.Infinity, node.variable) or depends(power, base):
        return None
    context.require(Compare(-power, ">", 1))
    return rewrite(zeta(-power), "series for the zeta function")


def telescoping_series(node: Binder, _: Context) -> Rewrite | None:
    """Σ (1/(k + a) − 1/(k + b)) leaves its first b − a terms."""
    k = node.variable
    if node.high is not S.Infinity or node.body.is_Add or not node.body.is_rational_function(k):
        return None
    split = apart(node.body, k)
    poles = []
    for term in Add.make_args(split):
        weight, moving = separate(term, k)
        if (line := linear(1 / moving, k)) is None:
            return None
        poles.append((weight / line[0], node.low + line[1] / line[0]))
    if expand(Add(*(weight for weight, _ in poles))) != 0 or not all(
        (start - poles[0][1]).is_Integer for _, start in poles
    ):
        return None
    last = max((start for _, start in poles), key=lambda start: int(start - poles[0][1]))
    left = [weight / (start + step) for weight, start in poles for step in range(last - start)]
    return rewrite(Terms(*left), "the series telescopes, as {}", equation(node.body, split))


def _binomials(node: Binder) -> list[Expr]:
    parts = summand(node)
    return [base for base, power in parts.others.items() if isinstance(base, binomial) and power == 1]


def binomial_theorem(node: Binder, context: Context) -> Rewrite | None:
    """Σ C(n, k) a^k b^(n−k) = (a + b)^n"""
    parts, k, n = summand(node), node.variable, node.high
    if node.low != 0 or parts.front != 1 or n is S.Infinity or parts.others != {binomial(n, k): 1}:
        return None
    rising = [
        (base, slope, offset)
        for base, slope, offset in parts.geometric
        if not slope.could_extract_minus_sign() or base is S.Exp1
    ]
    a = Mul(*(base**slope for base, slope, _ in rising))
    b = a / parts.ratio
    constant = merged(parts.first / b**n, context.facts)
    return rewrite(_times(constant, Terms(Factors(a), Factors(b)) ** n), "binomial theorem")


def negative_binomial_series(node: Binder, context: Context) -> Rewrite | None:
    """Σ C(k + r − 1, k) q^k = (1 − q)^(−r), for |q| < 1"""
    parts, k, found = summand(node), node.variable, _binomials(node)
    if (node.low, node.high) != (0, S.Infinity) or parts.front != 1 or len(parts.others) != 1 or not found:
        return None
    top, bottom = found[0].args
    if bottom != k or depends(top - k, k):
        return None
    ratio = merged(parts.ratio, context.facts)
    _require_contracting(ratio, context)
    return rewrite(_times(parts.first, Terms(1, -Factors(ratio)) ** (k - top - 1)), "negative binomial series")


def vandermonde_identity(node: Binder, _: Context) -> Rewrite | None:
    """Σ C(a, k) C(b, n − k) = C(a + b, n)"""
    found, k, n = _binomials(node), node.variable, node.high
    if node.low != 0 or len(found) != 2 or node.body != Mul(*found) or any(depends(call.args[0], k) for call in found):
        return None
    if {call.args[1] for call in found} != {k, n - k}:
        return None
    return rewrite(binomial(found[0].args[0] + found[1].args[0], n), "Vandermonde's identity")


def beta_binomial_sum(node: Binder, _: Context) -> Rewrite | None:
    """Σ C(n, k) B(k + a, n − k + b) = B(a, b), by the binomial theorem under the Beta integral."""
    k, n = node.variable, node.high
    if node.low != 0 or n is S.Infinity or not node.body.has(beta):
        return None
    rest = node.body / binomial(n, k)
    if not isinstance(rest, beta):
        return None
    for first, second in (rest.args, rest.args[::-1]):
        a, b = first - k, second - n + k
        if not depends(a, k) and not depends(b, k):
            return rewrite(beta(a, b, evaluate=False), "binomial theorem under the Beta integral")
    return None
