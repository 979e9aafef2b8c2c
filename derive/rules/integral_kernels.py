"""The standard integrals. A factor of log x comes from differentiating a kernel in its exponent."""

from __future__ import annotations

from sympy import Add, Expr, S, Symbol, beta, cos, exp, factorial, factorial2, gamma, pi, sin, sqrt

from derive.core import make
from derive.core.algebra import expand, is_natural, linear, polynomial
from derive.core.exact import substitute
from derive.core.limits import MOMENT_ORDER
from derive.core.logic import AllOf, Compare, equation
from derive.core.nodes import Binder, DerivativeAt, Factors, IncompleteBeta, LowerGamma, Phi, Terms, UpperGamma
from derive.rules.integrand import integrand
from derive.rules.powers import merged, root_of
from derive.rules.rule import Context, Rewrite, rewrite
from derive.rules.special import at_point

_HIGHEST_BY_HAND = 8
_MOST_PARTS = 4


def _kernel(value: Expr, at: dict[Symbol, Expr], orders: dict[Symbol, int], name: str) -> Rewrite:
    """The kernel's value at the point, differentiated as often as there are logarithms."""
    value = at_point(value, {symbol: point for symbol, point in at.items() if not orders.get(symbol)})
    for symbol, order in orders.items():
        value = DerivativeAt(value, symbol, at[symbol], order) if order else value
    moved = [symbol for symbol, order in orders.items() if order]
    reason = name + (", differentiated in " + " and ".join("{}" for _ in moved) if moved else "")
    details = [equation(symbol, point) for symbol, point in at.items()]
    return rewrite(
        value, reason, *moved, detail=None if moved else details[0] if len(details) == 1 else AllOf(*details)
    )


def gamma_integral(node: Binder, context: Context) -> Rewrite | None:
    """∫₀^∞ x^(s−1) e^(−bx) dx = Γ(s)/b^s, for s > 0 and b > 0"""
    parts, x = integrand(node), node.variable
    rate = parts.rate(1)
    if rate is None or (node.low, node.high) != (0, S.Infinity) or not parts.is_made_of(x):
        return None
    s, shape = context.fresh("s r a", node), parts.power(x) + 1
    context.require(Compare(shape, ">", 0), Compare(rate, ">", 0))
    return _kernel(
        gamma(s) * merged(make.power(rate, -s), context.facts), {s: shape}, {s: parts.logs.get(x, 0)}, "Gamma integral"
    )


def incomplete_gamma_integral(node: Binder, context: Context) -> Rewrite | None:
    """∫₀^c x^(s−1) e^(−bx) dx = γ(s, bc)/b^s, and from c to ∞ it is Γ(s, bc)/b^s"""
    parts, x, facts = integrand(node), node.variable, context.facts
    rate, shape = parts.rate(1), parts.power(x) + 1
    if rate is None or parts.logs or not parts.is_made_of(x) or not facts.nonnegative(node.low):
        return None
    is_elementary = is_natural(shape) and shape <= _MOST_PARTS + 1
    if is_elementary or not facts.positive(rate) or not (facts.positive(shape) or (shape == 0 and node.low != 0)):
        return None
    if node.low == 0:
        value = LowerGamma(shape, rate * node.high)
    elif node.high is S.Infinity:
        value = UpperGamma(shape, rate * node.low)
    else:
        value = Terms(UpperGamma(shape, rate * node.low), -UpperGamma(shape, rate * node.high))
    return rewrite(value * rate**-shape, "incomplete Gamma integral")


def _beta_shapes(node: Binder) -> tuple[Expr, Expr] | None:
    parts, x = integrand(node), node.variable
    present = {*parts.powers, *parts.logs}
    if parts.exponent != 0 or present != {x, 1 - x}:
        return None
    a, b = parts.power(x) + 1, parts.power(1 - x) + 1
    is_short_polynomial = (not parts.logs and is_natural(b) and b <= 2) or (
        not parts.logs and is_natural(a) and is_natural(b) and a + b <= _HIGHEST_BY_HAND and b <= 3
    )
    return None if is_short_polynomial else (a, b)


def beta_integral(node: Binder, context: Context) -> Rewrite | None:
    """∫₀¹ x^(a−1) (1 − x)^(b−1) dx = B(a, b), for a > 0 and b > 0"""
    if (node.low, node.high) != (0, 1) or (shapes := _beta_shapes(node)) is None:
        return None
    context.require(*(Compare(shape, ">", 0) for shape in shapes))
    logs, x = integrand(node).logs, node.variable
    a, b = context.fresh("a r", node), context.fresh("b s", node)
    return _kernel(
        beta(a, b), {a: shapes[0], b: shapes[1]}, {a: logs.get(x, 0), b: logs.get(1 - x, 0)}, "Beta integral"
    )


def incomplete_beta_integral(node: Binder, context: Context) -> Rewrite | None:
    """∫₀^c x^(a−1) (1 − x)^(b−1) dx = B(a, b) I(c; a, b)"""
    shapes = _beta_shapes(node)
    if shapes is None or integrand(node).logs or not all(map(context.facts.positive, shapes)):
        return None
    if not context.facts.holds(AllOf(Compare(node.low, ">=", 0), Compare(node.high, "<=", 1))):
        return None
    upper = S.One if node.high == 1 else IncompleteBeta(*shapes, node.high)
    share = upper if node.low == 0 else Terms(upper, -IncompleteBeta(*shapes, node.low))
    return rewrite(Factors(at_point(beta(*shapes, evaluate=False), {}), share), "incomplete Beta integral")


