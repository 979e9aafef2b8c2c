"""One contract that every family passes, with scipy.stats as the independent reference."""

import numpy as np
import pytest
from scipy import stats
from support import assert_close, assert_verifies, at

import derive
from derive.distributions.catalogue import FAMILIES

# Parameter values in order, and the same law in SciPy.
REFERENCES = {
    "Bernoulli": ((0.3,), stats.bernoulli(0.3)),
    "Binomial": ((9, 0.35), stats.binom(9, 0.35)),
    "Poisson": ((2.5,), stats.poisson(2.5)),
    "Geometric": ((0.4,), stats.geom(0.4)),
    "NegativeBinomial": ((3.5, 0.45), stats.nbinom(3.5, 0.45)),
    "DiscreteUniform": ((-2, 6), stats.randint(-2, 7)),
    "BetaBinomial": ((7, 2.5, 1.5), stats.betabinom(7, 2.5, 1.5)),
    "Hypergeometric": ((20, 14, 9), stats.hypergeom(20, 14, 9)),
    "Uniform": ((-0.5, 2.75), stats.uniform(-0.5, 3.25)),
    "Normal": ((0.7, 1.69), stats.norm(0.7, 1.3)),
    "LogNormal": ((0.25, 0.36), stats.lognorm(0.6, scale=np.exp(0.25))),
    "HalfNormal": ((1.6,), stats.halfnorm(scale=1.6)),
    "Exponential": ((1.25,), stats.expon(scale=0.8)),
    "Gamma": ((2.5, 1.25), stats.gamma(2.5, scale=0.8)),
    "InverseGamma": ((5.5, 2.5), stats.invgamma(5.5, scale=2.5)),
    "ChiSquared": ((5,), stats.chi2(5)),
    "Beta": ((2.5, 3.5), stats.beta(2.5, 3.5)),
    "Weibull": ((1.8, 2.2), stats.weibull_min(1.8, scale=2.2)),
    "Rayleigh": ((1.4,), stats.rayleigh(scale=1.4)),
    "Pareto": ((4.5, 1.5), stats.pareto(4.5, scale=1.5)),
    "Laplace": ((0.4, 1.2), stats.laplace(0.4, 1.2)),
    "Logistic": ((0.6, 0.9), stats.logistic(0.6, 0.9)),
    "Gumbel": ((0.6, 1.1), stats.gumbel_r(0.6, 1.1)),
    "Cauchy": ((0.6, 1.1), stats.cauchy(0.6, 1.1)),
    "StudentT": ((6.5,), stats.t(6.5)),
}
GRID = np.array([-np.inf, -40, -2, -0.5, 0, 0.3, 1, 1.5, 2, 2.5, 3, 6, 7, 9, 40, np.inf])


@pytest.fixture(params=FAMILIES, ids=lambda family: family.name)
def law(request):
    """(the family with letters, with numbers, the letters' values, SciPy's law)"""
    family = request.param
    values, reference = REFERENCES[family.name]
    letters = [parameter.letter for parameter in family.parameters]
    symbolic, numeric = (f"{family.name}({', '.join(map(str, arguments))})" for arguments in (letters, values))
    return symbolic, numeric, dict(zip(letters, values, strict=True)), reference


def height(reference, x):
    finite = np.where(np.isfinite(x), x, 0)
    with np.errstate(all="ignore"):
        return np.where(np.isfinite(x), (getattr(reference, "pmf", None) or reference.pdf)(finite), 0)


@pytest.mark.parametrize(("verb", "method"), [("mean", "mean"), ("variance", "var"), ("entropy", "entropy")])
def test_summary(law, verb, method):
    symbolic, numeric, point, reference = law
    wanted = getattr(reference, method)()
    for derivation, values in ((getattr(derive, verb)(symbolic), point), (getattr(derive, verb)(numeric), {})):
        assert_close(at(derivation, **values), wanted)
        assert_verifies(derivation)


def test_density(law):
    symbolic, _, point, reference = law
    derivation = derive.density(symbolic)
    assert derivation.steps[-1].expression == 1
    assert_close(at(derivation, x=GRID, **point), height(reference, GRID), atol=0)
    assert np.isnan(at(derivation, x=np.nan, **point))
    assert_verifies(derivation)


def test_cdf(law):
    symbolic, _, point, reference = law
    derivation = derive.cdf(symbolic)
    # Some of SciPy's discrete cdfs have no value between the integers.
    wanted = reference.cdf(np.floor(GRID) if hasattr(reference, "pmf") else GRID)
    assert_close(at(derivation, x=GRID, **point), wanted)
    assert_verifies(derivation)


def test_quantile(law):
    symbolic, numeric, point, reference = law
    levels = np.array([0.02, 0.37, 0.5, 0.93])
    assert_close(at(derive.quantile(symbolic, level="q"), q=levels, **point), reference.ppf(levels), atol=1e-7)
    derivation = derive.quantile(numeric, level=0.37)
    assert_close(float(derivation.decimal), reference.ppf(0.37), rtol=1e-5)
    assert_verifies(derivation)


def test_mode(law):
    symbolic, _, point, reference = law
    derivation = derive.mode(symbolic)
    heights = height(reference, reference.ppf(np.linspace(0.001, 0.999, 500)))
    mode = at(derivation, **point)
    assert np.isnan(mode) if np.ptp(heights) < 1e-12 else height(reference, mode) >= heights.max() * (1 - 1e-9)
    assert_verifies(derivation)


def test_divergence_from_itself_is_zero(law):
    symbolic = law[0]
    assert derive.kl(symbolic, symbolic).result == 0


def test_the_sampler_draws_from_the_declared_law(law):
    symbolic, _, point, reference = law
    sampler = derive.density(symbolic).solution.laws[0].origin.sampler
    sample = sampler(np.random.default_rng(0), 20_000, *point.values())
    cut = reference.ppf(0.4)
    assert_close(np.mean(sample <= cut), reference.cdf(cut), atol=0.02)
