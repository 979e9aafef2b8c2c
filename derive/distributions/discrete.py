"""The discrete families."""

from __future__ import annotations

from sympy import Expr, S, beta, binomial, exp, factorial

from derive.core.law import Span
from derive.core.logic import Compare
from derive.core.nodes import Maximum, Minimum
from derive.distributions.family import COUNT, INTEGER, POSITIVE, PROBABILITY, SIZE, SUCCESS, Family, Parameter, x

_TRIALS = Parameter("n", "number of trials", SIZE)
_CHANCE = Parameter("p", "success probability", PROBABILITY)
_NONZERO_CHANCE = Parameter("p", "success probability", SUCCESS)


def _from_zero(*_: Expr) -> Span:
    return Span.closed(S.Zero, S.Infinity)


DISCRETE = (
    Family(
        "Bernoulli",
        (_CHANCE,),
        density=lambda p: p**x * (1 - p) ** (1 - x),
        support=lambda p: Span.closed(S.Zero, S.One),
        sampler=lambda rng, size, p: rng.binomial(1, p, size),
        discrete=True,
        aliases=("Ber", "Bern"),
    ),
    Family(
        "Binomial",
        (_TRIALS, _CHANCE),
        density=lambda n, p: binomial(n, x) * p**x * (1 - p) ** (n - x),
        support=lambda n, p: Span.closed(S.Zero, n),
        sampler=lambda rng, size, n, p: rng.binomial(round(n), p, size),
        discrete=True,
        aliases=("Bin", "Binom"),
    ),
    Family(
        "Poisson",
        (Parameter("lambda", "rate", POSITIVE),),
        density=lambda rate: rate**x * exp(-rate) / factorial(x),
        support=_from_zero,
        sampler=lambda rng, size, rate: rng.poisson(rate, size),
        discrete=True,
        aliases=("Poi", "Pois", "Poiss", "Po"),
    ),
    Family(
        "Geometric",
        (_NONZERO_CHANCE,),
        density=lambda p: p * (1 - p) ** (x - 1),
        support=lambda p: Span.closed(S.One, S.Infinity),
        sampler=lambda rng, size, p: rng.geometric(p, size),
        discrete=True,
        aliases=("Geom", "Geo"),
        note="counting the trials up to the first success",
    ),
    Family(
        "NegativeBinomial",
        (Parameter("r", "number of successes", POSITIVE), _NONZERO_CHANCE),
        density=lambda r, p: binomial(x + r - 1, x) * p**r * (1 - p) ** x,
        support=_from_zero,
        sampler=lambda rng, size, r, p: rng.negative_binomial(r, p, size),
        discrete=True,
        aliases=("NegBin", "NB"),
        note="counting the failures before the last success",
    ),
    Family(
        "DiscreteUniform",
        (Parameter("a", "first value", INTEGER), Parameter("b", "last value", INTEGER)),
        density=lambda a, b: 1 / (b - a + 1),
        support=Span.closed,
        constraints=lambda a, b: [Compare(a, "<=", b)],
        sampler=lambda rng, size, a, b: rng.integers(round(a), round(b), size, endpoint=True),
        discrete=True,
    ),
    Family(
        "BetaBinomial",
        (_TRIALS, Parameter("alpha", "first shape", POSITIVE), Parameter("beta", "second shape", POSITIVE)),
        density=lambda n, a, b: binomial(n, x) * beta(x + a, n - x + b) / beta(a, b, evaluate=False),
        support=lambda n, a, b: Span.closed(S.Zero, n),
        sampler=lambda rng, size, n, a, b: rng.binomial(round(n), rng.beta(a, b, size)),
        discrete=True,
        aliases=("BetaBin", "BetBin"),
    ),
    Family(
        "Hypergeometric",
        (Parameter("N", "population", SIZE), Parameter("K", "successes", COUNT), Parameter("n", "draws", COUNT)),
        density=lambda size, good, n: binomial(good, x) * binomial(size - good, n - x) / binomial(size, n),
        support=lambda size, good, n: Span.closed(Maximum(0, n - size + good), Minimum(n, good)),
        constraints=lambda size, good, n: [Compare(good, "<=", size), Compare(n, "<=", size)],
        sampler=lambda rng, size, total, good, n: rng.hypergeometric(round(good), round(total - good), round(n), size),
        discrete=True,
    ),
)