def beta_prime_integral(node: Binder, context: Context) -> Rewrite | None:
    """∫₀^∞ x^(a−1) (1 + x)^(−c) dx = B(a, c − a), for 0 < a < c"""
    parts, x = integrand(node), node.variable
    if (node.low, node.high) != (0, S.Infinity) or parts.exponent != 0 or 1 + x not in parts.powers:
        return None
    if not parts.is_made_of(x, 1 + x):
        return None
    first, total = parts.power(x) + 1, -parts.power(1 + x)
    second = expand(total - first)
    context.require(Compare(first, ">", 0), Compare(second, ">", 0))
    name = "Beta integral of the second kind"
    a, c = context.fresh("a r", node), context.fresh("c s v" if parts.logs else "b s v", node)
    if not parts.logs:
        return _kernel(beta(a, c), {a: first, c: second}, {}, name)
    orders = {a: parts.logs.get(x, 0), c: parts.logs.get(1 + x, 0)}
    fixed = {symbol: point for symbol, point in ((a, first), (c, total)) if not orders[symbol]}
    return _kernel(
        (-1) ** orders[c] * substitute(beta(a, c - a, evaluate=False), fixed), {a: first, c: total}, orders, name
    )


def gaussian_integral(node: Binder, context: Context) -> Rewrite | None:
    """∫ x^(2m) e^(−ax²) dx over the real line is (2m − 1)!!/(2a)^m · √(π/a), for a > 0"""
    parts, x = integrand(node), node.variable
    rate, degree = parts.rate(2), parts.power(x)
    if rate is None or parts.logs or not parts.is_made_of(x) or node.high is not S.Infinity:
        return None
    is_half = node.low == 0 and degree == 0
    if not is_half and (node.low is not S.NegativeInfinity or not degree.is_even or degree < 0):
        return None
    context.require(Compare(rate, ">", 0))
    whole = sqrt(pi) * root_of(rate, -S.Half, context.facts)
    if is_half:
        return rewrite(Factors(S.Half, whole), "half of the Gaussian integral")
    if degree == 0:
        return rewrite(whole, "Gaussian integral")
    if degree.is_number and degree > 10 * MOMENT_ORDER:
        return None
    moment = factorial2(degree - 1) / (2 * rate) ** (degree / 2)
    return rewrite(whole if moment == 1 else Factors(moment, whole), "Gaussian integral with the factor {}", x**degree)


def gaussian_wave_integral(node: Binder, context: Context) -> Rewrite | None:
    """∫ cos(bx + c) e^(−ax²) dx over the real line is cos(c) e^(−b²/4a) √(π/a), and likewise for the sine"""
    parts, rate = integrand(node), integrand(node).rate(2)
    if (
        rate is None
        or parts.logs
        or (node.low, node.high) != (S.NegativeInfinity, S.Infinity)
        or len(parts.powers) != 1
    ):
        return None
    ((wave, power),) = parts.powers.items()
    if power != 1 or not isinstance(wave, sin | cos) or not (line := linear(wave.args[0], node.variable)):
        return None
    context.require(Compare(rate, ">", 0))
    value = wave.func(line[1]) * exp(-(line[0] ** 2) / (4 * rate)) * sqrt(pi / rate)
    return rewrite(value, "Fourier transform of the Gaussian")


def normal_cdf_integral(node: Binder, _: Context) -> Rewrite | None:
    """∫ e^(−z²/2) dz from a to b is √(2π) (Φ(b) − Φ(a))"""
    parts = integrand(node)
    if parts.rate(2) != S.Half or parts.powers or parts.logs:
        return None
    share = Phi(node.high) if node.low is S.NegativeInfinity else Terms(Phi(node.high), -Phi(node.low))
    return rewrite(Factors(sqrt(2 * pi), share), "definition of the standard normal cdf")


def bessel_integral(node: Binder, context: Context) -> Rewrite | None:
    """∫₀^∞ x^(s−1) e^(−ax − b/x) dx = 2 (b/a)^(s/2) K_s(2√(ab)), which is elementary when 2s is odd"""
    parts, x = integrand(node), node.variable
    order = parts.power(x) + 1
    if (node.low, node.high) != (0, S.Infinity) or parts.logs or not parts.is_made_of(x) or not (2 * order).is_odd:
        return None
    curve = polynomial(expand(parts.exponent * x), x)
    if curve is None or not {0, 2} <= curve.keys() <= {0, 1, 2}:
        return None
    a, b = -curve[2], -curve[0]
    context.require(Compare(a, ">", 0), Compare(b, ">", 0))
    z = merged(2 * sqrt(a * b), context.facts)
    n = abs(order) - S.Half
    series = Add(*(factorial(n + k) / (factorial(k) * factorial(n - k) * (2 * z) ** k) for k in range(n + 1)))
    value = merged(2 * (b / a) ** (order / 2) * sqrt(pi / (2 * z)) * exp(curve.get(1, 0) - z), context.facts)
    names = [context.fresh(options, node) for options in ("a A", "b B")]
    pattern = x ** (order - 1) * exp(-names[0] * x - names[1] / x)
    detail = AllOf(equation(names[0], a), equation(names[1], b))
    return rewrite(value * series, "Bessel integral of {}", pattern, detail=detail)
