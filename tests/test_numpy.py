"""The compiled functions: at boundaries, at large parameters, outside their conditions, and as source."""

import inspect
import math

import numpy as np
import pytest
from scipy import special, stats
from support import assert_close, at

import derive
from derive.api.phrasing import ask

INF, NAN = math.inf, math.nan


@pytest.mark.parametrize(
    ("question", "point", "wanted"),
    [
        ("entropy 'Bernoulli(p)'", {"p": [0, 1]}, [0, 0]),
        ("entropy 'Geometric(p)'", {"p": 1}, 0),
        ("entropy 'Binomial(n, p)'", {"n": 5, "p": [0, 1]}, [0, 0]),
        ("kl 'Bernoulli(p)' 'Bernoulli(q)'", {"p": [0, 0, 0.5, 1], "q": [0, 0.5, 0, 1]}, [0, math.log(2), INF, 0]),
        ("density 'Binomial(n, p)'", {"x": [0, 1, 4, 4], "n": 4, "p": [0, 0, 1, 0]}, [1, 0, 1, 0]),
        ("density 'Gamma(a, b)'", {"x": 0, "a": [0.5, 1, 2], "b": 3}, [INF, 3, 0]),
        ("density 'Beta(a, b)'", {"x": [0, 1], "a": 1, "b": 3}, [3, 0]),
        ("mode 'Binomial(n, p)'", {"n": 4, "p": 1}, 4),
        ("mgf 'Uniform(a, b)'", {"a": 1, "b": 3, "t": [0, 1e-13]}, [1, 1]),
        ("density 'Poisson(a)'", {"x": 10**6, "a": 10**6}, stats.poisson.pmf(10**6, 10**6)),
        ("density 'Binomial(n, p)'", {"x": 3000, "n": 10_000, "p": 0.3}, stats.binom.pmf(3000, 10_000, 0.3)),
        ("density 'Gamma(a, b)'", {"x": 1, "a": 5000, "b": 5000}, stats.gamma.pdf(1, 5000, scale=1 / 5000)),
        ("density 'StudentT(v)'", {"x": 1, "v": 1e12}, stats.norm.pdf(1)),
        ("density 'Logistic(0, 1)'", {"x": [-700, -2000]}, [math.exp(-700), 0]),
        ("cdf 'Poisson(a)'", {"x": 2000, "a": 2000}, stats.poisson.cdf(2000, 2000)),
        ("cdf 'Gamma(a, b)'", {"x": 1000, "a": 1000, "b": 1}, special.gammainc(1000, 1000)),
        ("cdf 'Exponential(1)'", {"x": 1e-20}, 1e-20),
        ("entropy 'Poisson(a)'", {"a": 1e6}, math.log(2 * math.pi * math.e * 1e6) / 2),
        ("entropy 'Gamma(a, 1)'", {"a": 1e4}, stats.gamma.entropy(1e4)),
        ("mean 'p(x) = a^x/((e^a - 1) x!), x = 1, 2, ...'", {"a": [1e-12, 1000]}, [1, 1000]),
        ("probability 'X > z' --given 'X ~ N(0, 1)'", {"z": 20}, stats.norm.sf(20)),
        ("probability '10 < X < 11' --given 'X ~ N(m, 1)'", {"m": 0}, stats.norm.sf(10) - stats.norm.sf(11)),
        ("mgf 'Beta(2, 2)'", {"t": [1e-6, 1e-4, 1]}, special.hyp1f1(2, 4, [1e-6, 1e-4, 1])),
        ("quantile 'Geometric(p)' --level 0.51", {"p": [0.3, 1]}, [2, 1]),
        ("mean 'f(x) = phi(x)/(Phi(b) - Phi(a)), a < x < b'", {"a": 9, "b": 10}, stats.truncnorm.mean(9, 10)),
        ("mean 'f(x) = c q^x (1 - q)^(1 - x), 0 < x < 1' --given '1/2 < q < 1'", {"q": 0.5 + 1e-9}, 0.5),
        ("mgf 'HalfNormal(1)'", {"t": -40}, special.erfcx(40 / math.sqrt(2))),
        ("mgf 'Binomial(n, p)'", {"n": 10, "p": [0, 1], "t": [800, -50]}, [1, math.exp(-500)]),
        ("mean '1/(X + 1)' --given 'X ~ Binomial(n, p)'", {"n": 4, "p": 0}, 1),
        ("probability 'X >= 3' --given 'X ~ Poisson(a)'", {"a": [1e-6, 2]}, stats.poisson.sf(2, [1e-6, 2])),
        ("probability 'X > 30' --given 'X ~ Poisson(2)'", {}, stats.poisson.sf(30, 2)),
        ("cdf 'Gamma(3, 1)'", {"x": [-1, 1e-6, 2]}, stats.gamma.cdf([-1, 1e-6, 2], 3)),
        ("cdf 'StudentT(v)'", {"x": -1e11, "v": 1}, 1e-11 / math.pi),
        ("mean 'max(X - K, 0)' --given 'X ~ N(0, 1)'", {"K": 8}, stats.norm.pdf(8) - 8 * stats.norm.sf(8)),
        ("variance 'StudentT(v)'", {"v": [-1, 0.5, 1, 1.5, 2, 4]}, [NAN, NAN, NAN, INF, INF, 2]),
        ("mean 'Pareto(a, 1)'", {"a": [0.5, 1, 2]}, [INF, INF, 2]),
        ("mgf 'Exponential(2)'", {"t": [1, 2, 3]}, [2, INF, INF]),
        ("mgf 'Cauchy(0, 1)'", {"t": [-1, 0, 1]}, [INF, 1, INF]),
        ("kl 'Uniform(0, a)' 'Uniform(0, 2)'", {"a": [1, 3]}, [math.log(2), INF]),
        ("mode 'Beta(a, 2)'", {"a": [0.5, 2]}, [NAN, 0.5]),
        ("mean 'Binomial(n, p)'", {"n": [2.5, 2, 2], "p": [0.5, 1.5, 0.5]}, [NAN, NAN, 1]),
    ],
)
def test_value(question, point, wanted):
    assert_close(at(ask(question), **point), wanted, rtol=1e-7, atol=0)


def test_arguments_broadcast():
    variance = derive.variance("Gamma(alpha, beta)").numpy()
    assert variance(np.arange(1, 4)[:, None], np.array([1, 2])).shape == (3, 2)
    assert isinstance(variance(2, 4), float)


@pytest.mark.parametrize(
    ("question", "signature"),
    [
        ("mgf 'Poisson(lambda)'", "(t, lambda_)"),
        ("density 'Cauchy(x_0, gamma)'", "(x, x_0, gamma)"),
        ("cdf Y --given 'Y ~ Exponential(b)'", "(y, b)"),
        ("variance 'Normal(mu, sigma^2)'", "(*, mu=nan, sigma)"),
        (r"mean 'Poisson(\mathrm{np} + value)'", "(np_, value_)"),
    ],
)
def test_signature(question, signature):
    assert str(inspect.signature(ask(question).numpy())) == signature


def test_the_printed_source_stands_alone():
    namespace = {}
    exec(derive.density("Gamma(alpha, beta)").python(), namespace)
    assert_close(namespace["density"](1.5, 2.5, 2), stats.gamma.pdf(1.5, 2.5, scale=0.5))
