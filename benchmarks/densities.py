"""Each family's compiled density and log-likelihood beside scipy.stats, at 10 points and at a million."""

import statistics
import time
from functools import partial

import numpy as np
from scipy import stats
from timing import race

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


def speed_ups(question, parameters, peer):
    """For the density and then the log-density, at each size. derive gives the latter summed, as a log-likelihood."""
    kind = "pmf" if hasattr(peer, "pmf") else "pdf"
    logarithm = getattr(peer, f"log{kind}")
    pairs = [(derive.density, getattr(peer, kind)), (derive.likelihood, lambda x: logarithm(x).sum())]
    for verb, theirs in pairs:
        ours = partial(verb(question).numpy(), **parameters)
        for size in SIZES:
            x = peer.rvs(size, random_state=0).astype(float)
            start = time.process_time()
            wanted = theirs(x)
            is_slow = time.process_time() - start > 1
            np.testing.assert_allclose(ours(x), wanted, rtol=1e-9)
            options = {"number": 50, "rounds": 20} if size < 1000 else {"rounds": 1 if is_slow else 5}
            mine, peers = race(partial(ours, x), partial(theirs, x), **options)
            yield peers / mine


def main():
    titles = [f"{name}, {size:,} points" for name in ("density", "log-density") for size in SIZES]
    ratios = {}
    for question, family in FAMILIES.items():
        ratios[question] = list(speed_ups(question, *family))
        print(f"{question:26}", *(f"{ratio:6.1f}x" for ratio in ratios[question]), flush=True)
    for title, column in zip(titles, zip(*ratios.values(), strict=True), strict=True):
        met, (least, name) = sum(ratio >= 2 for ratio in column), min(zip(column, ratios, strict=True))
        typical = statistics.geometric_mean(column)
        print(f"{title}: geometric mean {typical:.1f}x, least {least:.2f}x for {name}, {met} at 2x or more")


if __name__ == "__main__":
    main()
