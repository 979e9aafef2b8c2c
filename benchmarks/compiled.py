"""Time each family's compiled density beside scipy.stats, at 10 points and at a million."""

import statistics
import timeit

import numpy as np
from scipy import stats

import derive

# The question, its parameters, and SciPy's frozen equivalent.
FAMILIES = {
    "Bernoulli(p)": ({"p": 0.3}, stats.bernoulli(0.3)),
    "Binomial(n, p)": ({"n": 40, "p": 0.3}, stats.binom(40, 0.3)),
    "Poisson(a)": ({"a": 6.5}, stats.poisson(6.5)),
    "DiscreteUniform(a, b)": ({"a": 2, "b": 9}, stats.randint(2, 10)),
    "BetaBinomial(n, a, b)": ({"n": 20, "a": 2.5, "b": 1.5}, stats.betabinom(20, 2.5, 1.5)),
    "Geometric(p)": ({"p": 0.3}, stats.geom(0.3)),
    "NegativeBinomial(r, p)": ({"r": 4, "p": 0.3}, stats.nbinom(4, 0.3)),
    "Hypergeometric(N, K, n)": ({"N": 500, "K": 200, "n": 30}, stats.hypergeom(500, 200, 30)),
    "Normal(m, s^2)": ({"m": 0.5, "s": 1.5}, stats.norm(0.5, 1.5)),
    "LogNormal(m, s^2)": ({"m": 0.0, "s": 0.5}, stats.lognorm(0.5)),
    "Exponential(a)": ({"a": 2.0}, stats.expon(scale=0.5)),
    "Gamma(a, b)": ({"a": 2.5, "b": 2.0}, stats.gamma(2.5, scale=0.5)),
    "InverseGamma(a, b)": ({"a": 2.5, "b": 2.0}, stats.invgamma(2.5, scale=2)),
    "Weibull(k, b)": ({"k": 1.7, "b": 2.0}, stats.weibull_min(1.7, scale=2)),
    "Pareto(a, m)": ({"a": 2.5, "m": 2.0}, stats.pareto(2.5, scale=2)),
    "Laplace(m, b)": ({"m": 0.5, "b": 2.0}, stats.laplace(0.5, 2)),
    "Logistic(m, s)": ({"m": 0.5, "s": 2.0}, stats.logistic(0.5, 2)),
    "Gumbel(m, b)": ({"m": 0.5, "b": 2.0}, stats.gumbel_r(0.5, 2)),
    "Cauchy(m, b)": ({"m": 0.5, "b": 2.0}, stats.cauchy(0.5, 2)),
    "Uniform(a, b)": ({"a": 0.5, "b": 2.0}, stats.uniform(0.5, 1.5)),
    "Beta(a, b)": ({"a": 2.5, "b": 3.5}, stats.beta(2.5, 3.5)),
    "ChiSquared(k)": ({"k": 5}, stats.chi2(5)),
    "StudentT(v)": ({"v": 5.5}, stats.t(5.5)),
    "Rayleigh(s)": ({"s": 1.5}, stats.rayleigh(scale=1.5)),
    "HalfNormal(s)": ({"s": 1.5}, stats.halfnorm(scale=1.5)),
}
SIZES = (10, 10**6)


def speed_up(question, parameters, peer, size):
    ours, theirs = derive.density(question).numpy(), getattr(peer, "pmf", None) or peer.pdf
    x = peer.rvs(size, random_state=0).astype(float)
    np.testing.assert_allclose(ours(x, **parameters), theirs(x), rtol=1e-9)
    number = 200 if size < 1000 else 1
    mine, peers = (
        min(timeit.repeat(call, number=number, repeat=3)) for call in (lambda: ours(x, **parameters), lambda: theirs(x))
    )
    return peers / mine


def main():
    ratios = {question: [speed_up(question, *family, size) for size in SIZES] for question, family in FAMILIES.items()}
    for question, row in ratios.items():
        print(f"{question:26}", *(f"{ratio:6.1f}x" for ratio in row))
    for size, column in zip(SIZES, zip(*ratios.values(), strict=True), strict=True):
        met = sum(ratio >= 2 for ratio in column)
        typical = statistics.geometric_mean(column)
        print(f"{size:,} points: geometric mean {typical:.1f}x, least {min(column):.1f}x, {met} at 2x or more")


if __name__ == "__main__":
    main()
