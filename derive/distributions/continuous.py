"""The continuous families."""

from __future__ import annotations

from sympy import Expr, S, beta, exp, gamma, log, pi, sqrt

from derive.core.law import Span
from derive.core.logic import Compare
from derive.core.nodes import Absolute
from derive.distributions.family import POSITIVE, REAL, Family, Parameter, x


def _real_line(*_: Expr) -> Span:
    return Span()


def _above_zero(*_: Expr) -> Span:
    return Span(S.Zero)


def _from_zero(*_: Expr) -> Span:
    return Span(S.Zero, low_closed=True)


def _rate(letter: str, *reciprocals: str) -> Parameter:
    return Parameter(letter, "rate", POSITIVE, dict.fromkeys(reciprocals, lambda scale: 1 / scale))


def _variance(role: str) -> Parameter:
    squared = dict.fromkeys(("sd", "std", "sigma", "scale"), lambda sd: sd**2)
    return Parameter("v", role, POSITIVE, {**squared, "var": lambda v: v, "precision": lambda tau: 1 / tau})


def _location_and_scale(location: str, scale: str) -> tuple[Parameter, ...]:
    return Parameter(location, "location", REAL), Parameter(scale, "scale", POSITIVE)


def _shape_and_scale(shape: str, scale: str) -> tuple[Parameter, ...]:
    return Parameter(shape, "shape", POSITIVE), Parameter(scale, "scale", POSITIVE)


CONTINUOUS = (
    Family(
        "Uniform",
        (Parameter("a", "lower end", REAL), Parameter("b", "upper end", REAL)),
        density=lambda a, b: 1 / (b - a),
        support=Span.closed,
        constraints=lambda a, b: [Compare(a, "<", b)],
        sampler=lambda rng, size, a, b: rng.uniform(a, b, size),
        aliases=("U", "Unif"),
    ),
    Family(
        "Normal",
        (Parameter("mu", "mean", REAL), _variance("variance")),
        density=lambda mu, v: exp(-((x - mu) ** 2 / v) / 2) / sqrt(2 * pi * v),
        support=_real_line,
        sampler=lambda rng, size, mu, v: rng.normal(mu, v**0.5, size),
        aliases=("N", "Gaussian", "Norm"),
    ),
    Family(
        "LogNormal",
        (Parameter("mu", "log-mean", REAL), _variance("log-variance")),
        density=lambda mu, v: exp(-((log(x) - mu) ** 2 / v) / 2) / (x * sqrt(2 * pi * v)),
        support=_above_zero,
        sampler=lambda rng, size, mu, v: rng.lognormal(mu, v**0.5, size),
    ),
    Family(
        "HalfNormal",
        (Parameter("sigma", "scale", POSITIVE),),
        density=lambda sigma: sqrt(2 / pi) / sigma * exp(-(x**2) / (2 * sigma**2)),
        support=_from_zero,
        sampler=lambda rng, size, sigma: abs(rng.normal(0, sigma, size)),
    ),
    Family(
        "Exponential",
        (_rate("lambda", "scale", "mean"),),
        density=lambda rate: rate * exp(-rate * x),
        support=_from_zero,
        sampler=lambda rng, size, rate: rng.exponential(1 / rate, size),
        aliases=("Exp", "Expo"),
    ),
    Family(
        "Gamma",
        (Parameter("alpha", "shape", POSITIVE), _rate("beta", "scale")),
        density=lambda shape, rate: rate**shape / gamma(shape) * x ** (shape - 1) * exp(-rate * x),
        support=_from_zero,
        sampler=lambda rng, size, shape, rate: rng.gamma(shape, 1 / rate, size),
        aliases=("Gam", "Ga"),
    ),
    Family(
        "InverseGamma",
        _shape_and_scale("alpha", "beta"),
        density=lambda shape, scale: scale**shape / gamma(shape) * x ** (-shape - 1) * exp(-scale / x),
        support=_above_zero,
        sampler=lambda rng, size, shape, scale: scale / rng.gamma(shape, 1, size),
        aliases=("InvGamma",),
    ),
    Family(
        "ChiSquared",
        (Parameter("k", "degrees of freedom", POSITIVE),),
        density=lambda k: x ** (k / 2 - 1) * exp(-x / 2) / (2 ** (k / 2) * gamma(k / 2)),
        support=_from_zero,
        sampler=lambda rng, size, k: rng.chisquare(k, size),
        aliases=("ChiSquare", "Chi2"),
    ),
    Family(
        "Beta",
        (Parameter("alpha", "first shape", POSITIVE), Parameter("beta", "second shape", POSITIVE)),
        density=lambda a, b: x ** (a - 1) * (1 - x) ** (b - 1) / beta(a, b, evaluate=False),
        support=lambda a, b: Span.closed(S.Zero, S.One),
        sampler=lambda rng, size, a, b: rng.beta(a, b, size),
        aliases=("Bet",),
    ),
    Family(
        "Weibull",
        _shape_and_scale("k", "lambda"),
        density=lambda k, scale: k / scale * (x / scale) ** (k - 1) * exp(-((x / scale) ** k)),
        support=_from_zero,
        sampler=lambda rng, size, k, scale: scale * rng.weibull(k, size),
    ),
    Family(
        "Rayleigh",
        (Parameter("sigma", "scale", POSITIVE),),
        density=lambda sigma: x / sigma**2 * exp(-(x**2) / (2 * sigma**2)),
        support=_from_zero,
        sampler=lambda rng, size, sigma: rng.rayleigh(sigma, size),
    ),
    Family(
        "Pareto",
        _shape_and_scale("alpha", "m"),
        density=lambda shape, m: shape * m**shape * x ** (-shape - 1),
        support=lambda shape, m: Span(m, low_closed=True),
        sampler=lambda rng, size, shape, m: m * (1 + rng.pareto(shape, size)),
    ),
    Family(
        "Laplace",
        _location_and_scale("mu", "b"),
        density=lambda mu, b: exp(-Absolute(x - mu) / b) / (2 * b),
        support=_real_line,
        sampler=lambda rng, size, mu, b: rng.laplace(mu, b, size),
    ),
    Family(
        "Logistic",
        _location_and_scale("mu", "s"),
        density=lambda mu, s: exp(-((x - mu) / s)) / (s * (1 + exp(-((x - mu) / s))) ** 2),
        support=_real_line,
        sampler=lambda rng, size, mu, s: rng.logistic(mu, s, size),
    ),
    Family(
        "Gumbel",
        _location_and_scale("mu", "beta"),
        density=lambda mu, scale: exp(-((x - mu) / scale) - exp(-((x - mu) / scale))) / scale,
        support=_real_line,
        sampler=lambda rng, size, mu, scale: rng.gumbel(mu, scale, size),
    ),
    Family(
        "Cauchy",
        _location_and_scale("x_0", "gamma"),
        density=lambda centre, scale: 1 / (pi * scale * (1 + ((x - centre) / scale) ** 2)),
        support=_real_line,
        sampler=lambda rng, size, centre, scale: centre + scale * rng.standard_cauchy(size),
    ),
    Family(
        "StudentT",
        (Parameter("nu", "degrees of freedom", POSITIVE),),
        density=lambda nu: gamma((nu + 1) / 2) / (sqrt(nu * pi) * gamma(nu / 2)) * (1 + x**2 / nu) ** (-(nu + 1) / 2),
        support=_real_line,
        sampler=lambda rng, size, nu: rng.standard_t(nu, size),
        aliases=("StudentsT", "Student", "t"),
    ),
)
